"""The corpus as word ids and sparse matrices, on disk, in batches."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, count
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..matrices import Matrices, chosen_cells
from ..spelling import sentence_lengths
from ..words import WordPair
from .database import Spool

SEPARATOR = "|||"
_LEAST_WEIGHT = 0.01  # without a floor, the many tiny cells of a long sentence would shrink every count
_UNSAFE = re.compile(r"[|\x00-\x20]")


class Linked(NamedTuple):
    """A batch of pairs with their links."""

    pairs: Sequence[WordPair]
    cells: np.ndarray  # (links, 2)
    starts: np.ndarray  # (pairs + 1,) where each pair's links begin
    weights: np.ndarray

    @classmethod
    def from_matrices(cls, pairs: Sequence[WordPair], matrices: Matrices, hard: np.ndarray | None = None) -> "Linked":
        kept = matrices.values >= _LEAST_WEIGHT if hard is None else hard
        cells, starts = chosen_cells(matrices.shapes, kept)
        return cls(pairs, cells, starts, matrices.values[kept] if hard is None else np.ones(len(cells), np.float32))


class Chunk(NamedTuple):
    """`Linked`, with ids for the words."""

    shapes: np.ndarray
    source: np.ndarray
    target: np.ndarray
    cells: np.ndarray
    starts: np.ndarray
    weights: np.ndarray


def escape(word: str) -> str:
    """As Moses writes `|`; also for spaces and control characters, which would break a line or a phrase."""
    return _UNSAFE.sub(lambda match: f"&#{ord(match.group())};", word) or "&#8203;"


class Store:
    """Ids follow the order in which a Moses table is sorted, where ` |||` ends a phrase.

    That has an id too, in `ends`, which also stands for NULL.
    """

    def __init__(self, batches: Iterable[Linked], folder: Path) -> None:
        arrival = [defaultdict(count(1).__next__) for _ in range(2)]  # type: ignore[var-annotated]

        def ids(batch: Linked, side: int) -> np.ndarray:
            words = chain.from_iterable(pair[side] for pair in batch.pairs)
            return np.fromiter(map(arrival[side].__getitem__, words), np.int32)

        self.folder, self._chunks = folder, Spool(folder / "corpus")
        for batch in batches:
            self._chunks.append(Chunk(sentence_lengths(batch.pairs), ids(batch, 0), ids(batch, 1), *batch[1:]))
        self.words: list[list[str]] = []  # as written
        self.escaped: list[list[bytes]] = []
        self.ends: list[int] = []
        self._ranks = []
        for words in arrival:
            texts = [SEPARATOR.encode(), *(escape(word).encode(errors="backslashreplace") for word in words)]
            written = dict(zip(texts, [SEPARATOR, *words]))
            ordered = sorted(written)
            ranks = {text: rank for rank, text in enumerate(ordered)}
            self._ranks.append(np.array([ranks[text] for text in texts], np.int32))
            self.escaped.append(ordered)
            self.words.append([written[text] for text in ordered])
            self.ends.append(ranks[texts[0]])

    def __len__(self) -> int:
        return len(self._chunks)

    def __iter__(self) -> Iterator[Chunk]:
        for chunk in map(Chunk._make, self._chunks):
            yield chunk._replace(source=self._ranks[0][chunk.source], target=self._ranks[1][chunk.target])
