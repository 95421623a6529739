"""Every kind of model, through the command, `Aligner`, the pipeline and `datasets`."""

import functools
import json
import pickle
import resource
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
import transformers
from conftest import ROOT, launch, python
from datasets import Dataset, DatasetDict
from hypothesis import given
from hypothesis import strategies as st
from toy import joined, make_gold, pharaoh, write_bitext

from hf_foresight import Aligner, InputError, align_dataset, score, train_classifier
from hf_foresight.model import FORMAT_VERSION
from hf_foresight.renderers import AlignedBatch, json_lines
from hf_foresight.words import as_words

TEST = make_gold(60, seed=2)
COMMAND = [sys.executable, "-m", "hf_foresight"]


def test_all_interfaces_give_the_same_links(any_model, toy, tmp_path, cli):
    aligner = Aligner.from_pretrained(any_model)
    batch = list(aligner.align_pairs(TEST))
    links = [alignment.links for alignment in batch]
    assert score(links, TEST)["aer"] < 0.08
    assert cli("align", toy / "gold.tsv", "--model", any_model).splitlines() == list(map(pharaoh, links))
    for row, together in zip(TEST[:8], batch):
        alone = aligner.align(" ".join(row["source"]), " ".join(row["target"]))
        assert alone.links == together.links and alone.matrix.dtype == np.float32
        np.testing.assert_allclose(alone.matrix, together.matrix, atol=1e-4)
    pipeline = transformers.pipeline("word-alignment", model=str(any_model))
    assert [result["links"] for result in pipeline(Dataset.from_list(TEST))] == links
    raw = [("  " + "x" * 300 + " " + " ".join(row["source"]) + ".", row["target"]) for row in TEST[:3]]
    for result, pair in zip(pipeline(raw), raw):
        assert all(result[name] == getattr(aligner.align(*pair), name) for name in ("source_offsets", "target_offsets"))
    assert pipeline(TEST[0])["links"] == next(pipeline(iter(TEST)))["links"] == links[0] and pipeline([]) == []
    pipeline.save_pretrained(tmp_path)
    assert {path.suffix for path in tmp_path.rglob("*.*")} <= {".json", ".safetensors", ".md"}
    assert [alignment.links for alignment in Aligner.from_pretrained(tmp_path).align_pairs(TEST)] == links


def test_awkward_pairs_keep_their_place(any_model):
    row, long = TEST[0], joined(make_gold(250))
    pairs = [("", ""), ("a", ""), (["\u200b", *row["source"]], row["target"]), (["two words", "a\nb", ""], ["x"]), long]
    empty, half, invisible, spaced, page = Aligner.from_pretrained(any_model).align_pairs(pairs)
    assert (empty.links, half.links, half.matrix.shape, spaced.matrix.shape) == ([], [], (1, 0), (3, 1))
    assert len({(a + 1, b) for a, b in row["sure"]} - set(invisible.links)) <= 1
    assert len(long["source"]) > 1500 and np.isfinite(page.matrix).all() and page.matrix[-1].max() > 0


def test_raw_text_and_direction(hmm):
    row = TEST[0]
    source, target = "  ".join(row["source"][:-1]).title() + ".", " ".join(row["target"])
    alignment = Aligner.from_pretrained(hmm).align(source, target)
    assert alignment.links == row["sure"]
    assert [source[start:end] for start, end in alignment.source_offsets] == alignment.source_words
    turned = Aligner.from_pretrained(hmm, source_lang="en", target_lang="de").align(target, source)
    assert np.array_equal(turned.matrix, alignment.matrix.T)
    with pytest.raises(InputError, match="de-en, not fr-en"):
        Aligner.from_pretrained(hmm, source_lang="fr", target_lang="en")
    with pytest.raises(InputError, match="4,096"):
        Aligner.from_pretrained(hmm).align("a " * 4097, "b")


@pytest.mark.parametrize("name", ["hmm", "foresight"])
def test_a_swapped_file_is_refused_but_one_odd_line_is_not(name, request, tmp_path, cli):
    model = request.getfixturevalue(name)
    swapped = [{"source": row["target"], "target": row["source"]} for row in TEST]
    path = write_bitext(tmp_path / "swapped.txt", swapped)
    assert "swapped" in cli("align", path, "--model", model, fails=True)
    assert cli("align", path, "--model", model, "--no-language-check").count("\n") == 60
    assert cli("align", path, "--model", model, "--source-lang", "en").count("\n") == 60
    assert cli("align", write_bitext(path, swapped[:1] + TEST), "--model", model).count("\n") == 61


sentences = st.text(" \t.'a1ß語\u2028\\\"%", max_size=12) | st.lists(
    st.sampled_from(["", " ", "a", "-1", "😀"]), max_size=4
)


