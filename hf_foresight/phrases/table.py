"""Extract, count and sort the phrase pairs of a corpus."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import IO, Any, NamedTuple, TypeVar

import duckdb
import numpy as np

from ..errors import InputError
from ..progress import progress_bar
from ..threads import available_cores, ordered_map
from .database import Columns, register, workspace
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

    def occurrences(chunk: Chunk) -> Columns:
        found = np.searchsorted(words.keys, word_links(chunk, *store.ends)[0]).clip(max=len(words.keys) - 1)
        packed, scores = extract(
            chunk, packing, options.min_fraction, words.source_given_target[found], words.target_given_source[found]
        )
        return dict(zip([*keys, "weight", "lex_s", "lex_t"], [*packed, *scores]))

    chunks = progress_bar("extracting", store, unit=" batches", total=store.chunks)
    if not len(words.keys) or not register(database, "stream", ordered_map(occurrences, chunks, available_cores())):
        return
    database.execute("CREATE TEMP TABLE occurrences AS FROM stream")
    ((total,),) = database.execute("SELECT count(*) FROM occurrences").fetchall()
    by_target = ", ".join(target)
    ordered = database.sql(
        f"""SELECT occurrences.*, total FROM occurrences
        JOIN (SELECT {by_target}, sum(weight)::FLOAT AS total FROM occurrences GROUP BY ALL) USING ({by_target})
        ORDER BY {", ".join(keys)}"""
    )

    def finish(rows: tuple[np.ndarray, np.ndarray]) -> tuple[Result, int]:
        chosen, numbers = merge(*rows, packing, float(options.min_count), options.top_k or 0)
        return function(Entries(rows[0], chosen, numbers, packing)), rows[0].shape[1]

    with progress_bar("sorting and writing", unit=" occurrences", total=total) as bar:
        for result, count in ordered_map(
            finish, _whole_groups(ordered.to_arrow_reader(_ROWS), len(keys), len(source)), available_cores()
        ):
            yield result
            bar.update(count)


def _whole_groups(reader: Any, key_columns: int, source_columns: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Re-cut sorted batches so that no source phrase is split between two."""
    packed, scores = np.empty((key_columns, 0), np.uint64), np.empty((4, 0), np.float32)
    for batch in reader:
        columns = [column.to_numpy() for column in batch.columns]
        packed, scores = np.hstack([packed, columns[:key_columns]]), np.hstack([scores, columns[key_columns:]])
        last_group = int((packed[:source_columns] == packed[:source_columns, -1:]).all(0).argmax())
        yield packed[:, :last_group].copy(), scores[:, :last_group].copy()
        packed, scores = packed[:, last_group:], scores[:, last_group:]
    yield packed.copy(), scores.copy()
