"""Words as numbers: hashes of each word and its stems, and a signature for comparing spellings.

Saved models hold these hashes, so any change to them is a new format version.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from anyascii import anyascii

from .compiled import kernel
from .simd import count_bits
from .words import WordPair, folded_lines, is_punctuation

STEM_LENGTHS = (1 << 30, 5, 3)  # the word, then the stems that it backs off to
LEVELS = len(STEM_LENGTHS)
_TABLE_SIZE = 0x3100  # through CJK punctuation; later characters stand for themselves
_NEWLINE, _APOSTROPHE = ord("\n"), ord("'")


class Spellings(NamedTuple):
    """The words of some pairs: the first source, the first target, the second source, and so on."""

    starts: np.ndarray  # (2 * pairs + 1,) where each sentence begins
    hashes: np.ndarray  # (LEVELS, words)
    signatures: np.ndarray  # (words,) a bit for each pair of neighbouring letters, in Latin script
    lengths: np.ndarray  # (words,)


def sentence_lengths(pairs: Sequence[WordPair]) -> np.ndarray:
    """(pairs, 2) word counts."""
    return np.array([len(side) for pair in pairs for side in pair], np.int64).reshape(-1, 2)


def spell(pairs: Sequence[WordPair]) -> Spellings:
    return spell_lines(folded_lines(pairs), sentence_lengths(pairs))


def spell_lines(text: str, shapes: np.ndarray) -> Spellings:
    """`spell`, from the result of `folded_lines`."""
    starts = np.concatenate([[0], np.cumsum(shapes)])
    return Spellings(starts, *_hash_words(code_points(text), starts[-1], *_character_tables()))


def code_points(text: str) -> np.ndarray:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.int32)


@functools.cache
def _character_tables() -> tuple[np.ndarray, np.ndarray]:
    characters = [chr(code) for code in range(_TABLE_SIZE)]
    latin = [(anyascii(character).lower() or character)[0] for character in characters]
    latin = [{"k": "c", "z": "c", "y": "i", "j": "i", "w": "v"}.get(letter, letter) for letter in latin]
    return np.array([is_punctuation(character) for character in characters]), np.array(list(map(ord, latin)), np.int32)


@kernel
def scramble(value: int) -> int:
    value = (value ^ (value >> 32 & 0xFFFFFFFF)) * 0x2545F4914F6CDD1D
    return value ^ (value >> 29 & 0x7FFFFFFFF)


@kernel
def _hash_words(
    characters: np.ndarray, words: int, punctuation: np.ndarray, latin: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    hashes = np.empty((LEVELS, words), np.int64)
    signatures, lengths = np.empty(words, np.int64), np.empty(words, np.int64)
    start = 0
    for word in range(words):
        stop = start
        while characters[stop] != _NEWLINE:
            stop += 1
        # Punctuation at the edges is left out, so that `gelesen.` is `gelesen`. Not so the mark of `'s` and `l'`.
        first, last = start, stop
        while first < last and characters[first] < _TABLE_SIZE and punctuation[characters[first]]:
            first += 1
        while first < last and characters[last - 1] < _TABLE_SIZE and punctuation[characters[last - 1]]:
            last -= 1
        if first == last or (stop - start <= 3 and _APOSTROPHE in (characters[start], characters[stop - 1])):
            first, last = start, stop
        for level in range(LEVELS):
            value = level + 1
            for at in range(first, min(last, first + STEM_LENGTHS[level])):
                value = value * 0x100000001B3 + characters[at]
            hashes[level, word] = scramble(scramble(value))
        signature, previous = 0, 0
        for at in range(first, last):
            letter = latin[characters[at]] if characters[at] < _TABLE_SIZE else characters[at]
            signature |= 1 << ((previous * 1021 + letter) * 0x9E3779B1 >> 26 & 63)
            previous = letter
        signatures[word], lengths[word] = signature, last - first
        start = stop + 1
    return hashes, signatures, lengths


@kernel
def similarity(first: int, second: int) -> np.float32:
    """Dice's coefficient of two signatures, damped for short words, which match by chance."""
    return np.float32(2 * count_bits(first & second)) / np.float32(count_bits(first) + count_bits(second) + 2)


@kernel
def padded_similarities(starts: np.ndarray, signatures: np.ndarray, sources: int, targets: int) -> np.ndarray:
    """(pairs, sources, targets) similarities of spelling, 1 where it is the same, 0 in the padding."""
    planes = np.zeros((len(starts) // 2, sources, targets), np.float32)
    for pair in range(len(planes)):
        source = signatures[starts[2 * pair] : starts[2 * pair + 1]]
        target = signatures[starts[2 * pair + 1] : starts[2 * pair + 2]]
        for row in range(len(source)):
            for column in range(len(target)):
                same = source[row] == target[column]
                planes[pair, row, column] = np.float32(1) if same else similarity(source[row], target[column])
    return planes
