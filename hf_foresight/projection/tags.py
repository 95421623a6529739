"""Put a sentence's inline tags into its translation."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..alignment import Alignment
from ..formats.markup import Markup, Tag
from .spans import best_gap, disjoint_spans, words_in

DOUBTFUL = 0.5


@dataclass
class Tagged:
    """The target with the tags in place. `tags` has each one's `tag`, `start` and `end` in the plain target, and
    `confidence`."""

    text: str = ""
    tags: list[dict[str, Any]] = field(default_factory=list)

    @property
    def review(self) -> list[dict[str, Any]]:
        """The tags that a person should look at."""
        return [tag for tag in self.tags if tag["confidence"] < DOUBTFUL]


class _Placed(NamedTuple):
    start: int  # characters of the target
    end: int
    order: int
    tag: Tag
    words: tuple[int, int]
    confidence: float


def place_tags(source: Markup, target: Markup, alignment: Alignment) -> Tagged:
    """Every tag comes out once, nested as it was, and never inside a word."""
    whole = _Placed(0, len(target.text), 0, Tag("", 0, children=source.tags), (0, len(alignment.target_words)), 1.0)
    result = Tagged()
    result.text = _write_inside(whole, source, target, alignment, result.tags)
    return result


def _write_inside(
    parent: _Placed, source: Markup, target: Markup, alignment: Alignment, listed: list[dict[str, Any]]
) -> str:
    """The markup between a placed pair of tags. Its tags are added to `listed`."""
    pieces, start = list[str](), parent.start
    for placed in _place_siblings(parent.tag.children, parent.words, parent.start, parent.end, source, alignment):
        confidence = 0.0 if placed.tag.lacks_partner and placed.confidence < 1 else round(placed.confidence, 3)
        listed.append({"tag": placed.tag.opening, "start": placed.start, "end": placed.end, "confidence": confidence})
        inside = _write_inside(placed, source, target, alignment, listed)
        pieces += ["".join(target.written[start : placed.start]), placed.tag.opening, inside, placed.tag.closing]
        start = placed.end
    return "".join(pieces + target.written[start : parent.end])


def _place_siblings(
    tags: list[Tag], within: tuple[int, int], start: int, end: int, source: Markup, alignment: Alignment
) -> list[_Placed]:
    if not tags:
        return []
    matrix, offsets = alignment.matrix, alignment.target_offsets
    spans = [words_in(alignment.source_offsets, tag.start, tag.end) for tag in tags]
    positions = np.arange(len(offsets) + 1)
    free_gaps = (within[0] <= positions) & (positions <= within[1])
    found = disjoint_spans(matrix, spans, free_gaps[:-1] & free_gaps[1:], insist=True)
    placed = []
    for order, (tag, span, run) in enumerate(zip(tags, spans, found)):
        if run:
            is_whole = span == (0, len(matrix)) and sum(map(bool, found)) == 1
            words, confidence = (within, 1.0) if is_whole else (run[:2], run.confidence)
            free_gaps[words[0] + 1 : words[1]] = False
            placed.append(_Placed(offsets[words[0]][0], offsets[words[1] - 1][1], order, tag, words, confidence))
    earliest, earliest_gap = start, 0
    for order, (tag, span, run) in enumerate(zip(tags, spans, found)):
        if run:
            continue
        gap, confidence = best_gap(matrix, span[0], free_gaps & (positions >= earliest_gap * tag.lacks_partner))
        before = offsets[gap - 1][1] if gap > within[0] else start
        after = offsets[gap][0] if gap < within[1] else end
        sticks_left = tag.start > 0 and not source.text[tag.start - 1].isspace()
        at = before if sticks_left or gap == within[1] else after
        if tag.lacks_partner:  # its partner may be one of its siblings, so these keep their order
            at = earliest = max(at, earliest)
            earliest_gap = gap
        placed.append(_Placed(at, at, order, tag, (gap, gap), confidence if span[0] == span[1] else 0.0))
    return sorted(placed, key=lambda item: item[:3])
