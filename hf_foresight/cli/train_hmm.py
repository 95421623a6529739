"""Train the statistical aligner: seconds for 100,000 pairs, any language, no download."""

import argparse
import contextlib
from pathlib import Path

from ..errors import InputError
from ..names import HMM_VARIANTS
from . import options


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_input(parser)
    parser.add_argument("--links-out", metavar="FILE", help="write the corpus's links; - is stdout")
    options.add_side_outputs(parser)
    parser.add_argument("--init", metavar="M", help="an HMM to go on training")
    parser.add_argument("--variant", choices=HMM_VARIANTS, help="which matrix the model gives")
    parser.add_argument("--nbest", type=int, metavar="N", help="for --variant nbest; default: 10")
    parser.add_argument("--sample", type=int, metavar="N", help="train on about N pairs, drawn by --seed")
    parser.add_argument("--max-entries", type=int, metavar="N", help="the cap on the table; default: 11 million")
    parser.add_argument("--threads", type=options.positive(int), metavar="N", help="default: all cores")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from .. import renderers
    from ..aligner import Aligner
    from ..corpus import write_aligned
    from ..formats.output import check_distinct, check_model_destination, output_file
    from ..hmm.blocks import Blocks
    from ..recipes.hmm import align_blocks, fit_blocks, hmm_options

    bitext, outputs = options.open_input(arguments), options.side_outputs(arguments)
    if arguments.links_out:
        outputs.append((arguments.links_out, renderers.json_lines if arguments.segment else renderers.pharaoh))
    rereads = arguments.segment and arguments.links_out  # JSON Lines need the words, which training does not keep
    if rereads and not bitext.is_rereadable:
        raise InputError("--links-out with --segment reads the input twice, so it needs a file, not a pipe")
    check_distinct([*bitext.paths, arguments.output], [path for path, _ in outputs])
    check_model_destination(arguments.output)
    start = Aligner.from_pretrained(arguments.init) if arguments.init else None
    given = {
        name: getattr(arguments, name) for name in ("variant", "nbest", "sample", "max_entries", "seed", "threads")
    }
    settings = hmm_options(start, **{name: value for name, value in given.items() if value is not None})
    if arguments.nbest and settings.variant != "nbest":
        raise InputError("--nbest is for --variant nbest")
    with contextlib.ExitStack() as stack:
        files = (
            [] if rereads else [stack.enter_context(output_file(path, model=arguments.output)) for path, _ in outputs]
        )
        blocks = stack.enter_context(Blocks(bitext, bitext.estimate_pairs()))
        if blocks.empty_pairs and not rereads:
            bitext.report_empty(blocks.empty_pairs)
        aligner = fit_blocks(
            blocks, settings, bitext.options, start, data=Path(bitext.path).name, license=arguments.license
        )
        aligner.save_pretrained(arguments.output)
        if rereads:
            write_aligned(aligner, bitext, outputs, check_language=False)
        elif files:
            align_blocks(aligner, blocks, files, [renderer for _, renderer in outputs], settings.threads)
