import collections
import csv
import gzip
import io
import itertools
import math
import os
import random
import resource
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toy import LEXICON, make_gold

from hf_foresight import Aligner, InputError, build_lexicon, extract_phrases, load_bitext
from hf_foresight.formats.bitext import Bitext
from hf_foresight.phrases import api, extract, moses, sorting, store
from hf_foresight.phrases.database import query, workspace
from hf_foresight.phrases.decimals import rounded, write_rounded
from hf_foresight.phrases.tokens import Splitter
from hf_foresight.words import split_tokens


def read_table(path):
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        rows = [line.removesuffix(" |||\n").split(" ||| ") for line in file]
    return {(row[0], row[1]): ([*map(float, row[2].split())], row[3], [*map(float, row[-1].split())]) for row in rows}


def consistent_pairs(source, target, links, longest=7):
    """Every pair of spans that has a link inside and none that leaves it."""
    spans = [
        [range(a, b) for a, b in itertools.combinations(range(len(side) + 1), 2) if b - a <= longest]
        for side in (source, target)
    ]
    for rows, columns in itertools.product(*spans):
        if any(row in rows for row, _ in links) and all((row in rows) == (column in columns) for row, column in links):
            yield " ".join(source[at] for at in rows), " ".join(target[at] for at in columns)


@settings(max_examples=15)
@given(st.sets(st.tuples(st.integers(0, 9), st.integers(0, 10)), max_size=9), st.sampled_from([2, 7, 10]))
def test_hard_links_give_the_consistent_pairs(tmp_path_factory, links, longest):
    path, pair = tmp_path_factory.mktemp("phrases") / "table", (list("abcabcdefa"), list("xyzxyzuvwxy"))
    extract_phrases([pair], path, links=[links], max_length=longest)
    counts = {key: numbers[2][2] for key, numbers in read_table(path).items()}
    assert counts == collections.Counter(consistent_pairs(*pair, links, longest))
    assert path.read_bytes().splitlines() == sorted(path.read_bytes().splitlines())


@pytest.mark.parametrize(("seed", "longest"), [(0, 1), (1, 2), (2, 4), (3, 9), (4, 20)])
def test_a_table_made_in_parts_has_the_counts_and_order_of_a_plain_one(tmp_path, monkeypatch, seed, longest):
    generator = random.Random(seed)
    words = ["a"] * 6 + ["é"] * 4 + ["ab", "b", "~", "{", "f" * 14, "f" * 15, "ü" * 90]  # on both sides of `|`
    pairs = [[generator.choices(words, k=generator.randrange(13)) for _ in range(2)] for _ in range(60)]
    links = [
        [cell for cell in np.ndindex(*map(len, pair)) if generator.random() < (0.6 if cell[0] == cell[1] else 0.02)]
        for pair in pairs
    ]
    monkeypatch.setattr(store, "_LEAST_CHUNK", 20)
    monkeypatch.setattr(store, "_PIECE", 1)
    monkeypatch.setattr(sorting, "_RUN_ROWS", 40)
    monkeypatch.setattr(api, "_BATCH_PAIRS", 2)
    monkeypatch.setattr(extract, "_USUAL_OCCURRENCES", 0)
    monkeypatch.setattr(moses, "_FIRST_ROOM", 100)
    lines = extract_phrases(pairs, tmp_path / "table", links=links, max_length=longest)
    counts = collections.Counter(
        key for pair, cells in zip(pairs, links) for key in consistent_pairs(*pair, cells, longest)
    )
    sources, targets = (collections.Counter(key[side] for key in counts.elements()) for side in range(2))
    table = read_table(tmp_path / "table")
    assert lines == len(counts) and list(table) == sorted(counts, key=lambda key: f"{key[0]} ||| {key[1]} |||")
    assert {key: row[2] for key, row in table.items()} == {
        key: [targets[key[1]], sources[key[0]], count] for key, count in counts.items()
    }
    for (source, target), (_, listed, _) in table.items():
        cells = [tuple(map(int, link.split("-"))) for link in listed.split()]
        assert cells and all(row < len(source.split()) and column < len(target.split()) for row, column in cells)


TEXT = st.lists(st.sampled_from([*"ab \t\n\0é語\u00a0😀\ud800!", "abcdefg", "abcdefgh"]), max_size=12).map("".join)


@given(st.lists(st.lists(TEXT | st.just(["a b", ""]), min_size=1, max_size=4), min_size=1, max_size=8))
def test_text_is_numbered_as_it_is_split(batches):
    split, spellings = Splitter(1), []
    for sentences in batches:
        found = split([("", sentence) for sentence in sentences])
        spellings[found.earlier :] = found.spellings
        words = [split_tokens(sentence) if isinstance(sentence, str) else sentence for sentence in sentences]
        assert [spellings[pick] for pick in found.picks] == list(itertools.chain(*words))
        assert list(found.lengths) == list(map(len, words))


