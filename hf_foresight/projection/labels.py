"""Carry character spans and BIO labels over."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ..alignment import Alignment
from ..errors import InputError
from .spans import best_span, disjoint_spans, words_in


def read_span(span: Any, length: int) -> dict[str, Any]:
    """A span is `(start, end)`, `(start, end, label)`, or a mapping with `start`, `end` and anything else."""
    is_listed = isinstance(span, Sequence) and not isinstance(span, str)
    fields = (
        dict(zip(("start", "end", "label"), span)) if is_listed else dict(span) if isinstance(span, Mapping) else {}
    )
    start, end = fields.get("start"), fields.get("end")
    if not (isinstance(start, int | np.integer) and isinstance(end, int | np.integer) and 0 <= start <= end <= length):
        raise InputError(f"the span {repr(span)[:60]} is no run of characters in a text of {length}")
    return fields


def carry_spans(spans: Sequence[dict[str, Any]], target: str, alignment: Alignment) -> list[dict[str, Any] | None]:
    """For each span, its fields with the target's `start`, `end` and `text`, and a `confidence`; or None."""
    carried: list[dict[str, Any] | None] = []
    for span in spans:
        run = best_span(alignment.matrix, words_in(alignment.source_offsets, span["start"], span["end"]))
        if run and run.beats_nothing:
            start, end = alignment.target_offsets[run.start][0], alignment.target_offsets[run.stop - 1][1]
            carried.append(
                {**span, "start": start, "end": end, "text": target[start:end], "confidence": round(run.confidence, 3)}
            )
        else:
            carried.append(None)
    return carried


def entities(labels: Sequence[str]) -> list[tuple[int, int, str]]:
    """The (start, stop, type) of each run in BIO labels. IOB1 and BIOES are read too."""
    runs: list[tuple[int, int, str]] = []
    is_open = False
    for at, label in enumerate(labels):
        if (
            not isinstance(label, str)
            or not (label == "O" or (label[:1] in "BIESLU" and label[1:2] in ("", "-", "_")))
            or not label
        ):
            raise InputError(f"{label!r} is no BIO label, such as O, B-PER or I-PER")
        if is_open and label[0] in "IEL" and runs[-1][2] == label[1:]:
            runs[-1] = (runs[-1][0], at + 1, label[1:])
        elif label != "O":
            runs.append((at, at + 1, label[1:]))
        is_open = label[0] in "BI"
    return runs


def carry_labels(runs: Sequence[tuple[int, int, str]], alignment: Alignment) -> dict[str, Any]:
    """BIO labels for the target's words, and for each entity of the source its place there, or None."""
    words = alignment.target_words
    found = disjoint_spans(alignment.matrix, [run[:2] for run in runs], np.ones(len(words), bool), insist=False)
    labels, confidences = ["O"] * len(words), [None] * len(words)
    carried: list[dict[str, Any] | None] = []
    for (_, _, kind), run in zip(runs, found):
        carried.append(
            run and {"start": run.start, "end": run.stop, "label": kind[1:], "confidence": round(run.confidence, 3)}
        )
        for at in range(run.start, run.stop) if run else ():
            labels[at], confidences[at] = ("I" if at > run.start else "B") + kind, carried[-1]["confidence"]  # type: ignore
    return {
        "target_words": words,
        "target_labels": labels,
        "label_confidences": confidences,
        "target_entities": carried,
    }
