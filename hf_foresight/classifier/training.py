"""Fit a classifier to gold, then calibrate it on gold that was held out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..batching import batches, similar_sized
from ..matrices import Matrices
from ..progress import progress_bar
from . import features
from .features import Example
from .model import ClassifierModel, padded_cells
from .networks import IMPOSSIBLE

_BATCH_CELLS = 12_000
_SURE, _POSSIBLE = 2, 1


class Labelled(NamedTuple):
    example: Example
    labels: np.ndarray  # (source, target): 0, _POSSIBLE or _SURE


@dataclass
class Schedule:
    """`possible` is the probability that the loss asks of a possible link."""

    epochs: float = 10
    learning_rate: float = 4e-3
    weight_decay: float = 0.05
    least_steps: int = 400
    possible: float = 0.45
    seed: int = 0


def label(model: ClassifierModel, gold: Sequence[Any], links: Sequence[Sequence[np.ndarray]] = ()) -> list[Labelled]:
    """Run the inputs once over the gold. `links` holds, for each file of links, a 0/1 matrix for each pair."""
    labelled, start = [], 0
    with progress_bar("features", total=len(gold)) as bar:
        for pairs in batches([(row["source"], row["target"]) for row in gold], model.batch_pairs):
            given = [Matrices.from_arrays(matrices[start : start + len(pairs)]) for matrices in links]
            for example in features.examples(model.inputs, pairs, given, model.word_scripts):
                row = gold[start + example.pair]
                labels = np.zeros((len(row["source"]), len(row["target"])), np.int8)
                for value, name in ((_POSSIBLE, "possible"), (_SURE, "sure")):
                    labels[tuple(np.array(row.get(name) or [], int).reshape(-1, 2).T)] = value
                small = Example(
                    start + example.pair, example.part, *(array.astype(np.float16) for array in example[2:])
                )
                labelled.append(Labelled(small, labels[np.ix_(*example.part)]))
            start += len(pairs)
            bar.update(len(pairs))
    return labelled


def fit(model: ClassifierModel, data: Sequence[Labelled], schedule: Schedule) -> None:
    """Maximum likelihood. The CRF then goes on with a smoothed AER for the last quarter."""
    random, network = np.random.default_rng(schedule.seed), model.network.train()
    sizes = np.array(padded_cells([item.example for item in data]))
    steps = max(
        schedule.least_steps, math.ceil(schedule.epochs * len(list(similar_sized(sizes.tolist(), _BATCH_CELLS))))
    )
    optimizer = torch.optim.AdamW(
        network.parameters(), schedule.learning_rate, (0.9, 0.98), weight_decay=schedule.weight_decay, fused=True
    )
    rates = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 30, 1, 1.5 * (1 - step / steps)))
    use_bfloat16 = model.kind == "conv" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    groups: list[list[int]] = []
    for step in progress_bar("training", range(steps), unit=" steps"):
        if not groups:
            groups = list(similar_sized((sizes * random.uniform(1, 1.3, len(sizes))).tolist(), _BATCH_CELLS))
            random.shuffle(groups)  # type: ignore[arg-type]
        group = [data[index] for index in groups.pop()]
        batch, labels = (
            features.collate([item.example for item in group]),
            features.pad([item.labels for item in group]),
        )
        with torch.autocast("cpu", torch.bfloat16, enabled=use_bfloat16):
            logits = network(batch.flipped(model.mirror)).mT if model.mirror and step % 2 else network(batch)
        by_error = model.kind == "crf" and step >= 0.75 * steps
        loss = _smoothed_aer(logits, labels) if by_error else _log_loss(logits, labels, schedule.possible) / 300
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        rates.step()
    network.eval()


def _log_loss(logits: Tensor, labels: Tensor, possible: float) -> Tensor:
    wanted = (labels == _SURE) + possible * (labels == _POSSIBLE)
    return functional.binary_cross_entropy_with_logits(logits, wanted, (logits != IMPOSSIBLE).float(), reduction="sum")


def _smoothed_aer(logits: Tensor, labels: Tensor) -> Tensor:
    links = logits.sigmoid()
    return 1 - (links * labels).sum() / (links.sum() + (labels == _SURE).sum()).clamp(min=1)  # a sure link counts twice


def calibrate(model: ClassifierModel, data: Sequence[Labelled]) -> None:
    """Platt scaling, on the cells that are sure links or no links."""
    logits = np.concatenate([matrix.ravel() for matrix in model.logits([item.example for item in data])])
    labels = np.concatenate([item.labels.ravel() for item in data])
    kept = (labels != _POSSIBLE) & (logits != IMPOSSIBLE)
    inputs, wanted = torch.from_numpy(logits[kept]).double(), torch.from_numpy(labels[kept] == _SURE).double()
    change = torch.zeros(2, dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS([change], max_iter=50, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimizer.zero_grad()
        value = functional.binary_cross_entropy_with_logits(
            change[0].exp() * inputs + change[1], wanted, reduction="sum"
        )
        value = value + 5 * change.square().sum()  # with little gold, change little
        value.backward()
        return value

    optimizer.step(loss)
    model.calibration = (math.exp(change[0].item()), change[1].item())
