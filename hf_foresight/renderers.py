"""What `align` can write for a batch: one line for each pair."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .aligner import Aligner
from .alignment import Alignment
from .json_lines import alignment_lines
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
    chosen = batch.aligner.choose(batch.matrices)
    return alignment_lines(batch.records, batch.pairs, batch.matrices, chosen, with_matrix)
