"""One direction of a model without foresight, in the form that `transformers`' `generate` drives."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from transformers import GenerationConfig, GenerationMixin, PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput
from transformers.utils import ModelOutput

from ..errors import InputError
from .config import BEGIN, END, PAD, ForesightConfig
from .direction import Step
from .tokenizer import SPECIALS

if TYPE_CHECKING:
    from .model import ForesightModel


@dataclass
class _StepOutput(ModelOutput):
    logits: Tensor | None = None
    cache: Tensor | None = None  # state, context and location, side by side; `generate` carries only this name


class Translator(PreTrainedModel, GenerationMixin):
    config: ForesightConfig

    def __init__(self, model: ForesightModel, side: int) -> None:
        if model.config.foresight != "none":
            raise InputError(
                "a foresight model cannot translate: its attention reads the target word that it would have to "
                "predict. Train one with foresight='none' and a translation_weight"
            )
        if not (model.config.output_layers and model.config.translation_weight and model.tokenizer):
            raise InputError("to translate, a model needs its tokenizer and training with a translation_weight above 0")
        config = ForesightConfig(**model.config.to_dict())
        config.vocab_size = len(model.tokenizer.vocabularies[1 - side])
        super().__init__(config)
        self.generation_config = GenerationConfig(
            pad_token_id=PAD, decoder_start_token_id=BEGIN, eos_token_id=END, suppress_tokens=[PAD, BEGIN]
        )
        self.network, self.side = model, side
        rows = model.tokenizer.encode([model.tokenizer.vocabularies[1 - side]], 1 - side)[0, 1:-1]
        rows[: len(SPECIALS)] = PAD
        rows[: len(SPECIALS), 0] = torch.arange(len(SPECIALS))
        self.rows = rows.to(model.device)  # from an output id to the inputs of that word

    @torch.no_grad()
    def run(self, source_ids: Tensor, **options: Any) -> Any:
        mask = source_ids[..., 0] != PAD
        states = self.network.directions[self.side].encoder(self.network.embed(source_ids, self.side), mask)
        if "max_length" not in options:
            options.setdefault("max_new_tokens", 2 * mask.shape[1] + 10)
        return self.generate(encoder_outputs=BaseModelOutput(states), attention_mask=mask.long(), **options)

    def forward(
        self,
        decoder_input_ids: Tensor,
        encoder_outputs: Any,
        attention_mask: Tensor,
        cache: Tensor | None = None,
        **unused: Any,
    ) -> _StepOutput:
        direction: Any = self.network.directions[self.side]
        memory, state, location = direction.start(encoder_outputs.last_hidden_state)
        word = self.network.embed(self.rows[decoder_input_ids[:, -1:]], self.side)[:, 0]
        if cache is not None:
            state, context, location = cache.split([state.shape[1], self.config.context_width, location.shape[1]], 1)
            state = direction.decoder(torch.cat([word, context], -1), state)
        location_filter = direction.attention.location(word) if direction.attention.location else None
        step = Step(direction.source_bias(attention_mask.bool()), None, location_filter)
        _, context, location = direction.attend(memory, state, location, step)
        return _StepOutput(direction.output(word, state, context)[:, None], torch.cat([state, context, location], 1))

    def prepare_inputs_for_generation(self, input_ids: Tensor, **kwargs: Any) -> dict[str, Any]:  # type: ignore[override]
        return {
            "decoder_input_ids": input_ids,
            **{name: kwargs.get(name) for name in ("encoder_outputs", "attention_mask", "cache")},
        }

    def _reorder_cache(self, cache: Tensor, beam_idx: Tensor) -> Tensor:
        return cache.index_select(0, beam_idx)

    @classmethod
    def _supports_default_dynamic_cache(cls) -> bool:
        return False
