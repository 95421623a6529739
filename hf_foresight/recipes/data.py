"""From a recipe to rows with guides, for training and for validation."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from datasets import IterableDataset, concatenate_datasets

from ..aligner import Aligner
from ..errors import InputError
from ..foresight.batches import Teacher
from ..languages import check_languages
from ..words import WordPair
from .corpus import Corpus, Source, Usable, table_pairs
from .guides import choose_teacher, guides_from_links, guides_from_teacher, teach
from .recipe import Recipe

logger = logging.getLogger(__name__)

_VALIDATION_PAIRS, _VALIDATION_SHARE = 500, 0.02
_STREAM_SAMPLE = 200_000  # the first pairs of a stream train the tokenizer and an HMM teacher


@dataclass
class Data:
    rows: Any
    pairs: Iterable[WordPair]  # what the tokenizer learns from
    validation: list[dict[str, Any]]  # pairs with the guide's links as `sure`
    record: dict[str, Any]  # for the model card
    teacher: Teacher | None = None
    corpus: Corpus | None = None
    allows_workers: bool = True  # a forked worker cannot use a teacher on a GPU

    def linked_words(self) -> Iterator[tuple[str, str]]:
        """The words that the guides of the first rows link surely."""
        for row in islice(self.rows, _STREAM_SAMPLE // 5):
            for (source, target), weight in zip(row.get("links", ()), row.get("weights", ())):
                if weight > 0.8:
                    yield row["source"][source], row["target"][target]


def prepare(recipe: Recipe, source: Source, scratch: Path) -> Data:
    gold = [
        pair for path in [*recipe.exclude, *recipe.test_gold, recipe.eval_gold] if path for pair in source.gold(path)
    ]
    usable = Usable(recipe.max_words, gold)
    if recipe.streaming:
        return _streamed(recipe, source, usable)
    corpus = Corpus.write(source, source.name, usable, scratch / "corpus.arrow")
    order = np.random.default_rng(recipe.seed).permutation(corpus.usable)
    held = min(_VALIDATION_PAIRS, int(len(order) * _VALIDATION_SHARE))
    training = np.sort(order[held:])
    table, record = corpus.table, {"data": source.name, "pairs": len(training)}
    pairs = _Rereadable(lambda: table_pairs(corpus.table.select(corpus.usable)))
    threshold = 0.5
    if recipe.links:
        record["guides"] = Path(recipe.links).name
        table = concatenate_datasets([table, guides_from_links(corpus, source.name, recipe.links, scratch)], axis=1)
    elif recipe.teacher != "none":
        words = sum(len(side.flatten()) for column in table.data.columns for side in column.chunks)
        record["teacher"], teacher = _teacher(recipe, source, pairs, words)
        threshold = teacher.settings.threshold
        table = concatenate_datasets([table, guides_from_teacher(corpus, teacher, recipe.hard_guides, scratch)], axis=1)
    validation = [
        {**row, "sure": [link for link, weight in zip(row["links"], row["weights"]) if weight > threshold]}
        for row in (table.select(order[:held]) if "links" in table.column_names else ())
    ]
    return Data(table.select(training), pairs, validation, record, corpus=corpus)


@dataclass
class _Rereadable:
    open: Callable[[], Iterator[WordPair]]

    def __iter__(self) -> Iterator[WordPair]:
        return self.open()


def _teacher(recipe: Recipe, source: Source, pairs: Iterable[WordPair], words: int) -> tuple[str, Aligner]:
    name, teacher = choose_teacher(recipe.teacher, pairs, words, recipe.max_minutes)
    teacher.set_direction(source.options.source_lang, source.options.target_lang)
    check_languages(teacher, source.name, pairs, only_order=True)
    return Path(name).name if Path(name).exists() else name, teacher


def _streamed(recipe: Recipe, source: Source, usable: Usable) -> Data:
    if recipe.links or recipe.links_out or not recipe.max_steps:
        raise InputError("streaming needs max_steps, and takes its guides from a teacher: no links, no links_out")
    logger.info(
        "streaming: pairs that are empty, longer than %d words or in the gold are not trained on", usable.max_words
    )

    def stream() -> Iterator[WordPair]:
        return (pair for pair in source if not usable.objection(pair))

    sample = list(islice(stream(), _STREAM_SAMPLE))
    if not sample:
        raise InputError(f"{source.name}: no pair to train on")
    held = min(_VALIDATION_PAIRS, int(len(sample) * _VALIDATION_SHARE))
    rows = IterableDataset.from_generator(
        lambda: (dict(zip(("source", "target"), pair)) for pair in islice(stream(), held, None))
    )
    data = Data(rows.shuffle(seed=recipe.seed, buffer_size=10_000), sample, [], {"data": source.name})
    if recipe.teacher != "none":
        words = int(
            recipe.max_steps
            * recipe.trainer.get("per_device_train_batch_size", 64)
            * np.mean([len(a) + len(b) for a, b in sample])
        )
        data.record["teacher"], teacher = _teacher(recipe, source, sample, words)
        data.allows_workers = teacher.model.device == "cpu"
        data.teacher = lambda pairs: list(teach(teacher, pairs, recipe.hard_guides))
        data.validation = [
            {"source": item.source_words, "target": item.target_words, "sure": item.links}
            for item in teacher.align_pairs(sample[:held])
        ]
    return data