@given(inputs=st.lists(st.tuples(sentences, sentences), min_size=1, max_size=4))
def test_json_lines_hold_what_alignments_do(hmm, inputs):
    aligner, pairs = Aligner.from_pretrained(hmm), [tuple(map(as_words, sides)) for sides in inputs]
    batch = AlignedBatch(aligner, aligner.predict(pairs), pairs, inputs)
    rows = map(json.loads, json_lines(batch, with_matrix=True).decode().splitlines())
    for row, alignment in zip(rows, batch.alignments, strict=True):
        assert row.pop("probabilities") == pytest.approx([alignment.matrix[at] for at in alignment.links], abs=1e-3)
        for name in ("matrix", "score"):
            np.testing.assert_allclose(np.ravel(row.pop(name)), np.ravel(getattr(alignment, name)), atol=1e-4)
        assert len(row) == 7 and row == json.loads(json.dumps({name: getattr(alignment, name) for name in row}))


def test_align_dataset(hmm):
    aligner = Aligner.from_pretrained(hmm)
    # A whole first batch without links, from which `datasets` could not infer the column's type.
    rows = [{"source": [], "target": ["x"], "score": 1}] * 6000 + [{**row, "score": 2} for row in TEST]
    expected = list(aligner.align_pairs(TEST))
    words = Dataset.from_list(rows)
    for result in (align_dataset(words, aligner, num_proc=2), align_dataset(words.to_iterable_dataset(), aligner)):
        found = list(result)
        assert found[0] == {**rows[0], "links": [], "alignment_score": 0}
        assert [row["links"] for row in found[6000:]] == [list(map(list, item.links)) for item in expected]
        assert [row["alignment_score"] for row in found[6000:]] == pytest.approx([item.score for item in expected])
    raw = [{"translation": {"en": " ".join(row["target"]), "de": " ".join(row["source"])}} for row in TEST]
    splits = align_dataset(DatasetDict(test=Dataset.from_list(raw).select([3, 1])), aligner.with_direction("de", "en"))
    assert list(splits["test"]["source_words"]) == [TEST[3]["source"], TEST[1]["source"]]
    assert splits["test"][0]["links"] == list(map(list, expected[3].links))
    with pytest.raises(InputError, match="'links' already"):
        align_dataset(Dataset.from_list([{**TEST[0], "links": "0-0"}]), aligner)


@pytest.mark.parametrize("name", ["hmm", "classifier"])
def test_dataset_map_in_workers(name, request, tmp_path):
    folder = shutil.copytree(request.getfixturevalue(name), tmp_path / "model")
    aligner = Aligner.from_pretrained(folder, threshold=0.6)
    expected = [list(map(list, alignment.links)) for alignment in aligner.align_pairs(TEST)]
    mapped = Dataset.from_list(TEST).map(
        lambda row: {"links": aligner.align(row["source"], row["target"]).links}, num_proc=2
    )
    assert list(mapped["links"]) == expected
    before = pickle.dumps(aligner)
    aligner.save_pretrained(folder)
    assert len(before) < 1000 and pickle.dumps(Aligner.from_pretrained(folder, threshold=0.6)) != before
    shutil.rmtree(folder)
    assert [list(map(list, item.links)) for item in pickle.loads(pickle.dumps(aligner)).align_pairs(TEST)] == expected


def test_a_saved_model_claims_only_what_holds(hmm, toy, tmp_path, cli):
    cli("train", "hmm", toy / "train.txt", "-o", tmp_path / "a", "--license", "cc-by-nc-4.0")
    cli("train", "hmm", toy / "gold.tsv", "--init", tmp_path / "a", "-o", tmp_path / "b", "--source-lang", "de")
    settings = Aligner.from_pretrained(tmp_path / "b").settings
    assert (settings.source_lang, settings.training["license"]) == ("de", "cc-by-nc-4.0")
    assert "train.txt" in (tmp_path / "b/README.md").read_text()
    released = ROOT / "model_cards/foresight-de-en"
    assert "results" in Aligner.from_pretrained(released).settings.training
    assert "results" not in Aligner.from_pretrained(released, threshold=0.9).settings.training
    backwards = Aligner.from_pretrained(hmm, source_lang="en")
    with pytest.raises(InputError, match="its own direction"):
        backwards.save_pretrained(tmp_path / "c")
    with pytest.raises(InputError, match="same order"):
        train_classifier(TEST, [backwards])


