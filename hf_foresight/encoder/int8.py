"""Linear layers in 8-bit integers, on CPUs that have an instruction for them."""

import numpy as np
import torch
from torch import Tensor, nn

from ..compiled import kernel


def is_faster() -> bool:
    """Without AVX-512 VNNI, torch multiplies integer matrices in a plain loop."""
    return bool(torch.cpu.get_capabilities().get("avx512_vnni")) and torch.backends.mkldnn.is_available()


class Int8Linear(nn.Module):
    """Each token has a scale of its own. One scale for a batch, as in `quantize_dynamic`, costs 7 points of AER
    and makes a sentence depend on its neighbours."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        weight, self.scales = _quantize(linear.weight.detach().contiguous().numpy())
        self.integers = torch.from_numpy(weight).t()
        self.shifts = np.zeros_like(self.scales) if linear.bias is None else linear.bias.detach().numpy().copy()

    def forward(self, inputs: Tensor) -> Tensor:
        integers, scales = _quantize(inputs.flatten(0, -2).contiguous().numpy())
        products = torch._int_mm(torch.from_numpy(integers), self.integers)
        _rescale(products.numpy(), scales, self.scales, self.shifts)
        return products.view(torch.float32).unflatten(0, inputs.shape[:-1])


@kernel
def _quantize(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    integers, scales = np.empty(values.shape, np.int8), np.empty(len(values), np.float32)
    bits = values.view(np.int32)
    for row in range(len(values)):
        largest = np.int32(1 << 23)  # magnitudes compare like their bits, and an integer maximum vectorises
        for column in range(values.shape[1]):
            largest = max(largest, np.int32(bits[row, column] & 0x7FFFFFFF))
        scales[row] = max(np.int32(largest).view(np.float32), np.float32(1e-12)) / np.float32(127)
        inverse = np.float32(1) / scales[row]
        for column in range(values.shape[1]):
            integers[row, column] = np.int32(np.rint(values[row, column] * inverse))
    return integers, scales


@kernel
def _rescale(products: np.ndarray, row_scales: np.ndarray, column_scales: np.ndarray, shifts: np.ndarray) -> None:
    """Overwrite the int32 products with the bits of the float32 results."""
    for row in range(len(products)):
        scale = row_scales[row]
        for column in range(products.shape[1]):
            value = np.float32(products[row, column]) * scale * column_scales[column] + shifts[column]
            products[row, column] = np.float32(value).view(np.int32)
