"""A pretrained encoder as a source of matrices, and of evidence for the classifier."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from ..devices import batch_pairs, cells_at_once, choose_device
from ..errors import InputError
from ..evidence import chunks, groups
from ..matrices import Matrices
from ..model import WEIGHTS_FILE, Model, Settings
from ..spelling import sentence_lengths
from ..words import WordPair
from .evidence import EncoderEvidence, layout
from .loading import LABSE, count_layers, fetch
from .vectors import WordEncoder

_WORDS_ON_A_CPU, _WORDS_ON_A_GPU = 7000, 60_000  # whose vectors are held at once


class EncoderModel(Model):
    """
    Args:
        name: a Hub id or a folder. Saving records the name and the revision, and copies no weights.
        layers: whose word similarities are compared. By default those at 1/3, 1/2 and 2/3 of the depth.
        adapter: from `fit_adapter`. It is saved with the model.
    """

    model_type = "foresight-encoder"
    normalization = "nfc"
    is_symmetric = True

    def __init__(
        self,
        name: str = LABSE,
        layers: Sequence[int] | None = None,
        revision: str | None = None,
        device: str | None = None,
        precision: str = "auto",
        settings: Settings | None = None,
        adapter: dict[str, torch.Tensor] | None = None,
    ) -> None:
        folder = fetch(str(name), revision)
        is_local = Path(name).is_dir()
        self.name, self.revision = str(folder) if is_local else name, None if is_local else folder.name
        depth = count_layers(folder)
        self.layers = sorted(set(layers or [max(1, round(depth * share)) for share in (1 / 3, 1 / 2, 2 / 3)]))
        if self.layers[0] < 0 or not 0 < self.layers[-1] <= depth:
            raise InputError(f"{name} has the layers 1 to {depth}, not {self.layers}")
        self.precision, self.settings = precision, settings or Settings(threshold=0.45)
        self.adapter, self.asked_device = adapter or {}, device
        self.encoder = WordEncoder(folder, self.layers, choose_device(device), precision, self.adapter)
        self.layout, self.device = layout(len(self.layers), self.encoder.width), str(self.encoder.device)
        self.batch_pairs = batch_pairs(self.device)
        self.evidence_words = _WORDS_ON_A_CPU if self.device == "cpu" else _WORDS_ON_A_GPU

    @classmethod
    def load(cls, folder: Path, config: dict[str, Any], inputs: list[Model], device: str | None) -> EncoderModel:
        adapter = load_file(folder / WEIGHTS_FILE) if config["has_adapter"] else None
        named = config["encoder"], config["layers"], config["revision"]
        return cls(*named, device, config["precision"], Settings.from_config(config), adapter)

    def __reduce__(self) -> Any:
        """For the workers of `Dataset.map`. Neither packed weights nor transformers' hooks can be copied."""
        named = self.name, self.layers, self.revision
        return type(self), (*named, self.asked_device, self.precision, self.settings, self.adapter)

    def save(self, folder: Path) -> None:
        if self.adapter:
            save_file(self.adapter, folder / WEIGHTS_FILE)
        named = {"encoder": self.name, "revision": self.revision, "layers": self.layers}
        self.write_config(folder, **named, precision=self.precision, has_adapter=bool(self.adapter))

    def predict(self, pairs: Sequence[WordPair]) -> Matrices:
        directions = [self._directions([pairs[at] for at in chunk]) for chunk in chunks(pairs, self.evidence_words)]
        return Matrices.from_directions(
            sentence_lengths(pairs), *np.hstack([np.empty((2, 0), np.float32), *directions])
        )

    def _directions(self, pairs: Sequence[WordPair]) -> np.ndarray:
        shapes, evidence = sentence_lengths(pairs), self.evidence(pairs)
        directions = np.zeros((2, shapes.prod(1).sum()), np.float32)
        parts = [(pair, part) for pair in range(len(pairs)) for part in evidence.parts(pair)]
        for group in groups(shapes, parts, cells_at_once(self.device)):
            planes = evidence.posteriors(group.source, group.target, group.shapes)
            for side, cells in enumerate(directions):
                cells[group.cells[group.mask]] = planes[:, side][group.mask]
        return directions

    def evidence(self, pairs: Sequence[WordPair]) -> EncoderEvidence:
        return EncoderEvidence(self.encoder([side for pair in pairs for side in pair]))
