"""The experiments of the talk on discriminative weighted matrices."""

import functools

import numpy as np
from common import (
    EUROPARL,
    RUNS,
    aer,
    aligner_aer,
    bitext_pairs,
    gold,
    header,
    row,
    run_parts,
    write_corpus,
)
from sacrebleu.metrics import BLEU
from sacrebleu.significance import PairedTest
from translation import LanguageModel, tuned_translations

from hf_foresight import Aligner, Recipe, extract_phrases, train_classifier, train_foresight, train_hmm
from hf_foresight.encoder.model import EncoderModel

TABLE = RUNS / "phrase-table"


@functools.cache
def italian():
    """English-Italian: a corpus that includes the text of the gold, gold to learn from, and gold to test on."""
    train, test = gold("en-it.dev"), gold("en-it.test")
    return bitext_pairs("en-it.1k.txt") + [(row["source"], row["target"]) for row in train + test], train, test


@functools.cache
def model(name):
    corpus, train, _ = italian()
    kind, _, inputs = name.partition(" on ")
    if inputs:
        names = ["model1", "posterior", "default HMM", *["LaBSE alone"] * (inputs == "all")]
        return train_classifier(train, list(map(model, names)), kind=kind)
    if name == "foresight":
        path = write_corpus(
            "italian.txt", (f"{' '.join(source)} ||| {' '.join(target)}\n" for source, target in corpus)
        )
        return train_foresight(Recipe(str(path), str(RUNS / "italian"), teacher="hmm"))
    if name in ("LaBSE alone", "default model"):
        return Aligner(EncoderModel()) if "alone" in name else Aligner.from_pretrained()
    return train_hmm(corpus, variant=name.removesuffix(" HMM"))


def classifiers():
    test = italian()[2]
    header("Inputs", "Best single input", "MaxEnt", "CRF", "Convolutional")
    for inputs, best in (("statistical", "default HMM"), ("all", "LaBSE alone")):
        names = [best, *(f"{kind} on {inputs}" for kind in ("maxent", "crf", "conv"))]
        row(inputs, *(aligner_aer(model(name), test) for name in names))


def phrase_counts(rows, **source):
    extract_phrases(rows, TABLE, **source)
    fields = (line.split(" ||| ") for line in TABLE.read_text("utf-8").splitlines())
    return {(field[0], field[1]): float(field[4].split()[2]) for field in fields}


def extraction():
    """Tables from the test pairs, against the table from their gold links."""
    test = italian()[2]
    wanted = phrase_counts(test, links=[row["sure"] for row in test])
    header("Matrix", "AER", "Hard: size", "precision", "recall", "Weighted: size", "precision", "by count", "recall")
    names = ["model1", "posterior", "nbest", "bijective", "symmetric", "crf on statistical", "maxent on statistical"]
    for name in [*names, "foresight", "default model"]:
        results = list(model(name).align_pairs(test))
        hard = phrase_counts(test, links=[item.links for item in results])
        weighted = phrase_counts(test, matrices=[item.matrix for item in results])

        def quality(found):
            right = len(found.keys() & wanted.keys())
            return f"{len(found):,}", 100 * right / len(found), 100 * right / len(wanted)

        by_count = 100 * sum(count for key, count in weighted.items() if key in wanted) / sum(weighted.values())
        row(
            name,
            aer([item.links for item in results], test),
            *quality(hard),
            *quality(weighted)[:2],
            by_count,
            quality(weighted)[2],
        )


def translation():
    """German to English. Tables come from Europarl's pairs of up to 15 words, the language model from all of it."""
    corpus = bitext_pairs(EUROPARL)
    short = list(dict.fromkeys((tuple(source), tuple(target)) for source, target in corpus if 4 <= len(source) <= 10))
    held = [short[at] for at in np.random.default_rng(0).permutation(len(short))[:650]]
    seen = {side for pair in held for side in pair}
    corpus = [pair for pair in corpus if not seen.intersection(map(tuple, pair))]
    train, dev, test = [pair for pair in corpus if max(map(len, pair)) <= 15], held[:150], held[150:]
    language_model, references = (
        LanguageModel([target for _, target in corpus]),
        [[" ".join(target) for _, target in test]],
    )
    print(f"{len(train):,} training pairs, {len(dev)} for tuning, {len(test)} for testing\n")
    header("Matrix", "Hard: size", "BLEU", "Weighted: size", "BLEU", "p")
    for name, aligner in (("HMM", train_hmm(train)), ("default model", Aligner.from_pretrained())):
        results, systems, cells = list(aligner.align_pairs(train)), [], []
        for source in ({"links": [item.links for item in results]}, {"matrices": [item.matrix for item in results]}):
            size = extract_phrases(train, TABLE, **source)
            systems.append((str(len(systems)), tuned_translations(TABLE, language_model, dev, test)))
            cells += [f"{size:,}", BLEU(tokenize="none", force=True).corpus_score(systems[-1][1], references).score]
        paired = PairedTest(
            systems, {"BLEU": BLEU(tokenize="none", force=True, references=references)}, None, test_type="bs"
        )
        row(name, *cells, f"{paired()[1]['BLEU'][1].p_value:.2f}")


if __name__ == "__main__":
    run_parts(__doc__, [classifiers, extraction, translation])
