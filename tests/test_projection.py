import html
import itertools
import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from datasets import Dataset
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from toy import LEXICON

from hf_foresight import Aligner, Alignment, Projector
from hf_foresight.formats.markup import Markup, parse_markup
from hf_foresight.projection.spans import best_gap, best_span
from hf_foresight.projection.tags import place_tags
from hf_foresight.words import locate, segment

WORDS = list(LEXICON)
NAMES = dict(zip("NMAV", (WORDS[0], WORDS[1], WORDS[30], WORDS[40])))
NAMES |= {name.lower(): LEXICON[word] for name, word in NAMES.items()}


def fill(text):
    """Capitals stand for a source noun, another, an adjective and a verb; small letters for their translations."""
    return re.sub(r"\$(\w)", lambda match: NAMES[match[1]], text)


@pytest.fixture(scope="module")
def projector(hmm):
    return Projector(Aligner.from_pretrained(hmm))


@pytest.mark.parametrize("seed", range(10))
def test_the_best_span_is_the_best_of_all(seed):
    matrix = np.random.default_rng(seed).random((4, 6)) ** 4 * 0.99
    inside, outside = (3 * p / (2 + p) for p in (matrix[1:3].max(0), matrix[[0, 3]].max(0)))  # odds times 1.5
    weights = {
        (a, b): inside[list({a, b - 1})].prod()
        * (1 - inside[:a]).prod()
        * (1 - inside[b:]).prod()
        * (1 - outside * (1 - inside))[a:b].prod()
        for a, b in itertools.combinations(range(7), 2)
    }
    best, nothing = max(weights, key=weights.get), (1 - inside).prod()
    assert best_span(matrix, (1, 3)) == (
        *best,
        pytest.approx(weights[best] / (sum(weights.values()) + nothing)),
        weights[best] > nothing,
    )


@pytest.mark.parametrize("seed", range(10))
def test_the_best_gap_is_crossed_by_the_fewest_links(seed):
    random = np.random.default_rng(seed)
    matrix, allowed = (random.random((5, 8)) < 0.3).astype(np.float32), random.permutation(9) < 5
    for gap in range(6):
        crossing = {at: matrix[:gap, at:].sum() + matrix[gap:, :at].sum() for at in np.flatnonzero(allowed)}
        best, confidence = best_gap(matrix, gap, allowed)
        assert crossing[best] == min(crossing.values())
        assert confidence == pytest.approx(np.exp(-crossing[best] / 2))


def test_many_batches_give_what_single_rows_do(projector, monkeypatch):
    monkeypatch.setattr(projector.aligner.model, "batch_pairs", 2)
    rows = [{"source": fill(f"<b>{word}</b> $V $M."), "target": fill(f"$m $v {LEXICON[word]}.")} for word in WORDS]
    assert list(projector.rows(rows)) == list(map(projector, rows))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("<b>$A</b> $N $V $M.", "$n <b>$a</b> $m $v."),
        ('<A HREF="?x&amp;y"><i>$A </i>$N</A> $V $M.', '<A HREF="?x&amp;y">$n <i>$a</i></A> $m $v.'),
        ("<0>$A <1>$N</1></0> $V $M.", "<0><1>$n</1> $a</0> $m $v."),
        ("<p>$A $N $V <!-- c --><b>$M</b>.</p><br>", "<p>$n $a <b>$m</b> $v.</p><br>"),
        (
            '<x id="1"/>$A $N $V <bpt i="1">&lt;b&gt;</bpt>$M<ept i="1">&lt;/b&gt;</ept>.',
            '<x id="1"/>$n $a <bpt i="1">&lt;b&gt;</bpt>$m<ept i="1">&lt;/b&gt;</ept> $v.',
        ),
    ],
)
def test_tags(projector, source, expected):
    tagged = projector.tags(fill(source), fill("$n $a $m $v."))
    assert tagged.text.replace("<!-- c -->", "") == fill(expected) and tagged.text.count("<") == source.count("<")


def test_the_targets_text_stays_text_and_a_doubtful_tag_is_listed(projector):
    tagged = projector.tags(fill("<b>$N</b> <i>$M</i>"), fill("$n"))
    assert "<i></i>" in tagged.text and [tag["tag"] for tag in tagged.review] == ["<i>"]
    assert projector.tags("plain", "<script> & co").text == "&lt;script&gt; &amp; co"


texts = st.sampled_from(["a", "bb ", " cc dd", ", ", "&amp;", "<x/>", "<b></b>", "中文"])
trees = st.recursive(
    texts,
    lambda inner: st.builds("<{0}>{1}</{0}>".format, st.sampled_from("biu"), st.lists(inner, max_size=3).map("".join)),
    max_leaves=8,
)


