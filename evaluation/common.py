"""What the benchmarks and experiments share. They print Markdown tables, and keep their files in runs/."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections import deque
from pathlib import Path

from xopen import xopen

from hf_foresight import score
from hf_foresight.formats.gold import read_gold
from hf_foresight.formats.links import read_links

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("HF_FORESIGHT_DATA", ROOT.parent / "shared" / "data"))
RUNS = ROOT / "runs"
COMMAND = [sys.executable, "-m", "hf_foresight"]
XL_WA = ["en-bg", "en-es", "en-it", "en-nl"]
EUROPARL = "de-en.europarl.40k.txt.gz"
RELEASED = ROOT / "model_cards" / "foresight-de-en"


def run_parts(description, parts):
    """Run the functions named on the command line, or all."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(part.__name__ for part in parts))
    chosen = parser.parse_args().parts
    if unknown := set(chosen).difference(part.__name__ for part in parts):
        parser.error(f"no part {unknown.pop()}")
    RUNS.mkdir(exist_ok=True)
    for part in parts:
        if not chosen or part.__name__ in chosen:
            print(f"\n## {part.__name__}\n", flush=True)
            part()


def header(*names):
    row(*names)
    row(*["---"] * len(names))


def row(*cells):
    print("|", " | ".join(f"{cell:,.1f}" if isinstance(cell, float) else str(cell) for cell in cells), "|", flush=True)


def gold(name):
    return read_gold(DATA / "gold" / f"{name}.tsv")


def aer(links, rows):
    return 100 * score(list(links), rows)["aer"]


def aligner_aer(aligner, rows):
    return aer((alignment.links for alignment in aligner.align_pairs(rows)), rows)


def last_links(path, count):
    with open(path) as file, tempfile.NamedTemporaryFile("w") as tail:
        tail.writelines(deque(file, count))
        tail.flush()
        return list(read_links(tail.name))


def bitext_lines(pattern):
    """The lines of the matching corpora that have words on both sides, which the peers insist on."""
    for path in sorted((DATA / "bitext").glob(pattern)):
        with xopen(path, encoding="utf-8", newline="\n", threads=0) as file:
            yield from (line for line in file if all(side.strip() for side in line.split("|||")))


def bitext_pairs(pattern):
    return [tuple(side.split() for side in line.split("|||")) for line in bitext_lines(pattern)]


def as_line(pair):
    return f"{' '.join(pair['source'])} ||| {' '.join(pair['target'])}\n"


def write_corpus(name, *lines):
    with open(RUNS / name, "w", encoding="utf-8") as file:
        for part in lines:
            file.writelines(part)
    return RUNS / name


def timed(function):
    started = time.perf_counter()
    result = function()
    return result, time.perf_counter() - started


def measure(*command, **options):
    """The wall seconds of a command, and the peak megabytes of its largest process."""
    # A child's peak starts at its parent's size, so a small process stands between.
    report = "import resource, subprocess, sys; status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL); "
    report += "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024); sys.exit(status)"
    arguments = [sys.executable, "-S", "-c", report, *map(str, command)]
    result, seconds = timed(lambda: subprocess.run(arguments, capture_output=True, text=True, **options))
    if result.returncode:
        raise RuntimeError(f"{command} failed: {result.stderr[-2000:]}")
    return seconds, int(result.stdout)
