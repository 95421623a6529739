"""Symmetrisation and scoring."""

import json
import re

import evaluate
import numpy as np
import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st

import hf_foresight
from hf_foresight import InputError, load_gold, merge_links, score
from hf_foresight.formats.link_arrays import parse_lines
from hf_foresight.formats.links import parse_link_line

links = st.sets(st.tuples(st.integers(0, 4), st.integers(0, 6)), max_size=10)


def slow_refined(forward, reverse):
    def axes(result, row, column):
        return bool({(row - 1, column), (row + 1, column)} & result) + bool(
            {(row, column - 1), (row, column + 1)} & result
        )

    result, size = forward & reverse, -1
    while size != len(result):
        size = len(result)
        for link in sorted((forward | reverse) - result):
            grown = result | {link}
            is_alone = all(link[0] != row and link[1] != column for row, column in result)
            makes_corner = any(
                axes(grown, *other) == 2 and (other == link or axes(result, *other) < 2) for other in grown
            )
            touches_corner = any(
                axes(grown, *other) == 2 and abs(other[0] - link[0]) + abs(other[1] - link[1]) == 1 for other in result
            )
            if is_alone or (axes(grown, *link) and not makes_corner and not touches_corner):
                result = grown
    return sorted(result)


@given(links, links)
def test_refined_follows_its_definition(forward, reverse):
    assert merge_links(forward, reverse, "refined") == slow_refined(forward, reverse)


@given(links, links)
def test_each_heuristic_adds_to_the_last(forward, reverse):
    names = ("intersect", "grow-diag", "grow-diag-final-and", "grow-diag-final", "union")
    both, grown, final_and, final, either = (set(merge_links(forward, reverse, name)) for name in names)
    assert forward & reverse == both <= grown <= final_and <= either == forward | reverse
    assert grown <= final <= either
    assert all({link[side] for link in final} == {link[side] for link in either} for side in range(2))


def test_worked_cases():
    assert merge_links([(0, 0), (0, 1)], [(0, 0), (1, 0)], "refined") == [(0, 0), (0, 1)]
    forward, reverse = [(0, 0), (1, 1), (0, 4), (5, 6)], [(0, 0)]
    assert merge_links(forward, reverse, "grow-diag") == [(0, 0), (1, 1)]
    assert merge_links(forward, reverse, "grow-diag-final-and") == [(0, 0), (1, 1), (5, 6)]
    assert merge_links(forward, reverse, "grow-diag-final") == sorted(forward)


def test_moses_run_is_reproduced(data, cli):
    ours = cli("symmetrize", data / "moses/en-fr.A3.final.gz", data / "moses/fr-en.A3.final.gz").splitlines()
    theirs = (data / "moses/aligned.grow-diag-final-and").read_text().splitlines()
    assert [set(line.split()) for line in ours] == [set(line.split()) for line in theirs]


GOLD = [{"sure": [(0, 0), (1, 1)], "possible": [(1, 2)]}]


def test_scores_by_hand():
    result = score([[(0, 0), (1, 2), (0, 1), (0, 1)]], GOLD, [[[1, 0.5, 0], [0, 0.5, 0.5]]])
    assert result == pytest.approx(
        {"aer": 1 - 3 / 5, "precision": 2 / 3, "recall": 1 / 2, "f1": 4 / 7, "saer": 1 - 3.5 / 4.5}
    )
    assert score([[]], GOLD, [[[1, 0.5, 0], [0, 0.5, 0.5]]], normalize=True)["saer"] == pytest.approx(1 - 4 / 5)
    assert score([[]], GOLD) == {"aer": 1, "precision": 0, "recall": 0, "f1": 0}


@given(links, links, links)
def test_saer_of_hard_links_is_aer(predicted, sure, possible):
    matrix = np.array([[(row, column) in predicted for column in range(7)] for row in range(5)])
    result = score([predicted], [{"sure": sure, "possible": possible}], [matrix])
    assert result["saer"] == pytest.approx(result["aer"])


