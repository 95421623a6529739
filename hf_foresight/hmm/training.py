"""EM for the HMM. Early passes see a growing sample, so a large corpus needs little more than one pass."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..model import Settings, with_parent
from ..progress import progress_bar
from ..spelling import LEVELS
from ..threads import available_cores, ordered_map
from .blocks import Blocks
from .counts import FREQUENT_WORDS, Counts, estimate
from .emissions import word_keys
from .model import VARIANTS, HmmModel, check_variant
from .posteriors import Inference, expect
from .table import CountTable

logger = logging.getLogger(__name__)

THRESHOLD = 0.48  # just under 1/2, so that one direction that is sure makes a link
_MODEL1_PAIRS, _FIRST_HMM_PAIRS = 10_000, 20_000
_LEAST_SAVED_COUNT = 0.05


@dataclass
class HmmOptions:
    """
    Args:
        variant: which matrix the model gives; a key of `hmm.model.VARIANTS`.
        nbest: the length of the lists that the variant `nbest` averages.
        sample: train on about this many pairs, drawn by `seed`.
        max_entries: the cap on the table of counts. Past it, the rarest are dropped.
        threads: by default all cores. The model does not depend on it.
    """

    source_lang: str | None = None
    target_lang: str | None = None
    variant: str = "default"
    nbest: int = 10
    sample: int | None = None
    max_entries: int = 11_000_000
    seed: int = 0
    threads: int | None = None

    def __post_init__(self) -> None:
        check_variant(self.variant, self.nbest)
        if self.max_entries < 1000 or self.seed < 0 or (self.sample is not None and self.sample < 1):
            raise InputError("max_entries must be at least 1,000, sample at least 1, and the seed at least 0")


def fit(blocks: Blocks, options: HmmOptions, start: HmmModel | None = None, **record: Any) -> HmmModel:
    """Train a model; or add the corpus to the counts of `start`. `record` goes on the model card."""
    if sum(blocks.sizes) == blocks.empty_pairs:
        raise InputError(f"{record.get('data', 'the corpus')}: no pair has words on both sides")
    order = np.random.default_rng(options.seed).permutation(len(blocks.sizes)).tolist()
    order = _first(blocks, order, options.sample or sum(blocks.sizes))
    pairs = sum(blocks.sizes[block] for block in order)
    if pairs < sum(blocks.sizes):
        logger.info(
            "training on a sample of %s of the %s pairs (seed %d)", f"{pairs:,}", f"{sum(blocks.sizes):,}", options.seed
        )
    inference = VARIANTS[options.variant][0]
    passes = [] if start else [(Inference(True), _MODEL1_PAIRS // 2), (Inference(True), _MODEL1_PAIRS)]
    passes += [(inference, _FIRST_HMM_PAIRS), (inference, max(_FIRST_HMM_PAIRS, pairs // 8)), (inference, pairs)]
    plan = [(inference, _first(blocks, order, size)) for inference, size in passes]
    counts = base = (
        start.counts if start else Counts.empty(_frequent_words(blocks, _first(blocks, order, _MODEL1_PAIRS)))
    )
    with progress_bar("training", total=sum(blocks.sizes[block] for _, chosen in plan for block in chosen)) as bar:
        for inference, chosen in plan:
            counts = _em_pass(blocks, chosen, counts, base, inference, options, bar)
    own = start.settings if start else Settings(threshold=THRESHOLD)
    training = with_parent(
        {**record, "pairs": pairs + own.training.get("pairs", 0), "seed": options.seed}, own.training
    )
    if pairs < sum(blocks.sizes):
        training["sampled_from"] = sum(blocks.sizes)
    languages = own.source_lang or options.source_lang, own.target_lang or options.target_lang
    return HmmModel(counts, Settings(*languages, own.threshold, own.method, training), options.variant, options.nbest)


def _first(blocks: Blocks, order: list[int], pairs: int) -> list[int]:
    return order[: int(np.searchsorted(np.cumsum([blocks.sizes[block] for block in order]), pairs)) + 1]


def _frequent_words(blocks: Blocks, chosen: Sequence[int]) -> np.ndarray:
    keys, counts = np.unique(np.concatenate([word_keys(blocks.read(block))[0] for block in chosen]), return_counts=True)
    return keys[np.argsort(-counts, kind="stable")[: min(FREQUENT_WORDS, int((counts >= 10).sum()))]]


def _em_pass(
    blocks: Blocks,
    chosen: Sequence[int],
    last: Counts,
    base: Counts,
    inference: Inference,
    options: HmmOptions,
    bar: Any,
) -> Counts:
    """Blocks are worked on side by side but added up in order, so the result does not depend on the threads."""
    parameters = estimate(last, inference.model1)
    table = CountTable(options.max_entries, len(last.keys))
    table.add(base.keys, base.totals, base.largest)
    words, leave, arrive = base.words.copy(), base.leave.astype(float), base.arrive.astype(float)
    results = ordered_map(
        lambda block: expect(blocks.read(block), parameters, inference), chosen, options.threads or available_cores()
    )
    for block, (pair_keys, pair_counts, single_keys, single_counts, left, arrived) in zip(chosen, results):
        table.add(pair_keys, pair_counts, pair_counts)
        table.add(single_keys, single_counts, np.zeros_like(single_counts))
        words += np.count_nonzero(single_counts[: len(single_counts) // (LEVELS + 1)]) / 2
        leave += left
        arrive += arrived
        bar.update(blocks.sizes[block])
    least = 0.0 if inference.model1 else _LEAST_SAVED_COUNT
    return Counts(*table.entries(least), words, base.frequent, leave.astype(np.float32), arrive.astype(np.float32))