@pytest.mark.parametrize("size", [2, 5, 300])
def test_lines_read_in_bulk_give_the_table_of_their_words(tmp_path, monkeypatch, cli, size):
    odd = ["a|||b", " a\t|||\tb ", "a | b ||| c", "a |||| b", "|||", "a |||", "", "a ||| b ||| c", "a b", "a ||| \0"]
    odd += ["é ||| 語\r", "\ufeffa ||| b", "a " * 3000 + "||| b", "a " * 5000 + "||| b", "a || b | c"]
    lines = [f"w{number % 50} x ||| y v{number % 7}" for number in range(700)]
    lines[400:640:16] = odd
    text, links = tmp_path / "in.txt", tmp_path / "links"
    text.write_bytes("\n".join([*lines, *["", " ||| "] * 5]).encode())
    pairs = list(Bitext(text, skip_bad=True))[:700]
    cells = [[(0, 0)] * all(pair) for pair in pairs]
    links.write_text("".join("0-0\n" if pair else "\n" for pair in cells))
    extract_phrases(pairs, tmp_path / "expected", links=cells)
    monkeypatch.setattr(api, "_BATCH_PAIRS", size)
    arguments = ("phrases", text, "--links", links)
    assert cli(*arguments, "--skip-bad") == (tmp_path / "expected").read_text()
    assert "in.txt:513: more than one |||" in cli(*arguments, fails=True)
    links.write_text(links.read_text()[: -4 * 30])
    assert f"in.txt has 700, {links} has 670" in cli(*arguments, "--skip-bad", fails=True)
    links.write_text("0-0\n" * 350 + "0-2\n" + "\n" * 349)
    assert "links:351: link 0-2 is outside" in cli(*arguments, "--skip-bad", fails=True)


def test_two_files_read_in_bulk_keep_their_bars_and_line_numbers(tmp_path, monkeypatch, cli):
    pairs = [([f"w{number % 50}"], ["y", f"v{number % 7}"]) for number in range(300)]
    pairs[250], pairs[260], pairs[270] = (["a", "|||", "b"], ["c"]), (["a|"], ["b"]), (["a"], ["||b"])
    extract_phrases(pairs, tmp_path / "expected", links=[[(0, 0)]] * 300)
    source, target, links = tmp_path / "in.de", tmp_path / "in.en", tmp_path / "links"
    for side, path in enumerate((source, target)):
        path.write_text("".join(" ".join(pair[side]) + "\n" for pair in pairs))
    links.write_text("0-0\n" * 300)
    monkeypatch.setattr(api, "_BATCH_PAIRS", 7)
    assert cli("phrases", source, target, "--links", links) == (tmp_path / "expected").read_text()
    target.write_bytes(target.read_bytes().replace(b"||b", b"\xff"))
    assert "in.en:271: undecodable" in cli("phrases", source, target, "--links", links, fails=True)


def test_words_that_are_escaped_alike_count_as_one_and_huge_ones_are_refused(tmp_path):
    extract_phrases([(["|"], ["x"]), (["&#124;"], ["x"])], tmp_path / "table", links=[[(0, 0)]] * 2)
    assert read_table(tmp_path / "table") == {("&#124;", "x"): ([1, 1, 1, 1], "0-0", [2, 2, 2])}
    with pytest.raises(InputError, match="a word of over a million bytes"):
        extract_phrases([(["a"], ["x" * 5_000_000])], tmp_path / "table", links=[[(0, 0)]])


@pytest.mark.parametrize(
    "matrix", [[[0.9, 0.1, 0], [0.2, 0.7, 0.4], [0, 0.3, 0.8]], [[1, 0.5, 0, 0.1], [0, 0.25, 0.6, 1]]]
)
def test_weighted_counts_are_expectations_over_every_alignment(tmp_path, matrix):
    matrix = np.array(matrix)
    pair, cells = (list("abc")[: len(matrix)], list("wxyz")[: matrix.shape[1]]), list(np.ndindex(matrix.shape))
    expected = collections.Counter()
    for present in itertools.product([False, True], repeat=len(cells)):
        probability = math.prod(matrix[cell] if on else 1 - matrix[cell] for cell, on in zip(cells, present))
        for key in consistent_pairs(*pair, list(itertools.compress(cells, present))):
            expected[key] += probability
    expected = {key: count for key, count in expected.items() if count >= 0.001}
    extract_phrases([pair], tmp_path / "table", matrices=[matrix], min_fraction=0.001)
    table = read_table(tmp_path / "table")
    assert {key: numbers[2][2] for key, numbers in table.items()} == pytest.approx(expected, rel=1e-4)
    for (source, target), (scores, _, _) in table.items():
        totals = [
            sum(count for key, count in expected.items() if key[side] == text)
            for side, text in ((1, target), (0, source))
        ]
        assert scores[::2] == pytest.approx([expected[source, target] / total for total in totals], rel=1e-4)


