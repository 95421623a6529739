"""Configs that let `AutoConfig` recognise the models that are no `PreTrainedModel`."""

from transformers import PreTrainedConfig


class HmmConfig(PreTrainedConfig):
    model_type = "foresight-hmm"


class EncoderConfig(PreTrainedConfig):
    model_type = "foresight-encoder"


class ClassifierConfig(PreTrainedConfig):
    model_type = "foresight-classifier"
