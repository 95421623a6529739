"""What `align` can write for a batch: one line for each pair."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import orjson

from .aligner import Aligner
from .alignment import Alignment
from .matrices import Matrices, pharaoh_lines
from .symmetrize import choose_links
from .words import WordPair


@dataclass
class AlignedBatch:
    aligner: Aligner
    matrices: Matrices
    pairs: Sequence[WordPair] = ()
    records: Sequence[Sequence[Any]] = ()

    @cached_property
    def alignments(self) -> list[Alignment]:
        return list(self.aligner.alignments(self.records, self.pairs, self.matrices))


Renderer = Callable[[AlignedBatch], bytes]  # one line for each pair


def pharaoh(batch: AlignedBatch) -> bytes:
    return pharaoh_lines(batch.matrices.shapes, batch.aligner.choose(batch.matrices))


def one_direction(direction: str) -> Renderer:
    return lambda batch: pharaoh_lines(batch.matrices.shapes, choose_links(batch.matrices, direction, 0))


def scores(batch: AlignedBatch) -> bytes:
    return "".join([f"{score:.4f}\n" for score in batch.matrices.scores().tolist()]).encode()


def json_lines(batch: AlignedBatch, with_matrix: bool = False) -> bytes:
    matrices = batch.matrices
    chosen = batch.aligner.choose(matrices)
    probabilities, start, lines = matrices.values[chosen].round(3), 0, []
    for alignment in batch.aligner.alignments(batch.records, batch.pairs, matrices):
        row = alignment.to_dict()
        matrix, stop = row.pop("matrix"), start + len(alignment.links)
        row["score"], row["probabilities"], start = round(alignment.score, 4), probabilities[start:stop], stop
        if with_matrix:
            row["matrix"] = matrix.round(4)
        row["unaligned_source"], row["unaligned_target"] = alignment.unaligned_source, alignment.unaligned_target
        lines.append(orjson.dumps(row, option=orjson.OPT_SERIALIZE_NUMPY))
    return join_json(lines)


def join_json(lines: Iterable[bytes]) -> bytes:
    """JSON Lines. JSON allows some line separators unescaped, but many readers end a line at them."""
    text = b"\n".join([*lines, b""])
    for separator in "\u2028\u2029\x85":
        text = text.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return text


def to_json_lines(rows: Iterable[Mapping[str, Any]]) -> bytes:
    """For rows with users' own fields: orjson would refuse an integer past 64 bits, and write NaN as null."""
    return join_json(json.dumps(row, ensure_ascii=False).encode(errors="backslashreplace") for row in rows)