def test_weighted_lexical_weights_by_hand(tmp_path):
    extract_phrases([(["a"], ["x", "y"])], tmp_path / "table", matrices=[[[0.8, 0.4]]])
    given_a, given_null = 0.8 / (0.8 + 0.4 + 0.2 * 0.6), 0.2 / (0.2 + 0.6)
    scores, links, _ = read_table(tmp_path / "table")["a", "x"]
    assert links == "0-0" and scores[1::2] == pytest.approx(
        [0.8 * 0.8 + 0.2 * 1, 0.8 * given_a + 0.2 * given_null], rel=1e-4
    )


@given(st.floats(1e-37, 99_999))
def test_numbers_are_written_as_printf_does(value):
    text = np.zeros(30, np.uint8)
    written = text[: write_rounded(text, 0, rounded(value))].tobytes().decode()
    assert float(written) == pytest.approx(value, rel=6e-6) and written == f"{float(written):g} "


def test_the_moses_run_is_reproduced(data, tmp_path, cli):
    moses = data / "moses"
    arguments = (
        moses / "train-data-clean.fr",
        moses / "train-data-clean.en",
        "--links",
        moses / "aligned.grow-diag-final-and",
    )
    cli("phrases", *arguments, "-o", tmp_path / "table.gz")
    ours, theirs = read_table(tmp_path / "table.gz"), read_table(moses / "phrase-table.gz")
    assert list(ours) == list(theirs) and len(ours) == 41_320
    assert [row[1:] for row in ours.values()] == [row[1:] for row in theirs.values()]
    np.testing.assert_allclose([row[0] for row in ours.values()], [row[0] for row in theirs.values()], rtol=1e-3)
    cli("lexicon", *arguments, "--format", "moses", "-o", tmp_path)
    for name in ("lex.e2f", "lex.f2e"):
        assert set((tmp_path / name).read_text().splitlines()) == set((moses / name).read_text().splitlines())


def test_pruning_and_odd_tokens(tmp_path):
    pairs = [(["that"], [",", "dass"])] * 2 + [(["that"], ["x", "das"]), (["|||"], ["a b", "c\n"]), ([], [])]
    links = [[(0, 1)]] * 4 + [[]]
    extract_phrases(pairs, tmp_path / "all", links=links)
    table = read_table(tmp_path / "all")
    assert {("that", "dass"), ("that", ", dass"), ("&#124;&#124;&#124;", "a&#32;b c&#10;")} < set(table)
    extract_phrases(pairs[:3], tmp_path / "all", links=links[:3])
    table = read_table(tmp_path / "all")
    for options in ({"min_count": 2}, {"top_k": 2}):
        extract_phrases(pairs[:3], tmp_path / "some", links=links[:3], **options)
        assert read_table(tmp_path / "some") == {key: table[key] for key in [("that", ", dass"), ("that", "dass")]}
    assert (
        extract_phrases([], tmp_path / "none", links=[])
        == extract_phrases(pairs[:1], tmp_path / "none", links=[[]])
        == 0
    )
    with pytest.raises(InputError, match="links:1: link 0-2 is outside"):
        extract_phrases(pairs[:1], tmp_path / "none", links=[[(0, 2)]])


def test_hard_is_the_models_links(toy, hmm, tmp_path, cli):
    cli("align", toy / "gold.tsv", "--model", hmm, "-o", tmp_path / "links")
    from_file = cli("phrases", toy / "gold.tsv", "--links", tmp_path / "links")
    assert (
        from_file
        == cli("phrases", toy / "gold.tsv", "--model", hmm, "--hard")
        != cli("phrases", toy / "gold.tsv", "--model", hmm)
    )
    assert "No space left" in cli("phrases", toy / "gold.tsv", "--model", hmm, "-o", "/dev/full", fails=True)


def test_the_dictionary_finds_words_and_terms(hmm):
    entries = build_lexicon(make_gold(600), Aligner.from_pretrained(hmm), top_k=1)
    found = {entry.source: entry.target for entry in entries}
    assert LEXICON.items() <= found.items()
    terms = [entry for entry in entries if " " in entry.source]
    assert terms and all(set(term.target.split()) == {LEXICON[word] for word in term.source.split()} for term in terms)


