"""The Python face of projection."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

from ..aligner import Aligner
from ..alignment import Alignment
from ..batching import batches_until_pauses
from ..errors import InputError
from ..formats.markup import Markup, parse_markup
from ..formats.objects import sentence_pairs
from ..formats.records import ReadOptions, RowReader
from ..threads import ordered_map
from ..words import Sentence
from .labels import carry_labels, carry_spans, entities, read_span
from .tags import Tagged, place_tags


class Task(NamedTuple):
    """A pair to align, and what to make of its alignment. Where there is nothing to carry, the pair is empty."""

    source: Sentence
    target: Sentence
    finish: Callable[[Alignment], Any]


def tags_task(source: Sentence | Markup, target: Sentence | Markup) -> Task:
    marked = source if isinstance(source, Markup) else parse_markup(_text(source))
    plain = target if isinstance(target, Markup) else Markup.plain(_text(target))
    if not marked.tags:
        return Task("", "", lambda _: Tagged("".join(plain.written)))
    return Task(marked.text, plain.text, lambda alignment: place_tags(marked, plain, alignment))


def spans_task(source: Sentence, target: Sentence, spans: Iterable[Any]) -> Task:
    fields = [read_span(span, len(_text(source))) for span in spans]
    return Task(
        source if fields else "",
        target if fields else "",
        lambda alignment: carry_spans(fields, _text(target), alignment),
    )


def labels_task(source: Sentence, target: Sentence, labels: Sequence[str]) -> Task:
    if isinstance(source, str) or len(source) != len(labels):
        raise InputError(f"{len(labels)} labels need a source that is a list of {len(labels)} words")
    runs = entities(labels)
    return Task(source if runs else [], target, lambda alignment: carry_labels(runs, alignment))


def _text(sentence: Sentence) -> str:
    return sentence if isinstance(sentence, str) else " ".join(sentence)


class Projector:
    """Carries tags, spans and labels from sentences to their translations.

    Calling it projects one row, as `Dataset.map` passes it; see `rows` and `batch`.

    Args:
        aligner: by default the default model.
    """

    def __init__(self, aligner: Aligner | None = None) -> None:
        self.aligner = aligner or Aligner.from_pretrained()

    def tags(self, source: str, target: str) -> Tagged:
        """The plain `target` as markup, with the inline tags of `source` in place."""
        return self._run_one(tags_task(source, target))

    def spans(self, source: str, target: str, spans: Iterable[Any]) -> list[dict[str, Any] | None]:
        """Character spans of `source`, as spans of `target` with a `confidence`; None for no counterpart."""
        return self._run_one(spans_task(source, target, spans))

    def labels(self, source: Sequence[str], target: Sentence, labels: Sequence[str]) -> dict[str, Any]:
        """BIO labels, as `target_words`, `target_labels`, `label_confidences` and `target_entities`."""
        return self._run_one(labels_task(source, target, labels))

    def rows(self, rows: Iterable[Mapping[str, Any]]) -> Iterator[dict[str, Any]]:
        """The new fields of each row, lazily. A row with `spans` gets `target_spans`; one with `labels` gets what
        `labels` returns; any other gets `tagged_target` and `tags_to_review`."""
        return self.run(map(self.row_tasks(), rows))

    def row_tasks(self, columns: Sequence[str | int] | None = None) -> Callable[[Mapping[str, Any]], Task]:
        """What turns the rows of one input into tasks."""
        # Of two language keys the first is the source, whichever way the model was trained.
        languages = ReadOptions(self.aligner.source_lang, self.aligner.target_lang, columns=columns)
        return partial(self._row_task, RowReader(languages))

    def _row_task(self, read: RowReader, row: Mapping[str, Any]) -> Task:
        (source, target), languages = read(row), read.options
        if (languages.source_lang, languages.target_lang) != (self.aligner.source_lang, self.aligner.target_lang):
            self.aligner = self.aligner.with_direction(languages.source_lang, languages.target_lang)
        if any(isinstance(row.get(name), str | int | float | dict) for name in ("labels", "spans")):
            raise InputError("`labels` and `spans` must be lists")
        if row.get("labels") is not None and row.get("spans") is not None:
            raise InputError("a row has either `labels` or `spans`")
        if "labels" in row and row.get("spans") is None:
            return labels_task(source, target, row["labels"] or [])
        if "spans" in row:
            task = spans_task(source, target, row["spans"] or [])
            return task._replace(finish=lambda alignment: {"target_spans": task.finish(alignment)})
        task = tags_task(source, target)
        return task._replace(finish=lambda alignment: _tagged_fields(task.finish(alignment)))

    def run(self, tasks: Iterable[Task | None]) -> Iterator[Any]:
        """The tasks' results, in order. Later batches are aligned while one is finished."""
        batches = batches_until_pauses(tasks, self.aligner.model.batch_pairs)
        work = ((self.aligner, batch) if batch else None for batch in batches)  # a row may turn the aligner round
        for aligned in ordered_map(_align, work, self.aligner.threads):
            for task, alignment in aligned:
                yield task.finish(alignment)

    def _run_one(self, task: Task) -> Any:
        """Starting a thread would take longer than the HMM does."""
        [(_, alignment)] = _align((self.aligner, [task]))
        return task.finish(alignment)

    def __call__(self, row: Mapping[str, Any]) -> dict[str, Any]:
        return self._run_one(self.row_tasks()(row))

    def batch(self, columns: Mapping[str, Sequence[Any]]) -> dict[str, list[Any]]:
        """For `Dataset.map(projector.batch, batched=True)`, which is several times faster than row by row."""
        results = list(self.rows(dict(zip(columns, values)) for values in zip(*(columns[name] for name in columns))))
        return {name: [result[name] for result in results] for name in (results[0] if results else ())}


def _align(work: tuple[Aligner, list[Task]]) -> Iterator[tuple[Task, Alignment]]:
    aligner, tasks = work
    pairs = list(sentence_pairs([task[:2] for task in tasks], ReadOptions()))
    return zip(tasks, aligner.on_batch(aligner.located_alignments, pairs))


def _tagged_fields(tagged: Tagged) -> dict[str, Any]:
    # A string, since `datasets` cannot infer the type of a column whose first lists are all empty.
    return {"tagged_target": tagged.text, "tags_to_review": " ".join(tag["tag"] for tag in tagged.review)}
