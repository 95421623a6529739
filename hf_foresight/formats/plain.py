"""Ordinary `|||` lines in bulk, as arrays. The readers of records are slower, and deal with all that is unusual."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..names import MAX_WORDS
from .lines import decoding_problem

_BAR, _NEWLINE, _SPACE = b"|\n "


@dataclass
class PlainPairs:
    """Pairs as places in one text."""

    letters: np.ndarray  # UTF-8, with a space after each sentence, and eight spare bytes
    spans: np.ndarray  # (2 sides, pairs, 2): where a sentence begins and ends

    def __len__(self) -> int:
        return self.spans.shape[1]

    def __getitem__(self, pairs: slice) -> PlainPairs:
        return PlainPairs(self.letters, np.ascontiguousarray(self.spans[:, pairs]))

    def __iter__(self) -> Iterator[list[str]]:
        for spans in zip(*self.spans.tolist()):
            yield [self.letters[start:stop].tobytes().decode("utf-8", "surrogatepass") for start, stop in spans]


def plain_pairs(lines: Sequence[str]) -> PlainPairs | None:
    """None unless each line is decodable, has one separator and no other bar, and is too short for too many words."""
    text = "\n".join([*lines, " " * 8])
    if decoding_problem(text):
        return None
    letters = np.frombuffer(bytearray(text, "utf-8", "surrogatepass"), np.uint8)
    bars, ends = np.flatnonzero(letters == _BAR), np.flatnonzero(letters == _NEWLINE)
    if len(bars) != 3 * len(ends):
        return None
    spans = np.stack([np.append(0, ends[:-1] + 1), bars[::3], bars[2::3] + 1, ends], 1)
    source, separator, target = np.diff(spans).T
    if (separator != 3).any() or min(source.min(), target.min()) < 0 or max(source.max(), target.max()) > MAX_WORDS:
        return None
    letters[bars] = letters[ends] = _SPACE
    return PlainPairs(letters, np.stack([spans[:, :2], spans[:, 2:]]))
