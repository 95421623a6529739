"""`transformers.pipeline("word-alignment")`."""

from collections.abc import Iterator, Mapping, Sized
from functools import partial
from itertools import chain
from typing import Any

from transformers import Pipeline

from .aligner import Aligner
from .alignment import Alignment
from .auto_model import AlignerModel
from .foresight.predictor import ForesightPredictor
from .formats.records import RowReader
from .matrices import Matrices

_SETTINGS = ("source_lang", "target_lang", "threshold", "method")


class WordAlignmentPipeline(Pipeline):
    """Takes `{"source": ..., "target": ...}`, two sentences, or a list, data set or iterator of pairs.

    Returns dicts with the attributes of `Alignment`: a list for a list or a data set, else lazily.
    The settings of `Aligner` can be given when the pipeline is made, or with each call.
    """

    _load_tokenizer: Any = False
    _load_processor = _load_image_processor = _load_feature_extractor = _load_video_processor = _load_tokenizer

    def _sanitize_parameters(self, **options: Any) -> tuple[dict, dict, dict]:
        if unknown := set(options).difference(_SETTINGS):
            raise TypeError(f"unknown option {min(unknown)!r}; choose from {', '.join(_SETTINGS)}, batch_size")
        return {}, options, {}

    def aligner(self, **settings: Any) -> Aligner:
        model: Any = self.model
        inner = model.aligner.model if isinstance(model, AlignerModel) else ForesightPredictor(model)
        return Aligner(inner, **{**self._forward_params, **self._sanitize_parameters(**settings)[1]})

    def __call__(  # type: ignore[override]
        self,
        inputs: Any = None,
        target: Any = None,
        *,
        source: Any = None,
        batch_size: int | None = None,
        **settings: Any,
    ) -> Any:
        # The base class would pad unsorted batches and treat a data set as one example.
        aligner = self.aligner(**settings)
        if target is not None:
            inputs = (inputs if source is None else source, target)
        if target is not None or isinstance(inputs, Mapping | str) or _is_one_pair(inputs):
            return aligner.align(*RowReader(aligner.read_options())(inputs)).to_dict()
        results = chain.from_iterable(
            aligner.map_batches(partial(_dicts, aligner), inputs, batch_size or self._batch_size)
        )
        return list(results) if isinstance(inputs, Sized) else results

    def preprocess(self, input_: Any, **unused: Any) -> Any:
        return input_

    def _forward(self, input_tensors: Any, **settings: Any) -> Any:
        return self(input_tensors, **settings)

    def postprocess(self, model_outputs: Any, **unused: Any) -> Any:
        return model_outputs

    def save_pretrained(self, save_directory: Any, **unused: Any) -> None:  # type: ignore[override]
        """Saves no code, so the folder never needs `trust_remote_code`."""
        self.aligner().save_pretrained(save_directory)

    def push_to_hub(self, repo_id: str, **options: Any) -> str:  # type: ignore[override]
        return self.aligner().push_to_hub(repo_id, **options)


def _dicts(aligner: Aligner, given: Any, pairs: Any, matrices: Matrices) -> Iterator[dict[str, Any]]:
    return map(Alignment.to_dict, aligner.located_alignments(given, pairs, matrices))


def _is_one_pair(inputs: Any) -> bool:
    if not isinstance(inputs, tuple | list) or len(inputs) != 2:
        return False
    return any(isinstance(side, str) for side in inputs) or (
        isinstance(inputs, tuple) and all(isinstance(side, list) for side in inputs)
    )
