"""Give each occurrence the total count of its target phrase, and sort the occurrences by source phrase.

DuckDB does both. It takes three times as long once it spills, so a large corpus goes through it in parts that fit in
memory: first by the target's first word, then by the source's. A part that is too large all the same does spill.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import chain

import duckdb
import numpy as np
import pyarrow

from ..progress import progress_bar
from ..threads import available_cores, ordered_map
from .database import Spool, register
from .extract import Packing
from .store import Store

Rows = tuple[np.ndarray, np.ndarray]  # the packed columns and the scores of `extract`

_ROWS = 50_000
_BYTES_FOR_A_COLUMN = 14  # of a row while it is sorted
_MOST_PARTS = 255


class Sorter:
    """
    Args:
        batches: the occurrences of each chunk of the store.
        frequencies: of each side's words.
        memory: gigabytes.
    """

    def __init__(
        self,
        database: duckdb.DuckDBPyConnection,
        store: Store,
        packing: Packing,
        batches: Iterable[Rows],
        frequencies: list[np.ndarray],
        memory: float,
    ) -> None:
        self._database, self._folder, self._packing, self._frequencies = database, store.folder, packing, frequencies
        self._source, self._target = ([f"{side}{at}" for at in range(packing.phrase_columns)] for side in "st")
        self._keys = [*self._source, *self._target, *(f"links{at}" for at in range(packing.link_columns))]
        self._names = [*self._keys, "weight", "lex_s", "lex_t", "total"]
        batches = iter(batches)
        first = next(batches)
        expected_bytes = len(store) * first[0].shape[1] * len(self._names) * _BYTES_FOR_A_COLUMN
        self._parts = min(_MOST_PARTS, max(1, math.ceil(expected_bytes / (memory * 1e9))))
        self._by_target = self._split(chain([first], batches), 1)
        self.rows = sum(part.rows for part in self._by_target)

    def __iter__(self) -> Iterator[pyarrow.Table]:
        """Sorted runs that hold whole source phrases. They can be read once."""
        if self._parts == 1:
            parts: Iterable[duckdb.DuckDBPyRelation] = map(self._with_totals, self._by_target)
        else:
            parts = map(self._scan, self._consumed(self._split(self._counted(), 0)))
        for part in parts:
            yield from _whole_groups(part.order(", ".join(self._keys)).to_arrow_reader(_ROWS), len(self._source))

    def arrays(self, rows: pyarrow.Table) -> Rows:
        return _stacked(rows.columns[: len(self._keys)]), _stacked(rows.columns[len(self._keys) :])

    def _split(self, batches: Iterable[Rows], side: int) -> list[Spool]:
        """Files of about equal size, in the order of this side's first words."""
        frequencies = self._frequencies[side]
        part_of_word = ((frequencies.cumsum() - frequencies) * self._parts // (frequencies.sum() + 1)).astype(np.uint8)

        def cut(rows: Rows) -> list[Rows]:
            if self._parts == 1:
                return [rows]
            parts = part_of_word[rows[0][side * len(self._source)] >> np.uint64(64 - self._packing.bits)]
            ends = np.bincount(parts, minlength=self._parts).cumsum()[:-1]
            return [(rows[0].take(at, 1), rows[1].take(at, 1)) for at in np.split(parts.argsort(kind="stable"), ends)]

        spools = [Spool(self._folder / f"occurrences-{side}-{part}") for part in range(self._parts)]
        for pieces in ordered_map(cut, batches, available_cores()):
            for spool, piece in zip(spools, pieces):
                if piece[0].size:
                    spool.append(piece)
        return [spool for spool in spools if spool.rows]

    def _counted(self) -> Iterator[Rows]:
        for part in self._consumed(progress_bar("counting", self._by_target, unit=" parts")):
            for batch in self._with_totals(part).to_arrow_reader(4 * _ROWS):
                yield self.arrays(pyarrow.table(batch))

    def _with_totals(self, part: Spool) -> duckdb.DuckDBPyRelation:
        target = ", ".join(self._target)
        self._scan(part)
        self._database.execute(
            f"""CREATE OR REPLACE TEMP TABLE targets AS
            SELECT {target}, sum(weight)::FLOAT AS total FROM occurrences GROUP BY ALL"""
        )
        self._scan(part)
        return self._database.sql(f"SELECT occurrences.*, total FROM occurrences JOIN targets USING ({target})")

    def _scan(self, part: Spool) -> duckdb.DuckDBPyRelation:
        columns = (dict(zip(self._names, [*packed, *scores])) for packed, scores in part)
        register(self._database, "occurrences", columns)
        return self._database.sql("FROM occurrences")

    @staticmethod
    def _consumed(parts: Iterable[Spool]) -> Iterator[Spool]:
        for part in parts:
            yield part
            part.path.unlink()


def _whole_groups(reader: pyarrow.RecordBatchReader, source_columns: int) -> Iterator[pyarrow.Table]:
    """Re-cut sorted batches so that no source phrase is split between two."""
    waiting: list[pyarrow.RecordBatch] = []
    for batch in reader:
        sources = [column.to_numpy() for column in batch.columns[:source_columns]]
        if last_group := int(np.all([column == column[-1] for column in sources], 0).argmax()):
            yield pyarrow.Table.from_batches([*waiting, batch[:last_group]])
            waiting = []
        waiting.append(batch[last_group:])
    if waiting:
        yield pyarrow.Table.from_batches(waiting)


def _stacked(columns: list[pyarrow.ChunkedArray]) -> np.ndarray:
    return np.concatenate([chunk.to_numpy() for column in columns for chunk in column.chunks]).reshape(len(columns), -1)
