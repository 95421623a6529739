"""The trained HMM as a source of matrices."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

from ..errors import InputError
from ..evidence import Evidence, Layout
from ..matrices import Matrices
from ..model import WEIGHTS_FILE, Model, Settings
from ..spelling import Spellings, spell
from ..words import WordPair
from .counts import FREQUENT_WORDS, Counts, estimate
from .emissions import describe_words, word_keys
from .nbest import nbest_matrix
from .posteriors import Inference, infer, lattices
from .table import look_up

_PROJECTIONS = 4
# For each kind of matrix: how the last passes of training infer, and how aligning does.
VARIANTS = {
    "default": (Inference(False), Inference(False, 1)),
    "model1": (Inference(True),) * 2,
    "posterior": (Inference(False),) * 2,
    "nbest": (Inference(False),) * 2,
    "bijective": (Inference(False, _PROJECTIONS),) * 2,
    "symmetric": (Inference(False, _PROJECTIONS, True),) * 2,
}
_DISCOUNT = 0.9  # in new text, a pair of words that was seen once is evidence


def check_variant(variant: str, nbest: int) -> None:
    if variant not in VARIANTS:
        raise InputError(f"unknown kind of matrix {variant!r}; choose from {', '.join(VARIANTS)}")
    if not 1 <= nbest <= 1000:
        raise InputError("an n-best list has from 1 to 1,000 alignments")


class HmmModel(Model):
    model_type = "foresight-hmm"
    batch_pairs = 250  # so that one batch of `Dataset.map` is work for several threads
    thread_safe = True
    layout = Layout(2, 2)

    def __init__(self, counts: Counts, settings: Settings, variant: str = "default", nbest: int = 10) -> None:
        check_variant(variant, nbest)
        self.counts, self.settings, self.variant, self.nbest = counts, settings, variant, nbest
        self.inference = VARIANTS[variant][1]
        self.parameters = estimate(counts, self.inference.model1, _DISCOUNT)

    @classmethod
    def load(cls, folder: Path, config: dict[str, Any], inputs: list[Model], device: str | None) -> HmmModel:
        counts = Counts(**load_file(folder / WEIGHTS_FILE))
        empty = Counts.empty(np.zeros(0, np.int64))
        # The kernels check no bounds.
        fits = all(array.dtype == like.dtype and array.ndim == like.ndim for array, like in zip(counts, empty))
        if not (
            fits
            and counts.leave.shape == counts.arrive.shape == empty.leave.shape
            and len(counts.frequent) <= FREQUENT_WORDS
        ):
            raise ValueError("its arrays have the wrong shapes")
        return cls(counts, Settings.from_config(config), config["variant"], config["nbest"])

    def save(self, folder: Path) -> None:
        save_file(self.counts._asdict(), folder / WEIGHTS_FILE)
        self.write_config(folder, variant=self.variant, nbest=self.nbest)

    def predict(self, pairs: Sequence[WordPair]) -> Matrices:
        return self.predict_spelled(spell(pairs))

    def predict_spelled(self, spellings: Spellings) -> Matrices:
        shapes = np.diff(spellings.starts).reshape(-1, 2)
        if self.variant != "nbest":
            return Matrices.from_directions(
                shapes, *infer(spellings, self.parameters, self.inference, shapes.prod(1).sum())
            )
        facts = describe_words(spellings, self.parameters)
        forward, reverse = [], []
        for pair, shape in enumerate(shapes):
            one, other = lattices(spellings, facts, self.parameters, pair, False)
            forward.append(nbest_matrix(*one, self.nbest).T if shape.all() else np.zeros(shape, np.float32))
            reverse.append(nbest_matrix(*other, self.nbest) if shape.all() else forward[-1])
        return Matrices.from_arrays(forward, reverse)

    def evidence(self, pairs: Sequence[WordPair]) -> Evidence:
        """The posteriors, the lexical score, and how often each word goes without a link."""
        spellings = spell(pairs)
        matrices, facts = self.predict_spelled(spellings), describe_words(spellings, self.parameters)
        planes = np.empty((3, len(matrices.values)), np.float32)
        for pair, (lexical, source_null, target_null) in enumerate(zip(*map(matrices.unpack, planes))):
            one, other = lattices(spellings, facts, self.parameters, pair, False)
            lexical[:], source_null[:], target_null[:] = (
                np.log(other.emissions) / 4,
                5 * other.null[:, None],
                5 * one.null,
            )
        return Evidence(matrices.values, planes[0], matrices.forward, matrices.reverse, *planes[1:])

    def familiarity(self, pairs: Sequence[WordPair]) -> tuple[float, float]:
        def share(side: int) -> float:
            words = [word for pair in pairs for word in pair[side]]
            counts = look_up(self.parameters.lookup, word_keys(spell([(words, words)]))[0]).reshape(2, -1)
            return float((10 * counts[side] > counts[1 - side]).mean())

        return share(0), share(1)
