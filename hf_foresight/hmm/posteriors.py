"""Link posteriors in both directions, for a batch: the E-step, and aligning."""

from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from ..lattice import BAND, JUMPS, forward_backward, jump_probabilities
from ..simd import load, store
from ..spelling import LEVELS, Spellings
from .counts import CLASSES, EDGE_CLASS, Parameters
from .emissions import LINKED, WordFacts, describe_words, emission_matrix

_MODEL1_NULL = 0.003
_LEAST_COUNT, _LEAST_MODEL1_COUNT = 0.02, 0.005


class Inference(NamedTuple):
    """`rounds` projections of the posteriors onto a PostCAT constraint: the symmetric one, or else the bijective."""

    model1: bool
    rounds: int = 0
    symmetric: bool = False


class Lattice(NamedTuple):
    """The arguments of `forward_backward` for one direction."""

    emissions: np.ndarray
    null: np.ndarray
    jumps: np.ndarray
    arrive: np.ndarray


@kernel
def lattices(
    spellings: Spellings, facts: WordFacts, parameters: Parameters, pair: int, model1: bool
) -> tuple[Lattice, Lattice]:
    source, target = _sides(spellings, pair)
    ratios = emission_matrix(spellings, facts, parameters.lookup, source, target, not model1)
    transposed = np.empty((ratios.shape[1], ratios.shape[0]), np.float32)
    for row in range(ratios.shape[0]):
        for column in range(ratios.shape[1]):
            transposed[column, row] = ratios[row, column]
    return (
        _lattice(transposed, facts, source, target, parameters.leave[0], parameters.arrive[0], model1),
        _lattice(ratios, facts, target, source, parameters.leave[1], parameters.arrive[1], model1),
    )


@kernel
def _sides(spellings: Spellings, pair: int) -> tuple[slice, slice]:
    starts = spellings.starts
    return slice(starts[2 * pair], starts[2 * pair + 1]), slice(starts[2 * pair + 1], starts[2 * pair + 2])


@kernel
def _lattice(
    emissions: np.ndarray,
    facts: WordFacts,
    source: slice,
    target: slice,
    leave: np.ndarray,
    arrive: np.ndarray,
    model1: bool,
) -> Lattice:
    null = np.full(len(emissions), _MODEL1_NULL, np.float32) if model1 else facts.null[target]
    jumps = jump_probabilities(_rows_by_class(leave, facts.classes[source], 1))
    return Lattice(emissions, null, jumps, _rows_by_class(arrive, facts.classes[target], 0))


@kernel
def _class_at(classes: np.ndarray, at: int) -> int:
    return classes[at] if 0 <= at < len(classes) else EDGE_CLASS


@kernel
def _rows_by_class(table: np.ndarray, classes: np.ndarray, shift: int) -> np.ndarray:
    """A row for each word, with the edge's row first (`shift` 1) or last (0)."""
    rows = np.empty((len(classes) + 1, JUMPS), np.float32)
    for row in range(len(rows)):
        kind = _class_at(classes, row - shift)
        store(rows, row, 0, load(table, kind, 0))
        rows[row, BAND] = table[kind, BAND]
    return rows


@kernel
def _add_by_class(table: np.ndarray, classes: np.ndarray, shift: int, rows: np.ndarray) -> None:
    for row in range(len(rows)):
        kind = _class_at(classes, row - shift)
        store(table, kind, 0, load(table, kind, 0) + load(rows, row, 0))
        table[kind, BAND] += rows[row, BAND]


@kernel
def _solve(one: Lattice, other: Lattice, inference: Inference, count_jumps: bool) -> tuple:
    """`forward_backward` for both directions. A projection rescales the emissions, in place, and runs it again."""
    spent = np.ones(one.emissions.shape[1], np.float32), np.ones(other.emissions.shape[1], np.float32)
    for remaining in range(inference.rounds, -1, -1):
        counting = count_jumps and remaining == 0
        forward = forward_backward(one.emissions, one.null, one.jumps, one.arrive, counting)
        reverse = forward_backward(other.emissions, other.null, other.jumps, other.arrive, counting)
        if remaining and inference.symmetric:
            _pull_together(one.emissions, other.emissions, forward[0], reverse[0])
        elif remaining:
            _limit_fertility(one.emissions, forward[0], spent[0])
            _limit_fertility(other.emissions, reverse[0], spent[1])
    return forward, reverse


