"""Entries as the lines of a Moses phrase table. Python would take longer over this than all the rest does.

Text is stored eight bytes at a time, and what is too much is overwritten: loops over letters mispredict their ends.
"""

from typing import NamedTuple

import numpy as np

from ..compiled import kernel, kernel_step
from ..simd import load_bytes, store_bytes
from ..spelling import scramble
from .merge import (
    COUNT,
    SOURCE_COUNT,
    SOURCE_GIVEN_TARGET,
    SOURCE_LEXICAL,
    TARGET_COUNT,
    TARGET_GIVEN_SOURCE,
    TARGET_LEXICAL,
    Entries,
)
from .packing import Packing, link_at, lowest_bit
from .store import SEPARATOR


def _as_integer(text: str) -> int:
    return int.from_bytes(text.encode(), "little")


def _notation(exponent: int) -> tuple[int, int, int, int]:
    """How `%g` lays out six digits: how much of `0.000` precedes them, how many precede a point, and what follows."""
    suffix = f"e{exponent:03} " if exponent < -4 else " "
    lead, whole = (1 - exponent, 0) if -4 <= exponent < 0 else (0, max(exponent, 0) + 1)
    return lead, whole, _as_integer(suffix), len(suffix)


_LEAST_EXPONENT = -50
_POWERS = 10.0 ** np.arange(_LEAST_EXPONENT, 60)
_NOTATIONS = np.array([_notation(exponent) for exponent in range(_LEAST_EXPONENT, 6)])
_THREE_DIGITS = np.array([_as_integer(f"{value:03}") for value in range(1000)])
_SIGNIFICANT = np.array([len(f"{value:03}".rstrip("0")) for value in range(1000)])
_SPACE, _POINT = b" ."
_FIELD_END, _LINE_END, _ZEROS = map(_as_integer, ("||| ", "|||\n", "0.000"))
_SLOT = 16
_RECENT = 512  # a power of two


class Texts(NamedTuple):
    """The words of both sides, each with a space after it. The target's ids start at `first_target`."""

    slots: np.ndarray  # (words, 2): the first 15 bytes, then the length, up to 16
    letters: np.ndarray
    starts: np.ndarray
    first_target: int
    longest: int

    @classmethod
    def make(cls, source: list[bytes], target: list[bytes]) -> "Texts":
        padding = SEPARATOR.encode()  # writes nothing
        words = [b"" if word == padding else word + b" " for word in source + target]
        lengths, slots = np.fromiter(map(len, words), np.int64), np.array(words, f"S{_SLOT}")
        slots.view(np.uint8)[_SLOT - 1 :: _SLOT] = lengths.clip(max=_SLOT)
        letters, starts = np.frombuffer(b"".join(words), np.uint8), np.append(0, lengths.cumsum())
        return cls(slots.view(np.int64).reshape(-1, 2), letters, starts, len(source), int(lengths.max()))


def write_table(entries: Entries, texts: Texts) -> np.ndarray:
    """source ||| target ||| p(s|t) lex(s|t) p(t|s) lex(t|s) ||| links ||| c(t) c(s) c(s,t) |||"""
    size = entries.packing.max_length
    longest_line = 2 * size * texts.longest + 6 * size**2 + 200
    room = 160 * len(entries.packed) + longest_line
    while True:
        text = np.empty(room, np.uint8)
        if (length := _write_lines(text, room - longest_line, *entries, texts)) >= 0:
            return text[:length]
        room *= 2


@kernel
def _write_lines(
    text: np.ndarray, last_start: int, packed: np.ndarray, numbers: np.ndarray, packing: Packing, texts: Texts
) -> int:
    """Returns the length of the text, or -1 if a line would begin past `last_start`."""
    link_texts, link_lengths = _link_texts(packing)
    words_in_column = 64 // packing.bits
    recent, at = np.zeros((_RECENT, 4), np.int64), 0
    for entry in range(len(packed)):
        if at > last_start:
            return -1
        for side in range(2):
            for column in range(packing.phrase_columns):
                ids = packed[entry, side * packing.phrase_columns + column]
                for _ in range(min(words_in_column, packing.max_length - column * words_in_column)):
                    word = (ids >> np.uint64(64 - packing.bits)) + np.uint64(side * texts.first_target)
                    at, ids = _write_word(text, at, word, texts), ids << np.uint64(packing.bits)
            at = _separator(text, at)
        at = _write_recent(text, at, numbers[entry, SOURCE_GIVEN_TARGET], recent)
        at = _write_number(text, at, numbers[entry, SOURCE_LEXICAL])
        at = _write_recent(text, at, numbers[entry, TARGET_GIVEN_SOURCE], recent)
        at = _write_number(text, at, numbers[entry, TARGET_LEXICAL])
        at = before_links = _separator(text, at)
        for column in range(packing.link_columns):
            bits = np.int64(packed[entry, 2 * packing.phrase_columns + column])
            while bits:
                link = np.uint64(64 * column + lowest_bit(bits))
                store_bytes(text, at, link_texts[link])
                at, bits = at + link_lengths[link], bits & (bits - 1)
        store_bytes(text, at, _SPACE)  # an empty field keeps both of its spaces
        at = _separator(text, at + (at == before_links))
        for number in (TARGET_COUNT, SOURCE_COUNT, COUNT):
            at = _write_recent(text, at, numbers[entry, number], recent)
        store_bytes(text, at, _LINE_END)
        at += 4
    return at


