"""Write a Moses phrase table, from a file of links or from a model's weighted matrices."""

import argparse
import logging
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from ..errors import InputError
from . import options

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_extraction(parser, max_length=7, min_count=0, top_k="all")
    parser.add_argument("-o", "--output", metavar="TABLE", help="may end in .gz, .xz, .bz2 or .zst; default: stdout")
    parser.set_defaults(run=run)


def add_extraction(parser: argparse.ArgumentParser, **shown: object) -> None:
    """What `phrases` and `lexicon` share."""
    options.add_input(parser)
    options.add_model(parser)
    parser.add_argument("--links", metavar="FILE", help="hard links to extract with, instead of a model")
    parser.add_argument(
        "--hard", action="store_true", help="use the model's links, not its matrices; --method and --threshold imply it"
    )
    parser.add_argument("--as-is", action="store_true", help="keep the input's tokens even if the text looks raw")
    parser.add_argument(
        "--max-length", type=int, metavar="N", help=f"words in a phrase; default: {shown['max_length']}"
    )
    parser.add_argument(
        "--min-fraction", type=float, metavar="P", help="the least that an occurrence counts; default: 0.1"
    )
    parser.add_argument(
        "--min-count", type=float, metavar="C", help=f"the least total count; default: {shown['min_count']}"
    )
    parser.add_argument(
        "--top-k", type=int, metavar="K", help=f"translations of each source; default: {shown['top_k']}"
    )
    parser.add_argument("--memory", type=float, metavar="GB", help="for sorting; the rest goes to TMPDIR; default: 1")


def open_extraction(arguments: argparse.Namespace) -> tuple[Iterator[Any], dict[str, Any]]:
    """The linked batches, and the options that the user gave."""
    from ..formats.output import check_distinct
    from ..phrases.api import from_files
    from ..phrases.table import PhraseOptions

    if arguments.links and (arguments.model or arguments.encoder):
        raise InputError("give either --links or a model")
    bitext = options.open_input(arguments)
    check_distinct([*bitext.paths, arguments.links], [arguments.output])
    given = {item.name: value for item in fields(PhraseOptions) if (value := getattr(arguments, item.name)) is not None}
    aligner = None if arguments.links else options.open_model(arguments)
    hard = arguments.hard or arguments.method is not None or arguments.threshold is not None
    return from_files(bitext, arguments.links, aligner, hard, arguments.as_is, not arguments.no_language_check), given


def run(arguments: argparse.Namespace) -> None:
    from ..formats.output import output_file
    from ..phrases.table import PhraseOptions, write_phrase_table

    batches, given = open_extraction(arguments)
    with output_file(arguments.output) as file:
        lines = write_phrase_table(batches, file, PhraseOptions(**given))
    logger.info("wrote %s phrase pairs", f"{lines:,}")
