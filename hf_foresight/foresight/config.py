"""The shape of a foresight model."""

from typing import Any

from huggingface_hub.dataclasses import strict
from transformers import PreTrainedConfig

from ..model import FORMAT_VERSION, Model

PAD, BEGIN, END, UNKNOWN = range(4)


@strict
class ForesightConfig(PreTrainedConfig):
    """The defaults give the best aligner. `ForesightConfig.talk()` gives the model of Peter, Nix and Ney (2017).

    Args:
        vocab_size: rows of the input table. `tokenizer.config_sizes()` gives this and the next two.
        source_vocab_size, target_vocab_size: words that the output layers can predict.
        fixed_pieces: how many of its last rows are pretrained, and do not learn.
        hidden_size: units of the encoder, in each direction.
        context_size: the encoder states are projected to this size before they are averaged; 0 for no projection.
        foresight: what attention sees of the target: `"none"`, the `"word"` being aligned, or the whole `"sentence"`.
        null_position: whether unaligned words have a position to attend to.
        location_width: how many positions around the last attention the next one sees; odd, or 0 for none.
        share_embeddings: whether both directions read one input table.
        output_layers: whether the model can compute a translation loss, and translate.
        attention_noise: the deviation of Gaussian noise on the attention energies in training.
        word_dropout: how often training hides a word's own embedding, leaving its sub-words.
        guide_weight, translation_weight: the weights of the two losses.
        half_precision: whether `Aligner` saves the weights as float16. They always run as float32.
    """

    model_type = "foresight"

    vocab_size: int = 64
    source_vocab_size: int = 16
    target_vocab_size: int = 16
    fixed_pieces: int = 0
    embedding_size: int = 128
    hidden_size: int = 64
    decoder_size: int = 48
    attention_size: int = 32
    context_size: int = 32
    foresight: str = "sentence"
    null_position: bool = True
    location_width: int = 15
    share_embeddings: bool = True
    output_layers: bool = True
    attention_noise: float | int = 0.0
    dropout: float | int = 0.2
    word_dropout: float | int = 0.2
    guide_weight: float | int = 1.0
    translation_weight: float | int = 0.0

    half_precision: bool = False
    format_version: int = FORMAT_VERSION
    normalization: str = Model.normalization
    source_lang: str | None = None
    target_lang: str | None = None
    threshold: float | int = 0.4
    method: str = "threshold"
    training: dict | None = None

    is_encoder_decoder: bool = True
    pad_token_id: int = PAD
    decoder_start_token_id: int = BEGIN
    eos_token_id: int = END

    @property
    def context_width(self) -> int:
        return self.context_size or 2 * self.hidden_size

    def validate_choices(self) -> None:
        if self.foresight not in ("none", "word", "sentence"):
            raise ValueError(f"foresight is 'none', 'word' or 'sentence', not {self.foresight!r}")
        if self.location_width and self.location_width % 2 == 0:
            raise ValueError("location_width must be odd, or 0")

    @classmethod
    def talk(cls, **changes: Any) -> ForesightConfig:
        """The talk's model at its full size. Use it with a tokenizer trained with `subwords=0`."""
        sizes = {"embedding_size": 620, "hidden_size": 1000, "decoder_size": 1000, "attention_size": 1000}
        shape = {
            "foresight": "word",
            "null_position": False,
            "location_width": 0,
            "context_size": 0,
            "share_embeddings": False,
        }
        training = {"dropout": 0.0, "word_dropout": 0.0, "translation_weight": 1.0, "method": "refined"}
        return cls(**{**sizes, **shape, **training, **changes})
