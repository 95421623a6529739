import collections
import json

import numpy as np
import pytest
from toy import joined, make_gold, write_bitext

from hf_foresight import Aligner, score, train_hmm
from hf_foresight.formats.links import read_giza_matrices
from hf_foresight.hmm.table import CountTable, look_up, make_lookup
from hf_foresight.names import HMM_VARIANTS

TRAIN, TEST = make_gold(1200, seed=1), make_gold(60, seed=2)


def error(aligner, rows=TEST):
    return score([alignment.links for alignment in aligner.align_pairs(rows)], rows)["aer"]


def test_the_table_counts_as_a_dict_does():
    random = np.random.default_rng(0)
    keys = random.choice(random.integers(-(2**63), 2**63, 5000), 30_000)
    counts = random.random(len(keys), np.float32) + np.float32(0.1)
    table, seen = CountTable(10**6), collections.defaultdict(list)
    table.add(keys, counts, counts)
    for key, count in zip(keys.tolist(), counts):
        seen[key].append(count)
    found, totals, largest = table.entries(0.0)
    assert sorted(found) == sorted(seen)
    np.testing.assert_allclose(totals, [sum(seen[key]) for key in found], rtol=1e-5)
    assert largest.tolist() == [max(seen[key]) for key in found]
    lookup = make_lookup(found, totals)
    np.testing.assert_allclose(look_up(lookup, found), totals, rtol=1e-4)
    assert not look_up(lookup, random.integers(-(2**63), 2**63, 5000)).any()


def test_a_full_table_keeps_its_frequent_entries_whole():
    random = np.random.default_rng(0)
    frequent, table = random.integers(-(2**63), 2**63, 100), CountTable(1000)
    for _ in range(50):
        keys = np.concatenate([frequent, frequent, random.integers(-(2**63), 2**63, 500)])
        table.add(keys, *[np.ones(len(keys), np.float32)] * 2)
        assert len(table) <= 1000
    found, totals, _ = table.entries(1.5)
    assert dict(zip(found, totals)) == dict.fromkeys(frequent, 100)


@pytest.mark.parametrize("variant", HMM_VARIANTS)
def test_every_variant_learns_the_toy_language(variant):
    assert error(train_hmm(TRAIN, variant=variant)) < 0.05


def test_the_constraints_do_what_they_say(hmm):
    def matrices(variant):
        model = Aligner.from_pretrained(hmm).model
        noun, verb = TEST[0]["source"][0], TEST[0]["target"][0]
        pair = (["xx", "yy", noun, "zz"], ["aa", "bb", verb, "cc", "dd", "ee"])
        predicted = type(model)(model.counts, model.settings, variant).predict([pair])
        return predicted.forward.reshape(4, 6), predicted.reverse.reshape(4, 6)

    plain, bijective, symmetric = map(matrices, ("posterior", "bijective", "symmetric"))
    assert bijective[0].sum(1).max() < plain[0].sum(1).max()
    assert abs(symmetric[0] - symmetric[1]).sum() < abs(plain[0] - plain[1]).sum() / 2


def test_threads_do_not_change_the_model():
    one, three = (train_hmm(TRAIN * 2, threads=threads).model.counts for threads in (1, 3))
    assert all(np.array_equal(*arrays) for arrays in zip(one, three))


def test_three_sentences_are_enough():
    corpus = [
        ("casa roja", "red house"),
        ("libro rojo", "red book"),
        ("casa grande", "big house"),
        ("libro grande", "big book"),
    ]
    aligner = train_hmm([*corpus, ("casa", "house"), ("libro", "book")])
    assert aligner.align("casa grande", "big house").links == [(0, 1), (1, 0)]


def test_unseen_words_are_aligned_by_their_stem_and_spelling(hmm):
    aligner = Aligner.from_pretrained(hmm)
    inflected = [{**row, "source": [f"{word}s" for word in row["source"][:-1]] + ["."]} for row in TEST]
    assert error(aligner, inflected) < 0.05
    assert aligner.align("Wolfram Москва .", "moskva wolframs .").links == [(0, 1), (1, 0), (2, 2)]


def test_training_goes_on_with_new_text(hmm, tmp_path, cli):
    new = [{**row, "source": [word[::-1] for word in row["source"]]} for row in TRAIN]
    assert error(Aligner.from_pretrained(hmm), new[:50]) > 0.1
    cli("train", "hmm", write_bitext(tmp_path / "new.txt", new), "--init", hmm, "-o", tmp_path / "more")
    more = Aligner.from_pretrained(tmp_path / "more")
    assert error(more, new[:50]) < 0.05 and error(more) < 0.05
    assert more.settings.source_lang == "de"
    swapped = write_bitext(tmp_path / "new.txt", [{"source": row["target"], "target": row["source"]} for row in TEST])
    assert "swapped" in cli("train", "hmm", swapped, "--init", hmm, "-o", tmp_path / "more", fails=True)


def test_links_out_is_what_the_saved_model_gives(toy, tmp_path, cli):
    corpus = tmp_path / "corpus.txt"
    corpus.write_text("\n{a} x {b} ||| {b} {a} y\n" + (toy / "train.txt").read_text() + "one ||| \n")
    files = [
        argument
        for name in ("links-out", "forward", "reverse", "scores")
        for argument in (f"--{name}", tmp_path / name)
    ]
    cli("train", "hmm", corpus, "-o", tmp_path / "model", *files)
    assert "no links: 2" in cli.notes
    written = (tmp_path / "links-out").read_text()
    assert written == cli("align", corpus, "--model", tmp_path / "model")
    assert written.count("\n") == (tmp_path / "scores").read_text().count("\n") == 1203
    merged = cli("symmetrize", tmp_path / "forward", tmp_path / "reverse", "--method", "grow-diag-final-and")
    assert merged == cli("align", corpus, "--model", tmp_path / "model", "--method", "grow-diag-final-and")


def test_a_sample_is_announced_and_all_pairs_are_aligned(toy, tmp_path, cli):
    links = cli("train", "hmm", toy / "train.txt", "-o", tmp_path, "--sample", 400, "--links-out", "-")
    assert "sample of" in cli.notes and links.count("\n") == 1200
    assert json.loads((tmp_path / "config.json").read_text())["training"]["sampled_from"] == 1200


def test_a_pair_of_1500_words(hmm):
    assert error(Aligner.from_pretrained(hmm), [joined(TRAIN[:250])]) < 0.1


def test_giza_nbest_lists_are_averaged_by_probability(tmp_path):
    header = "# Sentence pair (1) source length 2 target length 3 alignment score : {}\nx y z\n"
    text = (
        header.format(0.3)
        + "NULL ({ 3 }) a ({ 1 }) b ({ 2 })\n"
        + header.format(0.1)
        + "NULL ({ }) a ({ 1 2 }) b ({ 3 })\n"
    )
    (tmp_path / "nbest").write_text(text)
    (matrix,) = read_giza_matrices(tmp_path / "nbest")
    np.testing.assert_allclose(matrix, [[1, 0.25, 0], [0, 0.75, 0.25]])


def test_the_links_may_go_into_the_new_models_folder(toy, tmp_path, cli):
    folder = tmp_path / "new" / "model"
    cli("train", "hmm", toy / "train.txt", "-o", folder, "--links-out", folder / "links")
    assert (folder / "links").read_text().count("\n") == (toy / "train.txt").read_text().count("\n")
    assert [path.name for path in tmp_path.iterdir()] == ["new"]
