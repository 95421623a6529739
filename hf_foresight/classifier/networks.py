"""The three classifiers. Each turns a `Batch` into (batch, source, target) logits."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from ..evidence import Layout
from .features import Batch, first_planes

IMPOSSIBLE = -30.0


def _convolve(convolution: nn.Module, cells: Tensor) -> Tensor:
    """On (batch, source, target, channels), the layout that is fastest on a CPU."""
    return convolution(cells.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class MaxEnt(nn.Module):
    """Tomeh et al. (2010): logistic regression for each cell, on all planes in a 3x3 window and on the inputs' links in
    the cell's row and column. Only cells within `window` of an input's link are candidates."""

    def __init__(self, layouts: Sequence[Layout], window: int = 1) -> None:
        super().__init__()
        self.inputs, self.window = first_planes(layouts), window
        self.around = nn.Conv2d(sum(layout.planes for layout in layouts), 1, 3, padding=1)
        self.lines = nn.Linear(4 * len(self.inputs), 1, bias=False)

    def candidates(self, batch: Batch) -> Tensor:
        linked = (batch.planes[..., self.inputs].amax(-1) > 0.1).float()
        return functional.max_pool2d(linked, 2 * self.window + 1, 1, self.window).bool() & batch.mask

    def scores(self, batch: Batch) -> Tensor:
        links = batch.planes[..., self.inputs]
        lines = [
            reduce(links, axis, keepdim=True).expand_as(links) for reduce in (torch.sum, torch.amax) for axis in (1, 2)
        ]
        return (_convolve(self.around, batch.planes) + self.lines(torch.cat(lines, -1).clamp(max=3)))[..., 0]

    def forward(self, batch: Batch) -> Tensor:
        return self.scores(batch).masked_fill(~self.candidates(batch), IMPOSSIBLE)


class Crf(MaxEnt):
    """Niehues and Vogel (2008): MaxEnt's factors for every cell, factors between neighbours, and factors on the
    fertility of rows and columns. The marginals come from damped mean-field updates, through which it is trained."""

    rounds = 5

    def __init__(self, layouts: Sequence[Layout]) -> None:
        super().__init__(layouts)
        self.neighbours = nn.Parameter(torch.zeros(3, 3))
        self.fertility = nn.Parameter(torch.zeros(2, 3))  # what a link gains when its line has 0, 1, or more others

    def forward(self, batch: Batch) -> Tensor:
        own = logits = self.scores(batch)
        pairwise = (self.neighbours + self.neighbours.flip(0, 1)) * (torch.arange(9, device=own.device) != 4).view(3, 3)
        for _ in range(self.rounds):
            beliefs = logits.sigmoid().clamp(max=0.999) * batch.mask
            messages = functional.conv2d(beliefs[:, None], pairwise[None, None], padding=1)[:, 0]
            absent, odds = torch.log1p(-beliefs), beliefs / (1 - beliefs)
            for axis, gains in zip((1, 2), self.fertility):
                none = (absent.sum(axis, keepdim=True) - absent).exp()
                one = none * (odds.sum(axis, keepdim=True) - odds)
                messages = messages + gains[0] * none + gains[1] * one + gains[2] * (1 - none - one)
            logits = (logits + own + messages) / 2
        return logits.masked_fill(~batch.mask, IMPOSSIBLE)


class Convolutional(nn.Module):
    """Residual 3x3 convolutions, each of which also sees the maxima of the cell's row and column."""

    def __init__(self, layouts: Sequence[Layout], channels: int = 32, depth: int = 3, word_features: int = 16) -> None:
        super().__init__()
        word_size = sum(layout.word_size for layout in layouts)
        self.cells = nn.Linear(sum(layout.planes for layout in layouts), channels)
        self.words = _WordPairs(word_size, word_features, channels) if word_size and word_features else None
        self.around = nn.ModuleList(nn.Conv2d(channels, channels, 3, padding=1) for _ in range(depth))
        self.rows = nn.ModuleList(nn.Linear(channels, channels, bias=False) for _ in range(depth))
        self.columns = nn.ModuleList(nn.Linear(channels, channels, bias=False) for _ in range(depth))
        self.output = nn.Linear(channels, 1)
        nn.init.constant_(self.output.bias, -3)

    def forward(self, batch: Batch) -> Tensor:
        hidden = self.cells(batch.planes)
        if self.words:
            hidden = hidden + self.words(batch.source_words, batch.target_words)
        mask = batch.mask[..., None].to(hidden.dtype)
        hidden = hidden.relu() * mask  # never negative, so the padding's zeros change no maximum
        for around, rows, columns in zip(self.around, self.rows, self.columns):
            update = (
                _convolve(around, hidden) + rows(hidden.amax(2, keepdim=True)) + columns(hidden.amax(1, keepdim=True))
            )
            hidden = (hidden + update).relu_() * mask
        return self.output(hidden)[..., 0].float().masked_fill(~batch.mask, IMPOSSIBLE)


class _WordPairs(nn.Module):
    """A few learnt features of each word, such as whether it is a function word, and their products."""

    def __init__(self, word_size: int, features: int, channels: int) -> None:
        super().__init__()
        self.project = nn.Linear(word_size, features, bias=False)
        self.source, self.target = nn.Linear(features, 2 * channels), nn.Linear(features, 2 * channels)
        self.dropout = 0.2

    def forget(self) -> None:
        """Make every word count as one without a vector, until training says otherwise."""
        self.project.reset_parameters()
        nn.init.zeros_(self.source.weight)
        nn.init.zeros_(self.target.weight)

    def forward(self, source_words: Tensor, target_words: Tensor) -> Tensor:
        # The inputs have variance 1. The factor keeps Adam's first steps from saturating the tanh.
        weight = 0.2 * self.project.weight[:, : source_words.shape[-1]]  # a batch may have no vectors at all
        source, target = ((words @ weight.T).tanh() for words in (source_words, target_words))
        if self.training:  # whole pairs go without, so the network stays good on languages that it has not seen
            kept = torch.rand(len(source), 1, 1, device=source.device) > self.dropout
            source, target = (functional.dropout(side, 0.1) * kept for side in (source, target))
        (source_own, source_shared), (target_own, target_shared) = (
            self.source(source).chunk(2, -1),
            self.target(target).chunk(2, -1),
        )
        return source_own[:, :, None] + target_own[:, None] + source_shared[:, :, None] * target_shared[:, None]


NETWORKS = {"conv": Convolutional, "maxent": MaxEnt, "crf": Crf}
