"""The weighted alignment matrices of a batch, packed so that kernels can read them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise, product

import numpy as np

from .compiled import kernel

_SHARED_LINKS = 256


@dataclass
class Matrices:
    """Flat float32 arrays that hold one (source, target) matrix after another.

    Attributes:
        shapes: (pairs, 2) word counts.
        values: the probability of each link.
        forward: what the direction that picks a source word for each target word believes. A column sums to at
            most 1; the rest is NULL's. A model without directions repeats `values`.
        reverse: the same for the direction that picks a target word for each source word, by rows.
    """

    shapes: np.ndarray
    values: np.ndarray
    forward: np.ndarray
    reverse: np.ndarray

    @classmethod
    def from_directions(cls, shapes: np.ndarray, forward: np.ndarray, reverse: np.ndarray) -> Matrices:
        return cls(shapes, _mean(forward, reverse), forward, reverse)

    @classmethod
    def from_arrays(cls, forward: Sequence[np.ndarray], reverse: Sequence[np.ndarray] | None = None) -> Matrices:
        shapes = np.array([matrix.shape for matrix in forward], np.int64).reshape(-1, 2)
        if reverse is None:
            values = _pack(forward)
            return cls(shapes, values, values, values)
        return cls.from_directions(shapes, _pack(forward), _pack(reverse))

    @cached_property
    def starts(self) -> list[int]:
        return [0, *np.cumsum(self.shapes[:, 0] * self.shapes[:, 1]).tolist()]

    def unpack(self, cells: np.ndarray) -> list[np.ndarray]:
        """Cut any flat array of this layout into matrices, without copying."""
        spans = zip(self.starts, self.starts[1:], *self.shapes.T.tolist())
        return [cells[start:stop].reshape(sources, targets) for start, stop, sources, targets in spans]

    def __iter__(self) -> Iterator[np.ndarray]:
        return iter(self.unpack(self.values))

    def transposed(self) -> Matrices:
        planes = [_transpose(self.shapes, cells) for cells in (self.values, self.reverse, self.forward)]
        return Matrices(self.shapes[:, ::-1].copy(), *planes)

    def scores(self) -> np.ndarray:
        """How fully each pair's sentences translate each other, from 0 to 1.

        A side's coverage is the mean probability of its words' best links. The score is the lower coverage.
        """
        return _scores(self.shapes, self.values)


def _pack(matrices: Sequence[np.ndarray]) -> np.ndarray:
    return np.concatenate([np.empty(0, np.float32), *(matrix.ravel() for matrix in matrices)], dtype=np.float32)


@kernel
def _mean(forward: np.ndarray, reverse: np.ndarray) -> np.ndarray:
    return np.minimum((forward + reverse) * np.float32(0.5), np.float32(1))


@kernel
def _transpose(shapes: np.ndarray, cells: np.ndarray) -> np.ndarray:
    result, start = np.empty_like(cells), 0
    for sources, targets in shapes:
        for source in range(sources):
            for target in range(targets):
                result[start + target * sources + source] = cells[start + source * targets + target]
        start += sources * targets
    return result


@kernel
def _scores(shapes: np.ndarray, values: np.ndarray) -> np.ndarray:
    scores, at = np.zeros(len(shapes)), 0
    for pair in range(len(shapes)):
        sources, targets = shapes[pair]
        if sources and targets:
            rows, columns = np.zeros(sources, np.float32), np.zeros(targets, np.float32)
            for source in range(sources):
                for target in range(targets):
                    rows[source], columns[target] = max(rows[source], values[at]), max(columns[target], values[at])
                    at += 1
            scores[pair] = min(rows.mean(), columns.mean())
    return scores


@kernel
def chosen_cells(shapes: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (source, target) of each true cell, and where each pair's run of them starts."""
    links, starts = np.empty((np.count_nonzero(chosen) + 1, 2), np.int32), np.zeros(len(shapes) + 1, np.int64)
    at = found = 0
    for pair in range(len(shapes)):
        for source in range(shapes[pair, 0]):
            for target in range(shapes[pair, 1]):
                links[found, 0], links[found, 1] = source, target
                found += chosen[at]
                at += 1
        starts[pair + 1] = found
    return links[:found], starts


@cache
def _small_links() -> np.ndarray:
    return np.fromiter(product(range(_SHARED_LINKS), repeat=2), object)


def link_lists(shapes: np.ndarray, chosen: np.ndarray) -> Iterator[list[tuple[int, int]]]:
    """The sorted links of each pair, from a flat boolean array."""
    return tuple_lists(*chosen_cells(shapes, chosen))


def tuple_lists(cells: np.ndarray, starts: np.ndarray) -> Iterator[list[tuple[int, int]]]:
    """Each run of an (n, 2) array as a list of tuples."""
    # Sharing the tuples of small numbers saves making millions, and the garbage collector's passes over them.
    is_small = (cells[:, 0] | cells[:, 1]) < _SHARED_LINKS
    shared = _small_links()[(cells[:, 0] * _SHARED_LINKS + cells[:, 1]) * is_small]
    shared[~is_small] = np.fromiter(zip(*cells[~is_small].T.tolist()), object)
    links = shared.tolist()
    return (links[start:stop] for start, stop in pairwise(starts.tolist()))


def link_cells(shapes: np.ndarray, links: Sequence[Sequence[Sequence[int]]]) -> np.ndarray:
    """The inverse of `link_lists`. The caller has checked that the links lie inside their sentences."""
    cells, start = [], 0
    for (sources, targets), pair_links in zip(shapes.tolist(), links):
        cells += [start + source * targets + target for source, target in pair_links]
        start += sources * targets
    chosen = np.zeros(start, bool)
    chosen[cells] = True
    return chosen


def pharaoh_lines(shapes: np.ndarray, chosen: np.ndarray) -> bytes:
    """A line of `source-target` links for each pair."""
    return _write_links(*chosen_cells(shapes, chosen)).tobytes()


@kernel
def _write_links(links: np.ndarray, starts: np.ndarray) -> np.ndarray:
    text, at = np.empty(len(links) * 22 + len(starts), np.uint8), 0
    for pair in range(len(starts) - 1):
        for link in range(starts[pair], starts[pair + 1]):
            for side in range(2):
                number, digits, bound = links[link, side], 1, 10
                while number >= bound:
                    digits, bound = digits + 1, bound * 10
                for digit in range(digits - 1, -1, -1):
                    text[at + digit] = 48 + number % 10
                    number //= 10
                text[at + digits] = 32 if side else 45  # space or hyphen
                at += digits + 1
        at -= starts[pair + 1] > starts[pair]
        text[at] = 10
        at += 1
    return text[:at]
