"""Gold alignments: three-column TSV, Pharaoh, RWTH's `SENT:` blocks, NAACL 2003 and GIZA++'s A3."""

import logging
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import TypedDict

from ..alignment import Link
from ..errors import InputError
from ..words import WordPair, split_tokens
from .bitext import Bitext
from .lines import PathLike, in_step, read_lines
from .links import LinkLine, check_inside, is_giza, parse_giza, parse_links, shifted
from .parallel import NUMBERED_SENTENCE
from .records import ReadOptions, find_sides
from .tables import has_links

logger = logging.getLogger(__name__)

_NAACL_LINK = re.compile(r"\s*(\d{1,9})\s+(\d{1,9})\s+(\d{1,9})(?:\s+([SPsp]))?(?:\s+[\d.]+)?\s*")
_RWTH_LINK = re.compile(r"\s*([SP])\s+(-?\d{1,9})\s+(-?\d{1,9})\s*")
_RWTH_SENTENCE = re.compile(r"\s*SENT:\s*(\d{1,9})\s*")
_ONLY_LINKS = re.compile(r"(?:\s*\d+[-p?]\d+)++\s*")
_MAX_PAIRS = 1_000_000


class GoldPair(TypedDict):
    """The words are empty where the gold came without its text."""

    source: list[str]
    target: list[str]
    sure: list[Link]
    possible: list[Link]  # those that are not sure


def read_gold(
    path: PathLike,
    source: PathLike | Bitext | None = None,
    target: PathLike | None = None,
    *,
    base: int | None = None,
    encoding: str = "utf-8",
    options: ReadOptions | None = None,
) -> list[GoldPair]:
    """Read any of the forms, told apart by their first line.

    Args:
        source, target: the sentences, for forms that hold only links. `source` alone may be any bitext file.
        base: 0 or 1, where the indices start. By default the form says it, or else the links must show it.
        options: for a TSV, whether it has a header, and the order of the languages that the header names.
    """
    lines = list(read_lines(path, encoding))
    first = next((line for line in lines if line.strip()), None)
    if first is None:
        raise InputError(f"{path}: the file is empty")
    text = Bitext(source, target, ReadOptions(encoding=encoding)) if isinstance(source, str | Path) else source
    pairs: list[WordPair] | None = list(text) if text else None
    if is_giza(first):
        alignments = list(parse_giza(path, iter(lines)))
        pairs = pairs or [(alignment.source, alignment.target) for alignment in alignments]
        rows = [LinkLine(alignment.links, [], alignment.line) for alignment in alignments]
    elif _RWTH_SENTENCE.fullmatch(first):
        rows = _shift(path, _read_rwth(path, lines), base or 0)
    elif _NAACL_LINK.fullmatch(first):
        rows = _read_naacl(path, lines, _sentence_numbers(text.path, text.options.encoding) if text else None, base)
    else:
        if _is_three_columns(lines):
            pairs, rows = _read_tsv(path, lines, options or ReadOptions())
        else:
            rows = [parse_links(line, path, number) for number, line in enumerate(lines, 1)]
        rows = _shift(path, rows, _index_base(path, rows, pairs) if base is None else base)
    return _join(path, rows, text.path if text else path, pairs)


def _shift(path: PathLike, rows: list[LinkLine], base: int) -> list[LinkLine]:
    return [
        LinkLine(shifted(sure, base, path, line), shifted(other, base, path, line), line) for sure, other, line in rows
    ]


def find_gold(bitext: Bitext, gold_path: PathLike | None, base: int | None) -> list[GoldPair] | None:
    """The gold of a bitext: from `gold_path`, else from its own third column if that holds links."""
    encoding = bitext.options.encoding
    if gold_path is not None:
        return read_gold(gold_path, bitext, base=base, encoding=encoding, options=bitext.options)
    if bitext.target_path is not None or not bitext.is_rereadable or bitext.format not in (None, "tsv"):
        return None
    head = [line.split("\t") for line in islice(read_lines(bitext.path, encoding, keep_undecodable=True), 10)]
    if not any(has_links(cells[2:]) for cells in head):
        return None
    if bitext.options.columns:
        raise InputError(f"{bitext.path}: holds gold links, so its header must name source and target, not --columns")
    if bitext.segment:
        raise InputError(f"{bitext.path}: its gold links count its spaces, so it cannot be read with --segment")
    return read_gold(bitext.path, base=base, encoding=encoding, options=bitext.options)


def _is_three_columns(lines: list[str]) -> bool:
    return any(line.count("\t") >= 2 and line.strip() and not _ONLY_LINKS.fullmatch(line) for line in lines[:10])


def _join(path: PathLike, rows: list[LinkLine], text_path: PathLike, pairs: list[WordPair] | None) -> list[GoldPair]:
    """Blank lines at the end are no pairs. Scoring allows for that, as one may have been a pair without links."""
    pairs = [([], [])] * len(rows) if pairs is None else pairs
    has_text = any(pair[0] or pair[1] for pair in pairs)
    while pairs and not any(pairs[-1]):
        pairs.pop()
    while len(rows) > len(pairs) and not (rows[-1].sure or rows[-1].possible):
        rows.pop()
    if not has_text:
        pairs = [([], [])] * len(rows)
    gold: list[GoldPair] = []
    for pair, row in in_step([text_path, path], pairs, rows, unit="pairs"):
        if has_text:
            check_inside(row.sure + row.possible, pair, path, row.line)
        sure, possible = sorted(set(row.sure)), sorted(set(row.possible) - set(row.sure))
        gold.append({"source": list(pair[0]), "target": list(pair[1]), "sure": sure, "possible": possible})
    return gold


