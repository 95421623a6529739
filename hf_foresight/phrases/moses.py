"""Entries as the lines of a Moses phrase table. Python would take longer over this than all the rest does.

Text is stored eight bytes at a time, and what is too much is overwritten: loops over letters mispredict their ends.
"""

from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from ..simd import count_bits, load_bytes, store_bytes
from .extract import Packing
from .merge import TARGET_COUNT, unpack


def _as_integer(text: str) -> int:
    return int.from_bytes(text.encode(), "little")


_POWERS = 10.0 ** np.arange(-50, 51)
_THREE_DIGITS = np.array([_as_integer(f"{value:03}") for value in range(1000)])
_SIGNIFICANT = np.array([len(f"{value:03}".rstrip("0")) for value in range(1000)])
_SPACE, _POINT, _NEWLINE = b" .\n"
_SEPARATOR, _ZEROS, _EXPONENT = map(_as_integer, ("||| ", "0.000", "e-"))
_SLACK = 16


class Texts(NamedTuple):
    """The words of both sides, each with a space after it. The target's ids start at `first_target`."""

    letters: np.ndarray
    starts: np.ndarray
    first_target: int
    longest: int

    @classmethod
    def make(cls, source: list[bytes], target: list[bytes]) -> "Texts":
        starts = np.cumsum([0, *(len(word) + 1 for word in source + target)])
        letters = np.frombuffer(b" ".join([*source, *target, bytes(_SLACK)]), np.uint8)
        return cls(letters, starts, len(source), int(np.diff(starts).max()))


@kernel
def write_table(
    packed: np.ndarray, chosen: np.ndarray, numbers: np.ndarray, packing: Packing, texts: Texts
) -> np.ndarray:
    """source ||| target ||| p(s|t) lex(s|t) p(t|s) lex(t|s) ||| links ||| c(t) c(s) c(s,t) |||"""
    letters, starts = texts.letters, texts.starts
    ids, (link_texts, link_lengths) = np.empty(packing.max_length, np.int64), _link_texts(packing.max_length)
    longest_line = 2 * packing.max_length * texts.longest + 6 * packing.max_length**2 + 200
    text, at = np.empty(160 * len(chosen) + longest_line, np.uint8), 0
    for entry in range(len(chosen)):
        if at + longest_line > len(text):
            text = np.concatenate((text, text))
        row = chosen[entry]
        for side in range(2):
            for position in range(unpack(packed, row, side, packing, ids)):
                word = ids[position] + side * texts.first_target
                start, length = starts[word], starts[word + 1] - starts[word]
                store_bytes(text, at, load_bytes(letters, start))
                store_bytes(text, at + 8, load_bytes(letters, start + 8))
                for letter in range(_SLACK, length):
                    text[at + letter] = letters[start + letter]
                at += length
            at = _separator(text, at)
        for number in range(TARGET_COUNT):
            at = _write_number(text, at, numbers[entry, number])
        at = before_links = _separator(text, at)
        for column in range(packing.link_columns):
            bits = np.int64(packed[2 * packing.phrase_columns + column, row])
            while bits:
                link = 64 * column + count_bits(~bits & (bits - 1))
                store_bytes(text, at, link_texts[link])
                at, bits = at + link_lengths[link], bits & (bits - 1)
        text[at] = _SPACE  # an empty field keeps both of its spaces
        at = _separator(text, at + (at == before_links))
        for number in range(TARGET_COUNT, numbers.shape[1]):
            at = _write_number(text, at, numbers[entry, number])
        at = _separator(text, at)
        text[at - 1] = _NEWLINE
    return text[:at]


@kernel
def _link_texts(max_length: int) -> tuple[np.ndarray, np.ndarray]:
    """`source-target ` for each bit of the links, and its length."""
    texts, lengths = np.empty(max_length**2, np.int64), np.empty(max_length**2, np.int64)
    text = np.zeros(_SLACK, np.uint8)
    for bit in range(len(texts)):
        middle = _write_integer(text, 0, bit % max_length)
        text[middle - 1] = ord("-")
        lengths[bit] = _write_integer(text, middle, bit // max_length)
        texts[bit] = load_bytes(text, 0)
    return texts, lengths


@kernel
def _separator(text: np.ndarray, at: int) -> int:
    store_bytes(text, at, _SEPARATOR)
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


@kernel
def _write_number(text: np.ndarray, at: int, value: float) -> int:
    """A positive number as `%g` writes it, to six digits, except that large ones get no exponent."""
    if value == np.floor(value) or value >= 1e5:
        return _write_integer(text, at, int(value + 0.5))
    exponent = ((np.float64(value).view(np.int64) >> 52) - 1023) * 1233 >> 12  # the binary exponent times log10(2)
    exponent += value * 1.0000005 >= _POWERS[51 + exponent]
    high, low = divmod(min(int(value * _POWERS[55 - exponent] + 0.5), 999_999), 1000)
    digits, length = (
        _THREE_DIGITS[high] | _THREE_DIGITS[low] << 24,
        3 + _SIGNIFICANT[low] if low else _SIGNIFICANT[high],
    )
    if -4 <= exponent < 0:
        store_bytes(text, at, _ZEROS)
        store_bytes(text, at + 1 - exponent, digits)
        at += 1 - exponent + length
    else:
        whole = max(exponent, 0) + 1
        store_bytes(text, at, digits)
        store_bytes(text, at + whole, digits >> 8 * whole << 8 | _POINT)
        at += length + 1 if length > whole else whole
        if exponent < 0:
            store_bytes(text, at, _THREE_DIGITS[-exponent] >> 8 << 16 | _EXPONENT)
            at += 4
    text[at] = _SPACE
    return at + 1
