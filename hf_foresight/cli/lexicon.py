"""Write a dictionary of words and terms, Moses's lexical tables, or a Marian shortlist."""

import argparse
from dataclasses import replace
from pathlib import Path

from ..errors import InputError
from ..names import SPREADSHEETS
from .phrases import add_extraction, open_extraction


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_extraction(parser, max_length=3, min_count=0.5, top_k="10, or 100 for marian")
    parser.add_argument("-o", "--output", metavar="OUT", help="for moses, a folder or the path before .e2f and .f2e")
    parser.add_argument(
        "--format", choices=("csv", "tsv", "moses", "marian"), help="default: csv if OUT ends so, else tsv"
    )
    parser.add_argument("--min-probability", type=float, metavar="P", help="default: 0.01, or 0 for marian")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> None:
    from ..formats.lines import extension
    from ..formats.output import check_distinct, is_stream, output_file
    from ..phrases import lexicon
    from ..phrases.api import LEXICON

    output = arguments.output
    form = arguments.format or ("csv" if output and extension(output) == ".csv" else "tsv")
    if extension(output or "") in SPREADSHEETS:
        raise InputError(f"{output}: write a .csv file, which spreadsheets open")
    if form == "moses" and is_stream(output):
        raise InputError("--format moses writes two files, so it needs -o, such as -o lex")
    batches, given = open_extraction(arguments)
    settings = replace(LEXICON, **given)
    if form == "moses":
        prefix = Path(output, "lex") if Path(output).is_dir() else output
        check_distinct([arguments.input, arguments.target, arguments.links], [f"{prefix}.f2e", f"{prefix}.e2f"])
        with output_file(f"{prefix}.f2e") as forward, output_file(f"{prefix}.e2f") as reverse:
            words, _, counts = lexicon.word_tables(batches, settings.memory)
            for side, file in enumerate((forward, reverse)):
                lexicon.write_lex(file, words, counts, side)
        return
    with output_file(output) as file:
        if form == "marian":
            limits = arguments.top_k or 100, arguments.min_count or 0, arguments.min_probability or 0
            lexicon.write_shortlist(file, *lexicon.word_tables(batches, settings.memory), *limits)
        else:
            least = 0.01 if arguments.min_probability is None else arguments.min_probability
            entries = lexicon.dictionary(batches, settings, least)
            lexicon.write_spreadsheet(
                entries, file, "," if form == "csv" else "\t", form == "csv" and not is_stream(output)
            )
