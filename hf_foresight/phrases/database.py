"""DuckDB, which counts and sorts more than fits in memory, and the files that feed it."""

import contextlib
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import duckdb
import numpy as np
import pyarrow

from ..errors import InputError
from ..threads import available_cores

Columns = dict[str, np.ndarray]


@contextlib.contextmanager
def workspace(memory_gb: float) -> Iterator[tuple[duckdb.DuckDBPyConnection, Path]]:
    """A database, and the temporary folder (in TMPDIR) that it spills into."""
    with tempfile.TemporaryDirectory(prefix="hf_foresight-") as folder:
        threads = max(1, min(available_cores(), int(memory_gb * 8)))  # DuckDB asks for 125 MB a thread
        settings = {"memory_limit": f"{memory_gb}GB", "threads": threads, "temp_directory": folder}
        try:
            with duckdb.connect(config={**settings, "autoinstall_known_extensions": False}) as database:  # type: ignore[dict-item]
                database.execute("SET enable_progress_bar = false")
                # It takes a stream for tiny, and would keep that side of a join in memory.
                database.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")
                yield database, Path(folder)
        except InputError:
            raise
        except (duckdb.Error, OSError, RuntimeError) as error:
            cause = str(error).splitlines()[0]
            if "interrupt" in cause.lower():
                raise KeyboardInterrupt from None
            if (
                isinstance(error, duckdb.OutOfMemoryException | duckdb.IOException)
                or "IO Error" in cause
                or "Out of Memory" in cause
            ):
                raise InputError(
                    f"no room to sort in {folder} ({cause}); free the disk, set TMPDIR, or raise --memory"
                ) from None
            raise


def register(database: duckdb.DuckDBPyConnection, name: str, batches: Iterable[Columns]) -> bool:
    """Offer a stream of columns as a table that can be read once. False if the stream is empty."""
    tables = map(pyarrow.record_batch, batches)
    if (first := next(tables, None)) is not None:
        database.register(name, pyarrow.RecordBatchReader.from_batches(first.schema, chain([first], tables)))
    return first is not None


class Spool:
    """Tuples of arrays in a file, to be read any number of times. `rows` sums the lengths of their last axes."""

    def __init__(self, path: Path) -> None:
        self.path, self.rows = path, 0
        self._layouts: list[list[tuple[np.dtype, int, tuple[int, ...]]]] = []
        path.touch()

    def append(self, arrays: Sequence[np.ndarray]) -> None:
        try:
            with open(self.path, "ab") as file:
                file.writelines(np.ascontiguousarray(array).data for array in arrays)
        except OSError as error:
            raise InputError(f"{self.path.parent}: {error.strerror}; free the disk or set TMPDIR") from None
        self._layouts.append([(array.dtype, array.size, array.shape) for array in arrays])
        self.rows += arrays[-1].shape[-1]

    def __len__(self) -> int:
        return len(self._layouts)

    def __iter__(self) -> Iterator[list[np.ndarray]]:
        with open(self.path, "rb") as file:
            for layout in self._layouts:
                yield [np.fromfile(file, dtype, size).reshape(shape) for dtype, size, shape in layout]
