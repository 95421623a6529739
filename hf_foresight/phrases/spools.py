"""Arrays that wait on disk."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ..errors import InputError


class Spool:
    """Tuples of arrays in a file. All tuples have arrays of the same kinds, which differ only in their lengths."""

    def __init__(self, path: Path) -> None:
        self.path, self.bytes = path, 0
        self.lengths: list[list[int]] = []
        self._kinds: list[tuple[tuple[int, ...], np.dtype]] = []

    def append(self, arrays: Sequence[np.ndarray]) -> None:
        try:
            with open(self.path, "ab") as file:
                file.writelines(np.ascontiguousarray(array).data for array in arrays)
                self.bytes = file.tell()
        except OSError as error:
            raise InputError(f"{self.path.parent}: {error.strerror}; free the disk or set TMPDIR") from None
        self.lengths.append(list(map(len, arrays)))
        self._kinds = self._kinds or [(array.shape[1:], array.dtype) for array in arrays]

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[list[np.ndarray]]:
        if self.lengths:
            with open(self.path, "rb") as file:
                for lengths in self.lengths:
                    arrays = self._empty(lengths)
                    for array in arrays:
                        file.readinto(array.data)
                    yield arrays

    def take_all(self) -> list[np.ndarray]:
        """The arrays of each kind, joined. The file is deleted."""
        stops = np.cumsum(self.lengths, 0).tolist()
        arrays = self._empty(stops[-1])
        with open(self.path, "rb") as file:
            for item_stops, lengths in zip(stops, self.lengths):
                for array, stop, length in zip(arrays, item_stops, lengths):
                    file.readinto(array[stop - length : stop].data)
        self.path.unlink()
        return arrays

    def _empty(self, lengths: list[int]) -> list[np.ndarray]:
        return [np.empty((length, *shape), dtype) for length, (shape, dtype) in zip(lengths, self._kinds)]


def spools(folder: Path, name: str, count: int) -> list[Spool]:
    return [Spool(folder / f"{name}-{number}") for number in range(count)]


def deal(to: list[Spool], *arrays: tuple[np.ndarray, np.ndarray]) -> None:
    """Give each spool its piece of each array. An array comes with where its pieces begin, and where the last ends."""
    cut = [(array, cuts.tolist()) for array, cuts in arrays]
    for piece, spool in enumerate(to):
        spool.append([array[cuts[piece] : cuts[piece + 1]] for array, cuts in cut])
