"""Align sentence pairs. Line n of the output belongs to pair n."""

import argparse
import functools

from ..errors import InputError
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_input(parser)
    options.add_model(parser)
    parser.add_argument("-o", "--output", metavar="OUT", help="default: stdout")
    parser.add_argument("--format", choices=("pharaoh", "jsonl"), help="default: pharaoh, or jsonl with --segment")
    parser.add_argument("--matrix", action="store_true", help="write JSON Lines with every cell's probability")
    parser.add_argument(
        "--subwords", nargs="+", metavar="TOKENIZER",
        help="count the pieces of this tokenizer, or of one a side: a Hub id, tokenizer.json or a .model",
    )  # fmt: skip
    options.add_side_outputs(parser)
    parser.add_argument("--links", nargs="+", default=[], metavar="FILE", help="for a classifier trained on such files")
    parser.add_argument("--resume", action="store_true", help="go on where the same command was killed")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from .. import renderers
    from ..corpus import write_aligned
    from ..formats.output import check_distinct

    if arguments.subwords and (arguments.matrix or arguments.format == "jsonl" or len(arguments.subwords) > 2):
        raise InputError("--subwords takes one or two tokenizers, and writes Pharaoh links")
    needs_json = (arguments.segment and not arguments.subwords) or arguments.matrix
    if needs_json and arguments.format == "pharaoh":
        raise InputError(
            "--segment and --matrix need --format jsonl: Pharaoh has only links, and counts the input's spaces"
        )
    renderer: renderers.Renderer = renderers.pharaoh
    if needs_json or arguments.format == "jsonl":
        renderer = functools.partial(renderers.json_lines, with_matrix=arguments.matrix)
    elif arguments.subwords:
        from ..subwords import subword_renderer

        renderer = subword_renderer(arguments.subwords[0], arguments.subwords[-1])
    outputs = [(arguments.output, renderer), *options.side_outputs(arguments)]
    bitext = options.open_input(arguments)
    check_distinct([*bitext.paths, *arguments.links, arguments.model], [path for path, _ in outputs])
    aligner = options.open_model(arguments)
    settings = {name: value for name, value in vars(arguments).items() if name not in ("run", "resume", "device")}
    run = f"{aligner.origin} {settings}"
    write_aligned(aligner, bitext, outputs, arguments.links, not arguments.no_language_check, arguments.resume, run)
