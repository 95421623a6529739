"""Carry inline tags, character spans or CoNLL labels over to translations."""

import argparse
import contextlib
import logging

from . import options

logger = logging.getLogger(__name__)

_LISTED = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_input(parser)
    options.add_model(parser)
    parser.add_argument("-o", "--output", metavar="OUT", help="default: stdout")
    parser.add_argument("--review", metavar="FILE", help="list all doubtful tags and labels, as JSON Lines")
    parser.add_argument(
        "--replace-tags", action="store_true", help="in TMX and XLIFF, also redo targets that have tags"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ..formats.output import check_distinct, is_stream, output_file
    from ..json_lines import to_json_lines
    from ..progress import progress_bar
    from ..projection import files
    from ..projection.projector import Projector

    bitext = options.open_input(arguments)
    bitext.segment = True  # tags go between words, so the text is always split into them
    check_distinct([*bitext.paths], [arguments.output, arguments.review])
    projector = Projector(options.open_model(arguments))
    form = bitext.sniff()
    if form in ("tmx", "xliff"):
        tasks = files.memory_tasks(projector, bitext, arguments.replace_tags)
    elif form == "conll":
        tasks = files.conll_tasks(bitext, arguments.segment)
    else:
        tasks = (files.json_tasks if form == "jsonl" else files.line_tasks)(projector, bitext)
    pieces = files.run_tasks(projector, bitext, tasks, not arguments.no_language_check)
    doubtful, is_awaited = 0, is_stream(arguments.output)
    with contextlib.ExitStack() as stack:
        output = stack.enter_context(output_file(arguments.output))
        review = stack.enter_context(output_file(arguments.review)) if arguments.review else None
        for text, doubts in progress_bar("projecting", pieces, total=bitext.estimate_pairs()):
            output.write(text)
            if is_awaited:
                output.flush()
            if review:
                review.write(to_json_lines(doubts))
            for doubt in doubts[: 0 if review else max(0, _LISTED - doubtful)]:
                what = doubt.get("tag") or f"span {doubt['index'] + 1}"
                logger.warning("%s:%d: review %s", bitext.path, doubt["line"], what)
            doubtful += len(doubts)
    if doubtful and (review or doubtful > _LISTED):
        logger.warning(
            "%s to review; %s", f"{doubtful:,}", f"see {arguments.review}" if review else "--review FILE lists all"
        )
