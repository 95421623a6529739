"""Links as new columns of a data set, straight from arrays to Arrow: Python's lists would halve the HMM's speed."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pyarrow
from datasets import Dataset, DatasetDict, IterableDataset, IterableDatasetDict

from .aligner import Aligner
from .errors import InputError
from .formats.records import RowReader
from .matrices import Matrices, chosen_cells
from .words import WordPair

_ROWS_READ = 250
_BATCHES_AT_ONCE = 40  # so that threads seldom wait for `map` to read and write


def align_dataset[Data: (Dataset, DatasetDict, IterableDataset, IterableDatasetDict)](
    dataset: Data, aligner: Aligner | None = None, *, num_proc: int | None = None
) -> Data:
    """The data set with `links` and `alignment_score`, and `source_words` and `target_words` for sides of raw text.

    Args:
        dataset: with rows as `Aligner.align_pairs` takes them.
        aligner: by default the default model.
        num_proc: worker processes of `Dataset.map`, which does the work and caches it. Not for a streamed data set.
            A model on a GPU works in this process.
    """
    aligner = aligner or Aligner.from_pretrained()
    rows = _BATCHES_AT_ONCE * aligner.model.batch_pairs if aligner.threads > 1 else aligner.model.batch_pairs
    options: dict[str, Any] = {"batched": True, "batch_size": rows, "fn_kwargs": {"aligner": aligner}}
    if num_proc and aligner.model.device == "cpu":  # a forked worker cannot use the GPU
        options["num_proc"] = num_proc
    return dataset.with_format("arrow").map(_with_links, **options).with_format(None)


def _with_links(table: pyarrow.Table, aligner: Aligner) -> pyarrow.Table:
    holder, keys = RowReader(aligner.read_options()).locate(table[:1].to_pylist()[0])
    sides = [table.flatten()[f"{holder}.{key}"] if holder else table[key] for key in keys]
    is_raw = [side.type in (pyarrow.string(), pyarrow.large_string(), pyarrow.string_view()) for side in sides]

    def as_columns(given: Any, pairs: Sequence[WordPair], matrices: Matrices) -> pyarrow.RecordBatch:
        cells, starts = chosen_cells(matrices.shapes, aligner.choose(matrices))
        links = pyarrow.ListArray.from_arrays(np.arange(0, cells.size + 1, 2), cells.ravel())
        columns = {
            name: pyarrow.array(words, pyarrow.list_(pyarrow.string()))
            for name, words, wanted in zip(("source_words", "target_words"), zip(*pairs), is_raw)
            if wanted
        }
        columns |= {"links": pyarrow.ListArray.from_arrays(starts, links), "alignment_score": matrices.scores()}
        return pyarrow.record_batch(columns)

    added = pyarrow.Table.from_batches(aligner.map_batches(as_columns, zip(*map(_sentences, sides))))
    for name, column in zip(added.column_names, added.columns):
        if name in table.column_names:
            raise InputError(f"the data set has a column {name!r} already; rename or remove it")
        table = table.append_column(name, column)
    return table


def _sentences(column: pyarrow.ChunkedArray) -> Iterator[Any]:
    """Words come as tuples. The garbage collector's passes over lists would cost a fifth of the time."""
    for start in range(0, len(column), _ROWS_READ):
        rows = column[start : start + _ROWS_READ].combine_chunks()
        if isinstance(rows, pyarrow.ListArray | pyarrow.LargeListArray):
            words, ends = (
                tuple(rows.flatten().to_pylist()),
                accumulate(rows.value_lengths().fill_null(0).to_pylist(), initial=0),
            )
            yield from (words[first:stop] for first, stop in pairwise(ends))
        else:
            yield from rows.to_pylist()