@kernel
def _limit_fertility(emissions: np.ndarray, posteriors: np.ndarray, scales: np.ndarray) -> None:
    """Move each source word's scale, which is at most 1, so that it expects at most one link."""
    fertility = np.full(len(scales), 1e-6, np.float32)
    for target in range(len(emissions)):
        for source in range(len(scales)):
            fertility[source] += posteriors[target, source]
    steps = np.minimum(np.float32(1) / fertility, np.float32(1) / scales)
    scales *= steps
    for target in range(len(emissions)):
        for source in range(len(scales)):
            emissions[target, source] *= steps[source]


@kernel
def _pull_together(one: np.ndarray, other: np.ndarray, forward: np.ndarray, reverse: np.ndarray) -> None:
    for source in range(len(other)):
        for target in range(len(one)):
            step = np.sqrt(np.sqrt((reverse[source, target] + 0.01) / (forward[target, source] + 0.01)))
            one[target, source] *= step
            other[source, target] /= step


@kernel
def infer(
    spellings: Spellings, parameters: Parameters, inference: Inference, cells: int
) -> tuple[np.ndarray, np.ndarray]:
    """The `forward` and `reverse` arrays of `Matrices`."""
    facts = describe_words(spellings, parameters)
    forward_cells, reverse_cells, start = np.empty(cells, np.float32), np.empty(cells, np.float32), 0
    for pair in range(len(spellings.starts) // 2):
        source, target = _sides(spellings, pair)
        if source.start == source.stop or target.start == target.stop:
            continue
        one, other = lattices(spellings, facts, parameters, pair, inference.model1)
        forward, reverse = _solve(one, other, inference, False)
        for row in range(len(reverse[0])):
            forward_row, reverse_row = forward_cells[start:], reverse_cells[start:]
            for column in range(len(forward[0])):
                forward_row[column], reverse_row[column] = forward[0][column, row], reverse[0][row, column]
            start += len(forward[0])
    return forward_cells, reverse_cells


@kernel
def expect(spellings: Spellings, parameters: Parameters, inference: Inference) -> tuple[np.ndarray, ...]:
    """Expected counts: keys and counts of pairs, keys and counts of single words, and jumps left and arrived.

    A link counts as the product of its two posteriors, so the directions must agree. Model 1 takes its root.
    """
    facts = describe_words(spellings, parameters)
    words = len(facts.null)
    least = np.float32(_LEAST_MODEL1_COUNT**2 if inference.model1 else _LEAST_COUNT)
    keys, counts, found = np.empty(8 * words, np.int64), np.empty(8 * words, np.float32), 0
    leave, arrive = np.zeros((2, CLASSES, JUMPS), np.float32), np.zeros((2, CLASSES, JUMPS), np.float32)
    seen = np.zeros((LEVELS + 1, words), np.float32)  # the last row: how surely each word is linked
    for pair in range(len(spellings.starts) // 2):
        source, target = _sides(spellings, pair)
        if source.start == source.stop or target.start == target.stop:
            continue
        one, other = lattices(spellings, facts, parameters, pair, inference.model1)
        forward, reverse = _solve(one, other, inference, not inference.model1)
        seen[:LEVELS, source.start : target.stop] = 1
        for direction, (result, left, emitted) in enumerate(((forward, source, target), (reverse, target, source))):
            _add_by_class(leave[direction], facts.classes[left], 1, result[2])
            _add_by_class(arrive[direction], facts.classes[emitted], 0, result[3])
        for row in range(len(reverse[0])):
            while found + LEVELS * len(forward[0]) > len(keys):
                keys, counts = np.concatenate((keys, keys)), np.concatenate((counts, counts))
            found = _count_links(
                forward[0][:, row], reverse[0][row], least, inference.model1,
                facts.keys, source.start + row, target.start, seen[LEVELS], keys, counts, found,
            )  # fmt: skip
    seen[LEVELS] = np.minimum(seen[LEVELS], np.float32(1))
    single_keys = np.concatenate((facts.keys.reshape(-1), facts.keys[0] + LINKED))
    return keys[:found], counts[:found], single_keys, seen.reshape(-1), leave, arrive


@kernel
def _count_links(
    forward: np.ndarray,
    reverse: np.ndarray,
    least: float,
    model1: bool,
    word_keys: np.ndarray,
    source: int,
    first_target: int,
    linked: np.ndarray,
    keys: np.ndarray,
    counts: np.ndarray,
    found: int,
) -> int:
    """Append the counts of one source word's links."""
    for column in range(len(forward)):
        count = forward[column] * reverse[column]
        if count > least:
            count = np.sqrt(count) if model1 else count
            linked[source] += count
            linked[first_target + column] += count
            for level in range(LEVELS):
                keys[found], counts[found] = word_keys[level, source] + word_keys[level, first_target + column], count
                found += 1
    return found
