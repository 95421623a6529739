"""What `align` can write for a batch: one line for each pair."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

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
        return self.aligner.alignments(self.records, self.pairs, self.matrices)


Renderer = Callable[[AlignedBatch], bytes]  # one line for each pair


def pharaoh(batch: AlignedBatch) -> bytes:
    return pharaoh_lines(batch.matrices.shapes, batch.aligner.choose(batch.matrices))


def one_direction(direction: str) -> Renderer:
    return lambda batch: pharaoh_lines(batch.matrices.shapes, choose_links(batch.matrices, direction, 0))


def scores(batch: AlignedBatch) -> bytes:
    return "".join([f"{score:.4f}\n" for score in batch.matrices.scores().tolist()]).encode()


def json_lines(batch: AlignedBatch, with_matrix: bool = False) -> bytes:
    def describe(alignment: Alignment) -> dict[str, Any]:
        row = alignment.to_dict()
        matrix = row.pop("matrix")
        row["probabilities"] = [round(matrix.item(link), 3) for link in alignment.links]
        if with_matrix:
            row["matrix"] = matrix.astype(float).round(4).tolist()
        row["score"] = round(alignment.score, 4)
        return {**row, "unaligned_source": alignment.unaligned_source, "unaligned_target": alignment.unaligned_target}

    return to_json_lines(map(describe, batch.alignments))


def to_json_lines(rows: Iterable[Mapping[str, Any]]) -> bytes:
    text = "".join([json.dumps(row, ensure_ascii=False) + "\n" for row in rows])
    for separator in "\u2028\u2029\x85":  # JSON allows these, but many readers end a line at them
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text.encode(errors="backslashreplace")
