"""Gold pairs with their features, kept in half precision and without padding, so that batches can be drawn anew."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..batching import batches
from ..evidence import rounded_up
from ..matrices import Matrices
from ..progress import progress_bar
from .features import Batch
from .model import ClassifierModel

SURE, POSSIBLE = 2, 1


class Example(NamedTuple):
    """One part of one pair; for a sentence pair, the whole."""

    pair: int
    planes: np.ndarray  # (source, target, planes)
    source_words: np.ndarray
    target_words: np.ndarray
    labels: np.ndarray  # (source, target): 0, POSSIBLE or SURE


def label(model: ClassifierModel, gold: Sequence[Any], links: Sequence[Sequence[np.ndarray]] = ()) -> list[Example]:
    """Run the inputs once over the gold. `links` holds, for each file of links, a 0/1 matrix for each pair."""
    examples: list[Example] = []
    start = 0
    with progress_bar("features", total=len(gold)) as bar:
        for pairs in batches([(row["source"], row["target"]) for row in gold], model.batch_pairs):
            given = [Matrices.from_arrays(matrices[start : start + len(pairs)]) for matrices in links]
            for group, batch in model.batches(pairs, given):
                examples += _unpadded([start + pair for pair in group.pairs], group.parts, batch, gold)
            start += len(pairs)
            bar.update(len(pairs))
    return sorted(examples, key=lambda example: example.pair)


def _unpadded(pairs: Sequence[int], parts: Sequence[Any], batch: Batch, gold: Sequence[Any]) -> Iterator[Example]:
    arrays = (tensor.half().cpu().numpy() for tensor in (batch.planes, batch.source_words, batch.target_words))
    for pair, (rows, columns), planes, source, target in zip(pairs, parts, *arrays):
        labels = np.zeros((len(gold[pair]["source"]), len(gold[pair]["target"])), np.int8)
        for value, name in ((POSSIBLE, "possible"), (SURE, "sure")):
            labels[tuple(np.array(gold[pair].get(name) or [], int).reshape(-1, 2).T)] = value
        own = planes[: len(rows), : len(columns)], source[: len(rows)], target[: len(columns)]
        yield Example(pair, own[0].copy(), own[1].copy(), own[2].copy(), labels[np.ix_(rows, columns)])


def padded_cells(examples: Sequence[Example]) -> list[int]:
    return [rounded_up(max(example.labels.shape)) ** 2 for example in examples]


def collate(examples: Sequence[Example], device: str) -> tuple[Batch, Tensor]:
    """The features and the labels."""
    batch = Batch(
        _pad([example.planes for example in examples]),
        _pad([example.source_words for example in examples], 1),
        _pad([example.target_words for example in examples], 1),
        _pad([np.ones(example.labels.shape) for example in examples]).bool(),
    )
    return batch.to(device), _pad([example.labels for example in examples]).to(device)


def _pad(arrays: Sequence[np.ndarray], word_axes: int = 2) -> Tensor:
    """Stack arrays whose first axes count words."""
    shape = np.max([array.shape for array in arrays], 0)
    padded = np.zeros((len(arrays), *rounded_up(shape[:word_axes]), *shape[word_axes:]), np.float32)
    for into, array in zip(padded, arrays):
        into[tuple(map(slice, array.shape))] = array
    return torch.from_numpy(padded)
