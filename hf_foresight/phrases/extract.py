"""Phrase extraction from a weighted matrix (Liu et al. 2009).

The count of two spans is alpha * beta: the probability that a cell inside both is a link, and that no cell inside
exactly one is. With costs -log(1 - p), both come from sums.
"""

from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from .store import Chunk

_CERTAIN = 1024.0  # the cost of p = 1: exp(-1024) is exactly 0, and sums of it stay exact


class Packing(NamedTuple):
    """How an occurrence is laid out in 64-bit columns: source ids, target ids, then the links, a bit each by target.

    Ids are packed from the top and padded with the side's end id, so the columns sort as the phrases do.
    """

    max_length: int
    bits: int
    source_end: int
    target_end: int
    phrase_columns: int
    link_columns: int

    @classmethod
    def make(cls, max_length: int, vocabulary: int, ends: list[int]) -> "Packing":
        bits = vocabulary.bit_length()
        return cls(max_length, bits, ends[0], ends[1], -(-max_length // (64 // bits)), -(-(max_length**2) // 64))


@kernel
def find_spans(
    cells: np.ndarray, weights: np.ndarray, sources: int, targets: int, max_length: int, least: float
) -> tuple[np.ndarray, np.ndarray]:
    """(first source, last source, first target, last target) and the count of each span pair that counts `least`.

    `cells` are sorted by source.
    """
    costs, column_costs = np.empty(len(weights)), np.zeros(targets)
    for link in range(len(weights)):
        costs[link] = _CERTAIN if weights[link] >= 1 else -np.log1p(-np.float64(weights[link]))
        column_costs[cells[link, 1]] += costs[link]
    budget = -np.log(least) + 1e-9
    spans, counts, found = np.empty((8 * sources + 64, 4), np.int32), np.empty(8 * sources + 64), 0
    inside, before = np.empty(targets), np.zeros(targets + 1)
    first_link = 0
    for first in range(sources):
        while first_link < len(cells) and cells[first_link, 0] < first:
            first_link += 1
        inside[:], link = 0, first_link
        for last in range(first, min(sources, first + max_length)):
            while link < len(cells) and cells[link, 0] == last:
                inside[cells[link, 1]] += costs[link]
                link += 1
            if link == first_link:
                continue
            for target in range(targets):
                before[target + 1] = before[target] + inside[target]
            total, earliest_end = before[targets], 0
            while total - before[earliest_end + 1] > budget:
                earliest_end += 1
            for left in range(max(0, earliest_end - max_length + 1), targets):
                if before[left] > budget:
                    break
                if found + max_length > len(counts):
                    spans, counts = np.concatenate((spans, spans)), np.concatenate((counts, counts))
                outside = before[left]
                for right in range(left, min(targets, left + max_length)):
                    outside += column_costs[right] - inside[right]
                    if outside > budget:
                        break
                    broken, held = outside + total - before[right + 1], before[right + 1] - before[left]
                    if broken <= budget and held > 0:
                        count = (1 - np.exp(-held) if held < 40 else 1.0) * (np.exp(-broken) if broken > 0 else 1.0)
                        if count >= least * (1 - 1e-9):
                            spans[found, 0], spans[found, 1], spans[found, 2], spans[found, 3] = (
                                first,
                                last,
                                left,
                                right,
                            )
                            counts[found] = count
                            found += 1
    return spans[:found], counts[:found]


@kernel
def extract(
    chunk: Chunk, packing: Packing, least: float, source_given_target: np.ndarray, target_given_source: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Every occurrence of a phrase pair: its packed columns; and its count and its two lexical weights.

    The probabilities are those of the keys of `word_links`.
    """
    found = []
    for pair in range(len(chunk.shapes)):
        links = slice(chunk.starts[pair], chunk.starts[pair + 1])
        height, width = chunk.shapes[pair]
        found.append(find_spans(chunk.cells[links], chunk.weights[links], height, width, packing.max_length, least))
    rows = sum([len(counts) for _, counts in found])
    packed = np.zeros((2 * packing.phrase_columns + packing.link_columns, rows), np.uint64)
    scores = np.empty((3, rows), np.float32)
    # For each word of a phrase: the weighted sum of its links' probabilities, their weight, and the chance of none.
    sums = np.empty((2, packing.max_length, 3))
    row = first_source = first_target = 0
    null_sources, null_targets = len(chunk.cells), len(chunk.cells) + len(chunk.source)
    for pair, (spans, counts) in enumerate(found):
        first_link, last_link = chunk.starts[pair], chunk.starts[pair + 1]
        source_end, target_end = first_source + chunk.shapes[pair, 0], first_target + chunk.shapes[pair, 1]
        sources = _packed_phrases(chunk.source[first_source:source_end], packing.source_end, packing)
        targets = _packed_phrases(chunk.target[first_target:target_end], packing.target_end, packing)
        for span in range(len(counts)):
            first, last, left, right = spans[span, 0], spans[span, 1], spans[span, 2], spans[span, 3]
            for column in range(packing.phrase_columns):
                packed[column, row] = sources[first, last - first, column]
                packed[packing.phrase_columns + column, row] = targets[left, right - left, column]
            for side in range(2):
                for word in range(packing.max_length):
                    sums[side, word, 0], sums[side, word, 1], sums[side, word, 2] = 0, 0, 1
            while chunk.cells[first_link, 0] < first:
                first_link += 1
            for link in range(first_link, last_link):
                source, target, weight = chunk.cells[link, 0] - first, chunk.cells[link, 1] - left, chunk.weights[link]
                if source > last - first:
                    break
                if 0 <= target <= right - left:
                    for side, word, probability in (
                        (0, source, source_given_target[link]),
                        (1, target, target_given_source[link]),
                    ):
                        sums[side, word, 0] += weight * probability
                        sums[side, word, 1] += weight
                        sums[side, word, 2] *= 1 - weight
                    bit = target * packing.max_length + source
                    packed[2 * packing.phrase_columns + bit // 64, row] |= np.uint64(weight >= 0.5) << np.uint64(
                        bit % 64
                    )
            scores[0, row] = counts[span]
            scores[1, row] = _lexical_weight(
                sums, 0, last - first + 1, source_given_target, null_sources + first_source + first
            )
            scores[2, row] = _lexical_weight(
                sums, 1, right - left + 1, target_given_source, null_targets + first_target + left
            )
            row += 1
        first_source, first_target = source_end, target_end
    return packed, scores


@kernel
def _packed_phrases(ids: np.ndarray, end: int, packing: Packing) -> np.ndarray:
    """(first word, length - 1, column) for every phrase of a sentence."""
    phrases = np.empty((len(ids), packing.max_length, packing.phrase_columns), np.uint64)
    columns, places = np.divmod(np.arange(packing.max_length), 64 // packing.bits)
    shifts, empty = (64 - packing.bits * (places + 1)).astype(np.uint64), np.zeros(packing.phrase_columns, np.uint64)
    for word in range(packing.max_length):
        empty[columns[word]] |= np.uint64(end) << shifts[word]
    for first in range(len(ids)):
        for word in range(min(packing.max_length, len(ids) - first)):
            for column in range(packing.phrase_columns):
                phrases[first, word, column] = phrases[first, word - 1, column] if word else empty[column]
            phrases[first, word, columns[word]] ^= np.uint64(ids[first + word] ^ end) << shifts[word]
    return phrases


@kernel
def _lexical_weight(sums: np.ndarray, side: int, length: int, probabilities: np.ndarray, null: int) -> float:
    """Koehn's, with means weighted by the matrix: each word's linked share, plus its unlinked share from NULL."""
    product = 1.0
    for word in range(length):
        unlinked = sums[side, word, 2]
        linked = (1 - unlinked) * sums[side, word, 0] / sums[side, word, 1] if unlinked < 1 else 0.0
        product *= linked + unlinked * probabilities[null + word]
    return max(product, 1e-37)  # decoders take its logarithm
