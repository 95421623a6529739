"""A system's links, read for scoring and checked against the gold."""

import json
from collections.abc import Sequence

import numpy as np

from ..alignment import Link
from ..errors import InputError
from .gold import GoldPair
from .lines import PathLike, read_lines
from .links import check_inside, parse_link_lines

_FEWEST_PAIRS_TO_JUDGE = 20


def read_predictions(
    path: PathLike, gold: Sequence[GoldPair], gold_path: PathLike, base: int | None = None, swap: bool = False
) -> tuple[list[list[Link]], list[np.ndarray] | None]:
    """The links of each gold pair and, from JSON Lines written with `--matrix`, the matrices."""
    lines = list(read_lines(path))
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
            if rows and any(
                len(rows[number - 1].get(f"{side}_words", pair[side])) != len(pair[side])
                for side in ("source", "target")
            ):  # type: ignore[literal-required]
                raise InputError(
                    f"{path}:{number}: its words are not the gold's; align the gold's text without --segment"
                )
    if not rows or any("matrix" not in row for row in rows):
        return links, None
    try:
        matrices = [np.array(row["matrix"], float) for row in rows]
    except (ValueError, TypeError):
        raise InputError(f"{path}: a matrix is not a table of numbers") from None
    return links, [matrix.T if swap else matrix for matrix in matrices]


def _json_row(path: PathLike, number: int, line: str) -> dict:
    try:
        return dict(json.loads(line or "{}"))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}:{number}: not a JSON object ({error})") from None
