"""Draw alignments: an HTML page with the worst pairs first, or one pair as SVG."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..errors import InputError
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_input(parser)
    options.add_model(parser)
    parser.add_argument("-o", "--output", metavar="OUT", help="a .html or .svg file; default: HTML on stdout")
    parser.add_argument("--links", metavar="FILE", help="draw these links, instead of a model's")
    parser.add_argument("--gold", metavar="FILE", help="gold to overlay; a three-column TSV as INPUT is its own")
    parser.add_argument("--gold-base", type=int, choices=(0, 1), help="where its indices start; default: as they show")
    parser.add_argument("--limit", type=options.positive(int), default=50, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--pairs", type=options.positive(int), nargs="+", metavar="N", help="show these, counted from 1"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ..formats.gold import find_gold
    from ..formats.lines import extension
    from ..formats.output import check_distinct, output_file
    from ..page import Shown, html_page, worst

    if extension(arguments.output or "") in (".png", ".jpg", ".jpeg", ".pdf", ".eps"):
        raise InputError(f"{arguments.output}: write a .html or .svg file")
    bitext = options.open_input(arguments)
    check_distinct([*bitext.paths, arguments.links, arguments.gold], [arguments.output])
    if arguments.gold and not bitext.is_rereadable:
        raise InputError("with --gold the input is read twice, so it must be a file")
    gold = find_gold(bitext, arguments.gold, arguments.gold_base) or []
    total, last = 0, max(arguments.pairs or [0])

    def pairs() -> Iterator[Shown]:
        nonlocal total
        for total, alignment in enumerate(_alignments(arguments, bitext), 1):
            yield Shown(total, alignment, gold[total - 1] if total <= len(gold) else None)
            if total == last:
                return

    if arguments.pairs:
        found = {pair.number: pair for pair in pairs() if pair.number in arguments.pairs}
        if total < last:
            raise InputError(f"{bitext.path}: has {total} pairs, so there is no pair {last}")
        shown, summary = [found[number] for number in arguments.pairs], "Chosen pairs."
    else:
        shown = worst(pairs(), arguments.limit)
        summary = f"{len(shown):,} of {total:,} pairs, the {'highest AER' if gold else 'lowest score'} first."
    as_svg = extension(arguments.output or "") == ".svg"
    if as_svg and (not shown or len(arguments.pairs or ()) > 1):
        raise InputError("an SVG file shows one pair: the worst, or the one that --pairs names")
    with output_file(arguments.output) as file:
        file.write((shown[0].svg() if as_svg else html_page(Path(bitext.path).name, summary, shown)).encode())


def _alignments(arguments: argparse.Namespace, bitext: Any) -> Iterator[Any]:
    from ..corpus import given_alignments, map_aligned

    if arguments.links:
        return given_alignments(bitext, arguments.links)
    aligner, checked = options.open_model(arguments), not arguments.no_language_check
    return (
        item for batch in map_aligned(aligner, bitext, lambda batch: batch.alignments, (), checked) for item in batch
    )