@given(
    st.lists(trees, max_size=4).map("".join),
    st.sampled_from(["", "one", "one two, <three> & four five."]),
    st.integers(0, 9),
)
def test_any_matrix_gives_well_formed_output_with_every_tag(source, target, seed):
    marked = parse_markup(source)
    source_words, target_words = segment(marked.text), segment(target)
    matrix = np.random.default_rng(seed).random((len(source_words), len(target_words))) ** 5
    tagged = place_tags(
        marked, Markup.plain(target), Alignment(source_words, target_words, [], matrix, 0, marked.text, target)
    )

    offsets = locate(target_words, target)

    def shape(element):
        return element.tag, sorted(map(shape, element))

    before, after = (ElementTree.fromstring(f"<root>{text}</root>") for text in (source, tagged.text))
    assert shape(after) == shape(before) and "".join(after.itertext()) == target
    assert not any(
        start < tag[edge] < end for tag in tagged.tags for edge in ("start", "end") for start, end in offsets
    )


@given(
    st.lists(
        st.sampled_from(["<b>", "</b>", "<i>", "</i>", "a ", "b", " < ", "&", "&x", "<ph>", "</ph>", "<br>"]),
        max_size=8,
    )
)
def test_broken_markup_loses_no_tag(projector, pieces):
    tagged = projector.tags("".join(pieces), "a b c")
    assert sorted(re.findall(r"</?\w+>", tagged.text)) == sorted(re.findall(r"</?\w+>", "".join(pieces)))


def test_spans_and_labels_in_dataset_map(projector):
    source, target = fill("$A $N $V $M"), fill("$n $a $v")
    rows = Dataset.from_list(
        [
            {
                "source": source,
                "target": target,
                "spans": [{"start": 0, "end": 13, "label": "X"}, {"start": 21, "end": 27, "label": "Y"}],
            }
        ]
    )
    found, missing = rows.map(projector)[0]["target_spans"]
    assert (found["text"], found["label"], missing) == (fill("$n $a"), "X", None) and found["confidence"] > 0.5
    rows = Dataset.from_list(
        [
            {"source": source.split(), "target": target, "labels": labels}
            for labels in (["O"] * 4, ["B-X", "B-X", "O", "B-Y"])
        ]
    )
    assert list(rows.map(projector.batch, batched=True)["target_labels"]) == [["O"] * 3, ["B-X", "B-X", "O"]]


def test_the_command_on_lines_json_and_conll(hmm, tmp_path, cli):
    def run(name, content, *more, **options):
        (tmp_path / name).write_text(fill(content))
        return cli("project", tmp_path / name, *more, "--model", hmm, **options)

    assert run("a.txt", "<b>$A</b> $N ||| $n $a\n\n<b>$A</b> <i>$N</i> ||| $n\n").startswith(fill("$n <b>$a</b>\n\n"))
    assert "a.txt:3: review <b>" in cli.notes
    row = json.loads(run("a.jsonl", '{"id": 7, "source": "$A $N", "target": "$n $a", "spans": [[0, 6, "X"]]}\n'))
    assert (row["id"], row["target_spans"][0]["start"]) == (7, 7)
    assert "a.jsonl:1: the span" in run("a.jsonl", '{"source": "a", "target": "b", "spans": [[0, 9]]}', fails=True)
    assert "target_spans" in run("a.jsonl", '{"source": "$A", "target": "$a", "labels": null, "spans": [[0, 6]]}')
    run("a.jsonl", '{"source": ["$A"], "target": "$a", "ner_tags": ["B-X"]}')
    assert "nothing to carry" in cli.notes
    row = json.loads(run("json.txt", '{"en": "$n <b>$a</b>", "de": "$A $N"}\n'))
    assert row["tagged_target"] == fill("<b>$A</b> $N")
    assert "swapped" in run("a.txt", "<b>$a</b> $n ||| $N $A\n" * 5, fails=True)
    (tmp_path / "target").write_text(fill("$n $a $v .\n$m\n"))
    output = run(
        "a.conll", "-DOCSTART- O\n\n# id = 1\n$A x B-T\n$N x I-T\n$V x O\n. x O\n\n\n$M\tO\n", tmp_path / "target"
    )
    assert re.sub(r"\t.*\t", " ", output) == fill("$n B-T\n$a I-T\n$v O\n. O\n\n$m O\n\n")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "document",
    [
        "<?xml version='1.0'?>\r\n<!-- é --><xliff><file><trans-unit id='1'><source><g id='1'>$A</g> $N</source>\r\n"
        "<target state='new'>$n [<g id='1'>]$a[</g>] &#34;</target></trans-unit>"
        "<trans-unit><source><x/>$A</source><target/>"
        "</trans-unit><trans-unit><source><g>$A</g> $N</source><target><g>$n</g> $a</target>"
        "</trans-unit></file></xliff>",
        "<xliff><file><trans-unit><source><g>$A</g> $N <b>$M</b></source><seg-source><mrk mtype='seg' mid='1'>"
        "<g>$A</g> $N</mrk> <mrk mtype='seg' mid='2'><b>$M</b> $V</mrk></seg-source><target><mrk mtype='seg' mid='2'>"
        "[<b>]$m[</b>] $v</mrk> <mrk mtype='seg' mid='1'>$n [<g>]$a[</g>]</mrk></target></trans-unit></file></xliff>",
        "<tmx><header srclang='de'/><tu><tuv xml:lang='en'><seg>$n [<hi>]$a[</hi>]</seg></tuv>"
        "<tuv xml:lang='de'><seg><hi>$A</hi> $N</seg></tuv></tu></tmx>\n",
    ],
)
def test_a_memory_comes_out_with_only_its_targets_tags_changed(hmm, tmp_path, cli, document, encoding):
    path = tmp_path / ("a.tmx" if "<tmx" in document else "a.xlf")
    path.write_bytes(fill(re.sub(r"\[.*?\]", "", document)).encode(encoding))
    cli("project", path, "--model", hmm, "-o", tmp_path / "out")
    assert (tmp_path / "out").read_bytes() == fill(re.sub(r"[\[\]]", "", document)).encode(encoding)


