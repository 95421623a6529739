"""Entries as the lines of a Moses phrase table. Python would take longer over this than all the rest does."""

from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from .extract import Packing
from .merge import TARGET_COUNT, has_link, unpack

_POWERS = 10.0 ** np.arange(-50, 51)
_SPACE, _ZERO, _POINT, _HYPHEN, _BAR, _NEWLINE, _EXPONENT = b" 0.-|\ne"


class Texts(NamedTuple):
    """The words of both sides, each with a space after it. The target's ids start at `first_target`."""

    letters: np.ndarray
    starts: np.ndarray
    first_target: int

    @classmethod
    def make(cls, source: list[bytes], target: list[bytes]) -> "Texts":
        starts = np.cumsum([0, *(len(word) + 1 for word in source + target)])
        return cls(np.frombuffer(b" ".join([*source, *target, b""]), np.uint8), starts, len(source))


@kernel
def write_table(
    packed: np.ndarray, chosen: np.ndarray, numbers: np.ndarray, packing: Packing, texts: Texts
) -> np.ndarray:
    """source ||| target ||| p(s|t) lex(s|t) p(t|s) lex(t|s) ||| links ||| c(t) c(s) c(s,t) |||"""
    letters, starts = texts.letters, texts.starts
    ids, lengths = np.empty((2, packing.max_length), np.int64), np.empty(2, np.int64)
    source_ids, target_ids = ids[0], ids[1]
    longest_line = 2 * packing.max_length * np.diff(starts).max() + 6 * packing.max_length**2 + 200
    text, at = np.empty(160 * len(chosen) + longest_line, np.uint8), 0
    for entry in range(len(chosen)):
        if at + longest_line > len(text):
            text = np.concatenate((text, text))
        row = chosen[entry]
        lengths[0], lengths[1] = (
            unpack(packed, row, 0, packing, source_ids),
            unpack(packed, row, 1, packing, target_ids),
        )
        for side in range(2):
            for position in range(lengths[side]):
                word = ids[side, position] + side * texts.first_target
                for letter in range(starts[word], starts[word + 1]):
                    text[np.uint64(at)] = letters[np.uint64(letter)]
                    at += 1
            at = _separator(text, at)
        for number in range(TARGET_COUNT):
            at = _write_number(text, at, numbers[entry, number])
        at = _separator(text, at)
        before_links = at
        for target in range(lengths[1]):
            for source in range(lengths[0]):
                if has_link(packed, row, source, target, packing):
                    at = _write_integer(text, at, source)
                    text[at - 1] = _HYPHEN
                    at = _write_integer(text, at, target)
        if at == before_links:  # an empty field keeps both of its spaces
            text[at] = _SPACE
            at += 1
        at = _separator(text, at)
        for number in range(TARGET_COUNT, numbers.shape[1]):
            at = _write_number(text, at, numbers[entry, number])
        at = _separator(text, at)
        text[at - 1] = _NEWLINE
    return text[:at]


@kernel
def _separator(text: np.ndarray, at: int) -> int:
    text[at], text[at + 1], text[at + 2], text[at + 3] = _BAR, _BAR, _BAR, _SPACE
    return at + 4


@kernel
def _write_integer(text: np.ndarray, at: int, value: int, digits: int = 1) -> int:
    """At least `digits` digits, then a space."""
    while value >= _POWERS[50 + digits]:
        digits += 1
    rest = np.uint64(value)
    for digit in range(at + digits - 1, at - 1, -1):
        text[np.uint64(digit)] = np.uint64(_ZERO) + rest % np.uint64(10)
        rest //= np.uint64(10)
    text[at + digits] = _SPACE
    return at + digits + 1


@kernel
def _write_number(text: np.ndarray, at: int, value: float) -> int:
    """A positive number as `%g` writes it, to six digits, except that large ones get no exponent."""
    if value == np.floor(value) or value >= 1e5:
        return _write_integer(text, at, int(value + 0.5), 1)
    exponent = ((np.float64(value).view(np.int64) >> 52) - 1023) * 1233 >> 12  # the binary exponent times log10(2)
    exponent += value * 1.0000005 >= _POWERS[51 + exponent]
    digits, decimals = int(value * _POWERS[55 - exponent] + 0.5), 5 if exponent < -4 else 5 - exponent
    while decimals and digits % 10 == 0:
        digits, decimals = digits // 10, decimals - 1
    at = _write_integer(text, at, digits, decimals + 1)
    if decimals:
        for digit in range(at, at - decimals - 1, -1):
            text[digit] = text[digit - 1]
        text[at - decimals - 1] = _POINT
        at += 1
    if exponent < -4:
        text[at - 1], text[at] = _EXPONENT, _HYPHEN
        at = _write_integer(text, at + 1, -exponent, 2)
    return at
