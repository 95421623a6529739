"""Extract, count and sort the phrase pairs of a corpus."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, NamedTuple, TypeVar

import duckdb
import numpy as np
import pyarrow

from ..errors import InputError
from ..progress import progress_bar
from ..threads import available_cores, ordered_map
from .database import Spool, register, workspace
from .extract import Packing, extract
from .merge import merge
from .moses import Texts, write_table
from .store import Chunk, Linked, Store
from .word_counts import WordCounts, count_words, word_links

Result = TypeVar("Result")
_LONGEST_PHRASE = 20
_ROWS = 50_000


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
    memory: float = 2.0

    def __post_init__(self) -> None:
        if not 1 <= self.max_length <= _LONGEST_PHRASE:
            raise InputError(f"the longest phrase is from 1 to {_LONGEST_PHRASE} words")
        if (
            not 0.001 <= self.min_fraction <= 1
            or (self.top_k is not None and self.top_k < 1)
            or not 0.1 <= self.memory <= 1e6
        ):
            raise InputError("min_fraction must be from 0.001 to 1, top_k at least 1, and memory from 0.1 GB")


class Entries(NamedTuple):
    packed: np.ndarray
    chosen: np.ndarray
    numbers: np.ndarray
    packing: Packing


def write_phrase_table(batches: Iterable[Linked], file: IO[bytes], options: PhraseOptions) -> int:
    """Write a sorted Moses table, and return the number of its lines."""
    lines = 0
    with workspace(options.memory) as (database, folder):
        store = Store(batches, folder)
        texts = Texts.make(*store.escaped)

        def render(entries: Entries) -> tuple[np.ndarray, int]:
            return write_table(*entries, texts), len(entries.chosen)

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
    packing = Packing.make(options.max_length, max(map(len, store.words)), store.ends)
    source, target = ([f"{side}{at}" for at in range(packing.phrase_columns)] for side in "st")
    keys = [*source, *target, *(f"links{at}" for at in range(packing.link_columns))]
    names = [*keys, "weight", "lex_s", "lex_t"]

    def find(chunk: Chunk) -> tuple[np.ndarray, np.ndarray]:
        found = np.searchsorted(words.keys, word_links(chunk, *store.ends)[0]).clip(max=len(words.keys) - 1)
        return extract(
            chunk, packing, options.min_fraction, words.source_given_target[found], words.target_given_source[found]
        )

    if not len(words.keys):
        return
    # They wait in a file. In a table, they would take the memory that the sort needs.
    chunks = progress_bar("extracting", store, unit=" batches")
    occurrences = Spool(store.folder / "occurrences", ordered_map(find, chunks, available_cores()))

    def scan() -> None:
        register(database, "occurrences", (dict(zip(names, [*packed, *scores])) for packed, scores in occurrences))

    by_target = ", ".join(target)
    scan()
    database.execute(
        f"CREATE TEMP TABLE targets AS SELECT {by_target}, sum(weight)::FLOAT AS total FROM occurrences GROUP BY ALL"
    )
    scan()
    ordered = database.sql(
        f"SELECT occurrences.*, total FROM occurrences JOIN targets USING ({by_target}) ORDER BY {', '.join(keys)}"
    )

    def finish(rows: pyarrow.Table) -> tuple[Result, int]:
        packed, scores = _stacked(rows.columns[: len(keys)]), _stacked(rows.columns[len(keys) :])
        chosen, numbers = merge(packed, scores, packing, float(options.min_count), options.top_k or 0)
        return function(Entries(packed, chosen, numbers, packing)), len(rows)

    with progress_bar("sorting and writing", unit=" occurrences", total=occurrences.rows) as bar:
        groups = _whole_groups(ordered.to_arrow_reader(_ROWS), len(source))
        for result, count in ordered_map(finish, groups, available_cores()):
            yield result
            bar.update(count)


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
