"""The one way in for sentence pairs from files: picks the reader, and deals with bad lines."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from ..errors import InputError
from ..names import FORMATS, MAX_WORDS, SPREADSHEETS
from ..words import Sentence, WordPair, lacks_spaces, segment, split_tokens
from . import tables
from .lines import STDIN, PathLike, estimate_lines, extension, is_rereadable, read_lines
from .memories import read_memory
from .parallel import parallel_lines, read_parallel
from .plain import plain_pairs
from .records import ReadOptions, Record

logger = logging.getLogger(__name__)

_BY_EXTENSION = {f".{name}": name for name in FORMATS} | {
    ".ndjson": "jsonl",
    ".json": "jsonl",
    ".xlf": "xliff",
    ".sdlxliff": "xliff",
    ".mqxliff": "xliff",
    ".mxliff": "xliff",
    ".bio": "conll",
    ".iob": "conll",
}
_SPACING_SAMPLE = 20
_REPORTED_LINES = 20


@dataclass
class Bitext:
    """Sentence pairs in one file, or in two. Iterating reads them afresh, lazily, as pairs of word lists.

    Args:
        segment: split raw text into words, instead of splitting at spaces.
        skip_bad: turn a bad line into an empty pair and report it, instead of stopping.
    """

    path: PathLike
    target_path: PathLike | None = None
    options: ReadOptions = field(default_factory=ReadOptions)
    segment: bool = False
    skip_bad: bool = False
    skipped: set[int] = field(default_factory=set, init=False)
    _guessed: str | None = field(default=None, init=False)
    _lines: Iterator[str] | None = field(default=None, init=False)
    _unread: Iterator[Any] | None = field(default=None, init=False)  # `|||` lines or pairs of lines, not yet records
    _started: Iterator[Record] | None = field(default=None, init=False)
    _peeked: int = field(default=0, init=False)

    def __iter__(self) -> Iterator[WordPair]:
        return map(self.words, self.records())

    @property
    def paths(self) -> list[PathLike]:
        return [self.path] if self.target_path is None else [self.path, self.target_path]

    @property
    def format(self) -> str | None:
        """None where only the first line can tell."""
        return self.options.format or self._guessed or _BY_EXTENSION.get(extension(self.path))

    @property
    def is_rereadable(self) -> bool:
        return all(map(is_rereadable, self.paths))

    def estimate_pairs(self) -> int | None:
        """A guess from the file's size and its first lines, for a progress bar's time left."""
        name = self.format
        return estimate_lines(self.path) if self.is_rereadable and name not in ("parquet", "tmx", "xliff") else None

    def sniff(self) -> str | None:
        """The format, by the first line if need be."""
        if self.format is None and self.target_path is None:
            self._guessed, self._lines = _guess_format(self.lines())
        return self.format

    def lines(self) -> Iterator[str]:
        """The file's lines, undecodable ones too, including any that `sniff` has read from a pipe."""
        lines, self._lines = self._lines, None
        return lines or read_lines(self.path, self.options.encoding, keep_undecodable=True)

    def peek(self, count: int) -> list[Record]:
        """The first records, which the next reading yields again, from a pipe too."""
        reader = self._read()
        head = list(islice(reader, count))
        self._started, self._peeked = chain(head, reader), len(head)
        return head

    def records(self) -> Iterator[Record]:
        """The pairs as the file holds them, not yet split into words."""
        unspaced, seen = [0, 0], 0
        records, self._started = self._started or self._read(), None
        for record in records:
            if record.problem:
                record = self.refuse(record, record.problem)
            elif seen < _SPACING_SAMPLE and not self.segment and record.source and record.target:
                seen += 1
                for side, sentence in enumerate(record[:2]):
                    unspaced[side] += isinstance(sentence, str) and lacks_spaces(split_tokens(sentence))
                if max(unspaced) > seen / 2:
                    raise InputError(
                        f"{self.path}:{record.line}: the text has no spaces between its words; add --segment"
                    )
            yield record

    def words(self, record: Record) -> WordPair:
        source, target = record.source, record.target
        split = segment if self.segment else split_tokens
        source = split(source) if isinstance(source, str) else source
        target = split(target) if isinstance(target, str) else target
        if len(source) > MAX_WORDS or len(target) > MAX_WORDS:
            self.refuse(record, too_long(source, target))
            return [], []
        return source, target

    def unsplit(self, size: int) -> Iterator[Any]:
        """Batches of pairs, as lists or `PlainPairs`, where a side that only needs `split_tokens` may still be text."""
        pairs, done = map(self._unsplit, self.records()), 0
        while batch := list(islice(pairs, size)):
            yield batch
            done += len(batch)
            in_bulk = self._unread if self._unread and not self.segment and done >= self._peeked else ()
            while lines := list(islice(in_bulk, size)):
                yield self._in_bulk(lines, done + 1)
                done += len(lines)

    def _in_bulk(self, lines: list[Any], first_line: int) -> Any:
        if self.target_path is None:
            separated, records = lines, tables.read_separated(lines, first_line)
        else:
            separated, records = list(map("|||".join, lines)), read_parallel(lines, self.target_path, first_line)
        return plain_pairs(separated) or list(map(self._unsplit, records))

    def _unsplit(self, record: Record) -> tuple[Sentence, Sentence]:
        source, target, _, problem = record
        if problem:
            return self.refuse(record, problem)[:2]
        return self.words(record) if self.segment or max(len(source), len(target)) > MAX_WORDS else (source, target)

    def refuse(self, record: Record, problem: str) -> Record:
        """Stop at a bad line or, with `skip_bad`, report it and return the empty pair that takes its place."""
        located = self.target_path is not None and problem.startswith(f"{self.target_path}:")
        message = problem if located else f"{self.path}:{record.line}: {problem}"
        if not self.skip_bad:
            raise InputError(f"{message} (--skip-bad gives bad lines an empty result)")
        if record.line not in self.skipped and len(self.skipped) < _REPORTED_LINES:
            logger.warning("skipped %s", message)
        self.skipped.add(record.line)
        return Record("", "", record.line)

    def report_empty(self, count: int) -> None:
        bad = f" ({len(self.skipped):,} of them bad lines)" if self.skipped else ""
        logger.info("%s: pairs with an empty side, and so no links: %s%s", self.path, f"{count:,}", bad)

    def _read(self) -> Iterator[Record]:
        path, options = self.path, self.options
        if options.columns and self.sniff() not in ("tsv", "csv", "jsonl", "parquet"):
            raise InputError(f"{path}: --columns is for TSV, CSV, JSON Lines and Parquet")
        if extension(path) in SPREADSHEETS:
            raise InputError(f"{path}: spreadsheets are not read; save it as CSV in UTF-8")
        if self.target_path is not None:
            if str(path) == str(self.target_path) == STDIN:
                raise InputError("only one of the two files can be stdin")
            self._unread = parallel_lines(path, self.target_path, options)
            return read_parallel(self._unread, self.target_path)
        name = self.format
        if name is not None and name not in FORMATS:
            raise InputError(f"unknown format {name!r}; choose from {', '.join(FORMATS)}")
        if name == "iwslt" or (name is None and extension(path) == ".xml"):
            raise InputError(f"{path}: IWSLT's XML needs the other language's file too; else give --input-format")
        if name == "conll":
            raise InputError(f"{path}: only `project` reads CoNLL, with the translations in a second file")
        if name == "parquet":
            return tables.read_parquet(path, options)
        if name in ("tmx", "xliff"):
            return read_memory(path, options)
        name, lines = self.sniff(), self.lines()
        if name == "jsonl":
            return tables.read_json_lines(lines, options)
        if name == "pipes":
            self._unread = lines
            return tables.read_separated(lines)
        return (tables.read_csv if name == "csv" else tables.read_tsv)(path, lines, options)


def too_long(source: Sentence, target: Sentence) -> str:
    return f"{max(len(source), len(target)):,} words on one side, past the limit of {MAX_WORDS:,}; split the pair"


def _guess_format(lines: Iterator[str]) -> tuple[str, Iterator[str]]:
    """Decide by the first line that has text, so that a caller who writes one line gets its answer."""
    head = []
    for line in lines:
        head.append(line)
        if line.strip():
            break
    first = head[-1].strip(" ") if head else ""
    is_json = first.startswith('{"') and first.endswith("}")
    name = "jsonl" if is_json else "tsv" if "\t" in first and "|||" not in first else "pipes"
    return name, chain(head, lines)
