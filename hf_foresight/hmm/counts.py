"""What training learns (`Counts`, which is saved), and what the kernels read (`Parameters`, derived from it)."""

from typing import NamedTuple

import numpy as np

from ..lattice import BAND, FIRST_JUMP, JUMPS
from .table import make_lookup

# Jumps depend on a word's class: its own if it is frequent, else its length, since long words are often compounds.
LONGEST_CLASS, EDGE_CLASS, FREQUENT_WORDS = 19, 20, 1000
CLASSES = EDGE_CLASS + 1 + FREQUENT_WORDS
_LEAVE_SMOOTHING, _ARRIVE_SMOOTHING = 4, 10
_BACKOFF = (10, 10, 25)  # a word or stem seen this often is trusted half
_TINY_CORPUS = 10_000  # words


class Counts(NamedTuple):
    keys: np.ndarray  # hashes of words, of stems and of their pairs; see `emissions.py`
    totals: np.ndarray
    largest: np.ndarray  # the largest single count of each pair
    words: np.ndarray  # (1,) running words, the mean of both sides
    frequent: np.ndarray  # the keys of the words with jump classes of their own
    leave: np.ndarray  # (2, CLASSES, JUMPS) for each direction, by the class of the word left
    arrive: np.ndarray  # the same, by the class of the word emitted

    @classmethod
    def empty(cls, frequent: np.ndarray) -> Counts:
        nothing, jumps = np.zeros(0, np.float32), np.zeros((2, CLASSES, JUMPS), np.float32)
        return cls(np.zeros(0, np.int64), nothing, nothing, np.zeros(1), frequent, jumps, jumps)


class Parameters(NamedTuple):
    lookup: np.ndarray
    classes: np.ndarray
    words: float
    backoff: np.ndarray
    leave: np.ndarray
    arrive: np.ndarray


def estimate(counts: Counts, model1: bool, discount: float = 1.0) -> Parameters:
    """The M-step.

    Args:
        discount: the share of its largest count that each word pair loses. At 1, a pair seen in one sentence cannot
            vouch for itself there. That does what leaving one out does, without storing any posteriors.
    """
    words = max(float(counts.words[0]), 1.0)
    caution = min(1.0, words / _TINY_CORPUS)  # a toy corpus has no counts to spare
    values = counts.totals - np.float32(discount * caution) * counts.largest
    kept = values > 0.02
    classes = make_lookup(counts.frequent, np.arange(len(counts.frequent), dtype=np.float32) + EDGE_CLASS + 1)
    backoff = np.maximum(np.array(_BACKOFF, np.float32) * np.float32(caution), np.float32(0.5))
    return Parameters(
        make_lookup(counts.keys[kept], values[kept]), classes, words, backoff, *_jump_weights(counts, model1)
    )


def _jump_weights(counts: Counts, model1: bool) -> tuple[np.ndarray, np.ndarray]:
    if model1:
        anywhere = np.zeros_like(counts.leave)
        anywhere[..., BAND] = 1
        return anywhere, np.ones_like(anywhere)
    prior = np.append((1.0 + abs(np.arange(BAND) + FIRST_JUMP - 1)) ** -1.5, 0.7)
    overall = counts.leave.sum(1, keepdims=True, dtype=float) + 10 * prior
    overall /= overall.sum(2, keepdims=True)
    leave = counts.leave + _LEAVE_SMOOTHING * overall
    arrive = counts.arrive + _ARRIVE_SMOOTHING * overall
    arrive /= arrive.sum(2, keepdims=True) * overall
    return leave.astype(np.float32), arrive.astype(np.float32)
