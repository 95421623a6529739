"""The corpus as word ids and sparse matrices, on disk, read in chunks."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..matrices import Matrices, chosen_cells
from ..threads import run_in_turns
from ..words import WordPair
from .spools import Spool
from .tokens import Tokens, listed

_SEPARATOR = "|||"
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
    def from_matrices(cls, pairs: Sequence[WordPair], matrices: Matrices, hard: np.ndarray | None = None) -> Linked:
        kept = matrices.values >= _LEAST_WEIGHT if hard is None else hard
        cells, starts = chosen_cells(matrices.shapes, kept)
        weights = matrices.values[kept] if hard is None else np.ones(len(cells), np.float32)
        return cls(listed([pair[0] for pair in pairs]), listed([pair[1] for pair in pairs]), cells, starts, weights)


class Chunk(NamedTuple):
    """Some pairs, with ids for the words."""

    shapes: np.ndarray
    source: np.ndarray
    target: np.ndarray
    cells: np.ndarray  # (links, 2) indices into `source` and `target`, sorted
    weights: np.ndarray


def escape(word: str) -> str:
    """As Moses writes `|`; also for spaces and control characters, which would break a line or a phrase."""
    return word if word.isalnum() else _UNSAFE.sub(lambda match: f"&#{ord(match.group())};", word) or "&#8203;"


class _Numbers:
    """Numbers one side's words from 1, as they arrive."""

    def __init__(self) -> None:
        self._by_word: dict[str, int] = defaultdict(count(1).__next__)
        self._by_spelling = np.empty(0, np.int32)

    def __call__(self, tokens: Tokens) -> np.ndarray:
        new = np.fromiter(map(self._by_word.__getitem__, tokens.spellings), np.int32)
        self._by_spelling = np.append(self._by_spelling[: tokens.earlier], new)
        return self._by_spelling.take(tokens.picks)

    def in_table_order(self) -> tuple[np.ndarray, list[str], list[bytes]]:
        """The rank of the separator and of each word; and by rank, the words as they were written, and escaped."""
        texts = " ".join([_SEPARATOR, *map(escape, self._by_word)]).encode(errors="backslashreplace").split(b" ")
        written = dict(zip(texts, [_SEPARATOR, *self._by_word]))
        ordered = sorted(written)
        ranks = dict(zip(ordered, count()))
        return np.fromiter(map(ranks.__getitem__, texts), np.int32), list(map(written.__getitem__, ordered)), ordered


class Store:
    """Ids follow the order in which a Moses table is sorted, where ` |||` ends a phrase.

    That has an id too, in `ends`, which also stands for NULL.

    `size` counts the words of the longer side. Chunks grow with its square root, so that neither they nor the number
    of their pieces get out of hand.

    Args:
        watch: is given each batch, on a thread, with its words numbered as they arrived and 0 for NULL. `ranks` turns
            these numbers into ids.
    """

    def __init__(self, batches: Iterable[Linked], folder: Path, watch: Callable[[Chunk], object]) -> None:
        arrival = _Numbers(), _Numbers()
        self.folder, self._batches = folder, Spool(folder / "corpus")

        def number(batch: Linked) -> Chunk:
            shapes = np.stack([batch.source.lengths, batch.target.lengths], 1)
            cells = batch.cells + np.repeat((shapes.cumsum(0) - shapes).astype(np.int32), np.diff(batch.starts), 0)
            return Chunk(shapes, arrival[0](batch.source), arrival[1](batch.target), cells, batch.weights)

        def keep(chunk: Chunk) -> None:
            self._batches.append(chunk)
            watch(chunk)

        run_in_turns(number, keep, batches, 1)  # one thread, since words are numbered in order
        sizes = np.array([max(lengths[1:3]) for lengths in self._batches.lengths], np.int64)
        self.size = int(sizes.sum())
        self.chunk_words = max(_LEAST_CHUNK, math.isqrt(self.size * _PIECE))
        firsts = np.flatnonzero(np.diff((sizes.cumsum() - sizes) // self.chunk_words, prepend=-1))
        self._chunks = list(pairwise([*firsts.tolist(), len(sizes)]))
        self.ranks, self.words, self.escaped = map(list, zip(*(side.in_table_order() for side in arrival)))
        self.ends = [int(ranks[0]) for ranks in self.ranks]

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
            shapes, source, target, cells, weights = self._batches.read(first, stop)
            lengths = np.array(self._batches.lengths[first:stop], np.int32)
            cells += np.repeat(lengths[:, 1:3].cumsum(0, np.int32) - lengths[:, 1:3], lengths[:, 3], 0)
            yield Chunk(shapes, self.ranks[0].take(source), self.ranks[1].take(target), cells, weights)
