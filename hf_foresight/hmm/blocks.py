"""The training corpus, folded once and kept on disk in blocks, so that memory does not grow with it."""

import os
import tempfile
from collections.abc import Iterable
from itertools import islice

import numpy as np

from ..batching import batches
from ..progress import progress_bar
from ..spelling import Spellings, sentence_lengths, spell_lines
from ..words import WordPair, folded_lines

_BLOCK_PAIRS = 500


class Blocks:
    """Use it in a `with` statement. The file lies in TMPDIR, is about as large as the text, and has no name."""

    def __init__(self, pairs: Iterable[WordPair], expected_pairs: int | None = None) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._ends = [0]
        self.sizes: list[int] = []
        self.empty_pairs = 0
        try:
            with progress_bar("reading", total=expected_pairs) as bar:
                for block in batches(pairs, _BLOCK_PAIRS):
                    shapes = sentence_lengths(block)
                    self._file.write(shapes.tobytes() + folded_lines(block).encode("utf-8", "surrogatepass"))
                    self._ends.append(self._file.tell())
                    self.sizes.append(len(block))
                    self.empty_pairs += int((shapes.min(1) == 0).sum())
                    bar.update(len(block))
            self._file.flush()
        except BaseException:
            self._file.close()
            raise

    def __enter__(self) -> Blocks:
        return self

    def __exit__(self, *error: object) -> None:
        self._file.close()

    def read(self, block: int) -> Spellings:
        return spell_lines(*self.read_text(block))

    def read_pairs(self, block: int) -> list[WordPair]:
        text, shapes = self.read_text(block)
        words = iter(text.split("\n"))
        return [(list(islice(words, sources)), list(islice(words, targets))) for sources, targets in shapes]

    def read_text(self, block: int) -> tuple[str, np.ndarray]:
        """The folded words, a line each, and the (pairs, 2) word counts."""
        data = os.pread(self._file.fileno(), self._ends[block + 1] - self._ends[block], self._ends[block])
        shapes = np.frombuffer(data, np.int64, 2 * self.sizes[block])
        return data[shapes.nbytes :].decode("utf-8", "surrogatepass"), shapes.reshape(-1, 2)
