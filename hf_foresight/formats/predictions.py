"""A system's links, checked against the gold or the text that they are for."""

import json
import os
from collections.abc import Sequence
from itertools import islice

import numpy as np

from ..alignment import Link
from ..errors import InputError
from ..words import WordPair
from .bitext import Bitext
from .gold import GoldPair
from .lines import PathLike
from .links import check_inside, link_lines, parse_link_lines

_FEWEST_PAIRS_TO_JUDGE = 20
_COMPARED_PAIRS = 200


def read_predictions(
    path: PathLike, gold: Sequence[GoldPair], gold_path: PathLike, base: int | None = None, swap: bool = False
) -> tuple[list[list[Link]], list[np.ndarray] | None]:
    """The links of each gold pair and, from JSON Lines written with `--matrix`, the matrices."""
    lines = list(link_lines(path))
    links = list(parse_link_lines(path, iter(lines), base or 0))
    while len(links) > len(gold) and not links[-1]:
        links.pop()
    if len(links) < len(gold) and not any(
        pair["sure"] or pair["possible"] or pair["source"] for pair in gold[len(links) :]
    ):
        links += [[]] * (len(gold) - len(links))
    if len(links) != len(gold):
        raise InputError(f"{path} has {len(links)} lines of links, but {gold_path} has {len(gold)} pairs")
    if (
        base is None
        and sum(map(bool, links)) >= _FEWEST_PAIRS_TO_JUDGE
        and all(0 not in link for row in links for link in row)
    ):
        raise InputError(f"{path}: no link has index 0; say whether it counts from 0 or from 1 with --links-base")
    if swap:
        links = [[(source, target) for target, source in row] for row in links]
    rows = (
        [_json_row(path, number, line) for number, line in enumerate(lines[: len(gold)], 1)]
        if lines and lines[0].startswith("{")
        else []
    )
    for number, pair in enumerate(gold, 1):
        if pair["source"] or pair["target"]:
            check_inside(links[number - 1], (pair["source"], pair["target"]), path, number)
            if rows and _has_other_words(rows[number - 1], (pair["source"], pair["target"])):
                raise InputError(
                    f"{path}:{number}: its words are not the gold's; align the gold's text without --segment"
                )
    if not rows or any("matrix" not in row for row in rows):
        return links, None
    try:
        matrices = [np.array(row["matrix"], float) for row in rows]
    except ValueError, TypeError:
        raise InputError(f"{path}: a matrix is not a table of numbers") from None
    return links, [matrix.T if swap else matrix for matrix in matrices]


def check_same_words(path: PathLike, bitext: Bitext, compare: bool = True) -> None:
    """Pharaoh links count spaces. The JSON Lines of `align` list their words, so the first are compared."""
    lines = list(islice(link_lines(path), _COMPARED_PAIRS)) if os.path.isfile(path) else [""]
    if lines and not lines[0].startswith("{"):
        if bitext.segment:
            raise InputError(
                f"{path}: with --segment, links must be a file from `align --segment`; others count spaces"
            )
    elif compare:
        for number, (line, record) in enumerate(zip(lines, bitext.peek(len(lines))), 1):
            pair = bitext.words(record)
            if any(pair) and _has_other_words(_json_row(path, number, line), pair):
                raise InputError(
                    f"{path}:{number}: its words are not those of {bitext.path}; give --segment both to `align` "
                    "and here, or to neither"
                )


def _has_other_words(row: dict, pair: WordPair) -> bool:
    return any(len(row.get(name, words)) != len(words) for name, words in zip(("source_words", "target_words"), pair))


def _json_row(path: PathLike, number: int, line: str) -> dict:
    try:
        return dict(json.loads(line or "{}"))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}:{number}: not a JSON object ({error})") from None
