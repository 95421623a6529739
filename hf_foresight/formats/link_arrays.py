"""Links in bulk, as arrays. `links.py` parses line by line, which is too slow for millions."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import numpy as np

from ..batching import batches
from ..errors import InputError
from ..names import MAX_WORDS
from ..words import WordPair
from .lines import PathLike, in_step, read_lines
from .links import Sides, check_inside, is_giza, parse_link_line, parse_link_lines

_PLAIN = re.compile(r"(?:[0-9]{1,9}-[0-9]{1,9}(?![0-9])|[ \n])*+")


def pharaoh_text(path: PathLike) -> tuple[Iterator[str], bool]:
    """A line for each pair of any file that `read_links` takes, and whether it is an A3 file."""
    lines = read_lines(path)
    head = list(islice(lines, 1))
    if not any(map(is_giza, head)):
        return chain(head, lines), False
    return map(as_line, parse_link_lines(path, chain(head, lines))), True


def as_line(links: Iterable[Sequence[int]]) -> str:
    return " ".join([f"{source}-{target}" for source, target in links])


def parse_lines(lines: Sequence[str], path: PathLike, first_line: int) -> tuple[np.ndarray, np.ndarray]:
    """(links, 2) cells, and the index of each one's line."""
    text = "\n".join(lines)
    if not _PLAIN.fullmatch(text):
        lines = [as_line(parse_link_line(line, path, number)) for number, line in enumerate(lines, first_line)]
        text = "\n".join(lines)
    counts = [line.count("-") for line in lines]
    cells = np.fromstring(text.replace("-", " "), np.int64, 2 * sum(counts), sep=" ").reshape(-1, 2)
    return cells, np.repeat(np.arange(len(lines)), counts)


def linked_batches(
    pairs: Iterable[WordPair], name: PathLike, lines: Iterable[str], path: PathLike
) -> Iterator[tuple[list[WordPair], np.ndarray, np.ndarray]]:
    """Join a corpus with its lines of links: pairs, their sorted and distinct cells, and where each pair's start."""
    first_line = 1
    for rows in batches(((*pair, line) for pair, line in in_step([name, path], map(Sides._make, pairs), lines)), 1000):
        batch = [(row[0], row[1]) for row in rows]
        # An empty or skipped pair has no links, whatever its line says.
        cells, owners = parse_lines([row[2] if row[0] or row[1] else "" for row in rows], path, first_line)
        outside = (cells >= np.array([(len(source), len(target)) for source, target in batch])[owners]).any(1)
        for at in np.flatnonzero(outside)[:1]:
            check_inside([cells[at].tolist()], batch[owners[at]], path, first_line + owners[at])
        keys = np.sort(owners << 40 | cells[:, 0] << 20 | cells[:, 1])
        keys = keys[np.diff(keys, prepend=-1) > 0]
        cells = (np.stack([keys >> 20, keys], 1) & 0xFFFFF).astype(np.int32)
        yield batch, cells, np.searchsorted(keys >> 40, np.arange(len(batch) + 1))
        first_line += len(batch)


def with_links(pairs: Iterable[WordPair], name: PathLike, path: PathLike) -> Iterator[tuple[WordPair, np.ndarray]]:
    """Each pair with its (links, 2) array from a file, checked against it."""
    for batch, cells, starts in linked_batches(pairs, name, pharaoh_text(path)[0], path):
        yield from zip(batch, np.split(cells, starts[1:-1]))


def read_directions(forward: PathLike, reverse: PathLike, swap_reverse: bool) -> Iterator[tuple[int, Any, Any]]:
    """Batches of both directions' links: the number of pairs, and `parse_lines` of each, source first.

    The second of two A3 files always has the target first.
    """
    (one, _), (other, is_a3) = pharaoh_text(forward), pharaoh_text(reverse)
    first_line = 1
    for rows in batches(in_step([forward, reverse], one, other), 1000):
        parsed = [parse_lines(lines, path, first_line) for lines, path in zip(zip(*rows), (forward, reverse))]
        for path, (cells, owners) in zip((forward, reverse), parsed):
            for at in np.flatnonzero(cells.max(1, initial=0) >= MAX_WORDS)[:1]:
                raise InputError(f"{path}:{first_line + owners[at]}: an index is past the limit of {MAX_WORDS:,} words")
        yield len(rows), parsed[0], (parsed[1][0][:, ::-1], parsed[1][1]) if swap_reverse or is_a3 else parsed[1]
        first_line += len(rows)


def check_counts_words(path: PathLike) -> None:
    """With --segment, links must count words. Only the JSON Lines of `align --segment` are known to."""
    if not os.path.isfile(path) or not next(read_lines(path), "{").startswith("{"):
        raise InputError(f"{path}: with --segment, links must be a file from `align --segment`; others count spaces")
