"""Placeholders such as `{name}` and `%1$s` are linked to their twins, whatever the model thinks."""

from collections import defaultdict
from collections.abc import Sequence

import regex

from .matrices import Matrices
from .words import PLACEHOLDER, WordPair

_PATTERN = regex.compile(f"(?i){PLACEHOLDER}")


def has_placeholder(text: str) -> bool:
    return ("{" in text or "%" in text) and bool(_PATTERN.search(text))


def link_twins(pairs: Sequence[WordPair], matrices: Matrices) -> None:
    """Change the matrices in place. The n-th of several equal placeholders goes with the n-th."""
    for pair, (source, target) in enumerate(pairs):
        if not has_placeholder(" ".join(source)):
            continue
        places: dict[str, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, words in enumerate((source, target)):
            for at, word in enumerate(words):
                if found := _PATTERN.search(word):
                    places[found.group()][side].append(at)
        twins = [twin for rows, columns in places.values() for twin in zip(rows, columns)]
        for cells in (matrices.values, matrices.forward, matrices.reverse):
            matrix = cells[matrices.starts[pair] : matrices.starts[pair + 1]].reshape(len(source), len(target))
            for row, column in twins:
                matrix[row], matrix[:, column] = 0, 0
                matrix[row, column] = 1
