"""Register with transformers when it is imported, before or after this package."""

import importlib
from typing import Any

import wrapt

_CLASSES = (
    ("foresight.config:ForesightConfig", "foresight.model:ForesightModel"),
    ("auto_config:HmmConfig", "auto_model:AlignerModel"),
    ("auto_config:EncoderConfig", "auto_model:AlignerModel"),
    ("auto_config:ClassifierConfig", "auto_model:AlignerModel"),
)


def register_when_imported() -> None:
    wrapt.register_post_import_hook(_register_models, "transformers.models.auto.modeling_auto")
    wrapt.register_post_import_hook(_register_configs, "transformers.models.auto.configuration_auto")
    wrapt.register_post_import_hook(_register_pipeline, "transformers.pipelines")


def _load(location: str) -> Any:
    module, name = location.split(":")
    return getattr(importlib.import_module(f"{__package__}.{module}"), name)


def _register_configs(module: Any) -> None:
    for config, _ in _CLASSES:
        module.AutoConfig.register(_load(config).model_type, _load(config), exist_ok=True)


def _register_models(module: Any) -> None:
    for config, model in _CLASSES:
        module.MODEL_MAPPING.register(_load(config), _Deferred(model), exist_ok=True)


def _register_pipeline(module: Any) -> None:
    from transformers import AutoModel

    module.PIPELINE_REGISTRY.register_pipeline(
        "word-alignment",
        pipeline_class=_load("pipeline:WordAlignmentPipeline"),
        pt_model=AutoModel,
        default={"model": (str(_load("folders:BUILT_IN") / "default"), "main")},
        type="text",
    )


class _Deferred:
    """Stands for a model class. The Auto classes can be imported while `PreTrainedModel` does not exist yet."""

    def __init__(self, location: str) -> None:
        self._location = location
        self.__name__ = location.partition(":")[2]

    def __getattr__(self, name: str) -> Any:
        return getattr(_load(self._location), name)
