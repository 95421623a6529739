"""Other aligners, run from their own packages: pip install ".[benchmarks]"."""

import json
import os
import subprocess
import sys
from pathlib import Path

from common import RUNS, as_line, last_links, measure, timed, write_corpus

from hf_foresight import merge_links
from hf_foresight.formats.links import read_links
from hf_foresight.words import split_tokens

MBERT = "google-bert/bert-base-multilingual-cased"


def _merged(count):
    """grow-diag-final-and of the last pairs. Merging is not counted in the peer's time."""
    return list(map(merge_links, *(last_links(RUNS / name, count) for name in ("forward", "reverse"))))


def eflomal(corpus, count, *options):
    """Links of the last `count` pairs, seconds and megabytes."""
    program = Path(sys.executable).with_name("eflomal-align")
    cost = measure(program, "-i", corpus, "-f", RUNS / "forward", "-r", RUNS / "reverse", "--overwrite", *options)
    return _merged(count), *cost


FAST_ALIGN = """
import sys, systran_align
corpus, forward, reverse = sys.argv[1:]
systran_align.generate_alignment_probabilities(
    corpus, forward, reverse, favor_diagonal=True, optimize_tension=True, variational_bayes=True
)
"""


FAST_ALIGN_LINKS = """
import json, sys, systran_align
aligner = systran_align.Aligner(*sys.argv[1:])
json.dump([aligner.align(*pair)["alignments"] for pair in json.load(sys.stdin)], sys.stdout)
"""


def fast_align(corpus, rows):
    """As `fast_align -d -o -v` in both directions. Only the training is timed."""
    python = os.environ.get("FAST_ALIGN_PYTHON", "python3.11")  # systran-align is built for no later one
    tables = [str(RUNS / f"{name}.table") for name in ("forward", "reverse")]
    cost = measure(python, "-c", FAST_ALIGN, corpus, *tables)
    lines = corpus.read_text("utf-8").split("\n")[-len(rows) - 1 : -1]
    pairs = json.dumps([list(map(split_tokens, line.split("|||"))) for line in lines])
    links = subprocess.check_output([python, "-c", FAST_ALIGN_LINKS, *tables], input=pairs, text=True)
    return [list(map(tuple, own)) for own in json.loads(links)], *cost


def awesome_align(rows):
    """Links and seconds, loading aside. Untuned mBERT: the fine-tuned weights have the same shape and speed."""
    import torch
    from awesome_align import run_align
    from huggingface_hub import snapshot_download
    from safetensors.torch import load_file

    folder = RUNS / "mbert"
    names = ["config.json", "vocab.txt", "tokenizer_config.json"]  # without the last, it lowercases
    if not (folder / "pytorch_model.bin").exists():  # the only form that it reads
        snapshot = Path(snapshot_download(MBERT, allow_patterns=[*names, "model.safetensors"]))
        folder.mkdir(exist_ok=True)
        for name in names:
            (folder / name).write_bytes((snapshot / name).read_bytes())
        torch.save(load_file(snapshot / "model.safetensors"), folder / "pytorch_model.bin")
    align, seconds = run_align.word_align, []
    run_align.word_align = lambda *arguments: seconds.append(timed(lambda: align(*arguments))[1])
    data = write_corpus("awesome.in", map(as_line, rows))
    own, sys.argv = (
        sys.argv,
        [
            "",
            f"--model_name_or_path={folder}",
            f"--data_file={data}",
            f"--output_file={RUNS / 'awesome.out'}",
            "--num_workers=0",
        ],
    )
    try:
        run_align.main()
    finally:
        run_align.word_align, sys.argv = align, own
    return list(read_links(RUNS / "awesome.out")), seconds[0]


def simalign(rows):
    from simalign import SentenceAligner

    aligner = SentenceAligner(model=MBERT, token_type="bpe", matching_methods="a")
    return timed(lambda: [aligner.get_word_aligns(row["source"], row["target"])["inter"] for row in rows])
