"""The scores as an `evaluate` metric. `evaluate.load` copies this file, so its imports are absolute."""

from collections.abc import Mapping
from typing import Any

import datasets
import evaluate

from hf_foresight.errors import InputError
from hf_foresight.formats.link_arrays import as_line
from hf_foresight.formats.links import parse_links
from hf_foresight.scoring import as_links, score

_DESCRIPTION = "Alignment error rate (Och and Ney 2003) with precision, recall and F1, and soft AER (Tu et al. 2016)."
_INPUTS = """
Args:
    predictions: for each pair, its (source, target) links from 0, or a Pharaoh line, or an `Alignment`.
    references: for each pair, a mapping with `sure` and `possible` links, such as a row of `load_gold`.
    matrices: for each pair, (source, target) link probabilities. Adds `saer`.
    normalize, baseline, bootstrap, seed: see `hf_foresight.score`.
Returns:
    aer, precision, recall, f1: fractions over the whole corpus.
"""


class Aer(evaluate.Metric):
    """Alignment error rate."""

    def _info(self) -> evaluate.MetricInfo:
        # Stored as Pharaoh lines: evaluate checks and encodes nested lists item by item, which is slow.
        links = datasets.Value("string")
        features = datasets.Features({"predictions": links, "references": {"sure": links, "possible": links}})
        return evaluate.MetricInfo(description=_DESCRIPTION, citation="", inputs_description=_INPUTS, features=features)

    def compute(self, *, predictions: Any = None, references: Any = None, **options: Any) -> Any:
        """Score the links given, with any that were added before."""
        if predictions is None or references is None or self.writer is not None or self.num_process > 1:
            return super().compute(predictions=predictions, references=references, **options)
        return self._compute(predictions, references, **options)  # five times as fast as through the cache file

    def add_batch(self, *, predictions: Any = None, references: Any = None, **others: Any) -> None:
        """Add the links of several pairs."""
        if others:
            raise InputError(f"only links are added; give `{min(others)}` to compute(), for all pairs")
        super().add_batch(
            predictions=[as_line(links) for links in _predicted(predictions)],
            references=[{key: as_line(row[key]) for key in ("sure", "possible")} for row in _gold(references)],
        )

    def add(self, *, prediction: Any = None, reference: Any = None, **named: Any) -> None:
        """Add the links of one pair."""
        prediction, reference = named.pop("predictions", prediction), named.pop("references", reference)
        self.add_batch(predictions=[prediction], references=[reference], **named)

    def _compute(self, predictions: Any, references: Any, **options: Any) -> dict[str, Any]:
        if options.get("baseline") is not None:
            options["baseline"] = _predicted(options["baseline"])
        return score(_predicted(predictions), _gold(references), **options)


def _links(given: Any, number: int) -> Any:
    if isinstance(given, str):
        parsed = parse_links(given, "pair", number)
        return parsed.sure + parsed.possible
    return as_links(given)


def _predicted(predictions: Any) -> list[Any]:
    return [_links(given, number) for number, given in enumerate(predictions, 1)]


def _gold(references: Any) -> list[dict[str, Any]]:
    gold = []
    for number, row in enumerate(references, 1):
        if not isinstance(row, Mapping) or "sure" not in row:
            raise InputError(f"pair {number}: a reference is a mapping with `sure` links, and `possible` ones if any")
        gold.append({**row, "sure": _links(row["sure"], number), "possible": _links(row.get("possible"), number)})
    return gold
