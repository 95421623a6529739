"""How often each two words are linked, NULL included, and the translation probabilities from that."""

from typing import NamedTuple

import duckdb
import numpy as np

from ..compiled import kernel
from .database import register
from .store import Chunk, Store


class WordCounts(NamedTuple):
    """Sorted by source, then target."""

    keys: np.ndarray  # source id * 2**32 + target id
    counts: np.ndarray
    source_given_target: np.ndarray
    target_given_source: np.ndarray

    @property
    def ids(self) -> tuple[np.ndarray, np.ndarray]:
        return self.keys >> 32, self.keys & 0xFFFFFFFF


def count_words(store: Store, database: duckdb.DuckDBPyConnection) -> WordCounts:
    keys, counts = np.zeros(0, np.int64), np.zeros(0)
    if register(database, "links", (dict(zip(("pair", "weight"), word_links(chunk, *store.ends))) for chunk in store)):
        query = "SELECT pair, sum(weight) FROM links WHERE weight > 0 GROUP BY pair ORDER BY pair"
        keys, counts = database.execute(query).fetchnumpy().values()  # type: ignore[assignment]
    source, target = keys >> 32, keys & 0xFFFFFFFF
    return WordCounts(
        keys, counts, counts / np.bincount(target, counts)[target], counts / np.bincount(source, counts)[source]
    )


@kernel
def word_links(chunk: Chunk, null_source: int, null_target: int) -> tuple[np.ndarray, np.ndarray]:
    """Keys and weights: of each link, then of each source word and each target word with NULL.

    NULL gets the probability that none of the word's links holds.
    """
    links, sources = len(chunk.cells), len(chunk.source)
    keys = np.empty(links + sources + len(chunk.target), np.int64)
    weights = np.ones(len(keys))
    for word in range(sources):
        keys[links + word] = np.int64(chunk.source[word]) << 32 | null_target
    for word in range(len(chunk.target)):
        keys[links + sources + word] = null_source << 32 | chunk.target[word]
    first_source = first_target = 0
    for pair in range(len(chunk.shapes)):
        for link in range(chunk.starts[pair], chunk.starts[pair + 1]):
            source, target = first_source + chunk.cells[link, 0], first_target + chunk.cells[link, 1]
            keys[link], weights[link] = np.int64(chunk.source[source]) << 32 | chunk.target[target], chunk.weights[link]
            weights[links + source] *= 1 - weights[link]
            weights[links + sources + target] *= 1 - weights[link]
        first_source, first_target = first_source + chunk.shapes[pair, 0], first_target + chunk.shapes[pair, 1]
    return keys, weights
