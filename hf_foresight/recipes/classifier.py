"""Train a classifier on gold, or adapt one."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from ..aligner import Aligner
from ..classifier.examples import label
from ..classifier.features import has_script
from ..classifier.model import ClassifierModel
from ..classifier.training import Schedule, calibrate, fit
from ..corpus import link_matrices
from ..encoder.adapter import fit_adapter
from ..encoder.loading import fetch
from ..encoder.model import EncoderModel
from ..errors import InputError
from ..formats.links import check_inside
from ..languages import check_languages
from ..matrices import Matrices
from ..model import Settings, with_parent
from ..scoring import best_threshold, score
from ..words import WordPair

logger = logging.getLogger(__name__)

_HELD_OUT_SHARE, _MOST_HELD_OUT, _FEWEST_HELD_OUT = 0.1, 300, 30
_SAME_ORDER = "the gold and all input models must have their languages in the same order"
_SCHEDULES = {
    "conv": Schedule(),
    "maxent": Schedule(learning_rate=0.03, weight_decay=0.01, least_steps=600),
    "crf": Schedule(learning_rate=0.03, weight_decay=0.01, least_steps=600),
    "adapt": Schedule(epochs=6, learning_rate=1e-3, least_steps=80),
}


def train_classifier(
    gold: Iterable[Any],
    inputs: Sequence[Aligner] = (),
    links: Sequence[Sequence[Any]] = (),
    *,
    kind: str = "conv",
    start: Aligner | None = None,
    shape: dict[str, int] | None = None,
    word_scripts: Sequence[str] = (),
    source_lang: str | None = None,
    target_lang: str | None = None,
    **schedule: Any,
) -> Aligner:
    """Learn from rows like those of `load_gold`. With no inputs, no links and no `start`, adapt the default model.

    Args:
        inputs: the models whose matrices it reads.
        links: for each other aligner, its links for each gold pair. Aligning will need that aligner's links too.
        start: a classifier to adapt. It keeps its inputs and its kind, and is itself left as it was.
        shape: the arguments of the network, such as MaxEnt's `window`.
        word_scripts: see `ClassifierModel`.
        schedule: the fields of `classifier.training.Schedule`.
    """
    rows = list(gold.with_format(None) if hasattr(gold, "with_format") else gold)
    for number, row in enumerate(rows, 1):
        if isinstance(row["source"], str) or isinstance(row["target"], str):
            raise InputError("the sentences of gold must be lists of words, as `load_gold` gives them")
        check_inside([*row["sure"], *(row.get("possible") or ())], (row["source"], row["target"]), "gold", number)
    if not any(row["sure"] for row in rows):
        raise InputError("the gold has no sure links")
    if any(len(lines) != len(rows) for lines in links):
        raise InputError(f"each aligner's links need one line for each of the {len(rows)} gold pairs")
    if start is not None and kind not in ("conv", _classifier_of(start).kind):
        raise InputError(f"an adapted classifier keeps its kind, so it cannot become {kind}")
    if start is None and not (inputs or links):
        start = Aligner.from_pretrained()
        if kind != "conv":
            inputs = [Aligner(model) for model in _classifier_of(start).inputs]
            start = None
    pairs = [(row["source"], row["target"]) for row in rows]
    models = list(filter(None, [start, *inputs]))
    for item in models:
        if item.transposes:
            raise InputError(_SAME_ORDER)
        check_languages(item, "the gold", pairs, only_order=True)
    plan = replace(_SCHEDULES.get("adapt" if start else kind, Schedule()), **schedule)
    with torch.random.fork_rng([torch.device(place) for place in {item.model.device for item in models} - {"cpu"}]):
        torch.manual_seed(plan.seed)
        model = (
            _adapted(start, inputs, len(links), pairs)
            if start
            else ClassifierModel([item.model for item in inputs], len(links), kind, shape, None, word_scripts)
        )
        model.settings = _languages(model, source_lang, target_lang)
        given = [
            list(link_matrices(pairs, list(enumerate(lines, 1)), f"links {at}")) for at, lines in enumerate(links, 1)
        ]
        data = label(model, rows, given)
        # Copies of a pair, which give it more weight, stay on one side of the split.
        distinct = list(dict.fromkeys(tuple(source) for source, _ in pairs))
        count = min(_MOST_HELD_OUT, int(len(distinct) * _HELD_OUT_SHARE))
        held = {
            distinct[at]
            for at in np.random.default_rng(plan.seed).permutation(len(distinct))[: count * (count >= _FEWEST_HELD_OUT)]
        }
        fit(model, [item for item in data if tuple(pairs[item.pair][0]) not in held], plan)
    record = {"pairs": len(distinct), "seed": plan.seed, "adapted": start is not None or None}
    model.settings.training = with_parent(record, start.settings.training if start else {})
    if held:
        calibrate(model, [item for item in data if tuple(pairs[item.pair][0]) in held])
        chosen = [at for at, pair in enumerate(pairs) if tuple(pair[0]) in held]
        _choose_threshold(model, [rows[at] for at in chosen], [[matrices[at] for at in chosen] for matrices in given])
    return Aligner(model)


def adapt_encoder(name: str, layers: Sequence[int], gold: Iterable[Any], seed: int = 0) -> Aligner:
    """An encoder with a small adapter learnt from gold, to use alone or as a classifier's input.

    It needs a few thousand pairs, and carries over to other languages.
    """
    adapter = fit_adapter(fetch(name, None), sorted(layers), list(gold), seed)
    return Aligner(EncoderModel(name, layers, adapter=adapter))


def _classifier_of(aligner: Aligner) -> ClassifierModel:
    if not isinstance(aligner.model, ClassifierModel):
        raise InputError(
            f"only a classifier can be adapted; a model of type {aligner.model.model_type} can be an input"
        )
    return aligner.model


def _adapted(start: Aligner, inputs: Sequence[Aligner], link_files: int, pairs: Sequence[WordPair]) -> ClassifierModel:
    old = _classifier_of(start)
    if inputs or link_files != old.link_files:
        raise InputError(f"an adapted classifier keeps its inputs: its own models, and {old.link_files} files of links")
    model = ClassifierModel(old.inputs, old.link_files, old.kind, old.shape)
    model.network.load_state_dict(old.network.state_dict())
    if old.word_scripts and any(has_script([*pair[0], *pair[1]], old.word_scripts) for pair in pairs):
        model.word_scripts = old.word_scripts
    elif old.word_scripts and (words := getattr(model.network, "words", None)):
        words.forget()  # they were learnt for other languages
    return model


def _languages(model: ClassifierModel, source_lang: str | None, target_lang: str | None) -> Settings:
    for item in model.inputs:
        if Aligner(item, source_lang=source_lang, target_lang=target_lang).transposes:
            raise InputError(_SAME_ORDER)
        source_lang, target_lang = source_lang or item.settings.source_lang, target_lang or item.settings.target_lang
    return Settings(source_lang, target_lang, threshold=0.45)


def _choose_threshold(model: ClassifierModel, rows: list[Any], links: list[list[np.ndarray]]) -> None:
    given = [Matrices.from_arrays(matrices) for matrices in links]
    matrices = list(model.predict_with([(row["source"], row["target"]) for row in rows], given))
    model.settings.threshold = threshold = best_threshold(matrices, rows)
    result = score([np.argwhere(matrix > threshold).tolist() for matrix in matrices], rows)
    model.settings.training["results"] = [{"data": "held-out gold, which also set the threshold", **result}]
    logger.info("AER %.1f on %d held-out pairs", 100 * result["aer"], len(rows))
