"""Tiny models, built once from an invented language. Nothing here needs the network."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

os.environ["HF_UPDATE_DOWNLOAD_COUNTS"] = "0"
os.environ["HF_DATASETS_CACHE"] = os.environ["HF_METRICS_CACHE"] = tempfile.mkdtemp(prefix="hf_foresight-tests-")

import pytest
from hypothesis import settings
from toy import make_gold, write_bitext, write_gold

import hf_foresight
from hf_foresight.cli import main

settings.register_profile("seeded", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
SMALL_MODEL = {"embedding_size": 32, "hidden_size": 16, "decoder_size": 12, "attention_size": 8, "context_size": 6}


@pytest.fixture(scope="session")
def data():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the public corpora in ../shared/data, which may not be redistributed")
    return folder


@pytest.fixture
def cli(capfd):
    """Runs the command in this process. With `fails`, checks that it ends in one line, and returns that."""

    def run(*arguments, fails=False):
        capfd.readouterr()
        status = main([str(argument) for argument in arguments])
        out, run.notes = capfd.readouterr()
        assert (status != 0) == fails, run.notes
        if fails:
            (error,) = [line for line in run.notes.splitlines() if not line.startswith("note:")]
            return error
        return out

    return run


def python(*arguments, env=(), **options):
    command = [sys.executable, *map(str, arguments)]
    result = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, **dict(env)}, timeout=280, **options
    )
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout


def launch(*arguments, port):
    """Two real ranks on the CPU."""
    options = ["--multi_gpu", "--num_processes", 2, "--main_process_ip", "127.0.0.1", "--main_process_port", port]
    env = {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    return python("-m", "accelerate.commands.launch", *options, *arguments, env=env)


@pytest.fixture(scope="session")
def toy(tmp_path_factory):
    folder = tmp_path_factory.mktemp("toy")
    write_bitext(folder / "train.txt", make_gold(1200, seed=1))
    write_gold(folder / "gold.tsv", make_gold(60, seed=2))
    write_gold(folder / "more-gold.tsv", make_gold(80, seed=3))
    return folder


@pytest.fixture(scope="session")
def hmm(toy):
    languages = ["--source-lang", "de", "--target-lang", "en"]
    assert main(["train", "hmm", str(toy / "train.txt"), "-o", str(toy / "hmm"), *languages]) == 0
    return toy / "hmm"


@pytest.fixture(scope="session")
def foresight(toy):
    recipe = hf_foresight.Recipe(
        str(toy / "train.txt"), str(toy / "foresight"), source_lang="de", target_lang="en", teacher="hmm",
        max_steps=150, model=SMALL_MODEL, trainer={"learning_rate": 0.02, "warmup_steps": 10},
    )  # fmt: skip
    hf_foresight.train_foresight(recipe)
    return toy / "foresight"


@pytest.fixture(scope="session")
def bert(toy):
    """A BERT whose embeddings of a toy word and its translation are alike."""
    import torch
    from tokenizers import BertWordPieceTokenizer
    from toy import LEXICON
    from transformers import BertConfig, BertModel

    letters = "abcdefghijklmnopqrstuvwxyz"
    words = [
        "[PAD]",
        "[UNK]",
        "[CLS]",
        "[SEP]",
        ".",
        ",",
        *LEXICON,
        *LEXICON.values(),
        *letters,
        *(f"##{c}" for c in letters),
    ]
    ids = {word: at for at, word in enumerate(dict.fromkeys(words))}
    torch.manual_seed(0)
    model = BertModel(
        BertConfig(
            vocab_size=len(ids), hidden_size=64, num_hidden_layers=3, num_attention_heads=2, intermediate_size=64
        )
    )
    table = model.embeddings.word_embeddings.weight.data.normal_(0, 0.1)
    for source, target in LEXICON.items():
        table[ids[target]] = table[ids[source]] + 0.05 * torch.randn(64)
    model.save_pretrained(toy / "bert")
    BertWordPieceTokenizer(ids).save(str(toy / "bert" / "tokenizer.json"))
    return toy / "bert"


@pytest.fixture(scope="session")
def encoder(toy, bert):
    hf_foresight.Aligner.from_encoder(str(bert)).save_pretrained(toy / "encoder")
    return toy / "encoder"


@pytest.fixture(scope="session")
def classifier(toy, encoder, hmm):
    inputs = [hf_foresight.Aligner.from_pretrained(folder) for folder in (encoder, hmm)]
    gold = make_gold(80, seed=3)
    hf_foresight.train_classifier(gold, inputs, least_steps=80, shape={"channels": 8, "depth": 1}).save_pretrained(
        toy / "classifier"
    )
    return toy / "classifier"


@pytest.fixture(params=["hmm", "foresight", "encoder", "classifier"])
def any_model(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def default():
    try:
        return hf_foresight.Aligner.from_pretrained()
    except hf_foresight.InputError as error:
        pytest.skip(f"needs LaBSE: {error}")
