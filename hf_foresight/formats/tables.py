"""Bitext in rows: `|||` lines, TSV, CSV, JSON Lines and Parquet."""

import csv
import json
import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

from ..errors import InputError
from .lines import MAX_LINE_LENGTH, PathLike, decoding_problem, open_bytes
from .records import ReadOptions, Record, RowReader, find_sides

logger = logging.getLogger(__name__)

Row = tuple[int, list[str]]  # line number, cells
_SEPARATOR = re.compile(r"(?<![^ \t])\|\|\|(?![^ \t])")
_LINKS = re.compile(r"\s*(?:\d+[-p?]\d+\s*)*")
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+\s*")
_TITLE_ROWS = 5


def bad(line: int, problem: str) -> Record:
    return Record("", "", line, problem)


def read_separated(lines: Iterable[str]) -> Iterator[Record]:
    for number, line in enumerate(lines, 1):
        sides = line.split("|||")
        if len(sides) > 2:
            sides = _SEPARATOR.split(line)
        if problem := decoding_problem(line):
            yield bad(number, problem)
        elif len(sides) == 2:
            yield Record(sides[0].strip(" \t"), sides[1].strip(" \t"), number)
        elif not line.strip():
            yield Record("", "", number)
        else:
            yield bad(number, "more than one ||| separator" if "|||" in line else "no ||| between source and target")


def read_tsv(path: PathLike, lines: Iterable[str], options: ReadOptions) -> Iterator[Record]:
    return _read_table(path, ((number, line.split("\t")) for number, line in enumerate(lines, 1)), options, "tab")


def read_csv(path: PathLike, lines: Iterator[str], options: ReadOptions) -> Iterator[Record]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    head = list(islice(lines, 200))
    if head and re.fullmatch("sep=.", head[0]):  # Excel's own declaration
        delimiter, first_line = head.pop(0)[-1], 2
    else:
        delimiter, first_line = _choose_delimiter(path, head), 1

    def rows() -> Iterator[Row]:
        reader, line = _csv_reader(chain(head, lines), delimiter), first_line
        try:
            for cells in reader:
                yield line, cells
                line = first_line + reader.line_num
        except csv.Error as error:
            raise InputError(f'{path}:{line}: broken quoting ({error}); write a " inside a quoted cell as ""') from None

    return _read_table(path, rows(), options, repr(delimiter), strict=True)


def _csv_reader(lines: Iterable[str], delimiter: str, strict: bool = True) -> Any:
    ended = (line.replace("\r", " ") + "\n" for line in lines)
    return csv.reader(ended, delimiter=delimiter, skipinitialspace=True, strict=strict)


def _choose_delimiter(path: PathLike, head: list[str]) -> str:
    """The delimiter that gives the most rows one width. `csv.Sniffer` is misled by the commas of prose."""

    def fit(delimiter: str) -> tuple[int, bool]:
        rows = [cells for cells in _csv_reader(head, delimiter, strict=False) if len(cells) > 1]
        widths = [len(cells) for cells in rows]
        # In prose a space follows the comma. Between cells it seldom does.
        return max(map(widths.count, set(widths)), default=0), not any(f"{delimiter} " in line for line in head)

    fits = {delimiter: fit(delimiter) for delimiter in "\t;,"}
    best = max(fits, key=fits.__getitem__)
    if fits[best][0] and fits[";"] == fits[","] == fits[best] != fits["\t"]:
        raise InputError(f"{path}: both ; and , could separate the columns; add a header row: source{best}target")
    return best if fits[best][0] else ","


def _read_table(
    path: PathLike, rows: Iterator[Row], options: ReadOptions, delimiter: str, strict: bool = False
) -> Iterator[Record]:
    """With `strict`, a row wider than the first is bad, as it has an unquoted delimiter. TSV allows that if empty."""
    head: list[Row] = []
    for row in rows:
        head.append(row)
        if len(head) > _TITLE_ROWS or sum(bool(cell.strip()) for cell in row[1]) > 1:
            break
    if not head:
        return
    line, first = head[-1]
    try:
        sides = None if options.header is False else find_sides(first, options)
    except InputError as error:
        raise InputError(f"{path}:{line}: {error}") from None
    if sides or options.header:
        logger.info("%s:%d: read as the header", path, line)
        # Above a header, a lone cell is a title. Empty rows below it are pairs.
        head = []
    elif len(first) > 2 and _NUMBER.fullmatch(first[0]) and not _NUMBER.fullmatch(first[1]):
        raise InputError(f"{path}:{line}: the first column holds a number; add a header that names source and target")
    elif strict and not all(_LINKS.fullmatch(cell) for cell in first[2:]):
        raise InputError(f"{path}:{line}: {len(first)} columns; add a header that names source and target")
    source, target = sides or (0, 1)
    width = max(len(first), 2)
    for line, cells in chain(head, rows):
        if problem := decoding_problem("".join(cells)):
            yield bad(line, problem)
        elif not any(cell.strip() for cell in cells):
            yield Record("", "", line)
        elif len(cells) <= max(source, target):
            yield bad(line, f"no {delimiter} between source and target")
        elif not all(_LINKS.fullmatch(cell) and not (strict and cell.strip()) for cell in cells[width:]):
            yield bad(
                line, f"{len(cells)} columns where the first row has {width}; is there a {delimiter} in a sentence?"
            )
        else:
            yield Record(cells[source], cells[target], line)


def read_json_lines(lines: Iterable[str], options: ReadOptions) -> Iterator[Record]:
    sides = RowReader(options)
    for number, line in enumerate(lines, 1):
        try:
            if problem := decoding_problem(line):
                raise InputError(problem)
            yield Record(*sides(json.loads(line, strict=False)), number) if line.strip() else Record("", "", number)
        except InputError as error:
            yield bad(number, str(error))
        except (ValueError, RecursionError) as error:
            yield bad(number, f"not one JSON object a line ({error})")


def read_rows(rows: Iterable[Any], options: ReadOptions) -> Iterator[Record]:
    sides = RowReader(options)
    for number, row in enumerate(rows, 1):
        try:
            yield Record(*sides(row), number)
        except InputError as error:
            yield bad(number, str(error))


def read_parquet(path: PathLike, options: ReadOptions) -> Iterator[Record]:
    import pyarrow.parquet  # slow to import

    with open_bytes(path) as file:
        try:
            batches = pyarrow.parquet.ParquetFile(file).iter_batches(4096)
            yield from read_rows(chain.from_iterable(batch.to_pylist() for batch in batches), options)
        except pyarrow.ArrowException as error:
            raise InputError(f"{path}: not a readable Parquet file ({error})") from None
