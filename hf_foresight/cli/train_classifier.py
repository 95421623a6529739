"""Learn the style of your gold. By default this adapts the default model."""

import argparse
from pathlib import Path
from typing import Any

from ..errors import InputError
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_input(parser)
    parser.add_argument("--gold", metavar="FILE", help="the gold links, if INPUT is not a three-column TSV")
    parser.add_argument("--gold-base", type=int, choices=(0, 1), help="where its indices start; default: as they show")
    parser.add_argument("--model", nargs="+", action="extend", default=[], metavar="M", help="models to read")
    parser.add_argument("--encoder", metavar="NAME", help="a Hugging Face encoder to read")
    parser.add_argument("--layers", type=int, nargs="+", metavar="N", help="the layers of --encoder")
    parser.add_argument(
        "--links", nargs="+", action="extend", default=[], metavar="FILE",
        help="other aligners' links to read; the first file is the gold if no other is given",
    )  # fmt: skip
    parser.add_argument("--kind", choices=("conv", "maxent", "crf"), default="conv", help="default: %(default)s")
    parser.add_argument("--window", type=int, choices=range(11), metavar="N", help="MaxEnt's candidates; default: 1")
    parser.add_argument(
        "--init", metavar="M", help="a classifier to adapt; default: `default`, if it reads nothing else"
    )
    parser.add_argument(
        "--epochs", type=options.positive(float), help="default: 10, or 6 to adapt; little gold gets more"
    )
    parser.add_argument("--links-out", metavar="FILE", help="write the trained model's links for INPUT")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from .. import renderers
    from ..aligner import Aligner
    from ..corpus import write_aligned
    from ..formats.gold import find_gold
    from ..formats.link_arrays import with_links
    from ..formats.output import check_distinct, check_model_destination
    from ..recipes.classifier import train_classifier

    if arguments.layers and not arguments.encoder:
        raise InputError("--layers is for --encoder")
    bitext = options.open_input(arguments)
    if not bitext.is_rereadable and "-" in bitext.paths:
        raise InputError("train classifier reads its input more than once, so it needs a file, not a pipe")
    check_distinct([*bitext.paths, *arguments.links, arguments.gold], [arguments.links_out])
    check_model_destination(arguments.output)
    gold, link_paths = find_gold(bitext, arguments.gold, arguments.gold_base), list(arguments.links)
    if gold is None and link_paths:
        gold = find_gold(bitext, link_paths.pop(0), arguments.gold_base)
    if gold is None:
        raise InputError(f"{bitext.path}: has no third column of gold links; name their file with --gold")
    pairs = [(row["source"], row["target"]) for row in gold]
    links = [[row.tolist() for _, row in with_links(pairs, bitext.path, path)] for path in link_paths]
    inputs = [Aligner.from_pretrained(name) for name in arguments.model]
    inputs += [Aligner.from_encoder(arguments.encoder, arguments.layers)] if arguments.encoder else []
    settings: dict[str, Any] = {"epochs": arguments.epochs} if arguments.epochs else {}
    if arguments.window is not None:
        if arguments.kind != "maxent":
            raise InputError("--window is for --kind maxent")
        settings["shape"] = {"window": arguments.window}
    start = Aligner.from_pretrained(arguments.init) if arguments.init else None
    settings |= {"source_lang": bitext.options.source_lang, "target_lang": bitext.options.target_lang}
    aligner = train_classifier(
        gold, inputs, links, kind=arguments.kind, start=start, seed=abs(arguments.seed), **settings
    )
    record = aligner.settings.training
    record |= {"data": Path(bitext.path).name, "license": arguments.license or record["license"]}
    aligner.save_pretrained(arguments.output)
    if arguments.links_out:
        renderer = renderers.json_lines if arguments.segment else renderers.pharaoh
        write_aligned(aligner, bitext, [(arguments.links_out, renderer)], link_paths, check_language=False)
