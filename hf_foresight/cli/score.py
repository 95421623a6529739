"""Score links against gold: AER, precision, recall and F1, with 95 percent intervals."""

import argparse
import json
from typing import Any

from .. import __version__


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("links", metavar="LINKS", help="Pharaoh links from 0, JSON Lines from `align`, or an A3 file")
    parser.add_argument("gold", metavar="GOLD", help="three-column TSV, Pharaoh, RWTH, NAACL or A3")
    parser.add_argument("--json", action="store_true", help="print fractions as one JSON object")
    parser.add_argument(
        "--compare", metavar="LINKS", help="another system's links, written as LINKS are, for a paired test"
    )
    parser.add_argument("--swap", action="store_true", help="LINKS are written target first")
    parser.add_argument("--links-base", type=int, choices=(0, 1), help="where the indices of LINKS start; default: 0")
    parser.add_argument("--gold-base", type=int, choices=(0, 1), help="the same for GOLD; default: as its links show")
    parser.add_argument(
        "--text", nargs="+", default=[], metavar="FILE", help="the gold's sentences, to check the links"
    )
    parser.add_argument("--encoding", default="utf-8", help="of GOLD and --text")
    parser.add_argument("--normalize", action="store_true", help="for SAER, scale each target word's links to sum to 1")
    parser.add_argument("--bootstrap", type=int, default=1000, metavar="N", help="resamples; 0 for no intervals")
    parser.add_argument("--seed", type=int, default=0)
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ..formats.gold import read_gold
    from ..formats.predictions import read_predictions
    from ..scoring import score

    gold = read_gold(arguments.gold, *arguments.text[:2], base=arguments.gold_base, encoding=arguments.encoding)
    written = arguments.gold, arguments.links_base, arguments.swap
    links, matrices = read_predictions(arguments.links, gold, *written)
    baseline = read_predictions(arguments.compare, gold, *written)[0] if arguments.compare else None
    resampling = {"bootstrap": max(0, arguments.bootstrap), "seed": abs(arguments.seed)}
    result = score(links, gold, matrices, normalize=arguments.normalize, baseline=baseline, **resampling)
    print(json.dumps(result) if arguments.json else _table(result, gold), flush=True)


def _table(result: dict[str, Any], gold: list[Any]) -> str:
    names = {"aer": "AER", "precision": "Precision", "recall": "Recall", "f1": "F1", "saer": "SAER"}
    lines = []
    for key, name in names.items():
        if key in result:
            interval = (
                "  [{:.2f}, {:.2f}]".format(*(100 * end for end in ends))
                if (ends := result.get(f"{key}_interval"))
                else ""
            )
            lines.append(f"{name:<10}{100 * result[key]:6.2f}{interval}")
    if "p_value" in result:
        lines.append(f"Compared with AER {100 * result['baseline_aer']:.2f}: p = {result['p_value']:.3f}")
    kinds = "sure+possible" if any(pair["possible"] for pair in gold) else "sure"
    return "\n".join([*lines, f"pairs:{len(gold)}  gold:{kinds}  version:{__version__}"])
