"""From sorted occurrences to one scored entry for each phrase pair."""

from typing import NamedTuple

import numpy as np

from ..compiled import kernel, kernel_step
from ..simd import prefetch
from .extract import SOURCE_WEIGHT, TARGET_COLUMN, TARGET_TOTAL, TARGET_WEIGHT, WEIGHT
from .packing import Packing, cut, cutters, link_at, next_link
from .sorting import Run

# The columns of an entry's numbers, in the order of a Moses table.
SOURCE_GIVEN_TARGET, SOURCE_LEXICAL, TARGET_GIVEN_SOURCE, TARGET_LEXICAL, TARGET_COUNT, SOURCE_COUNT, COUNT = range(7)
_AHEAD = 16  # rows


class Entries(NamedTuple):
    packed: np.ndarray  # the source phrase, the target phrase and the links
    numbers: np.ndarray
    packing: Packing


def merge(run: Run, packing: Packing, min_count: float, top_k: int | None) -> Entries:
    rows = _gather(run.rows, run.order)
    packed, numbers = _merge(rows, run.cuts, run.examples, run.windows, packing, float(min_count), top_k or 0)
    return Entries(packed, numbers, packing)


@kernel
def _gather(rows: np.ndarray, order: np.ndarray) -> np.ndarray:
    """`rows[order]`, without waiting for memory."""
    gathered, flat, width = np.empty((len(order), rows.shape[1]), np.uint64), rows.ravel(), rows.shape[1]
    for row in range(len(order)):
        ahead = order[min(row + _AHEAD, len(order) - 1)] * width
        prefetch(flat, ahead)
        prefetch(flat, ahead + width - 1)
        for column in range(width):
            gathered[row, column] = rows[np.uint32(order[row]), column]
    return gathered


@kernel
def _merge(
    rows: np.ndarray,
    cuts: np.ndarray,
    examples: np.ndarray,
    windows: np.ndarray,
    packing: Packing,
    min_count: float,
    top_k: int,
) -> tuple[np.ndarray, np.ndarray]:
    size, masks, scores = packing.phrase_columns, cutters(packing, 0), rows.view(np.float32)
    first_link, width = TARGET_COLUMN + size, rows.shape[1]
    packed = np.empty((len(rows), 2 * size + packing.link_columns), np.uint64)
    numbers, entries = np.empty((len(rows), 7)), 0
    # For each way in which a pair is linked: a row that has it, and the sums of the scores.
    variants, sums = np.empty(len(rows), np.int64), np.empty((len(rows), 3))
    for phrase in range(len(examples)):
        row, first_entry, source_count = cuts[phrase], entries, 0.0
        while row < cuts[phrase + 1]:
            start, seen, count = row, 0, 0.0
            while row < cuts[phrase + 1] and _agree(rows, row, start, TARGET_COLUMN, first_link):
                variant = 0
                while variant < seen and not _agree(rows, row, variants[variant], first_link, width):
                    variant += 1
                if variant == seen:
                    variants[seen], sums[seen, 0], sums[seen, 1], sums[seen, 2] = row, 0, 0, 0
                    seen += 1
                weight = np.float64(scores[row, WEIGHT])
                sums[variant, 0] += weight
                sums[variant, 1] += weight * scores[row, SOURCE_WEIGHT]
                sums[variant, 2] += weight * scores[row, TARGET_WEIGHT]
                count, row = count + weight, row + 1
            best, inverse = _most_frequent(rows, variants, sums, seen, packing) if seen > 1 else (0, 0)
            window, length = examples[phrase, 0], examples[phrase, 1]
            for column in range(size):
                packed[entries, column] = cut(windows, window, column, masks, length)
            for column in range(TARGET_COLUMN, width):
                packed[entries, size + column - TARGET_COLUMN] = rows[variants[best], column]
            numbers[entries, SOURCE_LEXICAL] = sums[inverse, 1] / sums[inverse, 0]
            numbers[entries, TARGET_LEXICAL] = sums[best, 2] / sums[best, 0]
            numbers[entries, COUNT], numbers[entries, TARGET_COUNT] = count, scores[start, TARGET_TOTAL]
            source_count += count
            entries += count >= min_count * (1 - 1e-6)
        if 0 < top_k < entries - first_entry:
            _keep_best(packed[first_entry:entries], numbers[first_entry:entries], top_k)
            entries = first_entry + top_k
        for entry in range(first_entry, entries):
            numbers[entry, SOURCE_COUNT] = source_count
            numbers[entry, TARGET_GIVEN_SOURCE] = numbers[entry, COUNT] / source_count
            numbers[entry, SOURCE_GIVEN_TARGET] = min(1.0, numbers[entry, COUNT] / numbers[entry, TARGET_COUNT])
    return packed[:entries], numbers[:entries]


@kernel_step
def _agree(rows: np.ndarray, row: int, other: int, first_column: int, stop_column: int) -> bool:
    difference = np.uint64(0)
    for column in range(first_column, stop_column):
        difference |= rows[row, column] ^ rows[other, column]
    return not difference


@kernel
def _keep_best(packed: np.ndarray, numbers: np.ndarray, top_k: int) -> None:
    """Move the most frequent entries to the front, in their order."""
    for at, entry in enumerate(np.sort(np.argsort(-numbers[:, COUNT], kind="mergesort")[:top_k])):
        for column in range(packed.shape[1]):
            packed[at, column] = packed[entry, column]
        for column in range(numbers.shape[1]):
            numbers[at, column] = numbers[entry, column]


@kernel
def _most_frequent(
    rows: np.ndarray, variants: np.ndarray, sums: np.ndarray, seen: int, packing: Packing
) -> tuple[int, int]:
    """Like Moses, score a pair by its most frequent links: these for lex(t|s), and those for lex(s|t).

    Links are listed by target, and written either way round. In a tie, Moses takes the first list for lex(t|s), and
    the last for lex(s|t).
    """
    best = inverse = 0
    for variant in range(1, seen):
        if sums[variant, 0] > sums[best, 0]:
            best = inverse = variant
        elif sums[variant, 0] == sums[best, 0]:
            if _comes_first(rows, variants[variant], variants[best], packing, True):
                best = variant
            if _comes_first(rows, variants[inverse], variants[variant], packing, False):
                inverse = variant
    return best, inverse


@kernel
def _comes_first(rows: np.ndarray, row: int, other: int, packing: Packing, source_first: bool) -> bool:
    mine = theirs = -1
    while mine == theirs:
        mine, theirs = next_link(rows, row, mine, packing), next_link(rows, other, theirs, packing)
        if mine < 0 or theirs < 0:
            return theirs >= 0
    return link_at(mine, packing) < link_at(theirs, packing) if source_first else mine < theirs
