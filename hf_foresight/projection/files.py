"""Projection from file to file. Each task gives a piece of the output, and what a person should review."""

import logging
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, islice
from typing import Any

from ..batching import with_pauses
from ..errors import InputError
from ..formats.bitext import Bitext, too_long
from ..formats.lines import PathLike, in_step, open_bytes, read_lines
from ..formats.markup import Tag, parse_markup
from ..formats.memories import MemoryReader
from ..formats.objects import word_pairs
from ..formats.records import ReadOptions, Record
from ..formats.tables import parse_json_line
from ..json_lines import to_json_lines
from ..languages import SAMPLE, check_languages
from ..names import MAX_WORDS
from ..words import as_words, is_raw, lacks_spaces, split_tokens
from .projector import Projector, Task, labels_task, tags_task
from .tags import DOUBTFUL, Tagged

logger = logging.getLogger(__name__)

Piece = tuple[bytes, list[dict[str, Any]]]
_ANNOTATIONS = {"mrk", "sm"}
_TAG_NAME = re.compile(r"^</?([\w:]*)")
_DOCUMENT_START = "-DOCSTART-"
_COMMENT = re.compile(r"#(?!.*\s(?:O|[BIESLU]-\S+)\s*$)")  # a hashtag with a label is a word


def _task(bitext: Bitext, line: int, make: Callable[[], Task], render: Callable[[Any], Piece], if_bad: bytes) -> Task:
    """Locates errors, and reviews, at their line."""
    try:
        task = make()
        if max(len(task.source), len(task.target)) > MAX_WORDS:
            source, target = map(as_words, task[:2])
            if max(len(source), len(target)) > MAX_WORDS:
                raise InputError(too_long(source, target))
    except InputError as error:
        bitext.refuse(Record("", "", line), str(error))
        return Task("", "", lambda _: (if_bad, []))

    def finish(alignment: Any) -> Piece:
        text, doubts = render(task.finish(alignment))
        return text, [{"line": line, **doubt} for doubt in doubts]

    return task._replace(finish=finish)


def run_tasks(projector: Projector, bitext: Bitext, tasks: Iterator[Task], check_language: bool) -> Iterator[Piece]:
    tasks = _note_if_idle(bitext, tasks)
    if not bitext.is_rereadable:
        return projector.run(with_pauses(tasks))
    head = list(islice(tasks, SAMPLE))
    if check_language:
        check_languages(projector.aligner, bitext.path, word_pairs([task[:2] for task in head], ReadOptions()))
    return projector.run(chain(head, tasks))


def _note_if_idle(bitext: Bitext, tasks: Iterator[Task]) -> Iterator[Task]:
    is_idle = True
    for task in tasks:
        is_idle = is_idle and not task.source
        yield task
    if is_idle:
        logger.warning(
            "%s: nothing to carry; looked for tags that the target lacks, `spans` or `labels` in JSON Lines, or "
            "labels in CoNLL's last column",
            bitext.path,
        )


def line_tasks(projector: Projector, bitext: Bitext) -> Iterator[Task]:
    """`marked-up source ||| plain target`, in any form of bitext, to a line of markup."""

    def render(tagged: Any) -> Piece:
        return tagged.text.replace("\n", "&#10;").encode(errors="backslashreplace") + b"\n", tagged.review

    def tasks() -> Iterator[Task]:
        for record in bitext.records():
            projector.aligner.set_direction(bitext.options.source_lang, bitext.options.target_lang)
            yield _task(bitext, record.line, partial(tags_task, record.source, record.target), render, b"\n")

    return tasks()


def json_tasks(projector: Projector, bitext: Bitext) -> Iterator[Task]:
    """JSON Lines to the same objects with the fields of `Projector.rows` added."""
    row_task = projector.row_tasks(bitext.options.columns)

    def make(line: str) -> Task:
        row = parse_json_line(line)
        if not isinstance(row, dict):
            raise InputError("not one JSON object a line")
        task = row_task(row)
        return task._replace(finish=lambda alignment: {**row, **task.finish(alignment)})

    def render(row: dict[str, Any]) -> Piece:
        doubts = _doubts(row.get("target_spans") or row.get("target_entities") or [])
        return to_json_lines([row]), doubts + ([{"tag": row["tags_to_review"]}] if row.get("tags_to_review") else [])

    lines = enumerate(bitext.lines(), 1)
    blank = Task("", "", lambda _: (b"\n", []))
    return (
        _task(bitext, number, partial(make, line), render, b"\n") if line.strip() else blank for number, line in lines
    )


