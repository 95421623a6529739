"""The default model, its fast setting and the released foresight model, beside awesome-align and SimAlign."""

import statistics
from itertools import pairwise
from pathlib import Path

import numpy as np
import peers
from common import (
    COMMAND,
    DATA,
    RELEASED,
    RUNS,
    XL_WA,
    aer,
    aligner_aer,
    as_line,
    bitext_pairs,
    gold,
    header,
    measure,
    row,
    run_parts,
    timed,
    write_corpus,
)

from hf_foresight import Aligner, train_classifier
from hf_foresight.encoder.model import EncoderModel

TESTS = ["de-en", "en-fr", "ja-en", *XL_WA]


def accuracy():
    header("Model", "de-en", "en-fr", "ja-en", "XL-WA", "bg", "es", "it", "nl")
    for name in ("default", "fast", "LaBSE alone"):
        aligner = Aligner(EncoderModel()) if "alone" in name else Aligner.from_pretrained(name)
        errors = [aligner_aer(aligner, gold(f"{pair}.test")) for pair in TESTS]
        row(name, *(f"{error:.2f}" for error in (*errors[:3], statistics.mean(errors[3:]), *errors[3:])))


def speed():
    """On de-en.test. Loading is left out, and each of our models has aligned other text before."""
    rows = gold("de-en.test")
    header("Aligner", "AER", "Pairs/s", "Against awesome-align", "Peak MB of the command")
    links, baseline = peers.awesome_align(rows)
    row("awesome-align, untuned", aer(links, rows), len(rows) / baseline, "1.0x", "")
    links, seconds = peers.simalign(rows)
    row("SimAlign, argmax", aer(links, rows), len(rows) / seconds, f"{baseline / seconds:.1f}x", "")
    for name in ("default", "fast", RELEASED, *RUNS.glob("foresight")):
        aligner = Aligner.from_pretrained(name)
        list(aligner.align_pairs(bitext_pairs("de-en.iwslt.test.*")[:100]))
        error, seconds = timed(lambda aligner=aligner: aligner_aer(aligner, rows))
        peak = measure(*COMMAND, "align", DATA / "gold/de-en.test.tsv", "--model", name)[1]
        row(Path(name).name, error, len(rows) / seconds, f"{baseline / seconds:.1f}x", peak)


def precision():
    """What int8 costs, on XL-WA dev."""
    rows, aligner = [row for pair in XL_WA for row in gold(f"{pair}.dev")], Aligner.from_pretrained()
    header("Encoder", "AER")
    row("auto", f"{aligner_aer(aligner, rows):.2f}")
    (encoder,) = aligner.model.inputs
    aligner.model.inputs = [EncoderModel(layers=encoder.layers, precision="float32", adapter=encoder.adapter)]
    row("float32", f"{aligner_aer(aligner, rows):.2f}")


def joined(rows):
    whole = {"source": [], "target": [], "sure": [], "possible": []}
    for pair in rows:
        for kind in ("sure", "possible"):
            whole[kind] += [(a + len(whole["source"]), b + len(whole["target"])) for a, b in pair[kind]]
        whole["source"] += pair["source"]
        whole["target"] += pair["target"]
    return whole


def long_input():
    rows, aligner = gold("de-en.test"), Aligner.from_pretrained()
    header("Sentences in a pair", "AER")
    for size in (1, 10, 40, 150):
        row(size, aligner_aer(aligner, [joined(rows[at : at + size]) for at in range(0, len(rows), size)]))
    print(
        "\nPeak MB on 150 sentences:",
        measure(*COMMAND, "align", write_corpus("page.txt", [as_line(joined(rows[:150]))]))[1],
    )


def calibration():
    """The share of sure links among cells of each probability. Cells that are only possible are left out."""
    aligner, edges = Aligner.from_pretrained(), [0.05, 0.2, 0.4, 0.6, 0.8, 0.95, 1.01]
    header("Test set", *(f"{low}-{min(high, 1)}" for low, high in pairwise(edges)), "Calibration error")
    for name, pairs in (("de-en", ["de-en"]), ("en-fr", ["en-fr"]), ("ja-en", ["ja-en"]), ("XL-WA", XL_WA)):
        rows, cells = [row for pair in pairs for row in gold(f"{pair}.test")], []
        for pair, alignment in zip(rows, aligner.align_pairs(rows)):
            likely = set(map(tuple, np.argwhere(alignment.matrix >= edges[0]).tolist())).difference(pair["possible"])
            cells += [(alignment.matrix[cell], cell in pair["sure"]) for cell in likely]
        said, true = np.array(cells).T
        bins = [(low <= said) & (said < high) for low, high in pairwise(edges)]
        error = sum(abs((said - true)[inside].sum()) for inside in bins) / len(said)
        row(name, *(f"{true[inside].mean():.2f}" for inside in bins), f"{error:.3f}")


def adaptation():
    default = Aligner.from_pretrained()
    header("XL-WA", "default", "adapted on dev")
    for pair in XL_WA:
        test = gold(f"{pair}.test")
        row(pair, aligner_aer(default, test), aligner_aer(train_classifier(gold(f"{pair}.dev"), start=default), test))


if __name__ == "__main__":
    run_parts(__doc__, [accuracy, speed, precision, long_input, calibration, adaptation])
