"""Align whole files: streamed, in order, over threads and ranks, and resumable."""

import contextlib
import glob
import hashlib
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

from . import __version__
from .aligner import Aligner
from .alignment import Alignment
from .batching import batches_until_pauses, with_pauses
from .errors import InputError
from .folders import fingerprint
from .formats.bitext import Bitext
from .formats.lines import PathLike, in_step
from .formats.link_arrays import with_links
from .formats.links import check_inside, read_links
from .formats.output import is_stream, output_file, partial_path
from .formats.records import Record
from .languages import check_languages
from .matrices import Matrices, link_cells
from .progress import progress_bar
from .ranks import gather, rank, shared_map, world_size
from .renderers import AlignedBatch, Renderer
from .spelling import sentence_lengths
from .words import WordPair

logger = logging.getLogger(__name__)


def map_aligned[Result](
    aligner: Aligner,
    bitext: Bitext,
    function: Callable[[AlignedBatch], Result],
    link_paths: Sequence[PathLike] = (),
    check_language: bool = True,
    skip: int = 0,
) -> Iterator[Result]:
    """Align a file batch by batch, and yield what `function` makes of each, in order.

    Args:
        link_paths: other aligners' links, for a classifier that reads them.
        skip: how many pairs to pass over.
    """
    records: Iterable[Any] = bitext.records()
    if link_paths:
        rows = enumerate(in_step([bitext.path, *link_paths], records, *map(read_links, link_paths)), 1)
        records = ((*record, number, links) for number, (record, *links) in rows)
    records = islice(records, skip, None)
    if not bitext.is_rereadable and world_size() == 1:
        records = with_pauses(records)
    work = batches_until_pauses(records, aligner.model.batch_pairs)
    first = next(filter(None, work), None)
    if first is None:
        return
    if bitext.options.source_lang and bitext.options.target_lang:  # given, or found in the file
        aligner.set_direction(bitext.options.source_lang, bitext.options.target_lang)
    if check_language:
        check_languages(aligner, bitext.path, (bitext.words(Record(*record[:4])) for record in first))

    def align(batch: list[Any]) -> tuple[Result, int, int]:
        pairs = [bitext.words(Record(*record[:4]) if link_paths else record) for record in batch]
        given = [
            link_matrices(pairs, [(row[4], row[5][at]) for row in batch], path) for at, path in enumerate(link_paths)
        ]
        matrices = aligner.predict(pairs, given)
        empty = int((matrices.shapes.min(1) == 0).sum())
        return function(AlignedBatch(aligner, matrices, pairs, batch)), len(pairs), empty

    empty_pairs = 0
    with progress_bar("aligning", initial=skip, total=bitext.estimate_pairs()) as bar:
        for result, count, empty in shared_map(align, chain([first], work), aligner.threads):
            yield result
            bar.update(count)
            empty_pairs += empty
    if empty_pairs:
        bitext.report_empty(empty_pairs)


def link_matrices(pairs: Sequence[WordPair], numbered_links: Sequence[tuple[int, Any]], path: PathLike) -> Matrices:
    """0/1 matrices from lines of a file of links."""
    links: list[Any] = [pair_links if any(pair) else [] for pair, (_, pair_links) in zip(pairs, numbered_links)]
    for pair, pair_links, (line, _) in zip(pairs, links, numbered_links):
        check_inside(pair_links, pair, path, line)
    shapes = sentence_lengths(pairs)
    values = link_cells(shapes, links).astype("float32")
    return Matrices(shapes, values, values, values)


def given_alignments(bitext: Bitext, links_path: PathLike) -> Iterator[Alignment]:
    """A file of links as alignments with 0/1 matrices."""
    for (source, target), cells in with_links(bitext, bitext.path, links_path):
        links = [(row, column) for row, column in cells.tolist()]
        matrices = link_matrices([(source, target)], [(0, links)], links_path)
        yield Alignment(list(source), list(target), links, next(iter(matrices)), float(matrices.scores()[0]))


def write_aligned(
    aligner: Aligner,
    bitext: Bitext,
    outputs: Sequence[tuple[PathLike | None, Renderer]],
    link_paths: Sequence[PathLike] = (),
    check_language: bool = True,
    resume: bool = False,
    run: str = "",
) -> None:
    """Write line n of each output for pair n. The first rank writes.

    Args:
        resume: go on from where a killed run with the same input stopped.
        run: describes the model and the options, so that only the same run is resumed.
    """
    paths = [path for path, _ in outputs]
    resumable = bitext.is_rereadable and not any(map(is_stream, paths))
    if resume and not resumable:
        raise InputError("--resume needs files to read and files to write, not pipes")
    identity = f"{__version__} {run} {fingerprint(*bitext.paths, *link_paths)}" if resumable else ""
    tag = hashlib.sha256(identity.encode()).hexdigest()[:16] if resumable else None
    done = gather(
        _keep_whole_lines([partial_path(str(path), str(tag)) for path in paths]) if resume and not rank() else 0
    )[0]
    if resume:
        logger.info("resuming after %s pairs", f"{done:,}")
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(output_file(path, tag, resume)) for path in paths if rank() == 0]

        def render(batch: AlignedBatch) -> list[bytes]:
            return [renderer(batch) for _, renderer in outputs]

        for texts in map_aligned(aligner, bitext, render, link_paths, check_language, done):
            for file, text in zip(files, texts):
                file.write(text)
                file.flush()
    for path in paths if resumable and rank() == 0 else ():
        written = Path(str(path)).resolve()
        for stale in written.parent.glob(
            partial_path(glob.escape(written.name), "?" * 16).name
        ):  # of other killed runs
            stale.unlink()


def _keep_whole_lines(partials: list[Path]) -> int:
    """Cut the partial outputs to the lines that all of them hold whole, and return that number."""
    counts = []
    for partial in partials:
        partial.touch()
        with open(partial, "rb") as file:
            counts.append(sum(line.endswith(b"\n") for line in file))
    for partial in partials:
        with open(partial, "r+b") as file:
            file.truncate(sum(map(len, islice(file, min(counts)))))
    return min(counts)
