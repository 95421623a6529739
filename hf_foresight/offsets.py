"""Where words lie in their sentences: `words.locate` for a whole batch, in a fraction of its time."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from .compiled import kernel
from .spelling import code_points
from .words import WordPair


def locate_side(given: Sequence[Sequence[Any]], pairs: Sequence[WordPair], side: int) -> tuple[np.ndarray, np.ndarray]:
    """(words, 2) offsets, and where each sentence's start. `given` has the pairs before they were split into words."""
    texts = [row[side] if isinstance(row[side], str) else "" for row in given]
    sentences = [pair[side] for pair in pairs]
    words = list(chain.from_iterable(sentences))
    text_lengths, counts, lengths = (
        np.fromiter(map(len, items), np.int64, len(items)) for items in (texts, sentences, words)
    )
    starts = np.append(0, counts.cumsum())
    return _find_words(code_points("".join(texts)), text_lengths, code_points("".join(words)), lengths, starts), starts


@kernel
def _find_words(
    texts: np.ndarray, text_lengths: np.ndarray, letters: np.ndarray, lengths: np.ndarray, starts: np.ndarray
) -> np.ndarray:
    offsets, text, letter = np.empty((len(lengths), 2), np.int32), 0, 0
    for sentence, text_length in enumerate(text_lengths):
        at = 0
        for word in range(starts[sentence], starts[sentence + 1]):
            matched = 0
            while matched < lengths[word] <= text_length - at:
                is_same = texts[text + at + matched] == letters[letter + matched]
                at, matched = (at, matched + 1) if is_same else (at + 1, 0)
            offsets[word, 0], offsets[word, 1] = at, at + lengths[word]
            at += lengths[word] + (text_length == 0)  # words without a text count as joined by spaces
            letter += lengths[word]
        text += text_length
    return offsets
