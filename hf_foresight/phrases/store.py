"""The corpus as word ids and sparse matrices, on disk, read in chunks."""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import count, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..matrices import Matrices, chosen_cells
from ..words import WordPair
from .spools import Spool
from .tokens import Tokens, tokens

SEPARATOR = "|||"
_LEAST_WEIGHT = 0.01  # without a floor, the many tiny cells of a long sentence would shrink every count
_SAMPLE = 100_000
_LEAST_CHUNK = 60_000  # words
_PIECE = 1000  # words that a chunk gives to each part, if there are as many parts as chunks
_UNSAFE = re.compile(r"[|\x00-\x20]")


class Linked(NamedTuple):
    """A batch of pairs with their links."""

    source: Tokens
    target: Tokens
    cells: np.ndarray  # (links, 2), sorted within each pair
    starts: np.ndarray  # (pairs + 1,) where each pair's links begin
    weights: np.ndarray

    @classmethod
    def from_matrices(cls, pairs: Sequence[WordPair], matrices: Matrices, hard: np.ndarray | None = None) -> "Linked":
        kept = matrices.values >= _LEAST_WEIGHT if hard is None else hard
        cells, starts = chosen_cells(matrices.shapes, kept)
        weights = matrices.values[kept] if hard is None else np.ones(len(cells), np.float32)
        return cls(*tokens(pairs), cells, starts, weights)


class Chunk(NamedTuple):
    """Some pairs, with ids for the words."""

    shapes: np.ndarray
    source: np.ndarray
    target: np.ndarray
    cells: np.ndarray  # (links, 2) indices into `source` and `target`, sorted
    weights: np.ndarray


def escape(word: str) -> str:
    """As Moses writes `|`; also for spaces and control characters, which would break a line or a phrase."""
    return _UNSAFE.sub(lambda match: f"&#{ord(match.group())};", word) or "&#8203;"


def _in_table_order(words: Collection[str]) -> tuple[np.ndarray, list[str], list[bytes]]:
    """The rank of the separator and of each word; and by rank, the words as they were written, and escaped."""
    texts = [SEPARATOR.encode(), *(escape(word).encode(errors="backslashreplace") for word in words)]
    written = dict(zip(texts, [SEPARATOR, *words]))
    ordered = sorted(written)
    ranks = {text: rank for rank, text in enumerate(ordered)}
    return np.array([ranks[text] for text in texts], np.int32), [written[text] for text in ordered], ordered


class Store:
    """Ids follow the order in which a Moses table is sorted, where ` |||` ends a phrase.

    That has an id too, in `ends`, which also stands for NULL.

    `size` counts the words of the longer side. Chunks grow with its square root, so that neither they nor the number
    of their pieces get out of hand.
    """

    def __init__(self, batches: Iterable[Linked], folder: Path) -> None:
        arrival = [defaultdict(count(1).__next__) for _ in range(2)]  # type: ignore[var-annotated]
        self.folder, self._batches = folder, Spool(folder / "corpus")
        for batch in batches:
            source, target = (
                np.fromiter(map(ids.__getitem__, side.spellings), np.int32).take(side.picks)
                for ids, side in zip(arrival, (batch.source, batch.target))
            )
            shapes = np.stack([batch.source.lengths, batch.target.lengths], 1)
            self._batches.append([source, target, shapes, np.diff(batch.starts), batch.cells, batch.weights])
        sizes = np.array([max(lengths[:2]) for lengths in self._batches.lengths], np.int64)
        self.size = int(sizes.sum())
        self.chunk_words = max(_LEAST_CHUNK, math.isqrt(self.size * _PIECE))
        firsts = np.flatnonzero(np.diff((sizes.cumsum() - sizes) // self.chunk_words, prepend=-1))
        self._chunks = list(pairwise([*firsts.tolist(), len(sizes)]))
        self._ranks, self.words, self.escaped = map(list, zip(*map(_in_table_order, arrival)))
        self.ends = [int(ranks[0]) for ranks in self._ranks]

    def neighbours(self) -> list[np.ndarray]:
        """For each side, an even sample of (n, 2) ids that follow one another. It is never empty."""
        step, samples = 1 + self.size // _SAMPLE, [[np.zeros((1, 2), np.int32)] for _ in range(2)]
        for chunk in self:
            for sample, ids in zip(samples, (chunk.source, chunk.target)):
                sample.append(np.stack([ids[:-1:step], ids[1::step]], 1))
        return list(map(np.concatenate, samples))

    def __len__(self) -> int:
        return len(self._chunks)

    def __iter__(self) -> Iterator[Chunk]:
        for first, stop in self._chunks:
            source, target, shapes, links, cells, weights = self._batches.read(first, stop)
            cells += np.repeat((shapes.cumsum(0) - shapes).astype(np.int32), links, 0)
            yield Chunk(shapes, self._ranks[0].take(source), self._ranks[1].take(target), cells, weights)
