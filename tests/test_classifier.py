"""The encoder, the classifiers over it, and the default model."""

import itertools
import os
import random
import subprocess
import sys
import unicodedata

import numpy as np
import pytest
import torch
from conftest import python
from sklearn.linear_model import LogisticRegression
from toy import joined, make_gold, pharaoh, write_gold
from transformers import AutoModel

from hf_foresight import Aligner, Projector, adapt_encoder, score, train_classifier
from hf_foresight.classifier import features
from hf_foresight.classifier.examples import collate, label
from hf_foresight.classifier.model import ClassifierModel
from hf_foresight.classifier.networks import IMPOSSIBLE, Crf
from hf_foresight.classifier.training import Schedule, fit
from hf_foresight.encoder.int8 import Int8Linear, is_faster
from hf_foresight.encoder.model import EncoderModel

TRAIN, TEST = make_gold(80, seed=3), make_gold(60, seed=2)


def error(aligner, rows=TEST):
    return score([alignment.links for alignment in aligner.align_pairs(rows)], rows)["aer"]


def vectors(encoded, sentence):
    return encoded.words.cpu()[:, encoded.word_rows[encoded.starts[sentence] : encoded.starts[sentence + 1]]]


@torch.no_grad()
def test_word_vectors_are_the_encoders(bert):
    encoder, words = (
        EncoderModel(str(bert), [1, 3], precision="float32").encoder,
        ["abc", TEST[0]["source"][0], "\u200b", "de"],
    )
    encoding = encoder.tokenizer.encode(words, is_pretokenized=True)
    states = AutoModel.from_pretrained(bert)(torch.tensor([encoding.ids]), output_hidden_states=True).hidden_states
    owners = torch.tensor([[owner == word for owner in encoding.word_ids] for word in range(4)]).float()
    expected = torch.stack([torch.nn.functional.normalize(owners @ states[layer][0], dim=-1) for layer in (1, 3)])
    torch.testing.assert_close(vectors(encoder([["x"] * 30, words]), 1), expected, atol=1e-5, rtol=0)


def test_vectors_depend_on_neither_batch_nor_threads(bert):
    encoder, sentences = EncoderModel(str(bert), [1, 3]).encoder, [row["source"] for row in TEST]
    threads = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        together = encoder(sentences)
        assert torch.get_num_threads() == 2
    finally:
        torch.set_num_threads(threads)
    for at, sentence in enumerate(sentences):
        torch.testing.assert_close(vectors(together, at), vectors(encoder([sentence]), 0), atol=1e-5, rtol=0)


needs_int8 = pytest.mark.skipif(not is_faster(), reason="int8 is used only on x86")


@needs_int8
@torch.no_grad()
def test_int8_is_close_and_each_token_is_on_its_own():
    torch.manual_seed(0)
    linear, inputs = torch.nn.Linear(64, 24), torch.randn(2, 5, 64)
    inputs[1] *= 1000
    outputs = Int8Linear(linear)(inputs)
    torch.testing.assert_close(outputs[0], linear(inputs[0]), atol=0.03, rtol=0)
    assert torch.equal(outputs[:1], Int8Linear(linear)(inputs[:1]))


@needs_int8
def test_int8_does_not_overflow_without_vnni():
    code = """
import torch
from hf_foresight.encoder.int8 import Int8Linear
linear = torch.nn.Linear(256, 32, bias=False)
torch.nn.init.ones_(linear.weight)
print(Int8Linear(linear)(torch.ones(1, 3, 256)).mean().item())
"""
    assert float(python("-c", code, env={"ONEDNN_MAX_CPU_ISA": "AVX2"})) == pytest.approx(256, rel=1e-4)


def planes(model, pairs):
    rows = [{"source": source, "target": target} for source, target in pairs]
    return {example.pair: example.planes for example in label(model, rows)}


def test_swapping_the_sides_mirrors_the_planes(encoder):
    model, pair = (
        ClassifierModel([Aligner.from_pretrained(encoder).model]),
        (TEST[0]["source"], ["ab", *TEST[0]["target"]]),
    )
    one, other = planes(model, [pair, pair[::-1]]).values()
    np.testing.assert_allclose(one[..., model.mirror].transpose(1, 0, 2), other, atol=2e-3)


def test_planes_depend_on_neither_padding_nor_chunks(classifier):
    model = Aligner.from_pretrained(classifier).model
    pairs = [(row["source"][at % 3 :], ["ab", "\u200b", *row["target"]] * (at % 5 > 0)) for at, row in enumerate(TEST)]
    model.inputs[0].evidence_words = 200
    together = planes(model, pairs)
    assert list(together) == [at for at in range(len(pairs)) if at % 5]
    for at, padded in together.items():
        np.testing.assert_allclose(padded, planes(model, [pairs[at]])[0], atol=5e-3)


