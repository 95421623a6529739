"""Every feature through every interface that offers it, on 1 pair, 1,000 pairs and a large input.

The text is IWSLT's, on which nothing was tuned; large inputs repeat it with changed words. The peers are timed in
benchmark_hmm.py, benchmark_neural.py and benchmark_uses.py.
"""

import csv
import html
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import count, islice
from multiprocessing import get_context

import evaluate
import pyarrow.parquet
import transformers
from common import (
    COMMAND,
    DATA,
    EUROPARL,
    RELEASED,
    RUNS,
    bitext_pairs,
    header,
    measure,
    row,
    run_parts,
    timed,
    write_corpus,
)
from datasets import Dataset, disable_progress_bars

import hf_foresight
from hf_foresight import Aligner, Projector, align_dataset, score
from hf_foresight.formats.bitext import Bitext

LARGE = {"hmm": 200_000, "foresight": 20_000, "default": 2000}
CALLS = ("Aligner", "With offsets", "Pipeline", "align_dataset", "Own map")


def pairs(size, shape="tokenized"):
    """Lists of words if tokenized; strings if raw; ten sentences a pair if long."""
    text = bitext_pairs("de-en.iwslt.*")
    endless = (
        (source + [f"n{turn}"] * bool(turn), target + [f"n{turn}"] * bool(turn))
        for turn in count()
        for source, target in text
    )
    if shape == "long":
        return [
            tuple([word for side in sides for word in side] for sides in zip(*islice(endless, 10))) for _ in range(size)
        ]
    chosen = list(islice(endless, size))
    if shape == "raw":
        return [
            tuple(" ".join(side).replace(" ,", ",").replace(" .", ".").capitalize() for side in pair) for pair in chosen
        ]
    return chosen


def corpus(rows):
    return write_corpus(
        "input.txt",
        (" ||| ".join(side if isinstance(side, str) else " ".join(side) for side in pair) + "\n" for pair in rows),
    )


def hmm_model():
    if not (RUNS / "hmm-de-en").exists():
        measure(*COMMAND, "train", "hmm", DATA / "bitext" / EUROPARL, "-o", RUNS / "hmm-de-en")
    return RUNS / "hmm-de-en"


def cost(*arguments):
    return "{:.1f} s, {:,} MB".format(*measure(*COMMAND, *arguments))


def start_up():
    test = DATA / "gold/de-en.test.tsv"
    header("Command", "Seconds")
    for name, command in {
        "import torch": [sys.executable, "-c", "import torch"],
        "--help": [*COMMAND, "--help"],
        "score, 508 pairs": [*COMMAND, "score", DATA / "peers/giza.de-en.talp", test],
    }.items():
        row(name, f"{min(measure(*command)[0] for _ in range(3)):.2f}")


