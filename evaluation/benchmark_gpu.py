"""Aligning and training on one GPU."""

import statistics
import time

import peers
import torch
from common import (
    COMMAND,
    DATA,
    EUROPARL,
    RELEASED,
    ROOT,
    RUNS,
    XL_WA,
    aligner_aer,
    bitext_lines,
    bitext_pairs,
    gold,
    header,
    measure,
    row,
    run_parts,
    timed,
    write_corpus,
)
from datasets import Dataset
from transformers import TrainerCallback, pipeline

from hf_foresight import (
    Aligner,
    ForesightConfig,
    ForesightModel,
    ForesightTokenizer,
    ForesightTrainer,
    Recipe,
    align_dataset,
    train_foresight,
    train_hmm,
)
from hf_foresight.encoder.loading import LABSE

MODELS = {"default": ROOT / "hf_foresight/pretrained/default", "fast": ROOT / "hf_foresight/pretrained/fast"}
MODELS["foresight-de-en"] = RELEASED


def accuracy():
    """Also how many links of de-en change when each pair is aligned alone."""
    header("Model", "de-en", "en-fr", "ja-en", "XL-WA", "Links that depend on the batch")
    rows = gold("de-en.test")
    for name, folder in MODELS.items():
        aligner = Aligner.from_pretrained(folder)
        errors = [aligner_aer(aligner, gold(f"{pair}.test")) for pair in ("de-en", "en-fr", "ja-en", *XL_WA)]
        together = [set(alignment.links) for alignment in aligner.align_pairs(rows)]
        changed = sum(len(links ^ set(alone.links)) for links, alone in zip(together, aligner.align_pairs(rows, 1)))
        shown = (f"{error:.2f}" for error in (*errors[:3], statistics.mean(errors[3:])))
        row(name, *shown, f"{changed} of {sum(map(len, together))}")


def rate(function, pairs):
    return round(len(pairs) / timed(lambda: list(function(pairs)))[1])


def aligning():
    """Pairs a second on Europarl, loading aside. Each interface gets other text."""
    pairs = bitext_pairs(EUROPARL)
    rows = [{"source": source, "target": target} for source, target in pairs]
    header("Aligner", "`Aligner`", "Pipeline", "`align_dataset`", "One pair, ms", "Peak GPU MB")
    for name, folder in MODELS.items():
        torch.cuda.reset_peak_memory_stats()
        aligner = Aligner.from_pretrained(folder)
        list(aligner.align_pairs(pairs[-500:]))
        calls, peak = rate(aligner.align_pairs, pairs[:10_000]), torch.cuda.max_memory_allocated() >> 20
        data = Dataset.from_list(rows[20_000:30_000])
        mapped = round(len(data) / timed(lambda data=data, aligner=aligner: align_dataset(data, aligner))[1])
        one = 1000 / rate(lambda pairs, aligner=aligner: aligner.align_pairs(pairs, 1), pairs[-100:])
        del aligner
        row(name, calls, rate(pipeline("word-alignment", model=str(folder)), rows[10_000:20_000]), mapped, one, peak)
    for batch in (32, 256):
        seconds = peers.awesome_align(rows[:3000], LABSE, ["--num_workers=4", f"--batch_size={batch}"])[1]
        row(f"awesome-align, batches of {batch}", round(3000 / seconds), "", "", "", "")


def commands():
    header("Model", "Seconds for one pair", "For 40,000", "Peak MB")
    lines = list(bitext_lines(EUROPARL))
    files = write_corpus("one.txt", lines[:1]), write_corpus("corpus.txt", lines[:40_000])
    for name in ("default", "foresight-de-en"):
        one, whole = (measure(*COMMAND, "align", file, "--model", MODELS[name]) for file in files)
        row(name, one[0], *whole)


class Clock(TrainerCallback):
    def __init__(self):
        self.times = []

    def on_step_end(self, *unused, **also_unused):
        self.times.append(time.perf_counter())


def steps():
    """Two epochs of 100 batches of 64 pairs. The first holds the captures."""
    pairs = bitext_pairs(EUROPARL)[:6400]
    rows = [
        {"source": item.source_words, "target": item.target_words, "links": item.links}
        for item in train_hmm(pairs).align_pairs(pairs)
    ]
    header("Decoder", "First epoch, ms a step", "Second epoch", "Mean loss")
    for name in ("step by step", "graphs"):
        torch.manual_seed(0)
        model, clock = ForesightModel(ForesightConfig(output_layers=False), ForesightTokenizer.train(pairs)), Clock()
        arguments = ForesightTrainer.arguments(RUNS / "steps", max_steps=200, save_strategy="no", disable_tqdm=True)
        trainer = ForesightTrainer(model, arguments, train_dataset=Dataset.from_list(rows), callbacks=[clock])
        trainer.uses_graphs, started = name == "graphs", time.perf_counter()
        loss = trainer.train().training_loss
        row(name, 10 * (clock.times[99] - started), 10 * (clock.times[199] - clock.times[99]), f"{loss:.3f}")


def recipe():
    """The released foresight model's, with the teacher's work unless that is cached."""
    files = [f"train={DATA / 'bitext' / EUROPARL}", f"test_gold=[{DATA / 'gold/de-en.test.tsv'}]"]
    settings = Recipe.from_yaml(ROOT / "training/foresight-de-en.yaml", [*files, f"output={RUNS / 'on-gpu'}"])
    aligner, seconds = timed(lambda: train_foresight(settings))
    header("Seconds", "AER on de-en")
    row(seconds, aligner_aer(aligner, gold("de-en.test")))


if __name__ == "__main__":
    run_parts(__doc__, [accuracy, aligning, steps, recipe, commands])