def test_a_data_set_gives_what_its_rows_give(hmm):
    aligner, words = Aligner.from_pretrained(hmm), Dataset.from_list([*TEST * 10, {"source": None, "target": ["a"]}])
    texts = Dataset.from_list([{"translation": {"en": " ".join(row["target"]), "de": "a b"}} for row in TEST])
    swapped = words.with_transform(lambda rows: {"source": rows["target"], "target": rows["source"]})
    for data in (words, words.shuffle(0), words.select([]), texts, texts.select([3, 1]), swapped):
        found, wanted = (
            [(item.source_words, item.target_words, item.links) for item in aligner.align_pairs(rows)]
            for rows in (data, list(data))
        )
        assert found == wanted and len(found) == len(data)


def test_the_pipeline_refuses_nonsense(foresight, hmm, tmp_path):
    pipeline = transformers.pipeline("word-alignment", model=str(foresight), dtype="float16")
    assert score(pipeline(TEST), TEST)["aer"] < 0.1
    with pytest.raises(InputError, match="a list of pairs"):
        pipeline({"source": ["a b", "c d"], "target": ["w x", "y z"]})
    folder = shutil.copytree(foresight, tmp_path / "model")
    shutil.copy(hmm / "model.safetensors", folder)
    with pytest.raises(ValueError, match="the weights lack"):
        transformers.pipeline("word-alignment", model=str(folder))


def test_a_model_is_loaded_again_where_it_moves(hmm, monkeypatch):
    model, devices = transformers.AutoModel.from_pretrained(hmm), []
    monkeypatch.setattr(Aligner, "from_pretrained", lambda folder, device: devices.append(device))
    model.cpu().to("meta").to_empty(device="cpu")  # like `cuda`, the last does not call `to`
    assert devices == ["meta", "cpu"]


def test_a_users_files_beside_the_checkpoints_stay(toy, tmp_path, cli):
    (tmp_path / "model.checkpoints").mkdir()
    (tmp_path / "model.checkpoints/notes").write_text("mine")
    cli("train", "foresight", toy / "train.txt", "-o", tmp_path / "model", "--teacher", "hmm", "--max-steps", 2)
    assert [path.name for path in (tmp_path / "model.checkpoints").iterdir()] == ["notes"]


def test_a_failed_save_is_one_line(toy, tmp_path):
    command = [*COMMAND, "train", "hmm", toy / "gold.tsv", "-o", tmp_path / "model"]
    subprocess.run(command, check=True)
    size = (tmp_path / "model/model.safetensors").stat().st_size
    limit = functools.partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size - 1, size - 1))
    result = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit)
    assert "error: Error while serializing" in result.stderr and "Traceback" not in result.stderr


def test_a_bad_line_overwrites_nothing_and_can_be_skipped(hmm, toy, tmp_path, cli):
    (tmp_path / "in.txt").write_text((toy / "train.txt").read_text() + "no separator\n\nx ||| x\n")
    (tmp_path / "out").write_text("good")
    arguments = ("align", tmp_path / "in.txt", "--model", hmm, "-o", tmp_path / "out")
    assert "in.txt:1201: no |||" in cli(*arguments, fails=True)
    assert "--skip-bad" in cli("train", "hmm", tmp_path / "in.txt", "-o", tmp_path / "model", fails=True)
    assert "in.txt:1201" in cli("train", "foresight", tmp_path / "in.txt", "-o", tmp_path / "model", fails=True)
    assert "already reads" in cli(*arguments[:-1], tmp_path / "in.txt", fails=True)
    assert (
        sorted(path.name for path in tmp_path.iterdir()) == ["in.txt", "out"]
        and (tmp_path / "out").read_text() == "good"
    )
    cli(*arguments, "--skip-bad")
    assert (tmp_path / "out").read_text().split("\n")[1200:] == ["", "", "0-0", ""] and "in.txt:1201" in cli.notes


def test_damaged_and_foreign_folders(any_model, bert, toy, tmp_path, cli):
    folder = shutil.copytree(any_model, tmp_path / "model")
    config = json.loads((folder / "config.json").read_text())
    arguments = ("align", toy / "gold.tsv", "--model")
    for weights in folder.glob("*.safetensors"):
        weights.write_bytes(weights.read_bytes()[:-100])
        assert "damaged" in cli(*arguments, folder, fails=True)
    (folder / "config.json").write_text(json.dumps({**config, "format_version": 99}))
    assert "upgrade" in cli(*arguments, folder, fails=True)
    assert "no hf_foresight model" in cli(*arguments, bert, fails=True)
    assert "no config.json" in cli(*arguments, tmp_path, fails=True)
    assert "choose another folder" in cli("train", "hmm", toy / "train.txt", "-o", bert, fails=True)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_models_saved_by_every_release_open(version):
    folder = ROOT / "tests" / "saved" / f"format-{version}"
    expected = json.loads((folder / "expected.json").read_text())
    for name, matrix in expected["matrices"].items():
        alignment = Aligner.from_pretrained(folder / name).align(expected["source"], expected["target"])
        np.testing.assert_allclose(alignment.matrix, matrix, atol=1e-3)