def aligning():
    """Pairs a second past loading and a first pair: each in a new process, and for the HMM the best of three."""
    header("Model", "Input", "Command", *CALLS, "Whole command")
    for name, model in (("hmm", hmm_model()), ("foresight", RELEASED), ("default", "default")):
        large, tries = LARGE[name], range(3 if name == "hmm" else 1)
        loading = min(time_command(model, 1, "tokenized") for _ in range(3))[0]
        for size, shape in zip((1, 1000, large, large // 2, large // 20), (*["tokenized"] * 3, "raw", "long")):
            with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
                runs = [
                    [
                        time_command(model, size, shape),
                        *(pool.submit(time_call, call, model, size, shape).result() for call in CALLS),
                    ]
                    for _ in tries
                ]
            (whole, peak), *by_calls = map(min, zip(*runs))
            rates = [f"{size / seconds:,.0f}" for seconds in by_calls]
            by_command = f"{size / (whole - loading):,.0f}" if whole > 1.5 * loading else ""
            row(name, f"{size:,} {shape}", by_command, *rates, f"{whole:.1f} s, {peak:,} MB")


def time_command(model, size, shape):
    return measure(*COMMAND, "align", corpus(pairs(size, shape)), "--model", model, *["--segment"] * (shape == "raw"))


def time_call(name, model, size, shape):
    disable_progress_bars()
    aligner = Aligner.from_pretrained(model)
    pipeline = name == "Pipeline" and transformers.pipeline("word-alignment", model=aligner.origin[0])

    def add_links(batch):
        return {"links": [item.links for item in aligner.align_pairs(zip(batch["source"], batch["target"]))]}

    call = {
        "Aligner": lambda: sum(len(item.links) for item in aligner.align_pairs(rows)),
        "With offsets": lambda: sum(len(item.to_dict()["links"]) for item in aligner.align_pairs(rows)),
        "Pipeline": lambda: sum(len(item["links"]) for item in pipeline(iter(rows))),
        "align_dataset": lambda: align_dataset(table, aligner),
        "Own map": lambda: table.map(add_links, batched=True),
    }[name]
    for rows in (pairs(1, shape), pairs(size, shape)):
        table = Dataset.from_dict(dict(zip(("source", "target"), zip(*rows))))
        if name in CALLS[-2:]:
            rows.clear()  # a data set's user holds no such lists, for the garbage collector to pass over
        seconds = timed(call)[1]
    return seconds


def commands():
    """With the HMM as the model, so that the feature's own cost shows."""
    sizes, model, links, out = (1, 1000, 10_000, 100_000), ["--model", hmm_model()], RUNS / "links", RUNS / "out"
    results = {}
    for size in (1, *sizes):  # the first round compiles the kernels
        rows = pairs(size)
        tagged = write_corpus(
            "tagged.txt",
            (f"<b>{html.escape(a[0])}</b> {html.escape(' '.join(a[1:]))} ||| {' '.join(b)}\n" for a, b in rows),
        )
        path = corpus(rows)
        for name, arguments in {
            "train hmm": ["train", "hmm", path, "-o", RUNS / "hmm", "--links-out", links],
            "align": ["align", path, *model, "--forward", RUNS / "forward", "--reverse", RUNS / "reverse"],
            "score": ["score", RUNS / "forward", links, "--gold-base", 0],
            "symmetrize": ["symmetrize", RUNS / "forward", RUNS / "reverse"],
            "phrases": ["phrases", path, *model, "-o", out],
            "lexicon": ["lexicon", path, *model, "-o", out],
            "project": ["project", tagged, *model],
            "show": ["show", path, *model],
        }.items():
            results.setdefault(name, []).append(cost(*arguments))
    header("Command", *(f"{size:,}" for size in sizes))
    for name, cells in results.items():
        row(name, *cells[1:])


def training():
    header("Command", "Cost")
    row(
        "train foresight, 10,000 pairs, 200 steps",
        cost("train", "foresight", corpus(pairs(10_000)), "-o", RUNS / "small", "--teacher", "hmm", "--max-steps", 200),
    )
    row(
        "train classifier, adapting the default to 105 pairs",
        cost("train", "classifier", DATA / "gold/en-es.dev.tsv", "-o", RUNS / "adapted"),
    )


def in_python():
    """Pairs a second on 10,000 pairs, best of three."""
    disable_progress_bars()
    aligner, rows = Aligner.from_pretrained(hmm_model()), pairs(10_000)
    links = [item.links for item in aligner.align_pairs(rows)]
    references, metric = [{"sure": row[1:], "possible": []} for row in links], evaluate.load(hf_foresight.AER_METRIC)
    tagged = Dataset.from_list([{"source": f"<b>{a[0]}</b> {' '.join(a[1:])}", "target": " ".join(b)} for a, b in rows])
    projector, listed = Projector(aligner), list(tagged)
    header("Call", "Pairs/s")
    for name, call in {
        "score": lambda: score(links, references),
        "evaluate": lambda: metric.compute(predictions=links, references=references),
        "Projector.rows": lambda: list(projector.rows(listed)),
        "Projector.batch in Dataset.map": lambda: tagged.map(projector.batch, batched=True),
    }.items():
        row(name, f"{len(rows) / min(timed(call)[1] for _ in range(3)):,.0f}")


def readers():
    rows = [tuple(map(" ".join, pair)) for pair in pairs(100_000)]
    escaped = [tuple(map(html.escape, pair)) for pair in rows]
    with open(RUNS / "input.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([("source", "target"), *rows])
    pyarrow.parquet.write_table(pyarrow.table(list(zip(*rows)), ["source", "target"]), RUNS / "input.parquet")
    unit = '<tu><tuv xml:lang="de"><seg>{}</seg></tuv><tuv xml:lang="en"><seg>{}</seg></tuv></tu>\n'
    segment = "<segment><source>{}</source><target>{}</target></segment>\n"
    inputs = [
        [corpus(rows)],
        [
            write_corpus(f"input.{language}", (pair[side] + "\n" for pair in rows))
            for side, language in enumerate(("de", "en"))
        ],
        [write_corpus("input.tsv", ("\t".join(pair) + "\n" for pair in rows))],
        [RUNS / "input.csv"],
        [write_corpus("input.jsonl", (json.dumps({"source": a, "target": b}) + "\n" for a, b in rows))],
        [RUNS / "input.parquet"],
        [write_corpus("input.tmx", ["<tmx>"], (unit.format(*pair) for pair in escaped), ["</tmx>"])],
        [write_corpus("input.xliff", ["<xliff>"], (segment.format(*pair) for pair in escaped), ["</xliff>"])],
    ]
    header("Input", "Pairs/s")
    for paths in inputs:
        read, seconds = timed(lambda paths=paths: sum(1 for _ in Bitext(*paths)))
        row(" ".join(path.suffix for path in paths), f"{read / seconds:,.0f}")


if __name__ == "__main__":
    run_parts(__doc__, [start_up, aligning, commands, training, in_python, readers])
