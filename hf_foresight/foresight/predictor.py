"""A `ForesightModel` as a source of matrices."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ..batching import similar_sized
from ..devices import choose_device, quiet_transformers
from ..errors import InputError
from ..matrices import Matrices
from ..model import Model, Settings
from ..words import WordPair, bare, fold
from .model import ForesightModel
from .tokenizer import WORDS_FILE

_CPU_BATCH_WORDS, _GPU_BATCH_CELLS = 2500, 2_000_000


class ForesightPredictor(Model):
    model_type = "foresight"

    def __init__(self, network: ForesightModel) -> None:
        if network.tokenizer is None:
            raise InputError(f"{network.name_or_path or 'the model'}: it has no tokenizer ({WORDS_FILE})")
        self.network, self.tokenizer = network, network.tokenizer
        self.settings = Settings.from_config(network.config.to_dict())

    @classmethod
    def load(cls, folder: Path, config: dict[str, Any], inputs: list[Model], device: str | None) -> ForesightPredictor:
        with quiet_transformers():
            network = ForesightModel.from_pretrained(folder, dtype=torch.float32)
        return cls(network.to(choose_device(device)))

    @property
    def device(self) -> str:  # type: ignore[override]
        return str(self.network.device)

    def save(self, folder: Path) -> None:
        self.network.config.update(asdict(self.settings))
        with quiet_transformers():
            weights = self.network.state_dict()
            if self.network.config.half_precision:
                weights = {name: tensor.half() for name, tensor in weights.items()}
            self.network.save_pretrained(folder, state_dict=weights)

    @torch.inference_mode()
    def predict(self, pairs: Sequence[WordPair]) -> Matrices:
        forward = [np.empty((len(source), len(target)), np.float32) for source, target in pairs]
        reverse = forward.copy()
        device, was_training = self.network.device, self.network.training
        self.network.eval()
        sizes = [max(matrix.shape) if matrix.size else 0 for matrix in forward]
        cells = [size * (size + 32) for size in sizes]  # a word's states take as much memory as 32 cells
        costs, budget = (sizes, _CPU_BATCH_WORDS) if device.type == "cpu" else (cells, _GPU_BATCH_CELLS)
        for group in similar_sized(costs, budget):
            inputs = self.tokenizer([pairs[index] for index in group])
            output = self.network(**{name: tensor.to(device) for name, tensor in inputs.items()})
            for matrices, attention in ((forward, output.forward_attention), (reverse, output.reverse_attention)):
                for index, padded in zip(group, attention.cpu().numpy()):
                    matrices[index] = padded[: len(pairs[index][0]), : len(pairs[index][1])]
        self.network.train(was_training)
        return Matrices.from_arrays(forward, reverse)

    def familiarity(self, pairs: Sequence[WordPair]) -> tuple[float, float]:
        def share(side: int) -> float:
            own, other = self.tokenizer.words[side], self.tokenizer.words[1 - side]
            words = [bare(fold(word)) for pair in pairs for word in pair[side]]
            return sum(10 * own.get(word, 0) > other.get(word, 0) for word in words) / max(1, len(words))

        return share(0), share(1)
