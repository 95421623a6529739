"""Word alignment for the Hugging Face ecosystem.

Importing this package registers its models and the `word-alignment` pipeline with transformers, but imports
neither transformers nor torch: each name loads its module on first use.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from . import registration

__version__ = "0.5.1"

AER_METRIC = os.path.join(os.path.dirname(__file__), "metric.py")

_EXPORTS = {
    "aligner": ["Aligner"],
    "alignment": ["Alignment"],
    "columns": ["align_dataset"],
    "errors": ["InputError"],
    "foresight.config": ["ForesightConfig"],
    "foresight.model": ["ForesightModel"],
    "foresight.tokenizer": ["ForesightTokenizer"],
    "foresight.trainer": ["ForesightTrainer"],
    "recipes.hmm": ["train_hmm"],
    "loaders": ["load_bitext", "load_europarl", "load_gold", "load_iwslt"],
    "phrases.api": ["build_lexicon", "extract_phrases"],
    "projection.projector": ["Projector"],
    "recipes.classifier": ["adapt_encoder", "train_classifier"],
    "recipes.foresight": ["train_foresight"],
    "recipes.recipe": ["Recipe"],
    "scoring": ["score"],
    "symmetrize": ["merge_links"],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = ["AER_METRIC", *_MODULES]

if TYPE_CHECKING:
    from .aligner import Aligner as Aligner
    from .alignment import Alignment as Alignment


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return sorted([*globals(), *_MODULES])


registration.register_when_imported()
