"""Options that several commands share."""

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from ..errors import InputError
from ..names import FORMATS, METHODS

if TYPE_CHECKING:
    from ..aligner import Aligner
    from ..formats.bitext import Bitext


def positive(kind: Callable[[str], Any]) -> Callable[[str], Any]:
    def number(text: str) -> Any:
        if not 0 < (value := kind(text)) < float("inf"):
            raise argparse.ArgumentTypeError(f"{text} is not above 0")
        return value

    return number


def add_input(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "input", metavar="INPUT", help="`source ||| target` lines, a table, or the source's file; - is stdin"
    )
    parser.add_argument("target", metavar="TARGET", nargs="?", help="the target's file, if INPUT holds only the source")
    group = parser.add_argument_group("reading")
    group.add_argument("--segment", action="store_true", help="split raw text into words, instead of at spaces")
    group.add_argument("--source-lang", metavar="CODE", help="picks a column or language, and the model's direction")
    group.add_argument("--target-lang", metavar="CODE")
    group.add_argument("--input-format", choices=FORMATS, help="default: by the extension, else by the first line")
    group.add_argument("--encoding", default="utf-8", help="default: %(default)s")
    group.add_argument(
        "--header", action=argparse.BooleanOptionalAction, help="whether a table's first row is a header"
    )
    group.add_argument("--columns", nargs=2, metavar=("SOURCE", "TARGET"), help="of a table: names, or numbers from 1")
    group.add_argument("--skip-bad", action="store_true", help="report bad lines and give them an empty result")


def open_input(arguments: argparse.Namespace) -> Bitext:
    from ..formats.bitext import Bitext
    from ..formats.predictions import check_same_words
    from ..formats.records import ReadOptions

    languages = arguments.source_lang, arguments.target_lang
    options = ReadOptions(*languages, arguments.encoding, arguments.input_format, arguments.header, arguments.columns)
    bitext = Bitext(arguments.input, arguments.target, options, arguments.segment, arguments.skip_bad)
    links = getattr(arguments, "links", None)
    for path in filter(None, [getattr(arguments, "gold", None), *(links if isinstance(links, list) else [links])]):
        check_same_words(path, bitext)
    return bitext


def add_model(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("model")
    group.add_argument("--model", metavar="M", help="a folder, a Hub id, `fast`, or by default `default`")
    group.add_argument("--encoder", metavar="NAME", help="instead of --model: any Hugging Face encoder, untrained")
    group.add_argument("--layers", type=int, nargs="+", metavar="N", help="the layers of --encoder to compare")
    group.add_argument("--threshold", type=float, metavar="P", help="link cells above this probability")
    group.add_argument("--method", choices=METHODS, metavar="NAME", help="how matrices become links: %(choices)s")
    group.add_argument("--device", help="such as cpu or cuda:1; default: a GPU if there is one")
    group.add_argument("--no-language-check", action="store_true", help="align text that the model does not know")


def open_model(arguments: argparse.Namespace) -> Aligner:
    from ..aligner import Aligner

    if (arguments.model and arguments.encoder) or (arguments.layers and not arguments.encoder):
        raise InputError("give either --model, or --encoder with or without --layers")
    settings = {
        name: getattr(arguments, name) for name in ("source_lang", "target_lang", "threshold", "method", "device")
    }
    if arguments.encoder:
        return Aligner.from_encoder(arguments.encoder, arguments.layers, **settings)
    return Aligner.from_pretrained(arguments.model, **settings)


def add_side_outputs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--scores", metavar="FILE", help="write each pair's score, from 0 to 1, for filtering")
    parser.add_argument("--forward", metavar="FILE", help="write at most one link for each target word")
    parser.add_argument("--reverse", metavar="FILE", help="write at most one link for each source word")


def side_outputs(arguments: argparse.Namespace) -> list[tuple[Any, Any]]:
    from .. import renderers

    if arguments.segment and (arguments.forward or arguments.reverse):
        raise InputError("--forward and --reverse write Pharaoh links, which count spaces; with --segment use --method")
    directions = [(getattr(arguments, name), renderers.one_direction(name)) for name in ("forward", "reverse")]
    return [(path, renderer) for path, renderer in [(arguments.scores, renderers.scores), *directions] if path]
