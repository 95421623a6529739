"""Bring the occurrences of a corpus into the table's order.

They wait on disk, and go through DuckDB in parts, which is faster than to let it spill:

1. The target phrases get their ranks.
2. Each chunk deals its source windows out to their parts, with their occurrences, which carry their target's rank.
3. Each part gives its source phrases a rank, and the two ranks order its occurrences.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import duckdb
import numpy as np

from ..compiled import kernel
from ..progress import progress_bar
from ..threads import available_cores, run_in_turns
from .extract import Extractor
from .packing import Packing
from .rows import SPANS, TARGET_RANK, source_length
from .spools import deal, pieces, spools
from .store import Chunk, Store
from .targets import Targets, check_count, shares
from .windows import Parts, claim, group_cursors, rank_phrases

_RUN_ROWS = 16_000  # so that their scores stay in the cache
_BYTES_FOR_A_PHRASE = 240  # that a thread holds, for the chunk or the part at work, and its text


class Run(NamedTuple):
    """All occurrences of some source phrases, in the table's order."""

    rows: np.ndarray  # of a whole part
    order: np.ndarray  # the indices of the part's rows
    cuts: np.ndarray  # where each of these phrases begins in `order`, and where the last ends
    examples: np.ndarray  # of these phrases, as in `Ranked`
    windows: np.ndarray  # of the whole part


class Sorter:
    """
    Args:
        memory: gigabytes.
    """

    def __init__(
        self, database: duckdb.DuckDBPyConnection, store: Store, packing: Packing, find: Extractor, memory: float
    ) -> None:
        self._database, self._packing, count = database, packing, 1 + store.size // store.chunk_words
        fitting = int(memory * 1e9 / (store.chunk_words * packing.max_length * _BYTES_FOR_A_PHRASE))
        self._threads = min(available_cores(), max(2, fitting))
        self._windows, self._rows = spools(store.folder, "sources", count), spools(store.folder, "rows", count)
        sources, target_parts = (Parts(sample, count, packing, side) for side, sample in enumerate(store.neighbours()))
        targets = Targets(database, store, target_parts, packing, self._threads)

        def extract(numbered: tuple[int, Chunk]) -> tuple[list[np.ndarray], ...]:
            chunk = numbered[1]
            source, target = sources.windows(chunk), targets.of_chunk(*numbered)
            found = find(chunk, source, target)
            rows = [found.rows[start:stop] for start, stop in zip(found.starts.tolist(), found.stops.tolist())]
            windows = sources.packed(chunk, source), pieces(found.counts, source.cuts)
            return rows, shares(target, found.target_counts), *windows

        def deal_out(extracted: tuple[list[np.ndarray], ...]) -> None:
            rows, target_shares, *windows = extracted
            deal(self._rows, rows)
            deal(self._windows, *windows)
            targets.add(target_shares)

        run_in_turns(extract, deal_out, enumerate(progress_bar("extracting", store, unit=" batches")), self._threads)
        self.targets = targets.count()

    def use_parts[Result](self, convert: Callable[[Iterator[Run]], Result], take: Callable[[Result], object]) -> None:
        """Convert parts side by side, each given as runs, and take the results in order. It can be done once."""
        parts = progress_bar("sorting and writing", range(len(self._rows)), unit=" parts")
        run_in_turns(lambda part: convert(_runs(self._sort(part))), take, parts, self._threads)

    def _sort(self, part: int) -> Run:
        (windows, counts), rows = self._windows[part].take_all(), self._rows[part].take_mapped()
        check_count(len(rows))
        ranks, distinct, examples = rank_phrases(self._database, windows, self._packing, 0)
        source_ranks, by_target = _keys(rows, ranks, counts)
        by_target.sort()
        order, cuts = _by_source(by_target, source_ranks, len(examples))
        return Run(rows, order, cuts, examples, distinct)


def _runs(part: Run) -> Iterator[Run]:
    starts = np.searchsorted(part.cuts, np.arange(0, len(part.rows), _RUN_ROWS, dtype=np.uint32))
    for start, stop in pairwise(sorted({*starts.tolist(), len(part.examples)})):
        yield part._replace(cuts=part.cuts[start : stop + 1], examples=part.examples[start:stop])


@kernel
def _keys(rows: np.ndarray, ranks: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's source rank; and its target rank above its index, since numpy sorts values faster than indices."""
    source_ranks, by_target = np.empty(len(rows), np.uint32), np.empty(len(rows), np.uint64)
    halves, row = rows.view(np.uint32), np.uint64(0)
    for window in range(len(counts)):
        for _ in range(counts[window]):
            source_ranks[row] = ranks[window, np.uint32(source_length(rows[row, SPANS]) - 1)]
            by_target[row] = np.uint64(halves[row, TARGET_RANK]) << np.uint64(32) | row
            row += np.uint64(1)
    return source_ranks, by_target


@kernel
def _by_source(by_target: np.ndarray, source_ranks: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The order of the rows; and where each source phrase begins in it, and the last ends."""
    order, cursors = np.empty(len(by_target), np.uint32), group_cursors(source_ranks, count)
    for index in range(len(order)):
        row = np.uint32(by_target[index])
        order[claim(cursors, source_ranks[row])] = row
    return order, cursors