def test_a_caller_on_a_pipe_gets_each_answer(hmm):
    arguments = [*COMMAND, "align", "-", "--model", hmm]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:
        for row in TEST[:3]:
            print(*row["source"], "|||", *row["target"], file=process.stdin)
            assert process.stdout.readline().strip() == pharaoh(row["sure"])
    assert process.returncode == 0


def test_a_killed_run_resumes(hmm, toy, tmp_path, cli):
    (tmp_path / "in.txt").write_text((toy / "train.txt").read_text() * 100)
    arguments = ["align", tmp_path / "in.txt", "--model", hmm, "-o", tmp_path / "out", "--scores", tmp_path / "scores"]
    with subprocess.Popen([*COMMAND, *arguments]) as process:
        while process.poll() is None and not any(path.stat().st_size for path in tmp_path.glob(".scores*")):
            time.sleep(0.005)
        process.kill()
    (partial,) = tmp_path.glob(".out*")
    partial.write_bytes(partial.read_bytes() + b"0-0 1-")
    cli(*arguments, "--resume")
    assert "resuming after" in cli.notes and "after 0 " not in cli.notes and not list(tmp_path.glob(".*"))
    assert (tmp_path / "out").read_text() == cli("align", toy / "train.txt", "--model", hmm) * 100
    assert (tmp_path / "scores").read_text().count("\n") == 120_000


def test_a_closed_pipe_and_a_full_disk(hmm, toy, tmp_path, cli):
    (tmp_path / "in.txt").write_text((toy / "train.txt").read_text() * 20)
    with subprocess.Popen(
        [*COMMAND, "align", tmp_path / "in.txt", "--model", hmm], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert "No space left" in cli("align", toy / "train.txt", "--model", hmm, "-o", "/dev/full", fails=True)


def test_two_ranks_write_what_one_does(classifier, toy, tmp_path, cli):
    launch("-m", "hf_foresight", "align", toy / "train.txt", "--model", classifier, "-o", tmp_path / "out", port=29611)
    assert (tmp_path / "out").read_text() == cli("align", toy / "train.txt", "--model", classifier)


def test_light_commands_import_no_torch(hmm, toy, tmp_path):
    script = f"""
import sys
from hf_foresight.cli import build_parser, main
build_parser().format_help()
assert "numpy" not in sys.modules
assert main(["score", "{toy}/gold.tsv", "{toy}/gold.tsv"]) == 0 and "numba" not in sys.modules
assert main(["train", "hmm", "{toy}/train.txt", "-o", "{tmp_path}", "--links-out", "-"]) == 0
assert main(["align", "{toy}/gold.tsv", "--model", "{hmm}", "--segment"]) == 0
assert not {{"torch", "transformers", "datasets"}} & set(sys.modules)
"""
    assert "AER         0.00" in python("-c", script)


def test_a_second_run_loads_its_kernels_without_the_compiler(toy):
    script = f"""
import os, sys
from hf_foresight.cli import main
assert main(["phrases", "{toy}/gold.tsv", "--links", "{toy}/gold.tsv", "-o", os.devnull]) == 0
print("imported:", *{{"numba.np.arrayobj", "scipy.linalg", "pandas"}} & set(sys.modules))
"""
    python("-c", script)
    assert "imported:\n" in python("-c", script)  # compiling imports the first two


@pytest.mark.parametrize(
    "imports",
    [
        "import hf_foresight, transformers",
        "from transformers import pipeline; import hf_foresight",
        "from hf_foresight import ForesightModel",
    ],
)
def test_importing_registers_in_any_order(imports, foresight):
    script = f"""{imports}
from transformers import AutoModel, pipeline
matrix = pipeline("word-alignment", "{foresight}")("a", "b")["matrix"]
print(type(AutoModel.from_pretrained("{foresight}")).__name__, matrix.shape)
"""
    assert python("-c", script) == "ForesightModel (1, 1)\n"


def test_kernels_run_where_they_cannot_be_cached(tmp_path):
    (tmp_path / "links").write_text("0-0\n")
    arguments = ["-m", "hf_foresight", "symmetrize", *[tmp_path / "links"] * 2, "--method", "union"]
    assert python(*arguments, env={"NUMBA_CACHE_DIR": str(tmp_path / "links" / "no-folder")}) == "0-0\n"
    assert not list((ROOT / "hf_foresight").rglob("*.nbi"))