def noisy(rows, seed):
    """Another aligner: it misses a fifth of the links, and adds a wrong one."""
    generator = random.Random(seed)
    return [
        sorted({link for link in row["sure"] if generator.random() > 0.2} | {(0, generator.randrange(4))})
        for row in rows
    ]


@pytest.mark.parametrize("kind", ["maxent", "crf", "conv"])
def test_a_classifier_beats_the_link_files_that_it_reads(kind, toy, tmp_path, cli):
    files = {}
    for name, rows in (("train", TRAIN), ("test", TEST)):
        files[name] = [tmp_path / f"{name}{seed}" for seed in range(2)]
        for seed, path in enumerate(files[name]):
            path.write_text("".join(pharaoh(links) + "\n" for links in noisy(rows, seed)))
    cli(
        "train",
        "classifier",
        toy / "more-gold.tsv",
        "--links",
        *files["train"],
        "--kind",
        kind,
        "--epochs",
        1,
        "-o",
        tmp_path / "model",
    )
    arguments = ("align", toy / "gold.tsv", "--model", tmp_path / "model")
    links = [
        [map(int, link.split("-")) for link in line.split()]
        for line in cli(*arguments, "--links", *files["test"]).splitlines()
    ]
    assert score(links, TEST)["aer"] < 0.6 * score(noisy(TEST, 0), TEST)["aer"]
    assert "2 files of links" in cli(*arguments, fails=True)


def labelled_links(model, rows):
    matrices = [np.zeros((len(row["source"]), len(row["target"])), np.float32) for row in rows]
    for matrix, links in zip(matrices, noisy(rows, 0)):
        matrix[tuple(zip(*links))] = 1
    return label(model, rows, [matrices])


def test_maxent_is_logistic_regression_on_its_candidates():
    model = ClassifierModel([], 1, "maxent")
    data = labelled_links(model, [{**row, "sure": row["sure"][at % 3 :]} for at, row in enumerate(TRAIN)])
    fit(model, data, Schedule(learning_rate=0.1, weight_decay=0, least_steps=500))
    rows, wanted, ours = [], [], []
    for item in data:
        logits, links = model.logits(collate([item], "cpu")[0])[0], item.planes[..., 0]
        padded = np.pad(item.planes.transpose(2, 0, 1), ((0, 0), (1, 1), (1, 1)))
        for row, column in np.ndindex(links.shape):
            window = padded[:, row : row + 3, column : column + 3]
            assert (logits[row, column] != IMPOSSIBLE) == window[0].any()
            if window[0].any():
                lines = [min(3, reduce(line)) for reduce in (sum, max) for line in (links[:, column], links[row])]
                rows.append([*window.ravel(), *lines])
                wanted.append(item.labels[row, column] > 0)
                ours.append(model.probabilities(logits[row, column]))
    theirs = (
        LogisticRegression(alpha=0.01, max_iter=2000)
        .fit(np.array(rows, float), wanted)
        .predict_proba(np.array(rows, float))[:, 1]
    )
    assert np.abs(theirs - ours).mean() < 0.02


@torch.no_grad()
def test_crf_marginals_are_near_the_exact_ones():
    torch.manual_seed(0)
    crf = Crf(features.layouts([], 1))
    crf.neighbours.normal_(0, 0.25)
    crf.fertility.normal_(0, 0.35)
    batch = features.Batch(torch.randn(1, 2, 3, 10), None, None, torch.ones(1, 2, 3, dtype=torch.bool))
    own, pairwise, gains = crf.scores(batch)[0], crf.neighbours + crf.neighbours.flip(0, 1), crf.fertility
    fields = torch.tensor(list(itertools.product([0.0, 1.0], repeat=6))).view(-1, 2, 3)
    energies = (fields * own).sum((1, 2))
    for at, field in enumerate(fields):
        for (a, b), (c, d) in itertools.combinations(field.nonzero().tolist(), 2):
            energies[at] += pairwise[c - a + 1, d - b + 1] if abs(d - b) <= 1 else 0
        energies[at] += sum(gains[axis, : int(count)].sum() for axis in range(2) for count in field.sum(axis))
    exact = (energies.softmax(0)[:, None, None] * fields).sum(0)
    assert (crf(batch)[0].sigmoid() - exact).abs().max() < 0.03 < (own.sigmoid() - exact).abs().max()


def test_adapting_learns_a_style_and_leaves_the_original(classifier):
    def restyled(rows):
        return [{**row, "sure": row["sure"][:-1]} for row in rows]  # full stops stay unaligned

    start = Aligner.from_pretrained(classifier)
    adapted = train_classifier(restyled(TRAIN), start=start, learning_rate=0.01)
    assert error(adapted, restyled(TEST)) < 0.02 < error(start, restyled(TEST))


