"""The foresight model: both directions, and the two losses."""

import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers import PreTrainedModel, initialization
from transformers.utils import ModelOutput, cached_file

from ..batching import similar_sized
from ..errors import InputError
from ..folders import naming_damage
from ..model import check_format_version
from ..words import Sentence, as_words
from .config import PAD, UNKNOWN, ForesightConfig
from .direction import Direction
from .matching import Matching
from .tokenizer import PIECES_FILE, WORDS_FILE, ForesightTokenizer
from .translator import Translator


@dataclass
class ForesightOutput(ModelOutput):
    """Losses are for each word, over both directions. Attentions are (batch, source, target), over real words."""

    loss: Tensor | None = None
    guide_loss: Tensor | None = None
    translation_loss: Tensor | None = None
    forward_attention: Tensor | None = None  # each target word over the source words
    reverse_attention: Tensor | None = None


class ForesightModel(PreTrainedModel):
    """A GRU attention model for each direction. The tokenizer belongs to the model, and is saved with it."""

    config: ForesightConfig
    main_input_name = "source_ids"

    def __init__(self, config: ForesightConfig, tokenizer: ForesightTokenizer | None = None) -> None:
        if tokenizer is not None:
            config.update(tokenizer.config_sizes())
        super().__init__(config)
        self.tokenizer = tokenizer
        tables = range(1 if config.share_embeddings else 2)
        self.embeddings = nn.ModuleList(
            nn.Embedding(config.vocab_size - config.fixed_pieces, config.embedding_size) for _ in tables
        )
        if config.fixed_pieces:
            self.piece_table = nn.Buffer(torch.zeros(config.fixed_pieces, config.embedding_size))
        self.source_to_target = Direction(config, config.target_vocab_size)
        self.target_to_source = Direction(config, config.source_vocab_size)
        self.matching = Matching(config) if config.foresight == "sentence" else None
        self.post_init()

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, nn.Embedding):
            initialization.normal_(module.weight, std=0.1)
        elif hasattr(module, "reset_parameters"):  # the default knows no GRU
            module.reset_parameters()  # type: ignore[operator]

    @property
    def directions(self) -> tuple[Direction, Direction]:
        return self.source_to_target, self.target_to_source

    def embed(self, ids: Tensor, direction: int) -> Tensor:
        """(batch, length, slots) rows to (batch, length, embedding): their sum, with the pieces as one mean."""
        weights = (ids != PAD).to(self.dtype)
        if ids.shape[-1] > 1:
            weights[..., 2:] /= weights[..., 2:].sum(-1, keepdim=True).clamp(min=1)
        if self.training and self.config.word_dropout:
            hidden = (torch.rand(ids.shape[:2], device=ids.device) < self.config.word_dropout) & (ids[..., 0] > UNKNOWN)
            ids = torch.cat([ids[..., :1].masked_fill(hidden[..., None], UNKNOWN), ids[..., 1:]], -1)
        table = cast(Tensor, self.embeddings[direction % len(self.embeddings)].weight)

        def add_up(table: Tensor, rows: Tensor, slots: slice) -> Tensor:
            shares = weights[..., slots].flatten(0, 1)
            return functional.embedding_bag(
                rows[..., slots].flatten(0, 1), table, per_sample_weights=shares, mode="sum"
            )

        if self.config.fixed_pieces:
            sums = add_up(table, ids, slice(2)) + add_up(
                self.piece_table, (ids - len(table)).clamp(min=0), slice(2, None)
            )
        else:
            sums = add_up(table, ids, slice(None))
        return functional.dropout(sums.unflatten(0, ids.shape[:2]), self.config.dropout, self.training)

    def forward(
        self,
        source_ids: Tensor,
        target_ids: Tensor,
        spelling: Tensor,
        guide: Tensor | None = None,
        labels: Tensor | None = None,
        num_items_in_batch: Tensor | None = None,
        **unused: Any,
    ) -> ForesightOutput:
        """The tokenizer makes all inputs but `guide`. Without `labels` there is no loss and no output softmax.

        Args:
            guide: (batch, source, target) links or link probabilities, padded with zeros.
            labels: the target's output ids, then the source's, each with its `</s>`; -100 pads.
        """
        ids = [source_ids, target_ids]
        masks = [side[..., 0] != PAD for side in ids]
        embedded = [self.embed(ids[side], side) for side in range(2)]
        states = [self.directions[side].encoder(embedded[side], masks[side]) for side in range(2)]
        match = self.matching(embedded, states, masks, spelling.to(self.dtype)) if self.matching else None
        translating = labels is not None and self.config.translation_weight > 0
        guide_loss = translation_loss = embedded[0].new_zeros((), dtype=torch.float32)
        attentions = []
        for side, direction in enumerate(self.directions):
            other = 1 - side
            words = embedded[other] if self.config.share_embeddings else self.embed(ids[other], side)
            steps = words.shape[1] - (1 if translating else 2)  # only translation needs a step for `</s>`
            bias = direction.source_bias(masks[side])[:, None].expand(-1, steps, -1).to(words.dtype)
            if match is not None:
                bias = bias + (match[:, 1] if side else match[:, 0].mT)[:, 1 : steps + 1]
            # Sentence foresight reads the target through the other direction's encoder.
            target = (words if match is None else states[other])[:, : steps + 1]
            energies, last_states, contexts = direction(states[side], target, bias)
            log_attention = energies[:, : words.shape[1] - 2].float().log_softmax(-1)
            attentions.append(self._over_words(log_attention.detach(), masks[side]))
            if guide is not None:
                guide_loss = guide_loss + self._guide_loss(log_attention, guide if side else guide.mT, masks[other])
            if labels is not None and translating:
                if direction.output is None:
                    raise InputError("a translation loss needs a model made with output_layers=True")
                wanted = labels[:, -steps:] if side else labels[:, :steps]
                logits = direction.output(words[:, :-1], torch.stack(last_states, 1), torch.stack(contexts, 1))
                translation_loss = translation_loss + functional.cross_entropy(
                    logits.flatten(0, 1).float(), wanted.flatten(), reduction="sum"
                )
        losses = {}
        if labels is not None:
            count = (labels != -100).sum() if num_items_in_batch is None else num_items_in_batch
            loss = self.config.guide_weight * guide_loss + self.config.translation_weight * translation_loss
            losses = {
                "loss": loss / count,
                "guide_loss": guide_loss / count,
                "translation_loss": translation_loss / count,
            }
        return ForesightOutput(**losses, forward_attention=attentions[0].mT, reverse_attention=attentions[1])

    def _over_words(self, log_attention: Tensor, source_mask: Tensor) -> Tensor:
        words = log_attention[..., 1:-1].masked_fill(~source_mask[:, None, 2:], -torch.inf)
        return words.exp() if self.config.null_position else words.softmax(-1).nan_to_num()

    def _guide_loss(self, log_attention: Tensor, guide: Tensor, target_mask: Tensor) -> Tensor:
        """Cross-entropy against rows of the guide that sum to 1. A row's missing mass is NULL's, or has no loss."""
        mass = guide.sum(-1, keepdim=True)
        loss = -(guide / mass.clamp(min=1) * log_attention[..., 1:-1]).sum()
        if self.config.null_position:
            loss = loss - ((1 - mass[..., 0]).clamp(min=0) * target_mask[:, 2:] * log_attention[..., 0]).sum()
        return loss

    def generate(self, source_ids: Tensor, reverse: bool = False, **options: Any) -> Any:
        """`transformers`' `generate`, greedy or with `num_beams`, for a model without foresight.

        Args:
            source_ids: from `tokenizer.encode(sentences, side)`, where `side` is 1 with `reverse`, else 0.

        Returns:
            Ids in `tokenizer.vocabularies[1 - side]`.
        """
        return Translator(self.eval(), int(reverse)).run(source_ids.to(self.device), **options)

    def translate(self, sentences: Sequence[Sentence], reverse: bool = False, **options: Any) -> list[list[str]]:
        """The words of each sentence's translation, in lower case. `options` are those of `generate`."""
        translator, side, tokenizer = (
            Translator(self.eval(), int(reverse)),
            int(reverse),
            cast(ForesightTokenizer, self.tokenizer),
        )
        sources = [as_words(sentence) for sentence in sentences]
        translations: list[list[str]] = [[] for _ in sources]
        for group in similar_sized(list(map(len, sources)), 1000):
            ids = translator.run(tokenizer.encode([sources[at] for at in group], side).to(self.device), **options)
            for at, row in zip(group, ids.tolist()):
                translations[at] = [tokenizer.vocabularies[1 - side][word] for word in row if word >= UNKNOWN]
        return translations

    def changed(self, **settings: Any) -> ForesightModel:
        """A copy with another config, such as a baseline given foresight. New attention terms start at zero."""
        model = ForesightModel(ForesightConfig(**{**self.config.to_dict(), **settings}), self.tokenizer)
        try:
            missing = model.load_state_dict(self.state_dict(), strict=False).missing_keys
        except RuntimeError:
            raise InputError(f"these settings change the shape of the trained weights: {settings}") from None
        for name in missing:
            if ".attention." in name:
                nn.init.zeros_(model.get_parameter(name))
        return model

    def freeze(self, encoder: bool = False, decoder: bool = False) -> None:
        """Stop training the encoders or the decoders. Both read the embeddings, so either freezes those."""
        parts: list[nn.Module | None] = [self.embeddings] if encoder or decoder else []
        for direction in self.directions:
            parts += [direction.encoder, direction.value] * encoder + [
                direction.initial,
                direction.decoder,
                direction.output,
            ] * decoder
        for part in filter(None, parts):
            part.requires_grad_(False)

    def save_pretrained(self, save_directory: Any, is_main_process: bool = True, **options: Any) -> None:  # type: ignore[override]
        super().save_pretrained(save_directory, is_main_process, **options)
        if self.tokenizer is not None and is_main_process:
            self.tokenizer.save_pretrained(save_directory)

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *arguments: Any, **options: Any) -> Any:
        name = pretrained_model_name_or_path
        options.setdefault("use_kernels", False)  # the Hub has none for its layers
        with naming_damage(name) if Path(name).is_dir() else contextlib.nullcontext():
            loaded: Any = super().from_pretrained(name, *arguments, **{**options, "output_loading_info": True})
        model, report = loaded
        check_format_version(model.config.format_version, name)
        if report["missing_keys"]:  # transformers has made them up
            raise InputError(f"{name}: the weights lack {min(report['missing_keys'])}")
        where = {
            key: options[key]
            for key in ("revision", "token", "cache_dir", "local_files_only", "subfolder")
            if key in options
        }
        words, _ = (
            cached_file(name, file, _raise_exceptions_for_missing_entries=False, **where)
            for file in (WORDS_FILE, PIECES_FILE)
        )
        if words:
            with naming_damage(name):
                model.tokenizer = ForesightTokenizer.from_pretrained(Path(words).parent)
        return loaded if options.get("output_loading_info") else model
