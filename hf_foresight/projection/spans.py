"""The likeliest run of target words for a run of source words, read from the matrix."""

import bisect
import math
from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from ..words import Span

_ODDS = 1.5  # models link from a probability of about 0.4, not 0.5; chosen on development gold
_SUREST = 0.999


class Found(NamedTuple):
    start: int
    stop: int
    confidence: float
    beats_nothing: bool  # whether it is likelier than that the words have no counterpart


def best_span(matrix: np.ndarray, words: Span, allowed: np.ndarray | None = None) -> Found | None:
    """If links are independent, the run [a, b] has the probability that a and b link to `words`, nothing beyond
    them does, and nothing in it links only elsewhere. The confidence is the best run's share among all runs and none.

    Args:
        allowed: true at the target words that the run may hold. The result is None if there are none.
    """
    if words[0] >= words[1] or not matrix.shape[1] or (allowed is not None and not allowed.any()):
        return None
    free = np.ones(matrix.shape[1], bool) if allowed is None else allowed
    return Found(*_best_run(np.ascontiguousarray(matrix, np.float32), words[0], words[1], free))


@kernel
def _best_run(matrix: np.ndarray, first: int, stop: int, free: np.ndarray) -> tuple[int, int, float, bool]:
    best_start, best_stop, best_odds, total = 0, 0, -np.inf, 0.0
    opened, opened_at, all_opened = -np.inf, 0, -np.inf
    for at in range(matrix.shape[1]):
        inside = outside = 0.0
        for word in range(len(matrix)):
            if first <= word < stop:
                inside = max(inside, matrix[word, at])
            else:
                outside = max(outside, matrix[word, at])
        inside, outside = _link_chance(inside), _link_chance(outside)
        # Log odds against no counterpart: of the word within the run, and at an edge of it.
        as_middle = np.log1p(-outside * (1 - inside)) - np.log1p(-inside)
        as_edge = as_middle + np.log(inside)
        total = np.logaddexp(total, as_edge + np.logaddexp(all_opened, 0.0))
        all_opened = np.logaddexp(all_opened + as_middle, as_edge)
        if not free[at]:
            opened = -np.inf
            continue
        odds = as_edge + max(opened, 0.0)
        if odds > best_odds:
            best_start, best_stop, best_odds = opened_at if opened > 0 else at, at + 1, odds
        opened, opened_at = (opened + as_middle, opened_at) if opened + as_middle > as_edge else (as_edge, at)
    return best_start, best_stop, np.exp(best_odds - total), best_odds > 0


@kernel
def _link_chance(best: float) -> float:
    return min(max(_ODDS * best / (1 - best + _ODDS * best), 1e-9), _SUREST)


def disjoint_spans(matrix: np.ndarray, spans: list[Span], allowed: np.ndarray, insist: bool) -> list[Found | None]:
    """Runs that do not overlap; the surest choose first. With `insist`, a poor run is better than none."""
    found = [best_span(matrix, span, allowed) for span in spans]
    free = allowed.copy()
    order = sorted(range(len(spans)), key=lambda at: -(first.confidence if (first := found[at]) else 0))
    for at in order:
        run = found[at]
        if run and not free[run.start : run.stop].all():
            run = best_span(matrix, spans[at], free)
        found[at] = run if run and (insist or run.beats_nothing) else None
        if run and found[at]:
            free[run.start : run.stop] = False
    return found


@kernel
def best_gap(matrix: np.ndarray, gap: int, allowed: np.ndarray) -> tuple[int, float]:
    """The gap between target words that the fewest links cross, for a gap between source words; and how clean it is."""
    height, width = matrix.shape
    crossing = np.empty(width + 1)
    crossing[0] = _sum(matrix[:gap])
    for at in range(width):
        crossing[at + 1] = crossing[at] + _sum(matrix[gap:, at]) - _sum(matrix[:gap, at])
    best, least = 0, np.inf
    for at in range(width + 1):
        # Among equals, stay at the sentence's edge, or with the word that follows.
        pull = -at if not gap else at / (width + 1) if gap >= height else matrix[gap, at] if at < width else 0.0
        if allowed[at] and crossing[at] - 0.1 * pull < least:
            best, least = at, crossing[at] - 0.1 * pull
    return best, math.exp(-crossing[best] / 2)


@kernel
def _sum(cells: np.ndarray) -> float:
    """In double precision, so that what is added and taken away again cancels."""
    total = 0.0
    for cell in cells.flat:
        total += cell
    return total


def words_in(offsets: list[Span], start: int, end: int) -> Span:
    """The words that a run of characters touches."""
    first = bisect.bisect_right(offsets, start, key=lambda span: span[1])
    return first, max(first, bisect.bisect_left(offsets, end, key=lambda span: span[0])) if end > start else first
