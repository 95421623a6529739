"""Foresight of the whole target sentence: energies for all cells at once, added to the additive attention."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from .config import ForesightConfig
from .direction import FORBIDDEN

_CHANNELS = 16


class Matching(nn.Module):
    """Dot products between the two sentences, and a small convolution that lets a cell see its neighbours' matches."""

    def __init__(self, config: ForesightConfig) -> None:
        super().__init__()
        size = 2 * config.hidden_size
        self.source = nn.Linear(size, size)
        self.scales = nn.Linear(3, 1, bias=False)
        self.first = nn.Conv2d(4, _CHANNELS, 3, padding=1)
        self.second = nn.Conv2d(_CHANNELS, 2, 3, padding=1)

    def forward(self, embedded: list[Tensor], states: list[Tensor], masks: list[Tensor], spelling: Tensor) -> Tensor:
        """(batch, 2, source, target) energies, a plane for each direction. Each list holds source, then target."""
        in_context = self.source(states[0]) @ states[1].mT * states[0].shape[-1] ** -0.5
        source, target = (functional.normalize(side, dim=-1, eps=1e-4) for side in embedded)  # 1e-12 is 0 in float16
        alone = source @ target.mT
        spelling = functional.pad(spelling, (1, 1, 1, 1))
        scales = (1 + self.scales.weight[0]).unbind()
        match = scales[0] * in_context + 8 * scales[1] * alone + 4 * scales[2] * spelling.square()

        inside = masks[0][:, :, None] & masks[1][:, None, :]
        rivals = match.masked_fill(~inside, FORBIDDEN)
        source_place, target_place = ((mask.cumsum(1) - 0.5) / mask.sum(1, keepdim=True) for mask in masks)
        off_diagonal = (source_place[:, :, None] - target_place[:, None, :]).abs()
        planes = torch.stack([rivals.softmax(1), rivals.softmax(2), spelling, 1 - off_diagonal], -1) * inside[..., None]
        hidden = self.first(planes.permute(0, 3, 1, 2).to(match.dtype))
        hidden = hidden.permute(0, 2, 3, 1).mul_(inside[..., None].to(hidden.dtype)).relu_().permute(0, 3, 1, 2)
        return match[:, None] + self.second(hidden)
