"""From sorted occurrences to one scored entry for each phrase pair."""

import numpy as np

from ..compiled import kernel
from .extract import Packing

# The rows of an entry's numbers, in the order of a Moses table.
SOURCE_GIVEN_TARGET, SOURCE_LEXICAL, TARGET_GIVEN_SOURCE, TARGET_LEXICAL, TARGET_COUNT, SOURCE_COUNT, COUNT = range(7)


@kernel
def run_end(packed: np.ndarray, start: int, first_column: int, stop_column: int, limit: int) -> int:
    """Where the run of rows ends that agree with row `start` in these columns."""
    for row in range(start + 1, limit):
        for column in range(first_column, stop_column):
            if packed[column, row] != packed[column, start]:
                return row
    return limit


@kernel
def merge(
    packed: np.ndarray, scores: np.ndarray, packing: Packing, min_count: float, top_k: int
) -> tuple[np.ndarray, np.ndarray]:
    """For each entry that is kept, the occurrence that stands for it, and its (entries, 7) numbers.

    Args:
        packed: whole groups of source phrases, sorted by all columns.
        scores: (4, rows): those of `extract`, then the target phrase's total count.
    """
    size, rows = packing.phrase_columns, packed.shape[1]
    chosen, numbers, entries = np.empty(rows, np.int64), np.empty((rows, 7)), 0
    start = 0
    while start < rows:
        source_end, first_entry, source_count = run_end(packed, start, 0, size, rows), entries, 0.0
        while start < source_end:
            pair_end = run_end(packed, start, size, 2 * size, source_end)
            count = most = 0.0
            inverse = start
            numbers[entries, TARGET_COUNT] = scores[3, start]
            while start < pair_end:  # like Moses, score the pair by its most frequent links
                stop, share, source_lexical, target_lexical = (
                    run_end(packed, start, 2 * size, len(packed), pair_end),
                    0.0,
                    0.0,
                    0.0,
                )
                for row in range(start, stop):
                    share += scores[0, row]
                    source_lexical += np.float64(scores[0, row]) * scores[1, row]
                    target_lexical += np.float64(scores[0, row]) * scores[2, row]
                if share > most or (share == most and _comes_first(packed, start, chosen[entries], packing, True)):
                    chosen[entries], numbers[entries, TARGET_LEXICAL] = start, target_lexical / share
                if share > most or (share == most and _comes_first(packed, inverse, start, packing, False)):
                    inverse, numbers[entries, SOURCE_LEXICAL] = start, source_lexical / share
                count, most, start = count + share, max(most, share), stop
            numbers[entries, COUNT] = count
            source_count += count
            entries += count >= min_count * (1 - 1e-6)
        if 0 < top_k < entries - first_entry:
            best = first_entry + np.sort(np.argsort(-numbers[first_entry:entries, COUNT], kind="mergesort")[:top_k])
            for at, entry in enumerate(best):
                chosen[first_entry + at] = chosen[entry]
                for number in range(7):
                    numbers[first_entry + at, number] = numbers[entry, number]
            entries = first_entry + top_k
        for entry in range(first_entry, entries):
            numbers[entry, SOURCE_COUNT] = source_count
            numbers[entry, TARGET_GIVEN_SOURCE] = numbers[entry, COUNT] / source_count
            numbers[entry, SOURCE_GIVEN_TARGET] = min(1.0, numbers[entry, COUNT] / numbers[entry, TARGET_COUNT])
    return chosen[:entries], numbers[:entries]


@kernel
def has_link(packed: np.ndarray, row: int, source: int, target: int, packing: Packing) -> bool:
    bit = target * packing.max_length + source
    return bool(packed[2 * packing.phrase_columns + (bit >> 6), row] >> np.uint64(bit & 63) & np.uint64(1))


@kernel
def _comes_first(packed: np.ndarray, row: int, other: int, packing: Packing, source_first: bool) -> bool:
    """Links are listed by target, and written either way round. In a tie, Moses's table has the first for lex(t|s),
    and the last for lex(s|t)."""
    mine, theirs = _listed(packed, row, packing, source_first), _listed(packed, other, packing, source_first)
    for at in range(min(len(mine), len(theirs))):
        if mine[at] != theirs[at]:
            return mine[at] < theirs[at]
    return len(mine) < len(theirs)


@kernel
def _listed(packed: np.ndarray, row: int, packing: Packing, source_first: bool) -> list[tuple[int, int]]:
    links = []
    for target in range(packing.max_length):
        for source in range(packing.max_length):
            if has_link(packed, row, source, target, packing):
                links.append((source, target) if source_first else (target, source))
    return links


@kernel
def unpack(packed: np.ndarray, row: int, side: int, packing: Packing, ids: np.ndarray) -> int:
    """Put a phrase's word ids into `ids`, and return its length."""
    column, shift = side * packing.phrase_columns, 64
    for word in range(packing.max_length):
        if shift < packing.bits:
            column, shift = column + 1, 64
        shift -= packing.bits
        ids[word] = packed[column, row] >> np.uint64(shift) & np.uint64((1 << packing.bits) - 1)
        if ids[word] == (packing.target_end if side else packing.source_end):
            return word
    return packing.max_length
