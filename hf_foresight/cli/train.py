"""Train a model on your own data."""

import argparse
import importlib

_KINDS = ("foresight", "hmm", "classifier")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(required=True, metavar="KIND")
    for name in _KINDS:
        module = importlib.import_module(f"{__name__}_{name}")
        kind = kinds.add_parser(name, help=module.__doc__, description=module.__doc__)
        kind.add_argument("-o", "--output", required=True, metavar="FOLDER", help="where to save the model")
        kind.add_argument("--seed", type=int, default=0)
        kind.add_argument("--license", help="for the model card, such as apache-2.0")
        module.add_arguments(kind)
