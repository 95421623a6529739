"""Phrases and their links as a few 64-bit columns."""

from typing import NamedTuple

import numpy as np

from ..compiled import kernel, kernel_step
from ..simd import count_bits


class Packing(NamedTuple):
    """Word ids are packed from the top and padded with their side's end id, so the columns sort as the phrases do.

    Links are a bit each: `max_length` of them for each target word, from the bottom.
    """

    max_length: int
    bits: int  # of an id
    ends: tuple[int, int]
    phrase_columns: int
    link_columns: int

    @classmethod
    def make(cls, max_length: int, vocabulary: int, ends: list[int]) -> Packing:
        bits = vocabulary.bit_length()
        columns = (-(-max_length // (64 // size)) for size in (bits, max_length))
        return cls(max_length, bits, (ends[0], ends[1]), *columns)


@kernel
def word_places(packing: Packing) -> np.ndarray:
    """The column and the shift of each word of a phrase."""
    places, in_column = np.empty((packing.max_length, 2), np.uint64), 64 // packing.bits
    for word in range(packing.max_length):
        places[word, 0], places[word, 1] = word // in_column, 64 - packing.bits * (word % in_column + 1)
    return places


@kernel
def link_places(packing: Packing) -> np.ndarray:
    """The column and the shift of each target word's links."""
    places, in_column = np.empty((packing.max_length, 2), np.uint64), 64 // packing.max_length
    for word in range(packing.max_length):
        places[word, 0], places[word, 1] = word // in_column, packing.max_length * (word % in_column)
    return places


@kernel
def link_at(bit: int, packing: Packing) -> tuple[int, int]:
    """The source and the target word."""
    target, source = divmod(bit % 64, packing.max_length)
    return source, bit // 64 * (64 // packing.max_length) + target


@kernel_step
def lowest_bit(bits: int) -> int:
    return count_bits(~bits & (bits - 1))


@kernel_step
def next_link(rows: np.ndarray, row: int, after: int, packing: Packing) -> int:
    """The next bit that is set in the links, which are a row's last columns; or -1."""
    bit = after + 1
    while bit < 64 * packing.link_columns:
        bits = np.int64(rows[row, bit // 64 - packing.link_columns]) >> bit % 64
        if bits:
            return bit + lowest_bit(bits)
        bit += 64 - bit % 64
    return -1


@kernel_step
def same_rows(rows: np.ndarray, row: int, other: int, column: int) -> bool:
    """From this column on."""
    while column < rows.shape[1] and rows[row, column] == rows[other, column]:
        column += 1
    return column == rows.shape[1]


@kernel_step
def word_at(packed: np.ndarray, row: int, word: int, places: np.ndarray, bits: int) -> np.int64:
    return np.int64(packed[row, places[word, 0]] >> places[word, 1]) & (1 << bits) - 1


@kernel
def unpack(packed: np.ndarray, packing: Packing) -> np.ndarray:
    """(phrases, max_length) ids."""
    ids, places = np.empty((len(packed), packing.max_length), np.uint32), word_places(packing)
    for word in range(packing.max_length):
        for row in range(len(packed)):
            ids[row, word] = word_at(packed, row, word, places, packing.bits)
    return ids


@kernel
def pack(ids: np.ndarray, firsts: np.ndarray, lengths: np.ndarray, packing: Packing, side: int) -> np.ndarray:
    """The phrases `ids[first : first + length]`."""
    packed, places = np.zeros((len(firsts), packing.phrase_columns), np.uint64), word_places(packing)
    end = packing.ends[side]
    for row in range(len(firsts)):
        for word in range(packing.max_length):
            value = ids[min(firsts[row] + word, len(ids) - 1)]
            packed[row, places[word, 0]] |= np.uint64(value if word < lengths[row] else end) << places[word, 1]
    return packed
