"""A pretrained encoder as a source of matrices, and of evidence for the classifier."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file, save_file

from ..devices import choose_device
from ..errors import InputError
from ..evidence import Evidence, Layout, Part
from ..matrices import Matrices
from ..model import WEIGHTS_FILE, Model, Settings
from ..words import WordPair
from .loading import LABSE, count_layers, fetch
from .passages import related_parts
from .planes import TEMPERATURES, piece_matches, posteriors, rivalry
from .vectors import Encoded, WordEncoder

_WORDS_IN_MEMORY = 7000
_POSTERIOR_LAYERS = 3  # the last of those chosen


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
    batch_pairs = 500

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
        self.adapter, self.device = adapter or {}, device
        self.encoder = WordEncoder(folder, self.layers, choose_device(device), precision, self.adapter)
        count, last = len(self.layers), len(self.layers[-2:])
        self.layout = Layout(2 + count + last, 4 + len(TEMPERATURES) + last + 2 * count, self.encoder.width)

    @classmethod
    def load(cls, folder: Path, config: dict[str, Any], inputs: list[Model], device: str | None) -> "EncoderModel":
        adapter = load_file(folder / WEIGHTS_FILE) if config["has_adapter"] else None
        named = config["encoder"], config["layers"], config["revision"]
        return cls(*named, device, config["precision"], Settings.from_config(config), adapter)

    def __reduce__(self) -> Any:
        """For the workers of `Dataset.map`. Neither packed weights nor transformers' hooks can be copied."""
        named = self.name, self.layers, self.revision
        return type(self), (*named, self.device, self.precision, self.settings, self.adapter)

    def save(self, folder: Path) -> None:
        if self.adapter:
            save_file(self.adapter, folder / WEIGHTS_FILE)
        named = {"encoder": self.name, "revision": self.revision, "layers": self.layers}
        self.write_config(folder, **named, precision=self.precision, has_adapter=bool(self.adapter))

    def predict(self, pairs: Sequence[WordPair]) -> Matrices:
        forward, reverse = (
            [np.zeros((len(source), len(target)), np.float32) for source, target in pairs] for _ in range(2)
        )
        full = [at for at, matrix in enumerate(forward) if matrix.size]
        for at, evidence in zip(full, self.evidence([pairs[at] for at in full])):
            for part in evidence.parts():
                forward[at][np.ix_(*part)], reverse[at][np.ix_(*part)] = posteriors(_mean(evidence.cosines(part)))
        return Matrices.from_arrays(forward, reverse)

    def evidence(self, pairs: Sequence[WordPair]) -> Iterator["EncoderEvidence"]:
        start = words = 0
        for stop, (source, target) in enumerate(pairs, 1):
            words += len(source) + len(target)
            if words >= _WORDS_IN_MEMORY or stop == len(pairs):
                sides = self.encoder([side for pair in pairs[start:stop] for side in pair])
                yield from map(EncoderEvidence, sides[::2], sides[1::2])
                start, words = stop, 0
                del sides  # before the next are made


def _mean(cosines: np.ndarray) -> np.ndarray:
    return cosines[-_POSTERIOR_LAYERS:].mean(0)


class EncoderEvidence(Evidence):
    def __init__(self, source: Encoded, target: Encoded) -> None:
        self.sides = source, target

    def parts(self) -> list[Part]:
        source, target = self.sides
        if len(source.edges) == len(target.edges) == 2:
            parts = [(np.arange(len(source.counts)), np.arange(len(target.counts)))]
        else:
            cosines = torch.zeros(len(source.counts), len(target.counts))
            for one, other in zip(source.words[-_POSTERIOR_LAYERS:], target.words[-_POSTERIOR_LAYERS:]):
                cosines.addmm_(one, other.T, alpha=1 / min(_POSTERIOR_LAYERS, len(source.words)))
            parts = related_parts(np.minimum(*posteriors(cosines.numpy())), source.edges, target.edges)
        parts = [(rows[source.counts[rows] > 0], columns[target.counts[columns] > 0]) for rows, columns in parts]
        return [part for part in parts if len(part[0]) and len(part[1])]

    def cosines(self, part: Part) -> np.ndarray:
        """(layers, source, target)."""
        source, target = (_select(side.words, index) for side, index in zip(self.sides, part))
        return (source @ target.mT).numpy()

    def planes(self, part: Part) -> np.ndarray:
        cosines = self.cosines(part)
        directions = [plane for temperature in TEMPERATURES for plane in posteriors(_mean(cosines), temperature)]
        counts = [side.counts[index] for side, index in zip(self.sides, part)]
        source, target = (
            _select(
                side.pieces,
                np.flatnonzero(np.isin(np.arange(len(side.counts)), index, kind="table").repeat(side.counts)),
            )
            for side, index in zip(self.sides, part)
        )
        matches = 3 * piece_matches((source @ target.T).numpy(), *counts) - 1
        sizes = np.broadcast_arrays(np.log(counts[0])[:, None], np.log(counts[1]))
        probability = (directions[0] + directions[1]) / 2
        # Without its sentence's mean, a word shows what sets it apart from its neighbours.
        source, target = (_centred(_select(side.words[-2:], index)) for side, index in zip(self.sides, part))
        centred = (source @ target.mT).numpy()
        kin = [
            plane for one, other in zip(source, target) for plane in _kinship(one, other, directions[0], directions[1])
        ]
        return np.concatenate(
            [
                [probability],
                3 * cosines - 1,
                3 * centred,
                matches,
                sizes,
                directions,
                kin,
                rivalry(cosines),
                rivalry(centred[-1:]),
            ],
            dtype=np.float32,
        )

    def words(self, part: Part) -> tuple[np.ndarray, np.ndarray]:
        source, target = (
            side.words[-1].numpy()[index] * side.words.shape[-1] ** 0.5 for side, index in zip(self.sides, part)
        )
        return source, target


def _centred(vectors: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.normalize(vectors - vectors.sum(1, keepdim=True) / (vectors.shape[1] + 2), dim=-1)


def _kinship(source: torch.Tensor, target: torch.Tensor, forward: np.ndarray, reverse: np.ndarray) -> list[np.ndarray]:
    """How like a cell's word is to the word of its own side that the other one prefers: a particle to its verb."""
    one, other = ((side @ side.T).fill_diagonal_(0) for side in (source, target))
    return [4 * (one @ torch.from_numpy(forward)).numpy(), 4 * (torch.from_numpy(reverse) @ other).numpy()]


def _select(vectors: torch.Tensor, index: np.ndarray) -> torch.Tensor:
    return vectors if len(index) == vectors.shape[-2] else vectors.index_select(-2, torch.from_numpy(index))
