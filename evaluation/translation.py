"""Phrase-based translation with NLTK's stack decoder and language model, to compare phrase tables."""

import functools
import heapq
import math
from collections import defaultdict

import sacrebleu
from nltk.lm import StupidBackoff
from nltk.lm.preprocessing import padded_everygram_pipeline
from nltk.translate import PhraseTable, StackDecoder

START = {"source": 0.5, "target": 0.5, "lexical": 0.3, "language": 0.8, "word": 1.2}
OPTIONS, STACK = 4, 6


class LanguageModel:
    """NLTK's trigram model, in the form that its decoder asks for."""

    def __init__(self, sentences):
        model = StupidBackoff(order=3)
        model.fit(*padded_everygram_pipeline(3, sentences))
        self.weight = 1.0
        word = functools.cache(lambda history, word: math.log(max(model.score(word, history), 1e-8)))
        self.phrase = functools.cache(
            lambda history, words: sum(word((history + words[:at])[-2:], words[at]) for at in range(len(words)))
        )

    def probability(self, phrase):
        return 0.0  # the decoder passes a source phrase here

    def probability_change(self, hypothesis, words):
        history = ()
        while hypothesis and len(history) < 2:
            history, hypothesis = hypothesis.trg_phrase + history, hypothesis.previous
        return self.weight * self.phrase(("<s>", "<s>", *history)[-2:], words)


def read_options(path, sentences):
    wanted = {
        " ".join(words[a:b]) for words in sentences for a in range(len(words)) for b in range(a + 1, len(words) + 1)
    }
    options = defaultdict(list)
    with open(path, encoding="utf-8") as file:
        for source, target, scores, _ in (line.split(" ||| ", 3) for line in file):
            if source in wanted:
                options[tuple(source.split())].append(
                    (tuple(target.split()), [math.log(float(p)) for p in scores.split()])
                )
    for word in {word for words in sentences for word in words}:
        options.setdefault((word,), [((word,), [-10.0] * 4)])  # an unknown word is copied
    return options


def translate(options, language_model, weights, pairs):
    table, language_model.weight = PhraseTable(), weights["language"]
    for source, candidates in options.items():
        scored = [
            (
                weights["source"] * p[0]
                + weights["target"] * p[2]
                + weights["lexical"] * (p[1] + p[3])
                + weights["word"] * len(words),
                words,
            )
            for words, p in candidates
        ]
        for value, words in heapq.nlargest(
            OPTIONS, scored, lambda item: item[0] + language_model.weight * language_model.phrase((), item[1])
        ):
            table.add(source, words, value)
    decoder = StackDecoder(table, language_model)
    decoder.stack_size, decoder.distortion_factor = STACK, 0.3
    return [" ".join(decoder.translate(source)) for source, _ in pairs]


def tuned_translations(path, language_model, dev, test):
    """Two rounds of coordinate search for BLEU on `dev`, then the translations of `test`."""
    options, references = read_options(path, [source for source, _ in dev]), [[" ".join(target) for _, target in dev]]

    @functools.cache
    def bleu(values):
        translations = translate(options, language_model, dict(zip(START, values)), dev)
        return sacrebleu.corpus_bleu(translations, references, tokenize="none", force=True).score

    best = tuple(START.values())
    for factor in (2, 1.4):
        for at in reversed(range(len(best))):
            best = max(((*best[:at], best[at] * step, *best[at + 1 :]) for step in (1, factor, 1 / factor)), key=bleu)
    return translate(read_options(path, [source for source, _ in test]), language_model, dict(zip(START, best)), test)
