"""Sentence pairs from Python objects."""

import sys
from collections.abc import Iterable, Iterator
from typing import Any

from ..errors import InputError
from ..names import MAX_WORDS
from ..words import Sentence, WordPair, as_words
from .bitext import too_long
from .records import ReadOptions, RowReader

_ROWS_READ = 500


def sentence_pairs(rows: Iterable[Any], options: ReadOptions) -> Iterator[tuple[Sentence, Sentence]]:
    """The sides of rows in any form that `RowReader` takes."""
    reader = RowReader(options)
    return map(reader, _by_column(rows, reader) if is_plain_dataset(rows) else rows)


def word_pairs(rows: Iterable[Any], options: ReadOptions) -> Iterator[WordPair]:
    """`sentence_pairs` as words. Strings are raw text."""
    for number, sides in enumerate(sentence_pairs(rows, options), 1):
        source, target = map(as_words, sides)
        if len(source) > MAX_WORDS or len(target) > MAX_WORDS:
            raise InputError(f"pair {number}: {too_long(source, target)}")
        yield source, target


def is_plain_dataset(rows: Any) -> bool:
    """Whether this is a `Dataset` that gives its rows as they are stored. It spares the import of `datasets`."""
    module = sys.modules.get("datasets")
    return module is not None and type(rows) is module.Dataset and rows.format["type"] is None


def _by_column(dataset: Any, reader: RowReader) -> Iterator[Any]:
    """Row by row, a `Dataset` is slower than the HMM, and decodes all its columns."""
    if not len(dataset):
        return
    holder, keys = reader.locate(dataset[0])
    for batch in dataset.with_format(columns=[holder] if holder else list(keys)).iter(_ROWS_READ):
        yield from ({holder: sides} for sides in batch[holder]) if holder else zip(*map(batch.get, keys))
