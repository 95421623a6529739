"""A trained classifier over its inputs, as a source of matrices."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import Tensor

from ..batching import similar_sized
from ..errors import InputError
from ..matrices import Matrices
from ..model import WEIGHTS_FILE, Model, Settings
from ..words import WordPair
from . import features
from .features import Batch, Example
from .networks import IMPOSSIBLE, NETWORKS

_BATCH_CELLS = 12_000
_EXAMPLES_SORTED_TOGETHER = 128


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
    batch_pairs = 500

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
        self.network = NETWORKS[kind](layouts, **self.shape).eval()
        self.calibration = (1.0, 0.0)  # a scale and a shift for the logits
        # Encoders treat both sides alike, so then the classifier does too: it averages over both ways round.
        is_symmetric = not link_files and all(model.is_symmetric for model in inputs)
        self.mirror = features.mirror(layouts) if is_symmetric else None

    @classmethod
    def load(cls, folder: Path, config: dict[str, Any], inputs: list[Model], device: str | None) -> "ClassifierModel":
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
        matrices = [np.zeros((len(source), len(target)), np.float32) for source, target in pairs]
        examples = features.examples(self.inputs, pairs, links, self.word_scripts)
        while chunk := _take(examples):
            for example, logits in zip(chunk, self.logits(chunk)):
                matrices[example.pair][np.ix_(*example.part)] = self.probabilities(logits)
        return Matrices.from_arrays(matrices)

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        scale, shift = self.calibration
        return (1 + np.tanh((scale * logits + shift) / 2)) / 2 * (logits != IMPOSSIBLE)

    @torch.no_grad()
    def logits(self, examples: Sequence[Example]) -> list[np.ndarray]:
        results: list[np.ndarray] = [np.empty(0)] * len(examples)
        for group in similar_sized(padded_cells(examples), _BATCH_CELLS):
            for index, logits in zip(
                group, self._both_ways(features.collate([examples[index] for index in group])).numpy()
            ):
                results[index] = logits[: len(examples[index].part[0]), : len(examples[index].part[1])]
        return results

    def _both_ways(self, batch: Batch) -> Tensor:
        logits = self.network(batch)
        return logits if self.mirror is None else (logits + self.network(batch.flipped(self.mirror)).mT) / 2

    def familiarity(self, pairs: Sequence[WordPair]) -> tuple[float, float]:
        source, target = map(min, zip((1.0, 1.0), *(model.familiarity(pairs) for model in self.inputs)))
        return source, target


def padded_cells(examples: Sequence[Example]) -> list[int]:
    return [features.rounded_up(max(example.planes.shape[1:])) ** 2 for example in examples]


def _take(examples: Any) -> list[Example]:
    chunk, cells = [], 0
    for example in islice(examples, _EXAMPLES_SORTED_TOGETHER):
        chunk.append(example)
        if (cells := cells + example.planes[0].size) > 20 * _BATCH_CELLS:
            break
    return chunk