def _doubts(carried: list[dict[str, Any] | None]) -> list[dict[str, Any]]:
    return [
        {"index": at, **(span or {"confidence": None})}
        for at, span in enumerate(carried)
        if not span or span["confidence"] < DOUBTFUL
    ]


def conll_tasks(bitext: Bitext, split: bool) -> Iterator[Task]:
    """CoNLL (word first, label last) and the translations, a line each, to CoNLL with confidences."""
    if bitext.target_path is None:
        raise InputError(f"{bitext.path}: CoNLL input needs TARGET, a file with each sentence's translation on a line")

    def render(result: dict[str, Any]) -> Piece:
        rows = zip(result["target_words"], result["target_labels"], result["label_confidences"])
        text = "".join(f"{word}\t{'-' if sure is None else sure}\t{label}\n" for word, label, sure in rows)
        return text.encode() + b"\n", _doubts(result["target_entities"])

    def make(words: list[str], labels: list[str], target: str) -> Task:
        if not target.strip():
            raise InputError("its translation is empty, which CoNLL cannot show")
        return labels_task(words, target if split else split_tokens(target), labels)

    targets = read_lines(bitext.target_path, bitext.options.encoding)
    head = list(islice(targets, 200))
    tokens = list(map(split_tokens, head))
    split = split or is_raw(tokens) or sum(map(lacks_spaces, tokens)) > len(tokens) / 2
    rows = in_step(
        bitext.paths, _conll_sentences(bitext.path, bitext.options.encoding), chain(head, targets), unit="sentences"
    )
    placeholder = b"-\t-\tO\n\n"
    return (
        _task(bitext, line, partial(make, words, labels, target), render, placeholder)
        for (line, words, labels), target in rows
    )


def _conll_sentences(path: PathLike, encoding: str) -> Iterator[tuple[int, list[str], list[str]]]:
    rows: list[list[str]] = []
    for number, line in enumerate(chain(read_lines(path, encoding), [""]), 1):
        cells = (
            [cell.strip(" ") for cell in line.strip(" \t").split("\t")]
            if "\t" in line.strip(" \t")
            else split_tokens(line)
        )
        if not cells and rows:
            is_numbered = all(len(row) > 2 and row[0] == str(at) for at, row in enumerate(rows, 1))
            yield number - len(rows), [row[is_numbered] for row in rows], [row[-1] for row in rows]
            rows = []
        elif cells and cells[0] != _DOCUMENT_START and (rows or not _COMMENT.match(line)):
            if len(cells) < 2:
                raise InputError(f"{path}:{number}: expected a word and its label")
            rows.append(cells)


def memory_tasks(projector: Projector, bitext: Bitext, replace_tags: bool) -> Iterator[Task]:
    """TMX or XLIFF to the same bytes, with tags added to the targets that have none, or to all."""
    with open_bytes(bitext.path) as file:
        data = file.read()
    reader = MemoryReader(bitext.path, bitext.options)

    def tasks() -> Iterator[Task]:
        done = 0
        for source, target, line in reader.pairs(data[at : at + (1 << 16)] for at in range(0, len(data), 1 << 16)):
            if not (source and target and target.text.strip()):
                continue
            projector.aligner.set_direction(bitext.options.source_lang, bitext.options.target_lang)
            marked, old = (data[side.start : side.end].decode(reader.codec) for side in (source, target))
            if "<" in marked:
                before, done = data[done : target.start], target.end
                make = partial(_retag, marked, old, replace_tags)
                yield _task(bitext, line, make, partial(render, before), before + data[target.start : target.end])
        yield Task("", "", lambda _: (data[done:], []))

    def render(before: bytes, tagged: Any) -> Piece:
        return before + tagged.text.encode(reader.codec, "xmlcharrefreplace"), tagged.review

    return tasks()


def _retag(source: str, target: str, replace_tags: bool) -> Task:
    old, wanted = parse_markup(target), parse_markup(source)
    has, wants = Counter(_names(old.tags)), Counter(_names(wanted.tags))
    # A reviewer's comment, or a segment's mark, exists only in the target.
    if wants and (not has or (replace_tags and _ANNOTATIONS.isdisjoint(has - wants))):
        return tags_task(wanted, old)
    doubt = {"tag": "the target has other tags than the source, and was left as it is", "confidence": 0.0}
    return Task("", "", lambda _: Tagged(target, [doubt] if wants and has != wants else []))


def _names(tags: list[Tag]) -> Iterator[str]:
    for tag in tags:
        yield from _TAG_NAME.findall(tag.opening)
        yield from _names(tag.children)
