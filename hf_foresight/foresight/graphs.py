"""Train a decoder from CUDA graphs. Its loop is thousands of tiny kernels, which take longer to launch than to run."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .direction import FORBIDDEN, Decoded, Direction

_LENGTHS = (12, 16, 24, 32, 48, 64, 96, 128, 160)  # a batch is padded to the next, so that few graphs are needed
_LARGEST_STEP = 1 << 20  # attention units. Past that a step keeps the GPU busy, and graphs only cost memory.
_NOT_IN_THE_LOOP = ("encoder.", "output.")


class GraphedDirection:
    """Computes what the direction does, in float32. Each call's backward pass must come before the next call."""

    def __init__(self, direction: Direction) -> None:
        self.direction = direction
        self.weights = {
            name: weight for name, weight in direction.named_parameters() if not name.startswith(_NOT_IN_THE_LOOP)
        }
        self.graphs: dict[tuple[int, int], Callable[..., Decoded]] = {}
        self.pool = torch.cuda.graph_pool_handle()  # one graph runs at a time, so all can use the same memory

    def __call__(self, states: Tensor, target: Tensor, bias: Tensor) -> Decoded:
        batch, steps, sources = bias.shape
        length = next((length for length in _LENGTHS if length >= max(steps, sources)), None)
        if length is None or batch * length * self.direction.config.attention_size > _LARGEST_STEP:
            return self.direction(states, target, bias)
        inputs = (
            functional.pad(states.float(), (0, 0, 0, length - sources)),
            functional.pad(target.float(), (0, 0, 0, length - steps)),
            functional.pad(bias.float(), (0, length - sources, 0, length - steps), value=FORBIDDEN),
            # Without the product, a weight's gradient would be the graph's own buffer, which the next call overwrites.
            *(weight * 1 for weight in self.weights.values()),
        )
        with torch.autocast(bias.device.type, enabled=False):
            if (batch, length) not in self.graphs:
                self.graphs[batch, length] = self._capture(inputs)
            energies, last_states, contexts = self.graphs[batch, length](*inputs)
        return energies[:, :steps, :sources], last_states[:, :steps], contexts[:, :steps]

    def _capture(self, inputs: tuple[Tensor, ...]) -> Any:
        samples = tuple(tensor.detach().clone().requires_grad_(tensor.requires_grad) for tensor in inputs)
        with warnings.catch_warnings():  # torch warms up on another stream, then warns that the samples met two
            warnings.filterwarnings("ignore", "The AccumulateGrad node's stream")
            return torch.cuda.make_graphed_callables(self._run, samples, 1, allow_unused_input=True, pool=self.pool)

    def _run(self, states: Tensor, target: Tensor, bias: Tensor, *weights: Tensor) -> Decoded:
        return torch.func.functional_call(self.direction, dict(zip(self.weights, weights)), (states, target, bias))