def test_an_adapter_is_learnt_saved_and_merged(bert, tmp_path):
    # In this gold a word belongs to the next word's translation, which the encoder cannot know.
    rows = [{**row, "sure": [(a, (b + 1) % len(row["target"])) for a, b in row["sure"]]} for row in make_gold(800)]
    adapted = adapt_encoder(str(bert), [1, 2], rows)
    adapted.save_pretrained(tmp_path)

    def likeness(aligner):
        encoded = aligner.model.encoder([rows[0]["source"], rows[0]["target"]])
        cosines = (vectors(encoded, 0)[-1] @ vectors(encoded, 1)[-1].T).numpy()
        return cosines[tuple(zip(*rows[0]["sure"]))].mean() - cosines.max(1).mean()

    assert (
        likeness(Aligner.from_pretrained(tmp_path))
        == likeness(adapted)
        > likeness(Aligner.from_encoder(str(bert), [1, 2])) + 0.1
    )


def test_a_page_is_aligned_as_well_as_its_sentences(encoder):
    aligner = Aligner.from_pretrained(encoder)
    assert error(aligner, [joined(TEST[:40])]) < error(aligner, TEST[:40]) + 0.02


def test_paragraphs_are_split_alike_alone_and_together(encoder):
    aligner = Aligner.from_pretrained(encoder)
    rows = [joined(TEST[at : at + count]) for at, count in enumerate([3, 1, 8, 2, 5])]
    for together, alone in zip(aligner.align_pairs(rows), aligner.align_pairs(rows, 1), strict=True):
        np.testing.assert_allclose(together.matrix, alone.matrix, atol=1e-3)


def test_an_encoder_takes_no_kernels_from_the_hub(bert):
    assert not EncoderModel(str(bert)).encoder.network.train().use_kernels


def test_offline_the_error_says_what_to_do(toy, tmp_path):
    command = [sys.executable, "-m", "hf_foresight", "align", toy / "gold.tsv"]
    env = {**os.environ, "HF_HUB_CACHE": str(tmp_path), "HF_HUB_OFFLINE": "1"}
    result = subprocess.run(command, capture_output=True, text=True, env=env)
    assert result.returncode == 1 and "train hmm" in result.stderr.splitlines()[-1] and "Traceback" not in result.stderr


@pytest.mark.parametrize(
    ("source", "target", "links"),
    [
        ("buy books , read books", "compra libros , lee libros", "0-0 1-1 2-2 3-3 4-4"),
        ("I agree. It rains.", "Einverstanden.", "0-0 1-0 2-1"),
        (["sinh viên"], ["student"], "0-0"),
        (["a", "\u200b", "red", "\u00ad", "car"], ["ein", "rotes", "Auto"], "0-0 2-1 4-2"),
        ("The café is closed", unicodedata.normalize("NFD", "Le café est fermé"), "0-0 1-1 2-2 3-3"),
        ("I like reading books", "ผมชอบอ่านหนังสือ", "0-0 1-1 2-2 3-3"),
    ],
)
def test_the_default_model(default, source, target, links):
    alignment = default.align(source, target)
    assert pharaoh(alignment.links) == links and (alignment.score < 0.5) == ("rains" in source)
    np.testing.assert_allclose(default.align(target, source).matrix.T, alignment.matrix, atol=1e-4)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a <b>red</b> car", "une voiture <b>rouge</b>"),
        ("I bought a <b>car</b>.", "我买了一辆<b>汽车</b>。"),
        ("I live in <b>Seoul</b>.", "저는 <b>서울에</b> 살고 있습니다."),
        ("The <b>new</b> book is here.", "الكتاب <b>الجديد</b> هنا."),
        ("I went to <b>Ankara</b> yesterday.", "Dün <b>Ankara'ya</b> gittim."),
    ],
)
def test_the_default_model_places_tags(default, source, expected):
    assert Projector(default).tags(source, expected.replace("<b>", "").replace("</b>", "")).text == expected


def test_the_default_model_is_adapted_by_one_command(default, tmp_path, cli):
    animals = [("cats", "Katzen"), ("dogs", "Hunde"), ("birds", "Vögel"), ("fish", "Fische")]
    links = [(0, 0), (1, 1), (2, 2)]
    rows = [{"source": ["I", "see", a, "."], "target": ["Ich", "sehe", b, "."], "sure": links} for a, b in animals]
    cli("train", "classifier", write_gold(tmp_path / "gold.tsv", rows[1:]), "-o", tmp_path / "model")
    assert error(Aligner.from_pretrained(tmp_path / "model"), rows[:1]) == 0 < error(default, rows[:1])


@pytest.mark.slow
def test_any_encoder_by_name():
    alignment = Aligner.from_encoder("FacebookAI/xlm-roberta-base").align(
        "the red car is fast", "la voiture rouge est rapide"
    )
    assert {(1, 2), (2, 1), (4, 4)} <= set(alignment.links)
