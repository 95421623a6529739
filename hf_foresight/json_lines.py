"""A batch as JSON Lines. Numbers are written a field at a time, since row by row takes longer than the HMM aligns."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
import orjson

from .compiled import kernel
from .matrices import Matrices, chosen_cells
from .spelling import code_points
from .words import Sentence, WordPair

_SIDES = ("source", "target")


def alignment_lines(
    given: Sequence[Sequence[Any]], pairs: Sequence[WordPair], matrices: Matrices, chosen: np.ndarray, with_matrix: bool
) -> bytes:
    """The fields of each pair's `Alignment`, with its links' probabilities. `given` has the sentences as read."""
    cells, link_starts = chosen_cells(matrices.shapes, chosen)
    sentences = list(zip(*pairs))
    starts = [np.append(0, counts.cumsum()) for counts in matrices.shapes.T]
    fields: dict[str, Any] = {
        f"{name}_words": _join(map(orjson.dumps, sentences[side])).split(b"\n") for side, name in enumerate(_SIDES)
    }
    for side, name in enumerate(_SIDES):
        fields[f"{name}_offsets"] = _lists(
            _offsets([row[side] for row in given], sentences[side], starts[side]), starts[side]
        )
    fields["links"] = _lists(cells, link_starts)
    fields["score"] = _dumps(matrices.scores().round(4))[1:-1].split(b",")
    fields["probabilities"] = _lists(matrices.values[chosen].round(3), link_starts)
    if with_matrix:
        fields["matrix"] = map(_dumps, matrices.unpack(matrices.values.round(4)))
    for side, name in enumerate(_SIDES):
        fields[f"unaligned_{name}"] = _lists(*_unaligned(cells[:, side], link_starts, starts[side]))
    line = b"{%b}\n" % b",".join(b'"%b":%%b' % name.encode() for name in fields)
    return b"".join(map(line.__mod__, zip(*fields.values())))


def to_json_lines(rows: Iterable[Mapping[str, Any]]) -> bytes:
    """For rows with users' own fields: orjson would refuse an integer past 64 bits, and write NaN as null."""
    return _join(json.dumps(row, ensure_ascii=False).encode(errors="backslashreplace") for row in rows)


def _join(lines: Iterable[bytes]) -> bytes:
    """JSON allows some line separators unescaped, but many readers end a line at them."""
    text = b"\n".join([*lines, b""])
    for separator in "\u2028\u2029\x85":
        text = text.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return text


def _dumps(values: np.ndarray) -> bytes:
    return orjson.dumps(values, option=orjson.OPT_SERIALIZE_NUMPY)


def _lists(values: np.ndarray, starts: np.ndarray) -> list[bytes]:
    """Each run of values as a JSON list. None is negative, so -1 can mark the cuts."""
    marked = np.insert(values, starts, -1, 0)
    runs = _dumps(marked).split(_dumps(marked[:1])[1:-1])[1:-1]
    return [b"[%b]" % run[1:-1] for run in runs]


def _unaligned(linked: np.ndarray, link_starts: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_free = np.ones(starts[-1], bool)
    is_free[linked + starts[:-1].repeat(np.diff(link_starts))] = False
    free = np.flatnonzero(is_free)
    free_starts = free.searchsorted(starts)
    return free - starts[:-1].repeat(np.diff(free_starts)), free_starts


def _offsets(given: Sequence[Sentence], sentences: Sequence[Sequence[str]], starts: np.ndarray) -> np.ndarray:
    """`words.locate` for many sentences."""
    texts = [text if isinstance(text, str) else "" for text in given]
    words = list(chain.from_iterable(sentences))
    text_lengths, lengths = (np.fromiter(map(len, items), np.int64, len(items)) for items in (texts, words))
    return _find_words(code_points("".join(texts)), text_lengths, code_points("".join(words)), lengths, starts)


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
