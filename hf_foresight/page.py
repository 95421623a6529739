"""The pairs most worth a look, as one self-contained HTML page."""

import heapq
from collections.abc import Iterable, Sequence
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from .alignment import Alignment
from .plot import alignment_svg, escape
from .scoring import score


class Shown(NamedTuple):
    number: int  # from 1
    alignment: Alignment
    gold: Any = None

    @property
    def badness(self) -> float:
        """AER against the gold; without gold, how far the score is from 1."""
        return score([self.alignment.links], [self.gold])["aer"] if self.gold else 1 - self.alignment.score

    def svg(self) -> str:
        alignment = self.alignment
        return alignment_svg(
            alignment.source_words, alignment.target_words, alignment.matrix, alignment.links, self.gold
        )


def worst(pairs: Iterable[Shown], count: int) -> list[Shown]:
    """Empty pairs have nothing to show."""
    return heapq.nlargest(count, (pair for pair in pairs if pair.alignment.matrix.size), key=lambda pair: pair.badness)


def html_page(title: str, summary: str, pairs: Sequence[Shown]) -> str:
    sections = []
    for pair in pairs:
        error = f" · AER {100 * pair.badness:.1f}" if pair.gold else ""
        sections.append(
            f"<section><h2>Pair {pair.number} · score {pair.alignment.score:.2f}{error}</h2>{pair.svg()}</section>"
        )
    if any(pair.gold for pair in pairs):
        summary += (
            " Gold links are framed, possible ones with dashes. Wrong links are orange; missed ones are dotted lines."
        )
    template = Template(Path(__file__).with_name("page.html").read_text("utf-8"))
    return template.substitute(title=escape(title), summary=escape(summary), sections="\n".join(sections))
