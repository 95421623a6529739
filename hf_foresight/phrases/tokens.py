"""Sentences as a list of spellings, and an index into it for each word."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ..compiled import kernel, kernel_step
from ..spelling import scramble
from ..words import Sentence, split_tokens

_SPACE, _TAB = b" \t"


class Tokens(NamedTuple):
    spellings: Sequence[str]
    picks: np.ndarray
    lengths: np.ndarray  # of the sentences


def tokens(pairs: Sequence[Sequence[Sentence]]) -> tuple[Tokens, Tokens]:
    """Of the sources and of the targets. Text is split as `split_tokens` does."""
    return _tokens([pair[0] for pair in pairs]), _tokens([pair[1] for pair in pairs])


def _tokens(sentences: list[Any]) -> Tokens:
    if set(map(type, sentences)) == {str}:  # a Python string for each word would take longer than all other reading
        letters = np.frombuffer(" ".join([*sentences, ""]).encode(errors="surrogatepass"), np.uint8)
        distinct, picks, lengths = _split(letters, np.fromiter(map(len, sentences), np.int64))
        return Tokens(distinct.tobytes().decode(errors="surrogatepass").split(" ")[:-1], picks, lengths)
    sentences = [split_tokens(sentence) if isinstance(sentence, str) else sentence for sentence in sentences]
    words = list(chain.from_iterable(sentences))
    return Tokens(words, np.arange(len(words)), np.fromiter(map(len, sentences), np.int64))


@kernel
def _split(letters: np.ndarray, characters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct words, each with a space after it; each word's index among them; and each sentence's word count.

    Args:
        letters: UTF-8, with a space after each sentence.
        characters: the length of each sentence, without that space.
    """
    most, size = len(letters) // 2 + 1, 2
    while size < most:
        size *= 2
    distinct, starts = np.empty(len(letters), np.uint8), np.zeros(most + 1, np.uint32)
    table, picks, lengths = np.zeros(size, np.uint32), np.empty(most, np.uint32), np.zeros(len(characters), np.int64)
    at = words = known = 0
    for sentence in range(len(characters)):
        left = characters[sentence] + 1
        while left:
            first, value = at, 0
            while letters[np.uint64(at)] != _SPACE and letters[np.uint64(at)] != _TAB:
                letter = letters[np.uint64(at)]
                value, left, at = value * 0x100000001B3 + letter, left - (letter >> 6 != 2), at + 1
            length, left, at = at - first, left - 1, at + 1
            if not length:
                continue
            slot = scramble(value) & size - 1
            while table[slot]:
                entry = np.int64(table[slot])
                start = np.int64(starts[entry - 1])
                if starts[entry] - start == length + 1 and _same(letters, first, distinct, start, length):
                    break
                slot = slot + 1 & size - 1
            if not table[slot]:
                table[slot] = known = known + 1
                start = np.int64(starts[known - 1])
                for offset in range(length):
                    distinct[start + offset] = letters[first + offset]
                distinct[start + length], starts[known] = _SPACE, start + length + 1
            picks[words], words = table[slot] - 1, words + 1
            lengths[sentence] += 1
    return distinct[: starts[known]], picks[:words], lengths


@kernel_step
def _same(one: np.ndarray, first: int, other: np.ndarray, start: int, length: int) -> bool:
    at = 0
    while at < length and one[np.uint64(first + at)] == other[np.uint64(start + at)]:
        at += 1
    return at == length
