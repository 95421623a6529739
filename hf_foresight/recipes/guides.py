"""Guides for training: a teacher's matrices, computed once and stored sparsely, or links from a file."""

import hashlib
import logging
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow
import torch
from datasets import Dataset, config

from .. import __version__
from ..aligner import Aligner
from ..batching import batches
from ..errors import InputError
from ..formats.link_arrays import linked_batches, pharaoh_text
from ..formats.output import output_file
from ..matrices import Matrices, chosen_cells
from ..progress import progress_bar
from ..ranks import gather, shared_map, world_size
from ..threads import available_cores
from ..words import WordPair
from .corpus import Corpus
from .hmm import train_hmm

logger = logging.getLogger(__name__)

_LEAST_WEIGHT = 0.02
_SCHEMA = pyarrow.schema(
    [("links", pyarrow.list_(pyarrow.list_(pyarrow.int32(), 2))), ("weights", pyarrow.list_(pyarrow.float32()))]
)
# Cautious estimates for the default model, so that the choice is the same on every run.
_WORDS_A_SECOND_AND_CORE, _WORDS_A_SECOND_ON_A_GPU, _LOADING_SECONDS = 1000, 20_000, 60
_SHARE_FOR_THE_TEACHER, _SECONDS_WITHOUT_A_LIMIT = 1 / 3, 1800


def choose_teacher(name: str, pairs: Iterable[WordPair], words: int, max_minutes: float | None) -> tuple[str, Aligner]:
    """`auto` is the default model if it has the time and understands the text, else an HMM trained on `pairs`."""
    if name == "auto":
        objection, teacher = _try_default(pairs, words, max_minutes)
        objection = next(filter(None, gather(objection)), None)
        if teacher and not objection:
            logger.info("teacher: the default model")
            return "default", teacher
        logger.info("teacher: an HMM trained on the corpus, since the default model %s", objection)
    elif name != "hmm":
        return name, Aligner.from_pretrained(name)
    return "hmm", train_hmm(pairs)


def _try_default(pairs: Iterable[WordPair], words: int, max_minutes: float | None) -> tuple[str | None, Aligner | None]:
    rate = _WORDS_A_SECOND_ON_A_GPU if torch.cuda.is_available() else _WORDS_A_SECOND_AND_CORE * available_cores()
    seconds = _LOADING_SECONDS + words / rate / world_size()
    if seconds > (60 * max_minutes * _SHARE_FOR_THE_TEACHER if max_minutes else _SECONDS_WITHOUT_A_LIMIT):
        return f"could need {seconds / 60:,.0f} min", None
    try:
        teacher = Aligner.from_pretrained()
    except InputError:
        return "cannot be loaded", None
    sample = next(batches((pair for pair in pairs if pair[0] and pair[1]), 100))
    return (
        "does not seem to know these languages" if np.median(teacher.predict(sample).scores()) < 0.55 else None
    ), teacher


def teach(teacher: Aligner, pairs: Sequence[WordPair], hard: bool) -> Matrices:
    matrices = teacher.predict(pairs)
    if hard:
        matrices.values = teacher.choose(matrices).astype(np.float32)
    return matrices


def guides_from_teacher(corpus: Corpus, teacher: Aligner, hard: bool, scratch: Path) -> Dataset:
    """A saved teacher's guides are kept in the cache of `datasets`. All ranks share the work."""
    path = scratch / "guides.arrow"
    if teacher.origin:
        key = f"{__version__} {corpus.digest} {teacher.origin[1]} {teacher.transposes} {hard}"
        path = Path(
            config.HF_DATASETS_CACHE, "hf_foresight", f"guides-{hashlib.sha256(key.encode()).hexdigest()[:24]}.arrow"
        )
    if all(gather(path.exists())):
        logger.info("reusing the teacher's matrices in %s", path)
        return Dataset.from_file(str(path))
    work = batches(corpus, teacher.model.batch_pairs)
    return _write(
        path, shared_map(lambda pairs: _sparse(teach(teacher, pairs, hard)), work, teacher.threads), len(corpus.table)
    )


def guides_from_links(corpus: Corpus, name: str, links_path: str, scratch: Path) -> Dataset:
    linked = linked_batches(corpus, name, pharaoh_text(links_path), links_path)
    tables = (_table(cells, starts, np.ones(len(cells), np.float32)) for _, cells, starts in linked)
    return _write(scratch / "guides.arrow", tables, len(corpus.table))


def _sparse(matrices: Matrices) -> pyarrow.RecordBatch:
    kept = matrices.values > _LEAST_WEIGHT
    cells, starts = chosen_cells(matrices.shapes, kept)
    return _table(cells, starts, matrices.values[kept])


def _table(cells: np.ndarray, starts: np.ndarray, weights: np.ndarray) -> pyarrow.RecordBatch:
    columns = pyarrow.FixedSizeListArray.from_arrays(cells.ravel(), 2), weights
    return pyarrow.record_batch(
        [pyarrow.ListArray.from_arrays(starts.astype(np.int32), column) for column in columns], schema=_SCHEMA
    )


def _write(path: Path, tables: Iterable[pyarrow.RecordBatch], pairs: int) -> Dataset:
    path.parent.mkdir(parents=True, exist_ok=True)
    tag = uuid.uuid4().hex  # ranks may or may not share a disk, so each writes the whole file
    with (
        output_file(path, tag) as file,
        pyarrow.ipc.new_stream(file, _SCHEMA) as writer,
        progress_bar("guides", total=pairs) as bar,
    ):
        for table in tables:
            writer.write_batch(table)
            bar.update(len(table))
    return Dataset.from_file(str(path))
