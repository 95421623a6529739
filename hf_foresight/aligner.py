"""The one way to use any model: text in, alignments out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from . import __version__
from .alignment import Alignment
from .batching import batches
from .errors import InputError
from .folders import BUILT_IN, find_folder, fingerprint, load_model
from .formats.bitext import too_long
from .formats.objects import sentence_pairs
from .formats.output import model_folder
from .formats.records import ReadOptions, RowReader, base_language
from .matrices import Matrices, link_lists, tuple_lists
from .model import Model
from .names import MAX_WORDS
from .offsets import locate_side
from .placeholders import link_twins
from .symmetrize import choose_links
from .threads import available_cores, ordered_map
from .words import Sentence, Span, WordPair, as_words

type BatchFunction[Result] = Callable[[Sequence[Sequence[Any]], Sequence[WordPair], Matrices], Result]


class Aligner:
    """Aligns sentence pairs. A `str` is raw text and is split into words; a list of `str` is words already.

    Args:
        source_lang, target_lang: the direction wanted. A model trained for the other one is transposed.
        threshold: the probability above which a cell is a link. Defaults to the model's.
        method: `threshold`; one direction, `forward` or `reverse`; or a way to merge the two, such as
            `grow-diag-final-and`. Defaults to the model's.
    """

    def __init__(
        self,
        model: Model,
        *,
        source_lang: str | None = None,
        target_lang: str | None = None,
        threshold: float | None = None,
        method: str | None = None,
    ) -> None:
        self.model = model
        own = model.settings
        method = method or (own.method if threshold is None else "threshold")
        self.settings = replace(own, threshold=own.threshold if threshold is None else threshold, method=method)
        if self.settings != own:  # results were measured with the model's own threshold and method
            self.settings.training = {key: value for key, value in own.training.items() if key != "results"}
        self.origin: tuple[str, str, str | None] | None = None  # folder, its fingerprint, device
        self.set_direction(source_lang, target_lang)

    @classmethod
    def from_pretrained(
        cls,
        name: str | Path | None = None,
        *,
        device: str | None = None,
        revision: str | None = None,
        token: str | bool | None = None,
        cache_dir: str | Path | None = None,
        local_files_only: bool = False,
        **settings: Any,
    ) -> Aligner:
        """Load a folder or Hub repository of any kind of model, `"fast"`, or by default the default model."""
        hub_options = {
            "revision": revision,
            "token": token,
            "cache_dir": cache_dir,
            "local_files_only": local_files_only,
        }
        folder = BUILT_IN / "default" if name is None else find_folder(name, **hub_options)
        aligner = cls(load_model(folder, device), **settings)
        aligner.origin = (str(folder), fingerprint(folder), device)
        return aligner

    @classmethod
    def from_encoder(
        cls, name: str, layers: Sequence[int] | None = None, *, device: str | None = None, **settings: Any
    ) -> Aligner:
        """Align with any multilingual encoder on the Hub or in a folder, with no training."""
        from .encoder.model import EncoderModel

        return cls(EncoderModel(name, layers, device=device), **settings)

    def set_direction(self, source_lang: str | None, target_lang: str | None) -> None:
        own = self.model.settings

        def fits(*trained: str | None) -> bool:
            sides = zip((source_lang, target_lang), trained)
            return all(not (asked and has) or base_language(asked) == base_language(has) for asked, has in sides)

        self.source_lang, self.target_lang = source_lang, target_lang
        self.transposes = not fits(own.source_lang, own.target_lang)
        if self.transposes and not fits(own.target_lang, own.source_lang):
            asked = f"{source_lang or '?'}-{target_lang or '?'}"
            raise InputError(f"the model aligns {own.source_lang}-{own.target_lang}, not {asked}")

    def with_direction(self, source_lang: str | None, target_lang: str | None) -> Aligner:
        """Another aligner on the same model."""
        other = Aligner(self.model, source_lang=source_lang, target_lang=target_lang)
        other.settings, other.origin = self.settings, self.origin
        return other

    def align(self, source: Sentence, target: Sentence) -> Alignment:
        pair = RowReader(ReadOptions())((source, target))
        if len(pair[0]) == len(pair[1]) and all(map(_holds_sentences, pair)):
            raise InputError("these lists hold sentences, but a list is one sentence's words; give a list of pairs")
        return next(self.on_batch(self.alignments, [pair]))

    def align_pairs(self, pairs: Iterable[Any], batch_size: int | None = None) -> Iterator[Alignment]:
        """Align lazily and in order.

        Args:
            pairs: `(source, target)`, or mappings with those keys, with language codes, or with `translation`.
            batch_size: how many pairs to read ahead and sort by length. It does not change the links.
        """
        for alignments in self.map_batches(self.alignments, pairs, batch_size):
            yield from alignments

    def map_batches[Result](
        self, function: BatchFunction[Result], pairs: Iterable[Any], size: int | None = None
    ) -> Iterator[Result]:
        """What `function` makes of each batch: of its pairs as given, their words, and their matrices."""
        work = batches(sentence_pairs(pairs, self.read_options()), size or self.model.batch_pairs)
        return ordered_map(partial(self.on_batch, function), work, self.threads)

    def read_options(self) -> ReadOptions:
        """Which keys to take from rows that are keyed by language."""
        own = self if self.source_lang or self.target_lang else self.model.settings
        return ReadOptions(own.source_lang, own.target_lang)

    @property
    def threads(self) -> int:
        """How many batches to run side by side."""
        return available_cores() if self.model.thread_safe else 1

    def oriented(self, pairs: Sequence[WordPair]) -> Sequence[WordPair]:
        """The pairs in the direction that the model was trained for."""
        return [(target, source) for source, target in pairs] if self.transposes else pairs

    def predict(self, pairs: Sequence[WordPair], links: Sequence[Matrices] = ()) -> Matrices:
        """The packed matrices of pairs of word lists.

        Args:
            links: other aligners' links as 0/1 matrices, for a classifier that was trained on such.
        """
        for source, target in pairs:
            if len(source) > MAX_WORDS or len(target) > MAX_WORDS:
                raise InputError(too_long(source, target))
        if len(links) != self.model.link_files:
            raise InputError(f"the model reads {self.model.link_files} files of links, not {len(links)}; see --links")
        given = [matrices.transposed() if self.transposes else matrices for matrices in links]
        matrices = self.model.predict_with(self.oriented(pairs), given)
        matrices = matrices.transposed() if self.transposes else matrices
        link_twins(pairs, matrices)
        return matrices

    def choose(self, matrices: Matrices) -> np.ndarray:
        """A flat boolean array that is true at the links."""
        return choose_links(matrices, self.settings.method, self.settings.threshold)

    def alignments(
        self, given: Sequence[Sequence[Any]], pairs: Sequence[WordPair], matrices: Matrices
    ) -> Iterator[Alignment]:
        """Put the pairs as they were given, their words and their matrices together.

        Each is made only when it is taken. Thousands that wait would double the HMM's time in garbage collection.
        """
        links, scores = link_lists(matrices.shapes, self.choose(matrices)), matrices.scores().tolist()
        # The matrix is a copy, so that one kept result does not keep its whole batch alive.
        return (
            Alignment(list(words[0]), list(words[1]), pair_links, matrix.copy(), score, _text(pair[0]), _text(pair[1]))
            for pair, words, pair_links, matrix, score in zip(given, pairs, links, matrices, scores)
        )

    def located_alignments(
        self, given: Sequence[Sequence[Any]], pairs: Sequence[WordPair], matrices: Matrices
    ) -> Iterator[Alignment]:
        """`alignments` for a caller that will read their offsets, which are found sooner for a whole batch."""
        offsets = [tuple_lists(*locate_side(given, pairs, side)) for side in range(2)]
        return map(_with_offsets, self.alignments(given, pairs, matrices), *offsets)

    def on_batch[Result](self, function: BatchFunction[Result], given: list[tuple[Sentence, Sentence]]) -> Result:
        """One batch of `map_batches`, on the caller's thread."""
        pairs = [(as_words(source), as_words(target)) for source, target in given]
        return function(given, pairs, self.predict(pairs))

    def save_pretrained(self, folder: str | Path) -> None:
        """Write the model, this aligner's threshold and method, and a model card."""
        from .card import write_card

        if self.transposes:
            raise InputError("a model is saved in its own direction; give source_lang and target_lang when loading it")
        own, self.model.settings = self.model.settings, self.settings
        try:
            with model_folder(folder) as staged:
                self.model.save(staged)
                write_card(staged, Path(folder), self.origin and Path(self.origin[0]))
        finally:
            self.model.settings = own

    def push_to_hub(self, repo_id: str, **options: Any) -> str:
        """Upload the model with its card, and return the commit's URL. See `hub.push_folder` for the options."""
        from .hub import push_aligner

        return push_aligner(self.save_pretrained, repo_id, **options)

    def __reduce_ex__(self, protocol: Any) -> Any:
        # As its folder's name, unless that has been deleted or written again.
        if self.origin is None or not Path(self.origin[0]).is_dir() or fingerprint(self.origin[0]) != self.origin[1]:
            return super().__reduce_ex__(protocol)
        settings = {"source_lang": self.source_lang, "target_lang": self.target_lang}
        return _reload, (
            *self.origin,
            __version__,
            {**settings, "threshold": self.settings.threshold, "method": self.settings.method},
        )


def _reload(folder: str, stamp: str, device: str | None, version: str, settings: dict[str, Any]) -> Aligner:
    """The stamp and the version are here to change the hash under which `datasets` caches results."""
    return Aligner.from_pretrained(folder, device=device, **settings)


def _holds_sentences(words: Sentence) -> bool:
    return not isinstance(words, str) and sum(" " in word.strip() for word in words) > len(words) / 2


def _with_offsets(alignment: Alignment, source: list[Span], target: list[Span]) -> Alignment:
    alignment.source_offsets, alignment.target_offsets = source, target
    return alignment


def _text(sentence: Sentence) -> str | None:
    return sentence if isinstance(sentence, str) else None
