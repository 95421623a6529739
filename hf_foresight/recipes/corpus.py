"""The training corpus of a recipe, as a memory-mapped table of word lists."""

import hashlib
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow
from datasets import Dataset

from ..batching import batches
from ..errors import InputError
from ..formats.bitext import Bitext
from ..formats.gold import GoldPair, read_gold
from ..formats.records import ReadOptions
from ..loaders import is_dataset, load_bitext
from ..progress import progress_bar
from ..words import WordPair, fold
from .recipe import Recipe

logger = logging.getLogger(__name__)

_SCHEMA = pyarrow.schema([(side, pyarrow.list_(pyarrow.string())) for side in ("source", "target")])
_SHORT = 5  # "Thank you ." is in every corpus, and gives no gold away


class Source:
    """The files or the data set that a recipe names. Iterating yields pairs of word lists."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self.names = [recipe.train] if isinstance(recipe.train, str) else recipe.train
        self.options = ReadOptions(
            recipe.source_lang, recipe.target_lang, recipe.encoding, recipe.input_format, recipe.header, recipe.columns
        )
        self.name = ", ".join(
            name if is_dataset(name) and not Path(name).exists() else Path(name).name for name in self.names
        )
        if recipe.train_target and len(self.names) > 1:
            raise InputError("train_target goes with one file in `train`")

    def bitext(self, name: str) -> Bitext:
        return Bitext(name, self.recipe.train_target, self.options, self.recipe.segment, self.recipe.skip_bad)

    def gold(self, path: str) -> list[GoldPair]:
        """Gold for this corpus: in its encoding and, if a header names them, in its order of languages."""
        options = ReadOptions(self.options.source_lang, self.options.target_lang)
        rows = read_gold(path, encoding=self.options.encoding, options=options)
        if not any(row["source"] for row in rows):
            raise InputError(
                f"{path}: holds only links; gold for training needs its sentences, as in a three-column TSV"
            )
        return rows

    def __iter__(self) -> Iterator[WordPair]:
        return chain.from_iterable(map(self._read, self.names))

    def _read(self, name: str) -> Iterable[WordPair]:
        if not is_dataset(name):
            return self.bitext(name)
        chosen = {key: getattr(self.options, key) for key in ("source_lang", "target_lang", "columns")}
        rows = load_bitext(name, segment=self.recipe.segment, streaming=True, **chosen, **self.recipe.dataset)
        return ((row["source"], row["target"]) for row in rows)


class Usable:
    """Which pairs to train on: those with words on both sides, not too long, and sharing no sentence with the gold."""

    def __init__(self, max_words: int, gold: Iterable[Any]) -> None:
        self.max_words = max_words
        self.held_out = {
            _letters(pair[side]) for pair in gold for side in ("source", "target") if len(pair[side]) > _SHORT
        }

    def objection(self, pair: WordPair) -> str | None:
        if not pair[0] or not pair[1]:
            return "with an empty side"
        if max(map(len, pair)) > self.max_words:
            return f"longer than {self.max_words} words"
        return (
            "with a sentence of the gold"
            if self.held_out and not self.held_out.isdisjoint(map(_letters, pair))
            else None
        )


def _letters(words: Iterable[str]) -> str:
    """The same for a sentence however it is cased and split."""
    return "".join(filter(str.isalnum, fold("".join(words))))


@dataclass
class Corpus:
    table: Dataset  # every pair, in order
    usable: list[int]
    digest: str

    def __iter__(self) -> Iterator[WordPair]:
        return table_pairs(self.table)

    @classmethod
    def write(cls, pairs: Iterable[WordPair], name: str, usable: Usable, path: Path) -> Corpus:
        objections: list[str | None] = []
        with pyarrow.ipc.new_stream(str(path), _SCHEMA) as writer:
            for batch in batches(progress_bar("reading", pairs), 1000):
                writer.write_batch(pyarrow.record_batch(list(zip(*batch)), schema=_SCHEMA))
                objections += map(usable.objection, batch)
        if all(objections):
            raise InputError(f"{name}: no pair to train on")
        if left_out := [f"{objections.count(reason):,} {reason}" for reason in sorted(set(filter(None, objections)))]:
            logger.info("%s: pairs not trained on: %s", name, ", ".join(left_out))
        kept = [at for at, reason in enumerate(objections) if not reason]
        return cls(Dataset.from_file(str(path)), kept, file_digest(path))


def file_digest(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def table_pairs(table: Dataset) -> Iterator[WordPair]:
    for batch in table.select_columns(["source", "target"]).with_format("arrow").iter(1000):
        yield from zip(batch["source"].to_pylist(), batch["target"].to_pylist())
