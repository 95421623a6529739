"""The result for one sentence pair."""

from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter
from typing import Any

import numpy as np

from .words import Span, locate

Link = tuple[int, int]


@dataclass(eq=False)
class Alignment:
    """Which words of a sentence pair correspond, and how surely.

    Attributes:
        links: sorted (source index, target index), from 0.
        matrix: float32 (source, target) link probabilities.
        score: from 0 to 1, how fully the sentences translate each other.
        source_offsets, target_offsets: (start, end) of each word in the string as given. For a sentence given
            as words, they are offsets in the words joined by single spaces.
    """

    source_words: list[str]
    target_words: list[str]
    links: list[Link]
    matrix: np.ndarray
    score: float
    source_text: str | None = None
    target_text: str | None = None

    # Offsets cost as much as aligning with the HMM, so they wait until they are asked for.
    @cached_property
    def source_offsets(self) -> list[Span]:
        return locate(self.source_words, self.source_text)

    @cached_property
    def target_offsets(self) -> list[Span]:
        return locate(self.target_words, self.target_text)

    @property
    def unaligned_source(self) -> list[int]:
        return self._unaligned(0, self.source_words)

    @property
    def unaligned_target(self) -> list[int]:
        return self._unaligned(1, self.target_words)

    def _unaligned(self, side: int, words: list[str]) -> list[int]:
        return sorted(set(range(len(words))).difference(map(itemgetter(side), self.links)))

    def to_dict(self) -> dict[str, Any]:
        """The attributes."""
        return {
            "source_words": self.source_words,
            "target_words": self.target_words,
            "source_offsets": self.source_offsets,
            "target_offsets": self.target_offsets,
            "links": self.links,
            "matrix": self.matrix,
            "score": self.score,
        }

    def _repr_svg_(self) -> str:
        """The picture that a notebook shows."""
        from .plot import alignment_svg

        return alignment_svg(self.source_words, self.target_words, self.matrix, self.links)

    def __repr__(self) -> str:
        links = ", ".join(f"{self.source_words[source]}={self.target_words[target]}" for source, target in self.links)
        return f"Alignment({links}; score {self.score:.2f})"
