"""Phrase tables and dictionaries from Python objects, and the batches that the commands make from files."""

from __future__ import annotations  # or `inspect.signature` would look for `Aligner`, which is not imported

import logging
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from ..batching import batches
from ..errors import InputError
from ..formats.bitext import Bitext
from ..formats.lines import PathLike, in_step
from ..formats.link_arrays import as_line, batches_with_lines, checked_links, pharaoh_text
from ..formats.objects import is_plain_dataset, word_pairs
from ..formats.output import output_file
from ..formats.records import ReadOptions
from ..matrices import Matrices
from ..progress import progress_bar
from ..words import WordPair, is_raw, split_tokens
from .lexicon import Entry, dictionary
from .store import Linked
from .table import PhraseOptions, write_phrase_table
from .tokens import Splitter

if TYPE_CHECKING:
    from ..aligner import Aligner

logger = logging.getLogger(__name__)

_BATCH_PAIRS = 3000
_JUDGED_PAIRS = 200  # for whether text is raw


def extract_phrases(
    pairs: Iterable[Any],
    output: PathLike,
    aligner: Aligner | None = None,
    *,
    links: Iterable[Any] | None = None,
    matrices: Iterable[Any] | None = None,
    hard: bool = False,
    **options: Any,
) -> int:
    """Write a Moses phrase table, compressed if its name says so, and return the number of its lines.

    Args:
        pairs: as `Aligner.align_pairs` takes them.
        aligner, links, matrices: exactly one. The last two have an item for each pair.
        hard: use the aligner's links instead of its matrices.
        options: the fields of `PhraseOptions`.
    """
    settings = PhraseOptions(**options)
    with output_file(output) as file:
        return write_phrase_table(_from_objects(pairs, aligner, links, matrices, hard), file, settings)


def build_lexicon(
    pairs: Iterable[Any],
    aligner: Aligner | None = None,
    *,
    links: Iterable[Any] | None = None,
    matrices: Iterable[Any] | None = None,
    hard: bool = False,
    min_probability: float = 0.01,
    **options: Any,
) -> list[Entry]:
    """A dictionary of words and terms. The arguments are those of `extract_phrases`, with `LEXICON` as defaults."""
    return dictionary(
        _from_objects(pairs, aligner, links, matrices, hard), replace(LEXICON, **options), min_probability
    )


LEXICON = PhraseOptions(max_length=3, min_count=0.5, top_k=10)


def _from_objects(
    pairs: Iterable[Any], aligner: Aligner | None, links: Any, matrices: Any, hard: bool
) -> Iterator[Linked]:
    if sum(given is not None for given in (aligner, links, matrices)) != 1:
        raise InputError("give exactly one of aligner, links and matrices")
    words = word_pairs(_raw_as_text(pairs) if aligner else pairs, aligner.read_options() if aligner else ReadOptions())
    if aligner is not None:
        for batch in batches(words, aligner.model.batch_pairs):
            predicted = aligner.predict(batch)
            yield Linked.from_matrices(batch, predicted, aligner.choose(predicted) if hard else None)
    elif links is not None:
        yield from _with_lines(batches(words, _BATCH_PAIRS), "pairs", map(as_line, links), "links")
    else:
        yield from _with_matrices(words, matrices)


def _raw_as_text(pairs: Any) -> Iterable[Any]:
    """`load_bitext` splits at spaces. If that left punctuation on the words, the rows' text is split instead."""
    rows = iter(pairs)
    head = list(islice(rows, _JUDGED_PAIRS))
    is_loaded = all(
        isinstance(row, Mapping) and {"source", "source_text", "target", "target_text"} <= row.keys() for row in head
    )
    as_text = is_loaded and is_raw([row[side] for row in head for side in ("source", "target")])
    if is_plain_dataset(pairs):  # it stays one, to be read by column
        return pairs.select_columns(["source_text", "target_text"]) if as_text else pairs
    rows = chain(head, rows)
    return ((row["source_text"], row["target_text"]) for row in rows) if as_text else rows


def _with_matrices(pairs: Iterable[WordPair], matrices: Iterable[Any]) -> Iterator[Linked]:
    rows = in_step(["pairs", "matrices"], pairs, ([matrix] for matrix in matrices), unit="items")
    triples: Iterable[Any] = ((*pair, np.asarray(matrix, np.float32)) for pair, (matrix,) in rows)
    for batch in batches(triples, _BATCH_PAIRS):
        arrays = []
        for source, target, matrix in batch:
            shape = len(source), len(target)
            if all(shape) and (matrix.shape != shape or not 0 <= matrix.min() <= matrix.max() <= 1):
                raise InputError("each matrix must be (source words, target words), with probabilities from 0 to 1")
            arrays.append(matrix if all(shape) else np.zeros(shape))
        yield Linked.from_matrices([(row[0], row[1]) for row in batch], Matrices.from_arrays(arrays))


def _with_lines(pairs: Iterable[Any], name: PathLike, lines: Iterable[str], path: PathLike) -> Iterator[Linked]:
    splitters = Splitter(0), Splitter(1)
    for first_line, batch, texts in batches_with_lines(pairs, name, lines, path):
        source, target = (split(batch) for split in splitters)
        shapes = np.stack([source.lengths, target.lengths], 1)
        cells, starts = checked_links(shapes, texts, path, first_line)
        yield Linked(source, target, cells, starts, np.ones(len(cells), np.float32))


def _read(bitext: Bitext) -> Iterator[Any]:
    with progress_bar("reading", total=bitext.estimate_pairs()) as bar:
        for batch in bitext.unsplit(_BATCH_PAIRS):
            yield batch
            bar.update(len(batch))


def from_files(
    bitext: Bitext, links: PathLike | None, aligner: Aligner | None, hard: bool, as_is: bool, check_language: bool
) -> Iterator[Linked]:
    """Raw text is split into words, unless `as_is`, so that `gelesen.` does not become a word."""
    head = [] if as_is or bitext.segment else bitext.peek(_JUDGED_PAIRS)
    if is_raw([split_tokens(side) for record in head for side in record[:2] if isinstance(side, str)]):
        if links:
            raise InputError(
                f"{bitext.path}: the text is not tokenized, so punctuation would be part of its words. Use --model "
                "instead of --links; or --segment, with links from `align --segment`; or --as-is"
            )
        logger.info("%s: the text is not tokenized, so it is split into words (--as-is keeps its tokens)", bitext.path)
        bitext.segment = True
    if aligner is None:
        return _with_lines(_read(bitext), bitext.path, pharaoh_text(str(links)), str(links))

    from ..corpus import map_aligned  # late, since a run from links starts sooner without the models

    def convert(batch: Any) -> Linked:
        return Linked.from_matrices(batch.pairs, batch.matrices, aligner.choose(batch.matrices) if hard else None)

    return map_aligned(aligner, bitext, convert, check_language=check_language)
