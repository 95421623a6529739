"""Train a small, fast neural aligner from a teacher's links."""

import argparse

from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_input(parser)
    guides = parser.add_mutually_exclusive_group()
    guides.add_argument("--links", metavar="FILE", help="links to learn from, a line for each pair")
    guides.add_argument("--teacher", default="auto", metavar="M", help="hmm, or any model; default: the best that fits")
    parser.add_argument("--links-out", metavar="FILE", help="write the trained model's links for the corpus")
    parser.add_argument(
        "--max-minutes", type=options.positive(float), metavar="N", help="fit the whole run into this time"
    )
    parser.add_argument("--max-steps", type=options.positive(int), metavar="N", help="default: 15 epochs")
    parser.add_argument("--eval-gold", metavar="GOLD", help="development gold that picks the best checkpoint")
    parser.add_argument("--init", metavar="M", help="a foresight model to go on training")
    parser.add_argument("--embeddings", metavar="NAME", help="start from this encoder's table of embeddings")
    parser.add_argument("--resume", action="store_true", help="go on from the checkpoints of an interrupted run")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ..recipes.foresight import train_foresight
    from ..recipes.recipe import Recipe

    settings = {name: value for name, value in vars(arguments).items() if name not in ("input", "target", "run")}
    train_foresight(Recipe(train=arguments.input, train_target=arguments.target, **settings))
