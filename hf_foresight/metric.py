"""The scores as an `evaluate` metric. `evaluate.load` copies this file, so its imports are absolute."""

from typing import Any

import datasets
import evaluate

from hf_foresight.formats.link_arrays import as_line
from hf_foresight.formats.links import parse_links
from hf_foresight.scoring import score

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

    def add_batch(self, *, predictions: Any = None, references: Any = None, **unused: Any) -> None:
        """Add the links of several pairs."""
        super().add_batch(predictions=list(map(_line, predictions)), references=list(map(_gold_lines, references)))

    def add(self, *, prediction: Any = None, reference: Any = None, **named: Any) -> None:
        """Add the links of one pair."""
        self.add_batch(
            predictions=[named.get("predictions", prediction)], references=[named.get("references", reference)]
        )

    def _compute(self, predictions: list[str], references: list[dict[str, str]], **options: Any) -> dict[str, Any]:
        def links(text: str, number: int) -> list[tuple[int, int]]:
            parsed = parse_links(text, "pair", number)
            return parsed.sure + parsed.possible

        gold = [{key: links(text, number) for key, text in row.items()} for number, row in enumerate(references, 1)]
        return score([links(text, number) for number, text in enumerate(predictions, 1)], gold, **options)


def _line(links: Any) -> str:
    if isinstance(links, str):
        return links
    return as_line(links["links"] if isinstance(links, dict) else getattr(links, "links", links))


def _gold_lines(reference: Any) -> dict[str, str]:
    return {"sure": _line(reference["sure"]), "possible": _line(reference.get("possible") or ())}