def _read_tsv(path: PathLike, lines: list[str], options: ReadOptions) -> tuple[list[WordPair], list[LinkLine]]:
    table = [line.split("\t") for line in lines]
    top = next(at for at, cells in enumerate(table) if sum(map(bool, cells)) > 1)
    own = None if options.header is False or has_links(table[top]) else find_sides(table[top], ReadOptions())
    columns, is_swapped, start = [0, 1, 2, None], False, top + 1 if own or options.header else 0
    if own:
        columns = [*own, *_link_columns(path, table[top:], own)]
        is_swapped = find_sides(table[top], options) == own[::-1]
    pairs: list[WordPair] = []
    rows = []
    for number, cells in enumerate(table[start:], start + 1):
        if len(cells) == 1 and cells[0].strip():
            raise InputError(f"{path}:{number}: expected source, target and links, separated by tabs")
        if not own and has_links(cells[3:]):
            raise InputError(f"{path}:{number}: two columns hold links; add a header: source, target, sure, possible")
        source, target, sure, more = (cells[at] if at is not None and at < len(cells) else "" for at in columns)
        row = parse_links(f"{sure} {more.replace('-', 'p')}".strip(), path, number)
        if is_swapped:
            source, target = target, source
            row = LinkLine([(b, a) for a, b in row.sure], [(b, a) for a, b in row.possible], number)
        pairs.append((split_tokens(source), split_tokens(target)))
        rows.append(row)
    return pairs, rows


def _link_columns(path: PathLike, table: list[list[str]], sides: tuple[int, int]) -> tuple[int | None, int | None]:
    """The columns of the sure and of the possible links, in a table that starts with its header."""
    names = {at: name.strip().lower() for at, name in enumerate(table[0]) if at not in sides}
    possible = next((at for at, name in names.items() if "poss" in name), None)
    others = [at for at in names if at != possible] or [len(table[0])]
    linked = [at for at in others if any(has_links(cells[at : at + 1]) for cells in table)] or others[-1:]
    sure = [at for at in linked if re.search("gold|sure|ref", names.get(at, ""))] or linked
    if len(sure) > 1:
        raise InputError(f"{path}: {' and '.join(names[at] for at in sure)} all hold links; name the right one `gold`")
    return sure[0], possible


def _index_base(path: PathLike, rows: Sequence[LinkLine], pairs: Sequence[WordPair] | None) -> int:
    """An index 0 proves base 0. One equal to a sentence's length proves base 1, as do many pairs without a 0."""
    linked = [(at, row.sure + row.possible) for at, row in enumerate(rows) if row.sure or row.possible]
    if not linked or any(0 in link for _, links in linked for link in links):
        return 0
    reaches_the_end = pairs is not None and any(
        at < len(pairs) and (source == len(pairs[at][0]) or target == len(pairs[at][1]))
        for at, links in linked
        for source, target in links
    )
    if not reaches_the_end and len(linked) < 20:
        raise InputError(f"{path}: no link has index 0; say whether it counts from 0 or from 1 with --gold-base")
    logger.info("%s: read as counting from 1", path)
    return 1


def _read_rwth(path: PathLike, lines: list[str]) -> list[LinkLine]:
    rows: list[LinkLine] = []
    for number, line in enumerate(lines, 1):
        if sentence := _RWTH_SENTENCE.fullmatch(line):
            if not rows:
                first_number = int(sentence[1])
            if int(sentence[1]) != first_number + len(rows):
                raise InputError(f"{path}:{number}: expected SENT: {first_number + len(rows)}")
            rows.append(LinkLine([], [], number))
        elif link := _RWTH_LINK.fullmatch(line):
            if "-" in line:
                logger.warning("%s:%d: left out the broken link %r", path, number, line.strip())
            else:
                (rows[-1].sure if link[1] == "S" else rows[-1].possible).append((int(link[2]), int(link[3])))
        elif line.strip():
            raise InputError(f"{path}:{number}: expected 'SENT: n', 'S i j' or 'P i j'")
    return rows


def _sentence_numbers(source: PathLike, encoding: str) -> list[int] | None:
    matches = [NUMBERED_SENTENCE.fullmatch(line) for line in read_lines(source, encoding) if line.strip()]
    return [int(match[1]) for match in matches if match] or None


def _read_naacl(path: PathLike, lines: list[str], numbers: list[int] | None, base: int | None) -> list[LinkLine]:
    rows: dict[int, LinkLine] = {}
    for number, line in enumerate(lines, 1):
        if link := _NAACL_LINK.fullmatch(line):
            sentence, source, target = map(int, link.groups()[:3])
            if sentence > _MAX_PAIRS or (numbers and sentence not in rows and sentence not in numbers):
                raise InputError(f"{path}:{number}: there is no sentence {sentence}")
            row = rows.setdefault(sentence, LinkLine([], [], number))
            if base == 0 or (source and target):  # from 1, 0 is NULL
                (row.possible if link[4] in ("P", "p") else row.sure).append(
                    (source - (base != 0), target - (base != 0))
                )
        elif line.strip():
            raise InputError(f"{path}:{number}: expected 'sentence source target S|P'")
    if numbers is None:
        # Counted from 1, a missing number is a pair without links. Other numberings skip numbers freely.
        numbers = list(range(1, max(rows) + 1)) if 0 < min(rows) < 10 else sorted(rows)
    return [rows.get(sentence, LinkLine([], [], 0)) for sentence in numbers]
