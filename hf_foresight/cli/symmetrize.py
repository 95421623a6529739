"""Merge the links of two directions."""

import argparse

from ..names import HEURISTICS


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("forward", metavar="FORWARD", help="Pharaoh links, or a GIZA++ A3 file")
    parser.add_argument(
        "reverse", metavar="REVERSE", help="source first too, as fast_align writes them; or the other A3 file"
    )
    parser.add_argument("--method", choices=HEURISTICS, default="grow-diag-final-and", help="default: %(default)s")
    parser.add_argument("--swap-reverse", action="store_true", help="REVERSE is Pharaoh with the target first")
    parser.add_argument("-o", "--output", metavar="OUT", help="default: stdout")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ..formats.link_arrays import read_directions
    from ..formats.output import check_distinct, output_file
    from ..matrices import pharaoh_lines
    from ..progress import progress_bar
    from ..symmetrize import merge_batch

    check_distinct([arguments.forward, arguments.reverse], [arguments.output])
    with output_file(arguments.output) as file, progress_bar("merging") as bar:
        for batch in read_directions(arguments.forward, arguments.reverse, arguments.swap_reverse):
            file.write(pharaoh_lines(*merge_batch(*batch, arguments.method)))
            bar.update(batch[0])
