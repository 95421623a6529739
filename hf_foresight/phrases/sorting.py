"""Bring the occurrences of a corpus into the table's order, each with the total count of its target phrase.

They wait on disk, and go through DuckDB in parts, which is faster than to let it spill:

1. Each chunk deals its windows out to their parts, and its occurrences with their source windows. Which target phrase
   each occurrence has is the chunk's question.
2. Each part of the target windows gives its phrases a rank and a total count, and deals these back to the chunks.
3. Each chunk looks up the answers, and deals them out as it did its occurrences.
4. Each part of the source windows gives its phrases a rank, and the two ranks order its occurrences.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import NamedTuple

import duckdb
import numpy as np

from ..compiled import kernel
from ..errors import InputError
from ..progress import progress_bar
from ..threads import available_cores, ordered_map
from .extract import TARGET_TOTAL, WEIGHT, Occurrences
from .packing import Packing
from .spools import deal, spools
from .store import Chunk, Store
from .windows import Parts, Windows, grouped, rank_phrases

_RUN_ROWS = 8000  # so that their text stays in the cache
_BYTES_FOR_A_PHRASE = 240  # that a thread holds, in the chunk or part at work and in two that wait


class Run(NamedTuple):
    """All occurrences of some source phrases, in the table's order."""

    rows: np.ndarray  # of a whole part
    order: np.ndarray  # the indices of these occurrences in `rows`
    cuts: np.ndarray  # where each of these phrases begins in `order`, and where the last ends
    examples: np.ndarray  # for each of these phrases, a window that has it, and its length
    windows: np.ndarray


class Sorter:
    """
    Args:
        find: the occurrences of a chunk, given its source and target windows.
        memory: gigabytes.
    """

    def __init__(
        self,
        database: duckdb.DuckDBPyConnection,
        store: Store,
        packing: Packing,
        find: Callable[[Chunk, Windows, Windows], Occurrences],
        memory: float,
    ) -> None:
        self._database, self._packing, parts = database, packing, 1 + store.size // store.chunk_words
        fitting = int(memory * 1e9 / (store.chunk_words * packing.max_length * _BYTES_FOR_A_PHRASE))
        self._threads = min(available_cores(), max(2, fitting))
        self._sources, self._targets, self._answers = (
            spools(store.folder, name, parts) for name in ("sources", "targets", "answers")
        )
        self._questions, self._totals = (spools(store.folder, name, len(store)) for name in ("questions", "totals"))
        self._extract(store, find)
        self._count_targets()
        self._hand_back()

    def _extract(self, store: Store, find: Callable[[Chunk, Windows, Windows], Occurrences]) -> None:
        count = len(self._sources)
        sides = [Parts(sample, count, self._packing, side) for side, sample in enumerate(store.neighbours())]

        def extract(chunk: Chunk) -> tuple[Windows, Windows, Occurrences, np.ndarray]:
            source, target = (parts.windows(chunk) for parts in sides)
            found, shape = find(chunk, source, target), (len(target.firsts), self._packing.max_length)
            sums = _sums(found.target_phrases, found.rows.view(np.float32)[:, WEIGHT], shape[0] * shape[1])
            return source, target, found, sums.reshape(shape)

        results = ordered_map(extract, progress_bar("extracting", store, unit=" batches"), self._threads)
        self.rows = 0
        for (source, target, found, sums), questions in zip(results, self._questions):
            cuts = np.append(0, found.counts.cumsum(dtype=np.int64))[source.cuts]
            windows = (source.packed, source.cuts), (found.counts, source.cuts)
            deal(self._sources, *windows, (found.rows, cuts), (found.source_lengths, cuts))
            deal(self._targets, (target.packed, target.cuts), (sums, target.cuts))
            questions.append([found.target_phrases, cuts])
            self.rows += len(found.rows)

    def _count_targets(self) -> None:
        def count(part: int) -> tuple[np.ndarray, np.ndarray, int]:
            windows, weights = self._targets[part].take_all()
            ranks, examples = rank_phrases(self._database, windows, self._packing, 1)
            return ranks, _sums(ranks.ravel(), weights.ravel(), len(examples)).take(ranks), len(examples)

        earlier = np.int64(0)
        results = ordered_map(count, progress_bar("counting", range(len(self._targets)), unit=" parts"), self._threads)
        for (ranks, totals, distinct), part in zip(results, self._targets):
            cuts = np.cumsum([0, *(lengths[0] for lengths in part.lengths)])
            deal(self._totals, (ranks + earlier, cuts), (totals, cuts))
            earlier += distinct
        self._free_bits = 63 - int(earlier).bit_length()

    def _hand_back(self) -> None:
        def look_up(chunk: int) -> list[tuple[np.ndarray, np.ndarray]]:
            wanted, cuts = self._questions[chunk].take_all()
            return [(array.take(wanted), cuts) for array in self._totals[chunk].take_all()]

        for answers in ordered_map(look_up, range(len(self._totals)), self._threads):
            deal(self._answers, *answers)

    def __iter__(self) -> Iterator[Run]:
        """It can be read once."""
        for part in ordered_map(self._sort, range(len(self._sources)), self._threads):
            starts = np.searchsorted(part.cuts, np.arange(0, len(part.rows), _RUN_ROWS))
            for start, stop in pairwise(sorted({*starts.tolist(), len(part.examples)})):
                cuts, examples = part.cuts[start : stop + 1], part.examples[start:stop]
                yield part._replace(order=part.order[cuts[0] : cuts[-1]], cuts=cuts - cuts[0], examples=examples)

    def _sort(self, part: int) -> Run:
        windows, counts, rows, lengths = self._sources[part].take_all()
        by_target, rows.view(np.float32)[:, TARGET_TOTAL] = self._answers[part].take_all()
        if (bits := len(rows).bit_length()) > min(self._free_bits, 31):
            raise InputError("the corpus has too many phrases for one table; lower --max-length, or split it")
        by_target <<= bits  # the row rides in the low bits, since numpy sorts values several times faster than indices
        by_target |= np.arange(len(rows))
        by_target.sort()
        by_target &= (1 << bits) - 1
        ranks, examples = rank_phrases(self._database, windows, self._packing, 0)
        order, cuts = grouped(_source_ranks(ranks, counts, lengths).take(by_target), len(examples))
        return Run(rows, by_target.take(order), cuts, examples, windows)


@kernel
def _sums(groups: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """`np.bincount`, without its conversions and the GIL."""
    sums = np.zeros(count)
    for index in range(len(groups)):
        sums[groups[index]] += values[index]
    return sums.astype(np.float32)


@kernel
def _source_ranks(ranks: np.ndarray, counts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    found, row = np.empty(len(lengths), np.uint32), 0
    for window in range(len(counts)):
        for _ in range(counts[window]):
            found[row] = ranks[window, lengths[row] - 1]
            row += 1
    return found
