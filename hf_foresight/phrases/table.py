"""Extract, count and sort the phrase pairs of a corpus."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, TypeVar

import duckdb
import numpy as np

from ..errors import InputError
from ..progress import progress_bar
from ..threads import available_cores, ordered_map
from .database import workspace
from .extract import Occurrences, extract
from .merge import Entries, merge
from .moses import Texts, write_table
from .packing import Packing
from .sorting import Run, Sorter
from .store import Chunk, Linked, Store
from .windows import Windows
from .word_counts import Lookup, WordCounts, count_words

Result = TypeVar("Result")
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
    with workspace(options.memory) as (database, folder):
        store = Store(batches, folder)
        texts = Texts.make(*store.escaped)

        def render(entries: Entries) -> tuple[np.ndarray, int]:
            return write_table(entries, texts), len(entries.packed)

        for text, count in map_entries(store, count_words(store, database), database, options, render):
            file.write(text.data)
            lines += count
    return lines


def map_entries(
    store: Store,
    words: WordCounts,
    database: duckdb.DuckDBPyConnection,
    options: PhraseOptions,
    function: Callable[[Entries], Result],
) -> Iterator[Result]:
    """What `function` makes of each run of entries, in the order of the table."""
    if not len(words.keys):
        return
    packing, look_up = Packing.make(options.max_length, max(map(len, store.words)), store.ends), Lookup(words, store)

    def find(chunk: Chunk, sources: Windows, targets: Windows) -> Occurrences:
        return extract(chunk, sources, targets, look_up(chunk), packing, float(options.min_fraction))

    def finish(run: Run) -> tuple[Result, int]:
        return function(merge(run, packing, options.min_count, options.top_k)), len(run.order)

    occurrences = Sorter(database, store, packing, find, options.memory)
    with progress_bar("sorting and writing", unit=" occurrences", total=occurrences.rows) as bar:
        for result, count in ordered_map(finish, occurrences, available_cores()):
            yield result
            bar.update(count)
