"""A trained classifier over its inputs, as a source of matrices."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from ..devices import batch_pairs
from ..errors import InputError
from ..evidence import Group
from ..matrices import Matrices
from ..model import WEIGHTS_FILE, Model, Settings
from ..spelling import sentence_lengths
from ..words import WordPair
from . import features
from .features import Batch
from .networks import IMPOSSIBLE, NETWORKS


class ClassifierModel(Model):
    """
    Args:
        inputs: loaded models. They are saved in subfolders.
        link_files: how many other aligners' files of links it reads besides.
        kind: `conv`, `maxent` or `crf`; `shape` holds that network's arguments.
        word_scripts: Unicode scripts. If given, the encoder's word vectors are read only for pairs that use one.
            What is learnt from the vectors suits the gold's languages, and harms others.
    """

    model_type = "foresight-classifier"
    normalization = "that of its inputs"

    def __init__(
        self,
        inputs: Sequence[Model],
        link_files: int = 0,
        kind: str = "conv",
        shape: dict[str, int] | None = None,
        settings: Settings | None = None,
        word_scripts: Sequence[str] = (),
    ) -> None:
        if kind not in NETWORKS:
            raise InputError(f"unknown kind of classifier {kind!r}; choose from {', '.join(NETWORKS)}")
        if not (inputs or link_files) or any(model.link_files for model in inputs):
            raise InputError("a classifier needs inputs: models that read no links themselves, or files of links")
        self.inputs, self.link_files, self.kind, self.shape = list(inputs), link_files, kind, shape or {}
        self.settings, self.word_scripts = settings or Settings(), list(word_scripts)
        layouts = features.layouts(inputs, link_files)
        self.device = next((model.device for model in inputs if model.device != "cpu"), "cpu")
        self.batch_pairs = batch_pairs(self.device)
        self.network = NETWORKS[kind](layouts, **self.shape).eval().to(self.device)
        self.calibration = (1.0, 0.0)  # a scale and a shift for the logits
        # Encoders treat both sides alike, so then the classifier does too: it averages over both ways round.
        is_symmetric = not link_files and all(model.is_symmetric for model in inputs)
        self.mirror = features.mirror(layouts) if is_symmetric else None

    @classmethod
    def load(cls, folder: Path, config: dict[str, Any], inputs: list[Model], device: str | None) -> ClassifierModel:
        with torch.random.fork_rng([]):  # loading must not move the caller's random state
            model = cls(inputs, config["link_files"], config["kind"], config["shape"], Settings.from_config(config))
        model.network.load_state_dict(load_file(folder / WEIGHTS_FILE))
        model.word_scripts = config["word_scripts"]
        model.calibration = tuple(config["calibration"])
        return model

    def save(self, folder: Path) -> None:
        names = [f"{at}-{model.model_type.removeprefix('foresight-')}" for at, model in enumerate(self.inputs)]
        for name, model in zip(names, self.inputs):
            (folder / name).mkdir()
            model.save(folder / name)
        save_file(
            {name: tensor.contiguous() for name, tensor in self.network.state_dict().items()}, folder / WEIGHTS_FILE
        )
        own = {"kind": self.kind, "shape": self.shape, "link_files": self.link_files, "calibration": self.calibration}
        self.write_config(folder, inputs=names, word_scripts=self.word_scripts, **own)

    def predict(self, pairs: Sequence[WordPair]) -> Matrices:
        return self.predict_with(pairs, ())

    def predict_with(self, pairs: Sequence[WordPair], links: Sequence[Matrices]) -> Matrices:
        shapes = sentence_lengths(pairs)
        values = np.zeros(shapes.prod(1).sum(), np.float32)
        for group, batch in self.batches(pairs, links):
            values[group.cells[group.mask]] = self.probabilities(self.logits(batch)[group.mask])
        return Matrices(shapes, values, values, values)

    def batches(self, pairs: Sequence[WordPair], links: Sequence[Matrices]) -> Iterator[tuple[Group, Batch]]:
        return features.feature_batches(self.inputs, pairs, links, self.word_scripts, self.device)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        scale, shift = self.calibration
        return (1 + np.tanh((scale * logits + shift) / 2)) / 2 * (logits != IMPOSSIBLE)

    @torch.no_grad()
    def logits(self, batch: Batch) -> np.ndarray:
        logits = self.network(batch)
        if self.mirror is not None:
            logits = (logits + self.network(batch.flipped(self.mirror)).mT) / 2
        return logits.cpu().numpy()

    def familiarity(self, pairs: Sequence[WordPair]) -> tuple[float, float]:
        source, target = map(min, zip((1.0, 1.0), *(model.familiarity(pairs) for model in self.inputs)))
        return source, target
