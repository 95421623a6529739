"""What a model tells a classifier about one sentence pair: planes of cell features, and vectors for the words."""

from typing import NamedTuple

import numpy as np

Part = tuple[np.ndarray, np.ndarray]  # indices of source words, and of target words


class Layout(NamedTuple):
    """Planes come in the order: `symmetric` planes, then `directed` pairs, each of which swaps with the sides.

    The first plane is the model's own probability of the link.
    """

    symmetric: int = 1
    directed: int = 1
    word_size: int = 0

    @property
    def planes(self) -> int:
        return self.symmetric + 2 * self.directed


class Evidence:
    """The plain case: the planes of the whole pair are known already."""

    def __init__(self, *planes: np.ndarray) -> None:
        self._planes = planes

    def parts(self) -> list[Part] | None:
        """The pieces in which a long pair is best judged, if the model knows. Cells outside them are no links."""
        return None

    def planes(self, part: Part) -> np.ndarray:
        """(planes, source, target), float32."""
        return np.stack([plane[np.ix_(*part)] for plane in self._planes])

    def words(self, part: Part) -> tuple[np.ndarray, np.ndarray]:
        """(source, word_size) and (target, word_size)."""
        return np.zeros((len(part[0]), 0), np.float32), np.zeros((len(part[1]), 0), np.float32)
