"""An invented language pair with known links: word for word, but with adjectives after nouns and the verb last."""

import random

_words = random.Random(0)


def _word(consonants):
    return "".join(_words.choice(consonants) + _words.choice("aeiou") for _ in range(3))


LEXICON = {_word("bdfgh"): _word("lmnpr") for _ in range(48)}
_NOUNS, _ADJECTIVES, _VERBS = list(LEXICON)[:24], list(LEXICON)[24:38], list(LEXICON)[38:]


def make_gold(count, seed=0):
    generator, rows = random.Random(seed), []
    for _ in range(count):
        source, order, verb = [], [], None
        for noun in generator.sample(_NOUNS, generator.randint(2, 4)):
            phrase = [generator.choice(_ADJECTIVES)] * (generator.random() < 0.5) + [noun]
            order += reversed(range(len(source), len(source) + len(phrase)))
            source += phrase
            if verb is None:
                verb = len(source)
                source.append(generator.choice(_VERBS))
        order += [verb, len(source)]
        source.append(".")
        target = [LEXICON.get(source[at], ".") for at in order]
        rows.append({"source": source, "target": target, "sure": sorted(zip(order, range(len(order)))), "possible": []})
    return rows


def joined(rows):
    whole = {"source": [], "target": [], "sure": [], "possible": []}
    for row in rows:
        whole["sure"] += [(a + len(whole["source"]), b + len(whole["target"])) for a, b in row["sure"]]
        whole["source"] += row["source"]
        whole["target"] += row["target"]
    return whole


def pharaoh(links):
    return " ".join(f"{source}-{target}" for source, target in links)


def write_bitext(path, rows):
    path.write_text("".join(f"{' '.join(row['source'])} ||| {' '.join(row['target'])}\n" for row in rows))
    return path


def write_gold(path, rows):
    path.write_text(
        "".join(f"{' '.join(row['source'])}\t{' '.join(row['target'])}\t{pharaoh(row['sure'])}\n" for row in rows)
    )
    return path
