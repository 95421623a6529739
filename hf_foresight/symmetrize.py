"""Matrices to links: by a threshold, or by hardening each direction and merging the two."""

from collections.abc import Iterable, Sequence

import numpy as np

from .alignment import Link
from .compiled import kernel
from .errors import InputError
from .matrices import Matrices, link_lists
from .names import HEURISTICS, MAX_WORDS, METHODS

Owned = tuple[np.ndarray, np.ndarray]  # (links, 2) cells, and the pair of each

# Steps as (source, target), in the order that Moses tries them, which decides ties.
_NEIGHBOURS = ((0, -1), (-1, 0), (0, 1), (1, 0), (-1, -1), (1, -1), (-1, 1), (1, 1))


def choose_links(matrices: Matrices, method: str, threshold: float) -> np.ndarray:
    """A flat boolean array that is true at the links."""
    _check_method(method, METHODS)
    if method == "threshold":
        return matrices.values > threshold
    if method in ("forward", "reverse"):
        return _harden(matrices.shapes, getattr(matrices, method), method == "forward")
    forward, reverse = (choose_links(matrices, direction, threshold) for direction in ("forward", "reverse"))
    return _merge(matrices.shapes, forward, reverse, method)


def merge_links(forward: Iterable[Link], reverse: Iterable[Link], method: str = "grow-diag-final-and") -> list[Link]:
    """Merge the links of two directions, both written (source, target)."""
    arrays = [np.array(list(links), np.int64).reshape(-1, 2) for links in (forward, reverse)]
    if any(((cells < 0) | (cells >= MAX_WORDS)).any() for cells in arrays):
        raise InputError(f"link indices must be from 0 to {MAX_WORDS - 1}")
    one, other = ((cells, np.zeros(len(cells), np.int64)) for cells in arrays)
    return next(link_lists(*merge_batch(1, one, other, method)))


def merge_batch(pairs: int, forward: Owned, reverse: Owned, method: str) -> tuple[np.ndarray, np.ndarray]:
    """`merge_links` for many pairs. Returns their shapes and the flat boolean array."""
    _check_method(method, HEURISTICS)
    shapes = np.zeros((pairs, 2), np.int64)
    for cells, owners in (forward, reverse):
        for side in range(2):
            np.maximum.at(shapes[:, side], owners, cells[:, side] + 1)
    starts = np.concatenate([[0], np.cumsum(shapes.prod(1))])
    chosen = np.zeros((2, starts[-1]), bool)
    for plane, (cells, owners) in zip(chosen, (forward, reverse)):
        plane[starts[owners] + cells[:, 0] * shapes[owners, 1] + cells[:, 1]] = True
    return shapes, _merge(shapes, chosen[0], chosen[1], method)


def _check_method(method: str, known: Sequence[str]) -> None:
    if method not in known:
        raise InputError(f"unknown method {method!r}; choose from {', '.join(known)}")


def _merge(shapes: np.ndarray, forward: np.ndarray, reverse: np.ndarray, method: str) -> np.ndarray:
    if method == "union":
        return forward | reverse
    links = forward & reverse
    if not method.startswith("intersect"):
        _grow_all(shapes, links, forward, reverse, method == "refined", "final" in method, method.endswith("and"))
    return links


@kernel
def _harden(shapes: np.ndarray, cells: np.ndarray, by_target: bool) -> np.ndarray:
    """Give each word of one side its likeliest link, unless NULL is likelier."""
    chosen, start = np.zeros(len(cells), np.bool_), 0
    for sources, targets in shapes:
        words, choices, word_step, step = (
            (targets, sources, 1, targets) if by_target else (sources, targets, targets, 1)
        )
        for word in range(words if choices else 0):
            best = first = start + word * word_step
            null = 1.0
            for at in range(first, first + choices * step, step):
                null -= cells[at]
                if cells[at] > cells[best]:
                    best = at
            chosen[best] = cells[best] > null
        start += sources * targets
    return chosen


@kernel
def _grow_all(
    shapes: np.ndarray,
    links: np.ndarray,
    forward: np.ndarray,
    reverse: np.ndarray,
    refined: bool,
    final: bool,
    both: bool,
) -> None:
    start = 0
    for sources, targets in shapes:
        cells, shape = slice(start, start + sources * targets), (sources, targets)
        start = cells.stop
        grown, one, other = links[cells].reshape(shape), forward[cells].reshape(shape), reverse[cells].reshape(shape)
        rows, columns = np.zeros(sources, np.bool_), np.zeros(targets, np.bool_)
        for source in range(sources):
            for target in range(targets):
                if grown[source, target]:
                    rows[source] = columns[target] = True
        if refined:
            _refine(grown, one, other, rows, columns)
        else:
            _grow_diagonally(grown, one, other, rows, columns)
        if final:
            _add_final(grown, one, rows, columns, both)
            _add_final(grown, other, rows, columns, both)


@kernel
def _has(links: np.ndarray, source: int, target: int) -> bool:
    return 0 <= source < links.shape[0] and 0 <= target < links.shape[1] and links[source, target]


@kernel
def _grow_diagonally(
    links: np.ndarray, one: np.ndarray, other: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> None:
    growing = True
    while growing:
        growing = False
        for target in range(len(columns)):
            for source in range(len(rows)):
                if links[source, target]:
                    for down, right in _NEIGHBOURS:
                        row, column = source + down, target + right
                        if (_has(one, row, column) or _has(other, row, column)) and not (rows[row] and columns[column]):
                            links[row, column] = rows[row] = columns[column] = growing = True


@kernel
def _add_final(links: np.ndarray, candidates: np.ndarray, rows: np.ndarray, columns: np.ndarray, both: bool) -> None:
    for target in range(len(columns)):
        for source in range(len(rows)):
            taken = (rows[source] or columns[target]) if both else (rows[source] and columns[target])
            if candidates[source, target] and not taken:
                links[source, target] = rows[source] = columns[target] = True


@kernel
def _neighbours(links: np.ndarray, source: int, target: int) -> int:
    """In how many of the two axes a cell has a linked neighbour."""
    vertical = _has(links, source - 1, target) or _has(links, source + 1, target)
    return int(vertical) + int(_has(links, source, target - 1) or _has(links, source, target + 1))


@kernel
def _refine(links: np.ndarray, one: np.ndarray, other: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> None:
    """Och and Ney (2003), in row-major order."""
    growing = True
    while growing:
        growing = False
        for source in range(len(rows)):
            for target in range(len(columns)):
                if links[source, target] or not (one[source, target] or other[source, target]):
                    continue
                links[source, target] = keep = True
                if rows[source] or columns[target]:
                    keep = _neighbours(links, source, target) == 1
                    for down, right in _NEIGHBOURS[:4]:
                        row, column = source + down, target + right
                        keep = keep and not (_has(links, row, column) and _neighbours(links, row, column) == 2)
                links[source, target] = keep
                if keep:
                    rows[source] = columns[target] = growing = True
