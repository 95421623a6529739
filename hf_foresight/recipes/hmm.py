"""Train the statistical aligner."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import IO, Any

from ..aligner import Aligner
from ..errors import InputError
from ..formats.objects import word_pairs
from ..formats.records import ReadOptions
from ..hmm.blocks import Blocks
from ..hmm.model import HmmModel
from ..hmm.training import HmmOptions, fit
from ..languages import check_can_go_on
from ..placeholders import has_placeholder, link_twins
from ..progress import progress_bar
from ..renderers import AlignedBatch, Renderer
from ..spelling import spell_lines
from ..threads import ordered_map


def train_hmm(pairs: Iterable[Any], start: Aligner | None = None, **options: Any) -> Aligner:
    """Train on any iterable of pairs, read once, in the forms that `Aligner.align_pairs` takes.

    Args:
        start: an HMM to go on training. The new counts are added to its own.
        options: the fields of `HmmOptions`.
    """
    settings = hmm_options(start, **options)
    languages = ReadOptions(settings.source_lang, settings.target_lang)
    with Blocks(word_pairs(pairs, languages)) as blocks:
        return fit_blocks(blocks, settings, languages, start)


def hmm_options(start: Aligner | None, **options: Any) -> HmmOptions:
    inherited = {"variant": hmm_of(start).variant, "nbest": hmm_of(start).nbest} if start else {}
    return HmmOptions(**{**inherited, **options})


def hmm_of(aligner: Aligner) -> HmmModel:
    if not isinstance(aligner.model, HmmModel):
        raise InputError(f"only an HMM can go on training here, not a model of type {aligner.model.model_type}")
    return aligner.model


def fit_blocks(
    blocks: Blocks, options: HmmOptions, languages: ReadOptions, start: Aligner | None, **record: Any
) -> Aligner:
    """`languages` are those given, or found while the corpus was read."""
    options = replace(options, source_lang=languages.source_lang, target_lang=languages.target_lang)
    if start is not None:
        check_can_go_on(
            start, languages, record.get("data", "the corpus"), blocks.read_pairs(0) if blocks.sizes else []
        )
    return Aligner(fit(blocks, options, hmm_of(start) if start else None, **record))


def align_blocks(
    aligner: Aligner, blocks: Blocks, files: Sequence[IO[bytes]], renderers: Sequence[Renderer], threads: int | None
) -> None:
    """Write the training corpus's links without parsing it again."""

    def render(block: int) -> list[bytes]:
        text, shapes = blocks.read_text(block)
        batch = AlignedBatch(aligner, hmm_of(aligner).predict_spelled(spell_lines(text, shapes)))
        if has_placeholder(text):
            link_twins(blocks.read_pairs(block), batch.matrices)
        return [renderer(batch) for renderer in renderers]

    with progress_bar("aligning", total=sum(blocks.sizes)) as bar:
        for texts, size in zip(ordered_map(render, range(len(blocks.sizes)), threads or aligner.threads), blocks.sizes):
            for file, text in zip(files, texts):
                file.write(text)
            bar.update(size)
