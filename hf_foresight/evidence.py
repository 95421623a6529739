"""What a model tells a classifier about some sentence pairs: planes of cell features, and vectors for the words."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from .batching import similar_sized
from .words import WordPair

Part = tuple[np.ndarray, np.ndarray]  # indices of source words, and of target words

_CELLS_FOR_A_WORD = 16  # what its vectors cost, beside the planes


class Layout(NamedTuple):
    """Planes come in the order: `symmetric` planes, then `directed` pairs, each of which swaps with the sides.

    The first plane is the model's own probability of the link.
    """

    symmetric: int = 1
    directed: int = 1
    word_size: int = 0

    @property
    def planes(self) -> int:
        return self.symmetric + 2 * self.directed


class Group(NamedTuple):
    """Parts of pairs, padded to one shape. For a sentence pair, the part is the whole."""

    pairs: list[int]
    parts: list[Part]
    shapes: np.ndarray  # (batch, 2) word counts
    source: np.ndarray  # (batch, source): each word's place among those of all pairs, both sides; -1 pads
    target: np.ndarray
    cells: np.ndarray  # (batch, source, target): each cell's place in `Matrices`; arbitrary in the padding
    mask: np.ndarray  # (batch, source, target): false in the padding


class Evidence:
    """The plain case: every plane is known already, as a flat array like those of `Matrices`."""

    def __init__(self, *planes: np.ndarray) -> None:
        self._planes = planes

    def parts(self, pair: int) -> list[Part] | None:
        """The pieces in which a long pair is best judged, if the model knows. Cells outside them are no links."""
        return None

    def planes(self, group: Group) -> Any:
        """A float32 array or tensor (batch, planes, source, target), with any finite values in the padding."""
        return np.stack([plane[group.cells] for plane in self._planes], 1)

    def words(self, group: Group) -> tuple[Any, Any]:
        """(batch, source, word_size) and (batch, target, word_size)."""
        return np.zeros((*group.source.shape, 0), np.float32), np.zeros((*group.target.shape, 0), np.float32)


def chunks(pairs: Sequence[WordPair], most_words: float) -> Iterator[list[int]]:
    """The indices of the pairs that have words on both sides, in runs of about `most_words` words."""
    chunk, words = [], 0
    for at, (source, target) in enumerate(pairs):
        if source and target:
            chunk.append(at)
            words += len(source) + len(target)
            if words >= most_words:
                yield chunk
                chunk, words = [], 0
    if chunk:
        yield chunk


def rounded_up(words: Any) -> Any:
    """Torch keeps a plan for each shape that it has convolved, and a thousand of them fragment the heap."""
    return -(-words // 4) * 4


def groups(shapes: np.ndarray, parts: Sequence[tuple[int, Part]], most_cells: int) -> Iterator[Group]:
    """Parts of similar size together. Each comes with the index of its pair, whose word counts are in `shapes`."""
    areas = shapes.prod(1)
    first_cells, first_words = areas.cumsum() - areas, shapes.cumsum().reshape(-1, 2) - shapes
    sizes = np.array([(len(rows), len(columns)) for _, (rows, columns) in parts], np.int64).reshape(-1, 2)
    sides = rounded_up(sizes.max(1))
    for chosen in similar_sized((sides * (sides + _CELLS_FOR_A_WORD)).tolist(), most_cells):
        pairs, own = [parts[at][0] for at in chosen], [parts[at][1] for at in chosen]
        rows, columns = (_padded(side, counts) for side, counts in zip(zip(*own), sizes[chosen].T))
        mask = (rows >= 0)[:, :, None] & (columns >= 0)[:, None]
        row_starts = first_cells[pairs, None] + rows.clip(0) * shapes[pairs, 1:]
        source, target = (
            np.where(index < 0, -1, first[:, None] + index)
            for index, first in zip((rows, columns), first_words[pairs].T)
        )
        yield Group(pairs, own, sizes[chosen], source, target, row_starts[:, :, None] + columns.clip(0)[:, None], mask)


def _padded(indices: Sequence[np.ndarray], counts: np.ndarray) -> np.ndarray:
    padded = np.full((len(counts), rounded_up(counts.max())), -1)
    padded[np.arange(padded.shape[1]) < counts[:, None]] = np.concatenate(indices)
    return padded
