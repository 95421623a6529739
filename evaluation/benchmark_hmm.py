"""The statistical aligner beside eflomal and fast_align. The test pairs are appended to each corpus."""

import subprocess
import sys

import numpy as np
import peers
from common import (
    COMMAND,
    DATA,
    EUROPARL,
    RUNS,
    XL_WA,
    aer,
    aligner_aer,
    as_line,
    bitext_lines,
    bitext_pairs,
    gold,
    header,
    last_links,
    measure,
    row,
    run_parts,
    write_corpus,
)

from hf_foresight import train_hmm
from hf_foresight.names import HMM_VARIANTS


def corpus_with(pattern, rows):
    # Europarl and the Hansards are lowercased, and the peers would take `The` for a new word.
    test = [as_line(pair) if pattern.endswith("1k.txt") else as_line(pair).lower() for pair in rows]
    return write_corpus("corpus.txt", bitext_lines(pattern), test)


def compare(pattern, test, with_fast_align=True):
    """AER, seconds and megabytes: of ours, of eflomal, and of fast_align."""
    rows = gold(test)
    corpus = corpus_with(pattern, rows)
    cost = measure(*COMMAND, "train", "hmm", corpus, "-o", RUNS / "hmm", "--links-out", RUNS / "links")
    results = [(last_links(RUNS / "links", len(rows)), *cost), peers.eflomal(corpus, len(rows))]
    results += [peers.fast_align(corpus, rows)] if with_fast_align else []
    return [(aer(links, rows), seconds, megabytes) for links, seconds, megabytes in results]


def report(name, results):
    cells = [f"{error:.1f} / {seconds:.1f} s / {megabytes:,.0f} MB" for error, seconds, megabytes in results]
    row(name, *cells, *["not run"] * (3 - len(cells)), f"{results[1][1] / results[0][1]:.1f}x")


def corpora():
    measure(*COMMAND, "train", "hmm", DATA / "bitext/en-it.1k.txt", "-o", RUNS / "hmm", "--links-out", "-")  # compiles
    header("Corpus", "train hmm", "eflomal", "fast_align", "Speed against eflomal")
    report("XL-WA, 1,250 pairs, mean of 4", np.mean([compare(f"{pair}.1k.txt", f"{pair}.test") for pair in XL_WA], 0))
    report("Europarl de-en, 40k", compare(EUROPARL, "de-en.test"))
    report("Hansards, 100k", compare("en-fr.hansards.00.*", "en-fr.test"))


def large():
    report("Hansards, 1.13M", compare("en-fr.hansards.*", "en-fr.test", with_fast_align=False))


def variants():
    tests = [
        (bitext_pairs(pattern), gold(test))
        for pattern, test in ((EUROPARL, "de-en.test"), ("en-fr.hansards.00.*", "en-fr.test"))
    ]
    header("--variant", "de-en, 40k", "en-fr, 100k")
    for variant in HMM_VARIANTS:
        row(variant, *(aligner_aer(train_hmm(pairs + rows, variant=variant), rows) for pairs, rows in tests))


GENERATOR = """
import sys, numpy as np
random = np.random.default_rng(0)
for block in range(int(sys.argv[1]) // 10_000):
    words = np.minimum(random.zipf(1.15, (10_000, 6)), 10**15).tolist()
    lines = [f"s{a} s{b} s{c} s{d} s{e} s{f} ||| {b}t {a}t {c}t {d}t {f}t {e}t" for a, b, c, d, e, f in words]
    print("\\n".join(lines))
"""


def memory():
    """Pairs of six words from a Zipf distribution with no end: about one word in eight is new."""
    header("Generated pairs", "Peak MB")
    for pairs in (2_500_000, 5_000_000, 10_000_000):
        with subprocess.Popen([sys.executable, "-c", GENERATOR, str(pairs)], stdout=subprocess.PIPE) as text:
            row(
                f"{pairs:,}", measure(*COMMAND, "train", "hmm", "-", "-o", RUNS / "hmm-generated", stdin=text.stdout)[1]
            )


if __name__ == "__main__":
    run_parts(__doc__, [corpora, large, variants, memory])
