"""Training batches: which pairs go together, and their tensors."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from ..errors import InputError
from ..words import WordPair, as_words
from .tokenizer import ForesightTokenizer

Teacher = Callable[[Sequence[WordPair]], Sequence[np.ndarray]]
_BATCHES_SORTED_TOGETHER = 100


def word_pair(row: Mapping[str, Any]) -> WordPair:
    source, target = map(as_words, (row["source"], row["target"]))
    return source, target


@dataclass
class Collator:
    """Rows have `source` and `target`. Their guide is a dense `matrix`; or `links` (`sure` in gold), with optional
    `weights`; or what the `teacher` says."""

    tokenizer: ForesightTokenizer
    teacher: Teacher | None = None

    def __call__(self, rows: Sequence[Mapping[str, Any]]) -> dict[str, torch.Tensor]:
        pairs = [word_pair(row) for row in rows]
        inputs = self.tokenizer(pairs, labels=True)
        guides = self.teacher(pairs) if self.teacher else [_guide(row, pair) for row, pair in zip(rows, pairs)]
        if all(guide is None for guide in guides):
            return inputs
        padded = np.zeros(inputs["spelling"].shape, np.float32)
        for plane, guide in zip(padded, guides):
            if guide is None:
                raise InputError("some training rows have a guide and others have none")
            plane[: guide.shape[0], : guide.shape[1]] = guide
        return {**inputs, "guide": torch.from_numpy(padded)}


def _guide(row: Mapping[str, Any], pair: WordPair) -> np.ndarray | None:
    guide = np.zeros((len(pair[0]), len(pair[1])), np.float32)
    if row.get("matrix") is not None:
        matrix = np.asarray(row["matrix"], np.float32)
        if guide.size and matrix.shape != guide.shape:
            raise InputError(f"a guide has shape {matrix.shape}, but its pair has {guide.shape} words")
        return matrix if guide.size else guide
    if (links := row.get("links", row.get("sure"))) is None:
        return None
    cells = np.asarray(links, np.int64).reshape(-1, 2)
    if (cells < 0).any() or (cells >= guide.shape).any():
        raise InputError(f"a guide has a link outside its pair of {guide.shape} words: {' '.join(pair[0])[:60]}")
    guide[cells[:, 0], cells[:, 1]] = 1 if row.get("weights") is None else row["weights"]
    return guide


class LengthSampler(torch.utils.data.Sampler[int]):
    """Batches of similar length in random order. The order depends only on the seed and the epoch, so a resumed
    run sees the same batches, however they are split over ranks and accumulation steps."""

    def __init__(self, lengths: np.ndarray, batch_size: int, seed: int, epoch: Callable[[], int]) -> None:
        self.lengths, self.batch_size, self.seed, self.epoch = lengths, batch_size, seed, epoch

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[int]:
        random = np.random.default_rng([self.seed, self.epoch()])
        order, window = random.permutation(len(self)), self.batch_size * _BATCHES_SORTED_TOGETHER
        whole = len(order) - len(order) % self.batch_size
        for start in range(0, whole, window):
            part = order[start : min(whole, start + window)]
            part[:] = part[np.argsort(self.lengths[part], kind="stable")]
        order[:whole] = random.permutation(order[:whole].reshape(-1, self.batch_size)).ravel()
        return iter(order.tolist())
