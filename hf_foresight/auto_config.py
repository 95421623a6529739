"""Configs that let `AutoConfig` recognise the models that are no `PreTrainedModel`. They carry `config.json` as it is."""

from transformers import PreTrainedConfig


class HmmConfig(PreTrainedConfig):
    model_type = "foresight-hmm"


class EncoderConfig(PreTrainedConfig):
    model_type = "foresight-encoder"


class ClassifierConfig(PreTrainedConfig):
    model_type = "foresight-classifier"
