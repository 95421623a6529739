"""Fit a classifier to gold, then calibrate it on gold that was held out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..batching import similar_sized
from ..progress import progress_bar
from .examples import POSSIBLE, SURE, Example, collate, padded_cells
from .model import ClassifierModel
from .networks import IMPOSSIBLE

_BATCH_CELLS = 12_000


@dataclass
class Schedule:
    """`possible` is the probability that the loss asks of a possible link."""

    epochs: float = 10
    learning_rate: float = 4e-3
    weight_decay: float = 0.05
    least_steps: int = 400
    possible: float = 0.45
    seed: int = 0


def fit(model: ClassifierModel, data: Sequence[Example], schedule: Schedule) -> None:
    """Maximum likelihood. The CRF then goes on with a smoothed AER for the last quarter."""
    random, network = np.random.default_rng(schedule.seed), model.network.train()
    sizes = np.array(padded_cells(data))
    steps = max(
        schedule.least_steps, math.ceil(schedule.epochs * len(list(similar_sized(sizes.tolist(), _BATCH_CELLS))))
    )
    optimizer = torch.optim.AdamW(
        network.parameters(), schedule.learning_rate, (0.9, 0.98), weight_decay=schedule.weight_decay, fused=True
    )
    rates = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min((step + 1) / 30, 1, 1.5 * (1 - step / steps)))
    use_bfloat16 = (
        model.kind == "conv" and model.device == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    )
    groups: list[list[int]] = []
    for step in progress_bar("training", range(steps), unit=" steps"):
        if not groups:
            groups = list(similar_sized((sizes * random.uniform(1, 1.3, len(sizes))).tolist(), _BATCH_CELLS))
            random.shuffle(groups)  # type: ignore[arg-type]
        batch, labels = collate([data[index] for index in groups.pop()], model.device)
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
    wanted = (labels == SURE) + possible * (labels == POSSIBLE)
    return functional.binary_cross_entropy_with_logits(logits, wanted, (logits != IMPOSSIBLE).float(), reduction="sum")


def _smoothed_aer(logits: Tensor, labels: Tensor) -> Tensor:
    links = logits.sigmoid()
    return 1 - (links * labels).sum() / (links.sum() + (labels == SURE).sum()).clamp(min=1)  # a sure link counts twice


def calibrate(model: ClassifierModel, data: Sequence[Example]) -> None:
    """Platt scaling, on the cells that are sure links or no links."""
    cells = []
    for group in similar_sized(padded_cells(data), _BATCH_CELLS):
        batch, padded = collate([data[index] for index in group], model.device)
        cells.append((model.logits(batch).ravel(), padded.cpu().numpy().ravel()))
    logits, labels = np.hstack(cells)
    kept = (labels != POSSIBLE) & (logits != IMPOSSIBLE)
    inputs, wanted = torch.from_numpy(logits[kept]).double(), torch.from_numpy(labels[kept] == SURE).double()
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
