"""Every feature through every interface that offers it, on 1 pair, 1,000 pairs and a large input.

The text is IWSLT's, on which nothing was tuned; large inputs repeat it with changed words. The peers are timed in
benchmark_hmm.py, benchmark_neural.py and benchmark_uses.py.
"""

import csv
import html
import json
import sys
from itertools import count, islice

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
from hf_foresight import Aligner, Projector, score
from hf_foresight.formats.bitext import Bitext
from hf_foresight.words import as_words

LARGE = {"hmm": 100_000, "foresight": 20_000, "default": 3000}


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
    """Pairs a second, loading aside. For the command, that is its time less its time on one pair.

    The last rate is that of `Dataset.map` alone, with a function that aligns nothing.
    """
    disable_progress_bars()
    header("Model", "Input", "Command", "Aligner", "Pipeline", "Dataset.map", "map alone", "Whole command")
    for name, model in (("hmm", hmm_model()), ("foresight", RELEASED), ("default", "default")):
        aligner = Aligner.from_pretrained(model)
        pipeline = transformers.pipeline("word-alignment", model=aligner.origin[0])
        large, one = LARGE[name], pairs(1)
        for call in interfaces(aligner, pipeline, pairs(100)):
            call()
        loading = min(measure(*COMMAND, "align", corpus(one), "--model", model)[0] for _ in range(3))
        for size, shape in zip((1, 1000, large, large // 3, large // 30), (*["tokenized"] * 3, "raw", "long")):
            rows = pairs(size, shape)
            rates = [f"{size / timed(call)[1]:,.0f}" for call in interfaces(aligner, pipeline, rows)]
            whole, peak = measure(*COMMAND, "align", corpus(rows), "--model", model, *["--segment"] * (shape == "raw"))
            by_command = f"{size / (whole - loading):,.0f}" if whole > 1.5 * loading else ""
            row(name, f"{size:,} {shape}", by_command, *rates, f"{whole:.1f} s, {peak:,} MB")


def interfaces(aligner, pipeline, rows):
    table = Dataset.from_dict(dict(zip(("source", "target"), zip(*rows))))
    words = sum(len(as_words(source)) for source, _ in rows) // len(rows)
    diagonal = [(at, at) for at in range(words)]

    def mapped(find_links):
        def add_links(batch):
            return {"links": find_links(zip(batch["source"], batch["target"]))}

        return lambda: table.map(add_links, batched=True, new_fingerprint="benchmark")

    return [
        lambda: sum(len(item.links) for item in aligner.align_pairs(rows)),
        lambda: sum(len(item["links"]) for item in pipeline(iter(rows))),
        mapped(lambda batch: [item.links for item in aligner.align_pairs(batch)]),
        mapped(lambda batch: [diagonal for _ in batch]),
    ]


def commands():
    """With the HMM as the model, so that the feature's own cost shows."""
    sizes, model, links, out = (1, 1000, 10_000, 100_000), ["--model", hmm_model()], RUNS / "links", RUNS / "out"
    results = {}
    for size in sizes:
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
        row(name, *cells)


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
    """Pairs a second on 10,000 pairs."""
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
        row(name, f"{len(rows) / timed(call)[1]:,.0f}")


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