def test_replacing_tags_keeps_a_reviewers_comment(hmm, tmp_path, cli):
    unit = "<segment><source><pc>$A</pc> $N</source><target>{}</target></segment>"
    document = fill(f"<xliff>{unit}{unit}</xliff>").format
    commented = fill("<mrk value='why?'>$n</mrk> $a")
    (tmp_path / "a.xlf").write_text(document(commented, fill("<pc>$n</pc> $a")))
    output = cli("project", tmp_path / "a.xlf", "--model", hmm, "--replace-tags")
    assert output == document(commented, fill("$n <pc>$a</pc>")) and "left as it is" in cli.notes


def test_placeholders_are_linked_to_their_twins(hmm):
    alignment = Aligner.from_pretrained(hmm).align("%1$s %2$s {a_b}", "{a_b} %2$s %1$s")
    assert alignment.links == [(0, 2), (1, 1), (2, 0)] and alignment.matrix.sum() == 3


@pytest.mark.parametrize("kind", ["tokenizers", "sentencepiece"])
def test_subword_links(hmm, toy, tmp_path, cli, kind):
    if kind == "tokenizers":
        tokenizer, path = Tokenizer(models.BPE()), tmp_path / "tokenizer.json"
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace()
        tokenizer.train([str(toy / "train.txt")], trainers.BpeTrainer(vocab_size=50, show_progress=False))
        tokenizer.save(str(path))
        counts = {name: len(tokenizer.encode(word)) for name, word in NAMES.items()}
    else:
        import sentencepiece

        path = tmp_path / "pieces.model"
        sentencepiece.SentencePieceTrainer.train(
            input=toy / "train.txt", model_prefix=tmp_path / "pieces", vocab_size=50, minloglevel=2
        )
        counts = {
            name: len(sentencepiece.SentencePieceProcessor(str(path)).encode(word)) for name, word in NAMES.items()
        }
    (tmp_path / "in.txt").write_text(fill("$A $N ||| $n $a\n"))
    expected = [(a, counts["n"] + b) for a in range(counts["A"]) for b in range(counts["a"])]
    expected += [(counts["A"] + a, b) for a in range(counts["N"]) for b in range(counts["n"])]
    assert cli("align", tmp_path / "in.txt", "--model", hmm, "--subwords", path).split() == [
        f"{a}-{b}" for a, b in expected
    ]


def test_show_puts_the_worst_first_and_keeps_text_as_text(hmm, tmp_path, cli):
    (tmp_path / "gold.tsv").write_text(fill("$A $N\t$n $a\t0-1 1-0\n$A <script>\x01\t$a &\t0-1 1-0\n"))
    page = cli("show", tmp_path / "gold.tsv", "--model", hmm)
    assert (
        page.index("Pair 2") < page.index("Pair 1") and page.count("<script>") == 1 and html.escape("<script>") in page
    )
    cli("show", tmp_path / "gold.tsv", "--links", tmp_path / "gold.tsv", "--pairs", 2, "-o", tmp_path / "a.svg")
    assert "<script>" in "".join(ElementTree.parse(tmp_path / "a.svg").getroot().itertext())
    picture = ElementTree.fromstring(Aligner.from_pretrained(hmm).align(fill("$A $N"), fill("$n $a"))._repr_svg_())
    assert [line.get("class") for line in picture.findall("{*}line")] == ["s0 t1", "s1 t0"]
