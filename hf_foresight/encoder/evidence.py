"""What an encoder's vectors say of sentence pairs. The vectors stay on the encoder's device."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from ..batching import similar_sized
from ..devices import cells_at_once
from ..evidence import Evidence, Group, Layout, Part
from .passages import related_parts
from .planes import TEMPERATURES, centred, kinship, piece_matches, posteriors, rivalry
from .vectors import Encoded

_POSTERIOR_LAYERS, _CENTRED_LAYERS = 3, 2  # the last of those chosen


def layout(layers: int, width: int) -> Layout:
    last = min(layers, _CENTRED_LAYERS)
    return Layout(2 + layers + last, 4 + len(TEMPERATURES) + last + 2 * layers, width)


class EncoderEvidence(Evidence):
    """`encoded` holds the first pair's source, then its target, and so on."""

    def __init__(self, encoded: Encoded) -> None:
        self.encoded = encoded
        self._passages = dict(self._find_passages())

    def parts(self, pair: int) -> list[Part]:
        first, middle, last = self.encoded.starts[2 * pair : 2 * pair + 3]
        is_source, is_target = self.encoded.counts[first:middle] > 0, self.encoded.counts[middle:last] > 0
        if pair in self._passages:
            parts = [(rows[is_source[rows]], columns[is_target[columns]]) for rows, columns in self._passages[pair]]
        else:
            parts = [(is_source.nonzero()[0], is_target.nonzero()[0])]
        return [part for part in parts if len(part[0]) and len(part[1])]

    def _find_passages(self) -> Iterator[tuple[int, list[Part]]]:
        """For each pair with several sentences on a side, which of them belong together."""
        starts, edges = np.array(self.encoded.starts), self.encoded.edges
        shapes, firsts = np.diff(starts).reshape(-1, 2), starts[:-1].reshape(-1, 2)
        has_several = np.array(list(map(len, edges))).reshape(-1, 2).max(1) > 2
        costs = (shapes.max(1) ** 2 * has_several).tolist()
        for pairs in similar_sized(costs, cells_at_once(str(self.encoded.words.device))):
            source, target = (  # padded with the last word
                first[:, None] + np.minimum(np.arange(counts.max()), counts[:, None] - 1)
                for first, counts in zip(firsts[pairs].T, shapes[pairs].T)
            )
            for pair, planes in zip(pairs, self.posteriors(source, target, shapes[pairs])):
                agreed = planes[:, : shapes[pair, 0], : shapes[pair, 1]].min(0)
                yield pair, list(related_parts(agreed, *edges[2 * pair : 2 * pair + 2]))

    def posteriors(self, source: np.ndarray, target: np.ndarray, shapes: np.ndarray) -> np.ndarray:
        """(batch, 2, source, target), for words given as in a `Group`."""
        layers = self.encoded.words[-_POSTERIOR_LAYERS:]
        cosines = layers.new_zeros(*source.shape, target.shape[1])
        for layer in layers:  # one at a time, as a page's cosines take 64 MB
            cosines.baddbmm_(self._words(layer, source), self._words(layer, target).mT, alpha=1 / len(layers))
        return posteriors(cosines, shapes)

    def planes(self, group: Group) -> Tensor:
        sides = [self._words(self.encoded.words, index) for index in (group.source, group.target)]
        cosines = (sides[0] @ sides[1].mT).transpose(0, 1)
        source, target = (centred(side[-_CENTRED_LAYERS:], counts) for side, counts in zip(sides, group.shapes.T))
        contrasts = (source @ target.mT).transpose(0, 1)
        mean = cosines[:, -_POSTERIOR_LAYERS:].mean(1)
        directions = self._tensor(np.hstack([posteriors(mean.clone(), group.shapes, heat) for heat in TEMPERATURES]))
        counts = [self.encoded.counts[index] for index in (group.source, group.target)]
        matches = piece_matches((self._pieces(group.source) @ self._pieces(group.target).mT).cpu().numpy(), *counts)
        heights, widths = (self._tensor(side).clamp(min=1).log() for side in counts)
        mask = self._tensor(group.mask)
        planes = [
            directions[:, :2].mean(1, keepdim=True),
            3 * cosines - 1,
            3 * contrasts,
            3 * self._tensor(matches) - 1,
            torch.stack(torch.broadcast_tensors(heights[:, :, None], widths[:, None]), 1),
            directions,
            kinship(source, target, directions[:, 0], directions[:, 1]),
            rivalry(torch.cat([cosines, contrasts[:, -1:]], 1), mask),
        ]
        return torch.cat(planes, 1)

    def words(self, group: Group) -> tuple[Tensor, Tensor]:
        layer = self.encoded.words[-1]
        source, target = (
            self._words(layer, index).mul_(layer.shape[1] ** 0.5) for index in (group.source, group.target)
        )
        return source, target

    def _words(self, table: Tensor, index: np.ndarray) -> Tensor:
        return self._gather(table, self.encoded.word_rows[index])

    def _pieces(self, index: np.ndarray) -> Tensor:
        """(batch, pieces, width): the pieces of each part's words, one word after another."""
        counts = self.encoded.counts[index]
        totals, ends = counts.sum(1), counts.cumsum()
        rows = np.zeros((len(index), totals.max()), np.int64)
        offsets = self.encoded.piece_rows[index].ravel() - (ends - counts.ravel())
        rows[np.arange(rows.shape[1]) < totals[:, None]] = np.arange(ends[-1]) + offsets.repeat(counts.ravel())
        return self._gather(self.encoded.pieces, rows)

    def _gather(self, table: Tensor, rows: np.ndarray) -> Tensor:
        return table.index_select(-2, self._tensor(rows.ravel())).unflatten(-2, rows.shape)

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.encoded.words.device)
