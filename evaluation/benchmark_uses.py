"""Projection, filtering and phrase extraction, beside what people use for them today."""

import collections
import os
import random

import numpy as np
import peers
from common import (
    COMMAND,
    EUROPARL,
    RUNS,
    XL_WA,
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
from nltk.translate.phrase_based import phrase_extraction
from sklearn.metrics import roc_auc_score

from hf_foresight import Aligner, train_classifier, train_hmm
from hf_foresight.formats.links import read_links
from hf_foresight.projection.spans import best_span


def covered(links, start, stop):
    targets = [target for source, target in links if start <= source < stop]
    return (min(targets), max(targets) + 1) if targets else None


def gold_spans(pair):
    """Runs of 1 to 4 source words that start and end with sure links, and whose range of target words has no others."""
    linked = {source for source, _ in pair["sure"]}
    for start in linked:
        for stop in range(start + 1, start + 5):
            if stop - 1 in linked:
                low, high = covered(pair["sure"], start, stop)
                if all(start <= source < stop for source, target in pair["sure"] if low <= target < high):
                    yield start, stop, (low, high)


def span_hits(aligner, rows, peer_links):
    """For each span: whether it has one word, whether its gold has, whether ours is right, whether the peer's is."""
    for pair, alignment, links in zip(rows, aligner.align_pairs(rows), peer_links):
        for start, stop, wanted in gold_spans(pair):
            found = best_span(alignment.matrix, (start, stop))
            is_right = found.beats_nothing and found[:2] == wanted
            yield stop - start == 1, wanted[1] - wanted[0] == 1, is_right, covered(links, start, stop) == wanted


def spans():
    default, hits = Aligner.from_pretrained(), collections.defaultdict(list)
    for pair in ("de-en", "en-fr", "ja-en", *XL_WA):
        rows = gold(f"{pair}.test")
        links = peers.awesome_align(rows)[0]
        hits["XL-WA" if pair in XL_WA else pair] += span_hits(default, rows, links)
        if pair in XL_WA:
            hits["XL-WA, adapted"] += span_hits(train_classifier(gold(f"{pair}.dev"), start=default), rows, links)
    header("Test set", "Single words", "awesome-align", "2 to 4 words", "awesome-align", "One word to one word")
    for name, found in hits.items():
        is_single, has_single_gold, *right = np.array(found).T
        percents = 100 * np.array(right).T
        one_to_one = percents[is_single & has_single_gold, 0].mean()
        row(name, *percents[is_single].mean(0), *percents[~is_single].mean(0), one_to_one)


def filtering():
    """ROC AUC of 300 true pairs against 300 of each kind of noise, all inside 10,000 pairs of Europarl."""
    generator = random.Random(0)
    pairs = [pair for pair in bitext_pairs(EUROPARL) if min(map(len, pair)) >= 6][:10_000]
    generator.shuffle(pairs)
    others = [target for _, target in pairs[1000:1300]]
    pairs[300:600] = [(source, other) for (source, _), other in zip(pairs[300:600], others)]
    pairs[600:900] = [(source, target[: len(target) // 2]) for source, target in pairs[600:900]]
    corpus = write_corpus("noisy.txt", (f"{' '.join(source)} ||| {' '.join(target)}\n" for source, target in pairs))
    peers.eflomal(corpus, 1, "-F", RUNS / "forward.scores", "-R", RUNS / "reverse.scores")
    costs = np.array([np.loadtxt(RUNS / f"{name}.scores")[:900] for name in ("forward", "reverse")])
    scores = {
        "eflomal, mean of both directions": -costs.mean(0).clip(max=1e9),
        "eflomal, worse direction": -costs.max(0).clip(max=1e9),
    }
    for name, aligner in (("HMM", train_hmm(pairs)), ("default model", Aligner.from_pretrained())):
        scores[name] = np.array([item.score for item in aligner.align_pairs(pairs[:900])])
    header("Score", "Target swapped for another", "Half translated")
    for name, values in scores.items():
        row(
            name,
            *(
                f"{roc_auc_score(np.arange(600) < 300, np.append(values[:300], values[at : at + 300])):.3f}"
                for at in (300, 600)
            ),
        )


def extract(pattern, runs=1):
    corpus, links = write_corpus("corpus.txt", bitext_lines(pattern)), RUNS / "links"
    measure(*COMMAND, "train", "hmm", corpus, "-o", RUNS / "hmm", "--links-out", links)
    command = [*COMMAND, "phrases", corpus, "--links", links, "-o", RUNS / "table"]
    results = []
    for _ in range(runs):
        os.sync()  # so that no run waits for an earlier one's files
        results.append((*measure(*command), f"{(RUNS / 'table').stat().st_size / 1e9:.1f}"))
        (RUNS / "table").unlink()
    row(pattern, *sorted(results)[runs // 2])
    return corpus, links


def phrases():
    header("Corpus", "Seconds", "Peak MB", "GB of table")
    extract("en-it.1k.txt")  # compiles the kernels
    corpus, links = extract("en-fr.hansards.00.*", runs=5)

    def with_nltk():
        counts = collections.Counter()
        for line, pair_links in zip(corpus.read_text("utf-8").splitlines(), read_links(links)):
            counts.update(found[2:] for found in phrase_extraction(*line.split(" ||| "), pair_links, 7))

    row("NLTK with a Counter: no scores, no table", timed(with_nltk)[1], "", "")


def large_phrases():
    extract("en-fr.hansards.*")


if __name__ == "__main__":
    run_parts(__doc__, [spans, filtering, phrases, large_phrases])
