"""Open files, compressed or not, and read their lines."""

import codecs
import contextlib
import io
import lzma
import os
import sys
import zlib
from collections.abc import Iterable, Iterator
from itertools import chain, zip_longest
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from ..errors import InputError

PathLike = str | Path
STDIN = "-"
COMPRESSIONS = (".gz", ".xz", ".bz2", ".zst")
MAX_LINE_LENGTH = 1 << 22

# The decoder works on whole buffers, so its own error could not name the line. This marks the place instead.
_UNDECODABLE = "\udcff"
codecs.register_error("hf_foresight.mark", lambda error: (_UNDECODABLE, error.end))  # type: ignore[attr-defined]


def extension(path: PathLike) -> str:
    """The last suffix that is no compression's, in lower case."""
    name = Path(str(path).lower())
    return name.with_suffix("").suffix if name.suffix in COMPRESSIONS else name.suffix


@contextlib.contextmanager
def open_bytes(path: PathLike) -> Iterator[IO[bytes]]:
    try:
        if str(path) == STDIN:
            # A stream of our own: a thread that waits in `sys.stdin` would hold its lock at exit.
            with open(sys.stdin.fileno(), "rb", closefd=False) as stdin:
                yield stdin
        else:
            with xopen(path, "rb", threads=0) if Path(path).is_file() else open(path, "rb") as file:
                yield file
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or error}") from None
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"{path}: the compressed file is damaged or cut short ({error})") from None


def read_lines(path: PathLike, encoding: str = "utf-8", keep_undecodable: bool = False) -> Iterator[str]:
    """Lines without their ends. Only LF ends a line: a lone CR or U+2028 inside one would shift a parallel corpus.

    Args:
        keep_undecodable: yield such lines, for the caller to find with `decoding_problem`.
    """
    try:
        "a".encode(encoding)
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}") from None
    with open_bytes(path) as file:
        text = io.TextIOWrapper(file, encoding, errors="hf_foresight.mark", newline="\n")
        number = 0
        try:
            while line := text.readline(MAX_LINE_LENGTH):
                number += 1
                if number == 1 and line[-1] != "\n" and line.count("\r") > 1:
                    raise InputError(f"{path}: its lines end in CR alone; save it with LF or CRLF line ends")
                if len(line) == MAX_LINE_LENGTH:
                    raise InputError(f"{path}:{number}: the line is longer than {MAX_LINE_LENGTH:,} characters")
                if not keep_undecodable and (problem := decoding_problem(line)):
                    raise InputError(f"{path}:{number}: {problem}")
                yield line.rstrip("\r\n").removeprefix("\ufeff")  # files joined by `cat` have marks further in
        except UnicodeError as error:
            raise InputError(f"{path}:{number + 1}: not {encoding} ({error})") from None


def estimate_lines(path: PathLike) -> int:
    """Exact up to 4 MB of text."""
    with open_bytes(path) as file:
        lines = file.read(1 << 22).count(b"\n")
        if not file.read(1):
            return lines
        return lines * os.path.getsize(path) // os.lseek(file.fileno(), 0, os.SEEK_CUR)


def decoding_problem(line: str) -> str | None:
    if _UNDECODABLE in line or "\0" in line:
        return "undecodable bytes; name the file's encoding, such as --encoding cp1252 or utf-16"
    return None


def in_step(names: Iterable[PathLike], *streams: Iterable[Any], unit: str = "lines") -> Iterator[tuple[Any, ...]]:
    """`zip` for files that must be equally long. Blank lines past the end of another file do not count."""
    rows = zip_longest(*streams)
    for number, row in enumerate(rows):
        if None in row:
            lengths = [number] * len(streams)
            for later, extra in enumerate(chain([row], rows), number + 1):
                for at, item in enumerate(extra):
                    if item.strip() if isinstance(item, str) else item:
                        lengths[at] = later
            if max(lengths) > number:
                counts = ", ".join(f"{name} has {length}" for name, length in zip(names, lengths))
                raise InputError(f"the files must have equally many {unit}, but {counts}")
            return
        yield row