def test_intervals_and_the_paired_test():
    right, wrong = [(0, 0), (1, 1)], [(0, 1), (1, 0)]
    system = [right] * 80 + [wrong] * 20
    result = score(system, GOLD * 100, bootstrap=2000, baseline=[right] * 60 + [wrong] * 40)
    assert result["aer_interval"] == pytest.approx([0.2 - 0.078, 0.2 + 0.078], abs=0.015)  # the binomial's
    assert result["p_value"] < 0.01
    assert score(system, GOLD * 100, baseline=system[::-1])["p_value"] == 1


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("giza.de-en", (20.96, 86.23, 72.84)),
        ("giza.de-en.reverse", (23.12, 86.61, 68.96)),
        ("giza.de-en.intersection", (23.39, 95.79, 63.68)),
        ("giza.de-en.union", (20.89, 80.11, 78.11)),
        ("giza.de-en.grow-diagonal-final", (20.55, 91.27, 70.17)),
        ("awesome-align.en-fr", (4.07, 96.27, 95.42)),
    ],
)
def test_published_figures(data, cli, name, expected):
    arguments = [
        data / f"peers/{name}.talp",
        data / f"gold/{name.split('.')[1]}.test.tsv",
        *["--swap"] * ("reverse" in name),
    ]
    result = json.loads(cli("score", "--json", *arguments))
    assert tuple(round(100 * result[key], 2) for key in ("aer", "precision", "recall")) == expected


@pytest.mark.parametrize("path", [str(ROOT / "evaluation/aer/aer.py"), hf_foresight.AER_METRIC])
def test_the_metric_is_the_same_implementation(path, toy, hmm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    gold = load_gold(toy / "gold.tsv")
    results = list(hf_foresight.Aligner.from_pretrained(hmm).align_pairs(gold))
    predictions, matrices = [item.links[1:] for item in results], [item.matrix for item in results]
    metric = evaluate.load(path)
    computed = metric.compute(predictions=predictions, references=gold, matrices=matrices)
    assert computed == score(predictions, gold, matrices) and 0 < computed["aer"] < 0.2
    metric.add(prediction=predictions[0], reference=gold[0])
    assert metric.compute(predictions=predictions[1:], references=list(gold)[1:], matrices=matrices) == computed


def test_the_command_scores_matrices_and_compares(toy, hmm, tmp_path, cli):
    cli("align", toy / "gold.tsv", "--model", hmm, "--matrix", "-o", tmp_path / "a.jsonl")
    (tmp_path / "b").write_text("0-0\n" * 60)
    result = json.loads(cli("score", tmp_path / "a.jsonl", toy / "gold.tsv", "--json", "--compare", tmp_path / "b"))
    assert result["saer"] < 0.1 and result["p_value"] < 0.01
    (tmp_path / "b").write_text("1-1\n" * 60)
    assert "--links-base" in cli("score", tmp_path / "b", toy / "gold.tsv", fails=True)
    (tmp_path / "b").write_text("0-0\n" * 59 + "0-99\n")
    assert "b:60: link 0-99 is outside" in cli("score", tmp_path / "b", toy / "gold.tsv", fails=True)
    (tmp_path / "b").write_text("0-0\n" * 59)
    assert "59 lines" in cli("score", tmp_path / "b", toy / "gold.tsv", fails=True)


def test_a3_files_must_mirror_each_other_in_any_encoding(tmp_path, cli):
    def write(name, numbers, words, listed):
        header = "# Sentence pair ({}) source length 1 target length 2 alignment score : 0.1"
        text = "".join(f"{header.format(number)}\n{words}\nNULL ({{ }}) {listed}\n" for number in numbers)
        (tmp_path / name).write_text(text, "latin-1")
        return tmp_path / name

    forward, reverse = write("f", [1, 2], "a b", "ü ({ 1 2 })"), ("ü", "a ({ 1 }) b ({ })")
    assert cli("symmetrize", forward, write("r", [1, 2], *reverse), "--method", "union") == "0-0 0-1\n" * 2
    assert "not the other direction" in cli("symmetrize", forward, forward, fails=True)
    assert "pair 3 follows pair 1" in cli("symmetrize", forward, write("r", [1, 3], *reverse), fails=True)


@pytest.mark.parametrize("form", [None, "numpy", "torch"])
def test_scoring_takes_alignments_and_formatted_gold(toy, hmm, form):
    gold = load_gold(toy / "gold.tsv")
    results = list(hf_foresight.Aligner.from_pretrained(hmm).align_pairs(gold))
    assert score(results, gold.with_format(form)) == score([item.links for item in results], gold)
    with pytest.raises(hf_foresight.InputError, match=r"pair 1 has .* no link 0-500"):
        score([[(0, 500)]], gold.select([0]))


@given(st.lists(st.lists(st.sampled_from(["0", "17", "1234567890", "-", "3-4", "3-4 ", " ", "p", "é"])).map("".join)))
def test_links_in_bulk_are_those_of_each_line(lines):
    try:
        expected = [(at, link) for at, line in enumerate(lines) for link in parse_link_line(line, "links", at + 1)]
    except InputError as error:
        with pytest.raises(InputError, match=re.escape(str(error))):
            parse_lines(lines, "links", 1)
    else:
        cells, owners = parse_lines(lines, "links", 1)
        assert list(zip(owners.tolist(), map(tuple, cells.tolist()))) == expected
