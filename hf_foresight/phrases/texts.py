"""Word ids as the text of a table."""

from typing import NamedTuple

import numpy as np

from ..compiled import kernel, kernel_step
from ..simd import copy_bytes
from .store import Store

BLOCK = 48  # bytes that are copied at once, and that a text has to spare at its end


class Texts(NamedTuple):
    """The words of one side, each with a space after it. The end id has no text."""

    letters: np.ndarray
    starts: np.ndarray
    longest: int

    @classmethod
    def make(cls, store: Store, side: int) -> Texts:
        escaped, end = store.escaped[side], store.ends[side]
        lengths = np.fromiter(map(len, escaped), np.int64) + 1
        lengths[end] = 0
        letters = np.frombuffer(b" ".join([*escaped[:end], *escaped[end + 1 :], bytes(BLOCK)]), np.uint8)
        return cls(letters, np.append(0, lengths.cumsum()), int(lengths.max()))

    def offsets(self, ids: np.ndarray) -> np.ndarray:
        """Where each of these words begins in their text, and where the last ends."""
        return _offsets(ids, self.starts)

    def spell(self, ids: np.ndarray) -> np.ndarray:
        return spelled(ids, self)[0][:-BLOCK]


@kernel
def _offsets(ids: np.ndarray, starts: np.ndarray) -> np.ndarray:
    offsets, offset = np.zeros(len(ids) + 1, np.int64), 0
    for at in range(len(ids)):
        offset += starts[np.uint32(ids[at] + 1)] - starts[np.uint32(ids[at])]
        offsets[at + 1] = offset
    return offsets


@kernel
def spelled(ids: np.ndarray, texts: Texts) -> tuple[np.ndarray, np.ndarray]:
    """The text of these words, with `BLOCK` bytes to spare; and their offsets."""
    offsets = _offsets(ids, texts.starts)
    text = np.empty(offsets[-1] + BLOCK, np.uint8)
    for word in range(len(ids)):
        first, at = texts.starts[np.uint32(ids[word])], offsets[word]
        copy_bytes(text, at, texts.letters, first, 16)
        if offsets[word + 1] - at > 16:
            write_bytes(text, at, texts.letters, first, offsets[word + 1] - at)
    return text, offsets


@kernel_step
def write_bytes(text: np.ndarray, at: int, letters: np.ndarray, first: int, length: int) -> int:
    """Copies whole blocks, so it reads and writes up to `BLOCK` bytes too many."""
    done = 0
    while done < length:
        copy_bytes(text, at + done, letters, first + done, BLOCK)
        done += BLOCK
    return at + length