@kernel_step
def _write_word(text: np.ndarray, at: int, word: int, texts: Texts) -> int:
    first, second = texts.slots[word, 0], texts.slots[word, 1]
    store_bytes(text, at, first)
    store_bytes(text, at + 8, second)
    if second >> 56 < _SLOT:
        return at + (second >> 56)
    letter = texts.starts[word]
    while letter < texts.starts[np.int64(word) + 1]:
        text[at] = texts.letters[letter]
        at, letter = at + 1, letter + 1
    return at


@kernel_step
def _write_recent(text: np.ndarray, at: int, value: float, recent: np.ndarray) -> int:
    """Counts and their ratios recur. A row of `recent` has a number's bits, its text in two halves, and its length."""
    bits = np.float64(value).view(np.int64)
    row = scramble(bits) & _RECENT - 1
    if recent[row, 0] == bits:
        store_bytes(text, at, recent[row, 1])
        store_bytes(text, at + 8, recent[row, 2])
        return at + recent[row, 3]
    stop = _write_number(text, at, value) if value < 1e5 else _write_integer(text, at, int(value + 0.5))
    recent[row, 0], recent[row, 3] = bits, stop - at
    recent[row, 1], recent[row, 2] = load_bytes(text, at), load_bytes(text, at + 8)
    return stop


@kernel
def _link_texts(packing: Packing) -> tuple[np.ndarray, np.ndarray]:
    """`source-target ` for each bit of the links, and its length."""
    texts, lengths = np.empty((2, 64 * packing.link_columns), np.int64)
    text = np.zeros(_SLOT, np.uint8)
    for bit in range(len(texts)):
        source, target = link_at(bit, packing)
        middle = _write_integer(text, 0, source)
        text[middle - 1] = ord("-")
        lengths[bit] = _write_integer(text, middle, target)
        texts[bit] = load_bytes(text, 0)
    return texts, lengths


@kernel
def _separator(text: np.ndarray, at: int) -> int:
    store_bytes(text, at, _FIELD_END)
    return at + 4


@kernel
def _write_integer(text: np.ndarray, at: int, value: int) -> int:
    """The digits, then a space."""
    unit = 1
    while value >= 1000 * unit:
        unit *= 1000
    first = value // unit if unit > 1 else value
    zeros = (first < 10) + (first < 100)
    store_bytes(text, at, _THREE_DIGITS[first] >> 8 * zeros)
    at += 3 - zeros
    while unit > 1:
        unit //= 1000
        store_bytes(text, at, _THREE_DIGITS[value // unit % 1000])
        at += 3
    text[at] = _SPACE
    return at + 1


@kernel_step
def _write_number(text: np.ndarray, at: int, value: float) -> int:
    """A positive number up to 100,000 as `%g` writes it, then a space. There is no branch to mispredict."""
    exponent = ((np.float64(value).view(np.int64) >> 52) - 1023) * 1233 >> 12  # the binary exponent times log10(2)
    exponent += value * 1.0000005 >= _POWERS[np.uint64(exponent + 1 - _LEAST_EXPONENT)]
    six = np.uint64(min(int(value * _POWERS[np.uint64(5 - exponent - _LEAST_EXPONENT)] + 0.5), 999_999))
    high, low, form = six // np.uint64(1000), six % np.uint64(1000), np.uint64(exponent - _LEAST_EXPONENT)
    digits = _THREE_DIGITS[high] | _THREE_DIGITS[low] << 24
    length = max(_SIGNIFICANT[high], (3 + _SIGNIFICANT[low]) * (low > 0))
    lead, whole = _NOTATIONS[form, 0], _NOTATIONS[form, 1]
    store_bytes(text, at, _ZEROS)
    store_bytes(text, at + lead, digits)
    has_point = (whole > 0) & (length > whole)
    store_bytes(text, at + whole + 16 * (not has_point), digits >> 8 * whole << 8 | _POINT)
    at += lead + max(length + has_point, whole)
    store_bytes(text, at, _NOTATIONS[form, 2])
    return at + _NOTATIONS[form, 3]
