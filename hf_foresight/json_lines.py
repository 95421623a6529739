"""A batch as JSON Lines. Numbers are written a field at a time, since row by row takes longer than the HMM aligns."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import orjson

from .compiled import kernel
from .matrices import Matrices, chosen_cells
from .offsets import locate_side
from .words import WordPair

_SIDES = ("source", "target")


def alignment_lines(
    given: Sequence[Sequence[Any]], pairs: Sequence[WordPair], matrices: Matrices, chosen: np.ndarray, with_matrix: bool
) -> bytes:
    """The fields of each pair's `Alignment`, with its links' probabilities. `given` has the sentences as read."""
    cells, link_starts = chosen_cells(matrices.shapes, chosen)
    fields: dict[str, Iterable[bytes]] = {}
    for name, sentences in zip(_SIDES, zip(*pairs)):
        fields[f"{name}_words"] = _join(map(orjson.dumps, sentences)).split(b"\n")
    offsets = [locate_side(given, pairs, side) for side in range(2)]
    for name, located in zip(_SIDES, offsets):
        fields[f"{name}_offsets"] = _lists(*located)
    fields["links"] = _lists(cells, link_starts)
    fields["score"] = _dumps(matrices.scores().round(4))[1:-1].split(b",")
    fields["probabilities"] = _lists(matrices.values[chosen].round(3), link_starts)
    if with_matrix:
        fields["matrix"] = map(_dumps, matrices.unpack(matrices.values.round(4)))
    for side, name in enumerate(_SIDES):
        fields[f"unaligned_{name}"] = _lists(*_unaligned(cells[:, side], link_starts, offsets[side][1]))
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
    marked = _with_marks(values, starts)
    cut = _dumps(marked[:1])[1:-1]
    return [b"[%b]" % run[1:-1] for run in _dumps(marked).split(cut)[1:-1]]


@kernel
def _with_marks(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """`np.insert(values, starts, -1, 0)`, without the GIL."""
    marked = np.full((len(values) + len(starts), *values.shape[1:]), -1, values.dtype)
    for run in range(1, len(starts)):
        marked[starts[run - 1] + run : starts[run] + run] = values[starts[run - 1] : starts[run]]
    return marked


def _unaligned(linked: np.ndarray, link_starts: np.ndarray, starts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    is_free = np.ones(starts[-1], bool)
    is_free[linked + starts[:-1].repeat(np.diff(link_starts))] = False
    free = np.flatnonzero(is_free)
    free_starts = free.searchsorted(starts)
    return free - starts[:-1].repeat(np.diff(free_starts)), free_starts