def test_lexicon_files(hmm, tmp_path, cli):
    (tmp_path / "in.txt").write_text('=SUM(A1) ||| a,"b\nNULL ||| x\n')
    (tmp_path / "links").write_text("0-0\n0-0\n")
    arguments = ("lexicon", tmp_path / "in.txt", "--links", tmp_path / "links")
    cli(*arguments, "-o", tmp_path / "words.csv")
    assert list(csv.reader(io.StringIO((tmp_path / "words.csv").read_text("utf-8-sig"))))[1][:3] == [
        "'=SUM(A1)",
        'a,"b',
        "1.0",
    ]
    assert cli(*arguments, "--format", "marian") == 'a,"b =SUM(A1) 1.0000000\nx &#78;ULL 1.0000000\n'
    word = next(iter(LEXICON))
    (tmp_path / "in.txt").write_text(f"{word}. ||| {LEXICON[word]}.\n" * 2)
    assert "not tokenized" in cli(*arguments, fails=True) and f"{word}.\t" in cli(*arguments, "--as-is")
    assert "count spaces" in cli(*arguments, "--segment", fails=True)
    assert f"\n{word}\t{LEXICON[word]}\t" in cli("lexicon", tmp_path / "in.txt", "--model", hmm)


def test_a_full_temporary_disk_is_named_and_leaves_no_table(toy, tmp_path, cli):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    (tmp_path / "links").write_text("0-0\n" * len((toy / "train.txt").read_text().splitlines()))
    arguments = ("phrases", toy / "train.txt", "--links", tmp_path / "links", "-o")
    cli(*arguments, os.devnull)  # so that no kernel is saved under the limit
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        assert "set TMPDIR" in cli(*arguments, tmp_path / "table", fails=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in tmp_path.iterdir()] == ["links"]


def test_a_table_goes_whole_into_a_pipe_which_takes_no_cache_advice(toy, tmp_path, cli):
    arguments = ("phrases", toy / "gold.tsv", "--links", toy / "gold.tsv", "-o")
    cli(*arguments, tmp_path / "table")
    os.mkfifo(tmp_path / "pipe")
    with ThreadPoolExecutor(1) as reader:
        piped = reader.submit((tmp_path / "pipe").read_bytes)
        cli(*arguments, tmp_path / "pipe")
    assert piped.result() == (tmp_path / "table").read_bytes() != b""


def test_an_error_is_not_masked_by_a_thread_that_still_sorts():
    started, released = threading.Event(), threading.Event()

    def wait(value: int) -> int:
        started.set()
        return value + released.wait(60)

    with pytest.raises(InputError, match="full"), workspace(0.1) as (database, _):
        database.create_function("wait", wait, side_effects=True)
        (thread := threading.Thread(target=query, args=(database, "SELECT wait(1)"))).start()
        started.wait(60)
        raise InputError("full")
    released.set()
    thread.join()


@pytest.mark.parametrize("longest", [3, 12])
def test_a_corpus_sorted_in_parts_gives_the_same_table(tmp_path, monkeypatch, longest):
    rows = make_gold(1200, seed=5)
    links = [row["sure"] for row in rows]
    extract_phrases(rows, tmp_path / "whole", links=links, max_length=longest)
    monkeypatch.setattr(store, "_LEAST_CHUNK", 100)
    monkeypatch.setattr(store, "_PIECE", 10)
    monkeypatch.setattr(sorting, "_RUN_ROWS", 500)
    monkeypatch.setattr(api, "_BATCH_PAIRS", 170)
    extract_phrases(rows, tmp_path / "parts", links=links, max_length=longest)
    assert (tmp_path / "parts").read_bytes() == (tmp_path / "whole").read_bytes() != b""


def test_raw_text_is_split_and_links_must_count_its_words(hmm, tmp_path, cli):
    (first, one), (second, other) = list(LEXICON.items())[:2]
    text, links = tmp_path / "raw.txt", tmp_path / "links"
    text.write_text(f"{first}, {second}. ||| {one}, {other}.\n")
    entries = build_lexicon(load_bitext(text), Aligner.from_pretrained(hmm), max_length=1)
    assert (second, other) in [(entry.source, entry.target) for entry in entries]
    wider = load_bitext(text).add_column("translation", [{"de": "a", "en": "b"}])
    for rows in (wider, list(wider)):
        assert build_lexicon(rows, Aligner.from_pretrained(hmm), max_length=1) == entries
    cli("align", text, "--model", hmm, "--format", "jsonl", "-o", links)
    assert "links:1: its words are not" in cli("lexicon", text, "--links", links, "--segment", fails=True)
    cli("align", text, "--model", hmm, "--segment", "-o", links)
    assert f"{second}\t{other}" in cli("lexicon", text, "--links", links, "--segment")
    assert cli("phrases", text, "--model", hmm, "--threshold", 1) == ""
