"""What every kind of model offers, and the part of `config.json` that all of them share."""

import json
import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any, ClassVar

from .errors import InputError
from .evidence import Evidence, Layout
from .matrices import Matrices
from .names import METHODS
from .words import WordPair

FORMAT_VERSION = 1
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"


@dataclass
class Settings:
    """The languages of a model, and how its matrices become links.

    `training` records how it was made and what was measured. It fills the model card.
    """

    source_lang: str | None = None
    target_lang: str | None = None
    threshold: float = 0.5
    method: str = "threshold"
    training: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"unknown method {self.method!r}; choose from {', '.join(METHODS)}")
        if not 0 <= self.threshold <= 1:
            raise InputError(f"the threshold is a probability from 0 to 1, not {self.threshold}")

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> Settings:
        return cls(**{item.name: config[item.name] for item in fields(cls) if config.get(item.name) is not None})


def with_parent(record: Mapping[str, Any], parent: Mapping[str, Any]) -> dict[str, Any]:
    """The `training` of a model that went on from another. It keeps naming the other's data, and its licence."""
    earlier = [*(parent.get("earlier_data") or ()), *filter(None, [parent.get("data")])]
    return {**record, "license": record.get("license") or parent.get("license"), "earlier_data": earlier or None}


class Model(ABC):
    """Turns a batch of word lists into matrices."""

    model_type: ClassVar[str]
    normalization: ClassVar[str] = "nfkc-casefold"
    batch_pairs = 2000  # how many pairs `predict` likes to get
    device = "cpu"
    thread_safe: ClassVar[bool] = False  # true if batches should run side by side, as `predict` uses one core
    settings: Settings
    is_symmetric: ClassVar[bool] = False  # true if swapping the sides transposes the matrix
    layout = Layout()  # of its `evidence`
    evidence_words: float = math.inf  # for how many words its `evidence` fits in memory
    link_files = 0  # how many other aligners' links it reads

    @abstractmethod
    def predict(self, pairs: Sequence[WordPair]) -> Matrices:
        """One matrix for each pair, empty pairs included. No matrix depends on the other pairs."""

    def predict_with(self, pairs: Sequence[WordPair], links: Sequence[Matrices]) -> Matrices:
        """`predict`, given `link_files` other aligners' links for the same pairs."""
        return self.predict(pairs)

    def evidence(self, pairs: Sequence[WordPair]) -> Evidence:
        """What a classifier may read of the pairs. No pair has an empty side."""
        matrices = self.predict(pairs)
        return Evidence(matrices.values, matrices.forward, matrices.reverse)

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, config: dict[str, Any], inputs: list[Model], device: str | None) -> Model:
        """`inputs` are the models in the subfolders that the config lists, already loaded."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write into an existing, empty folder."""

    def familiarity(self, pairs: Sequence[WordPair]) -> tuple[float, float]:
        """The shares of source and of target words that the model knows on that side."""
        return 1.0, 1.0

    def write_config(self, folder: Path, **own: Any) -> None:
        header = {"model_type": self.model_type, "format_version": FORMAT_VERSION, "normalization": self.normalization}
        text = json.dumps({**header, **asdict(self.settings), **own}, indent=2, ensure_ascii=False)
        (folder / CONFIG_FILE).write_text(text + "\n", encoding="utf-8")


def check_format_version(version: Any, where: Any) -> None:
    if not isinstance(version, int):
        raise InputError(f"{where}: {CONFIG_FILE} has no format_version, so this is no hf_foresight model")
    if version > FORMAT_VERSION:
        raise InputError(
            f"{where}: saved in format {version}, but this hf_foresight reads up to {FORMAT_VERSION}; upgrade it"
        )
