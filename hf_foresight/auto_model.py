"""A thin `PreTrainedModel` around an `Aligner`, so that `AutoModel` and `pipeline` open every kind of model."""

from typing import Any

import torch
from transformers import AutoConfig, PreTrainedConfig, PreTrainedModel

from .aligner import Aligner
from .alignment import Alignment
from .folders import find_folder
from .words import Sentence


class AlignerModel(PreTrainedModel):
    config: PreTrainedConfig

    def __init__(self, config: PreTrainedConfig, folder: str) -> None:
        super().__init__(config)
        self.folder = folder
        self.placement = torch.nn.Parameter(torch.empty(0), requires_grad=False)  # follows `.to(device)`
        self.aligner = Aligner.from_pretrained(folder, device="cpu")
        self.post_init()

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *unused: Any, **options: Any) -> AlignerModel:
        where = {key: options[key] for key in ("revision", "token", "cache_dir", "local_files_only") if key in options}
        folder = find_folder(pretrained_model_name_or_path, **where)
        return cls(AutoConfig.from_pretrained(folder), str(folder))

    def _apply(self, *arguments: Any, **options: Any) -> AlignerModel:
        """Behind `to`, `cuda` and `cpu`. Each device has its own weights, such as int8, so a move loads them again."""
        before = self.device
        super()._apply(*arguments, **options)
        if self.device != before:
            self.aligner = Aligner.from_pretrained(self.folder, device=str(self.device))
        return self

    def forward(self, source: Sentence, target: Sentence) -> Alignment:
        return self.aligner.align(source, target)

    def save_pretrained(self, save_directory: Any, *unused: Any, **options: Any) -> None:  # type: ignore[override]
        self.aligner.save_pretrained(save_directory)
