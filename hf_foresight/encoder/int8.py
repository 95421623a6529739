"""Linear layers in 8-bit integers, through oneDNN on x86."""

import numpy as np
import torch
from torch import Tensor, nn

from ..compiled import kernel

_ZERO = 128  # oneDNN is fast only on unsigned inputs, and faster still if we take the zero off ourselves
_ROWS = 16  # it keeps a plan for each shape, so rows are padded to a multiple of this
_NO_ZEROS = torch.zeros(1, dtype=torch.long)


def is_faster() -> bool:
    return bool(torch.cpu.get_capabilities().get("avx2")) and torch.backends.mkldnn.is_available()


def _pack(weight: Tensor) -> Tensor:
    return torch.ops.onednn.qlinear_prepack(weight, [1024, weight.shape[1]])


def _multiply(integers: Tensor, packed: Tensor, scales: Tensor) -> Tensor:
    return torch.ops.onednn.qlinear_pointwise(
        integers, 1.0, 0, packed, scales, _NO_ZEROS, None, 1.0, 0, torch.float32, "none", [], ""
    )


def _largest_weight() -> int:
    """Without VNNI, two products are added in 16 bits, which holds only weights of 7 bits."""
    packed = _pack(torch.full((64, 64), 127, dtype=torch.int8))
    sums = _multiply(torch.full((_ROWS, 64), 255, dtype=torch.uint8), packed, torch.ones(64))
    return 127 if (sums == 64 * 255 * 127).all() else 63


class Int8Linear(nn.Module):
    """Each token has a scale of its own. One scale for a batch, as in `quantize_dynamic`, costs 7 points of AER
    and makes a sentence depend on its neighbours."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight = linear.weight.detach().contiguous().numpy()
        integers, scales = _quantize(weight, len(weight), _largest_weight(), 0)
        self.packed, self.scales = _pack(torch.from_numpy(integers.view(np.int8))), torch.from_numpy(scales)
        self.zeros = (_ZERO * integers.view(np.int8).sum(1)).astype(np.float32) * scales  # the products of no input
        self.shifts = np.zeros_like(scales) if linear.bias is None else linear.bias.detach().numpy().copy()

    def forward(self, inputs: Tensor) -> Tensor:
        rows = inputs.flatten(0, -2).contiguous().numpy()
        integers, scales = _quantize(rows, -(-len(rows) // _ROWS) * _ROWS, 127, _ZERO)
        products = _multiply(torch.from_numpy(integers), self.packed, self.scales)[: len(rows)]
        _rescale(products.numpy(), self.zeros, scales, self.shifts)
        return products.unflatten(0, inputs.shape[:-1])


@kernel
def _quantize(values: np.ndarray, rows: int, limit: int, zero: int) -> tuple[np.ndarray, np.ndarray]:
    """Bytes from `zero - limit` to `zero + limit`, padded to `rows`, and each row's scale."""
    integers, scales = np.empty((rows, values.shape[1]), np.uint8), np.empty(len(values), np.float32)
    integers[len(values) :] = 0
    bits, shift = values.view(np.int32), np.int32(zero)
    for row in range(len(values)):
        largest = np.int32(1 << 23)  # magnitudes compare like their bits, and an integer maximum vectorises
        for column in range(values.shape[1]):
            largest = max(largest, np.int32(bits[row, column] & 0x7FFFFFFF))
        scales[row] = max(np.int32(largest).view(np.float32), np.float32(1e-12)) / np.float32(limit)
        inverse = np.float32(1) / scales[row]
        for column in range(values.shape[1]):
            integers[row, column] = np.int32(np.rint(values[row, column] * inverse)) + shift
    return integers, scales


@kernel
def _rescale(products: np.ndarray, zeros: np.ndarray, row_scales: np.ndarray, shifts: np.ndarray) -> None:
    for row in range(len(products)):
        scale = row_scales[row]
        for column in range(products.shape[1]):
            products[row, column] = (products[row, column] - zeros[column]) * scale + shifts[column]
