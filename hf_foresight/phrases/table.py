"""Extract, count and sort the phrase pairs of a corpus."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO

import duckdb
import numpy as np

from ..errors import InputError
from ..formats.output import bulk_writer
from .database import workspace
from .extract import Extractor
from .merge import Entries, merge
from .moses import Lines
from .packing import Packing
from .sorting import Run, Sorter
from .store import Linked, Store
from .texts import Texts
from .word_counts import Lookup, WordCounts, store_and_count

_LONGEST_PHRASE = 20


@dataclass
class PhraseOptions:
    """
    Args:
        min_fraction: an occurrence counts only from this probability up. Hard links have 0 or 1.
        min_count: leave out pairs whose total count is lower. Probabilities are computed before this and `top_k`.
        top_k: keep only the likeliest translations of each source phrase.
        memory: gigabytes for sorting. The rest spills into TMPDIR.
    """

    max_length: int = 7
    min_fraction: float = 0.1
    min_count: float = 0
    top_k: int | None = None
    memory: float = 1.0

    def __post_init__(self) -> None:
        if not 1 <= self.max_length <= _LONGEST_PHRASE:
            raise InputError(f"the longest phrase is from 1 to {_LONGEST_PHRASE} words")
        if (
            not 0.001 <= self.min_fraction <= 1
            or (self.top_k is not None and self.top_k < 1)
            or not 0.1 <= self.memory <= 1e6
        ):
            raise InputError("min_fraction must be from 0.001 to 1, top_k at least 1, and memory from 0.1 GB")


def write_phrase_table(batches: Iterable[Linked], file: IO[bytes], options: PhraseOptions) -> int:
    """Write a sorted Moses table, and return the number of its lines."""
    lines = 0

    def write(rendered: tuple[np.ndarray, int]) -> None:
        nonlocal lines
        text, count = rendered
        write_bytes(text.data)
        lines += count

    with workspace(options.memory) as (database, folder), bulk_writer(file) as write_bytes:
        store, words = store_and_count(batches, database, folder)
        use_entries(store, words, database, options, Lines(Texts.make(store, 0)), write)
    return lines


def use_entries[Result](
    store: Store,
    words: WordCounts,
    database: duckdb.DuckDBPyConnection,
    options: PhraseOptions,
    convert: Callable[[Iterator[Entries]], Result],
    take: Callable[[Result], object],
) -> None:
    """Convert parts of the table side by side, and take the results in order."""
    if not len(words.keys):
        return
    packing = Packing.make(options.max_length, max(map(len, store.words)), store.ends)
    find = Extractor(Lookup(words, store), packing, float(options.min_fraction))
    sorter = Sorter(database, store, packing, find, options.memory)

    def convert_part(runs: Iterator[Run]) -> Result:
        return convert(merge(run, sorter.targets, packing, options.min_count, options.top_k) for run in runs)

    sorter.use_parts(convert_part, take)
