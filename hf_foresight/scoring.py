"""AER, precision, recall, F1 and SAER, with bootstrap intervals and a paired test.

Everything works from four counts a pair: |A|, |S|, |A and S| and |A and P|, where P includes S.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .errors import InputError

Links = Iterable[Sequence[int]]
Reference = Mapping[str, Any]  # has "sure" and "possible"


def score(
    predictions: Sequence[Links],
    references: Sequence[Reference],
    matrices: Sequence[Any] | None = None,
    *,
    normalize: bool = False,
    baseline: Sequence[Links] | None = None,
    bootstrap: int = 0,
    seed: int = 0,
) -> dict[str, Any]:
    """Score links against gold, as fractions.

    Args:
        predictions: for each pair, its links, or an `Alignment`.
        matrices: (source, target) link probabilities, which add `saer`.
        normalize: for SAER, first scale every target word's column to sum to 1, in the gold too.
        baseline: another system's links. Adds `baseline_aer` and the two-sided `p_value` of the difference,
            by approximate randomisation.
        bootstrap: the number of resamples behind 95% intervals, which are added as `aer_interval` and so on.
    """
    for name, rows in (("predictions", predictions), ("matrices", matrices), ("baseline predictions", baseline)):
        if rows is not None and len(rows) != len(references):
            raise InputError(f"{len(rows)} {name} for {len(references)} references")
    if not len(references):
        raise InputError("there are no pairs to score")
    counts = count_links(predictions, references)
    if matrices is not None:
        counts = np.hstack([counts, [_count_matrix(*row, normalize) for row in zip(matrices, references)]])
    result: dict[str, Any] = {name: float(value) for name, value in rates(counts.sum(0)).items()}
    if bootstrap:
        random = np.random.default_rng(seed)
        draws = (
            np.bincount(random.integers(len(counts), size=len(counts)), minlength=len(counts)) for _ in range(bootstrap)
        )
        for name, values in rates(_weighted_sums(draws, counts)).items():
            result[f"{name}_interval"] = np.quantile(values, [0.025, 0.975]).tolist()
    if baseline is not None:
        other = count_links(baseline, references)
        result["baseline_aer"] = float(rates(other.sum(0))["aer"])
        result["p_value"] = _paired_test(counts[:, :4], other, bootstrap or 1000, seed)
    return result


def count_links(predictions: Iterable[Links], references: Iterable[Reference]) -> np.ndarray:
    """(pairs, 4) counts."""
    counts = []
    for number, (prediction, reference) in enumerate(zip(predictions, references), 1):
        try:
            links, (sure, possible) = _as_set(prediction), _gold_sets(reference)
        except TypeError, ValueError, KeyError:
            raise InputError(
                f"pair {number}: links are (source, target) indices, and a reference is a mapping with `sure` links"
            ) from None
        wrong = links - possible
        if isinstance(reference.get("source"), list) and reference["source"] and "target" in reference:
            sources, targets = len(reference["source"]), len(reference["target"])
            for source, target in wrong:
                if not (0 <= source < sources and 0 <= target < targets):
                    raise InputError(f"pair {number} has {sources} and {targets} words, so no link {source}-{target}")
        counts.append((len(links), len(sure), len(links & sure), len(links) - len(wrong)))
    return np.array(counts, float)


def rates(counts: np.ndarray) -> dict[str, np.ndarray]:
    """The scores for summed counts, (..., 4), or (..., 8) with those of the matrices."""
    predicted, sure, in_sure, in_possible = np.moveaxis(counts[..., :4], -1, 0)
    precision, recall = _ratio(in_possible, predicted, sure == 0), _ratio(in_sure, sure, True)
    result = {
        "aer": 1 - _ratio(in_sure + in_possible, predicted + sure, True),
        "precision": precision,
        "recall": recall,
        "f1": _ratio(2 * precision * recall, precision + recall, False),
    }
    if counts.shape[-1] == 8:
        result["saer"] = rates(counts[..., 4:])["aer"]
    return result


def best_threshold(matrices: Sequence[np.ndarray], references: Sequence[Reference]) -> float:
    """The threshold from 0.25 to 0.6 with the least AER; of equals, the nearest to 0.45."""

    def error(threshold: float) -> float:
        return score([np.argwhere(matrix > threshold).tolist() for matrix in matrices], references)["aer"]

    return min([0.45, 0.4, 0.5, 0.35, 0.55, 0.3, 0.6, 0.25], key=error)


def _ratio(part: np.ndarray, whole: np.ndarray, if_empty: Any) -> np.ndarray:
    return np.where(whole > 0, part / np.where(whole > 0, whole, 1), if_empty)


def as_links(given: Any) -> Links:
    """The links of an `Alignment`, of the pipeline's dict, or of an array."""
    if type(given) is list or given is None:
        return given or ()
    links = given["links"] if isinstance(given, Mapping) else getattr(given, "links", given)
    return links.tolist() if hasattr(links, "tolist") else links


def _as_set(links: Any) -> set[tuple[int, int]]:
    return {(source, target) for source, target in as_links(links)}


def _gold_sets(reference: Reference) -> tuple[set[tuple[int, int]], set[tuple[int, int]]]:
    sure = _as_set(reference["sure"])
    return sure, sure | _as_set(reference.get("possible"))


def _count_matrix(values: Any, reference: Reference, normalize: bool) -> list[float]:
    matrix = np.array(values, float, ndmin=2)
    planes = [matrix, np.zeros_like(matrix), np.zeros_like(matrix)]
    for plane, links in zip(planes[1:], _gold_sets(reference)):
        for source, target in links:
            if not (0 <= source < matrix.shape[0] and 0 <= target < matrix.shape[1]):
                raise InputError(f"gold link {source}-{target} is outside a {matrix.shape} (source, target) matrix")
            plane[source, target] = 1
    matrix, sure, possible = [_ratio(plane, plane.sum(0), 0) for plane in planes] if normalize else planes
    return [matrix.sum(), sure.sum(), (matrix * sure).sum(), (matrix * possible).sum()]


def _weighted_sums(draws: Iterator[np.ndarray], counts: np.ndarray) -> np.ndarray:
    return np.array([weights @ counts for weights in draws])


def _paired_test(one: np.ndarray, other: np.ndarray, trials: int, seed: int) -> float:
    random = np.random.default_rng(seed)
    moved = _weighted_sums((random.integers(2, size=len(one)) for _ in range(trials)), other - one)
    gaps = abs(rates(one.sum(0) + moved)["aer"] - rates(other.sum(0) - moved)["aer"])
    observed = abs(rates(one.sum(0))["aer"] - rates(other.sum(0))["aer"])
    return float(((gaps >= observed - 1e-12).sum() + 1) / (trials + 1))
