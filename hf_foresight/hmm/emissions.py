"""How much likelier than chance two words are to be linked. One matrix serves both directions.

The keys of the count table: a source word's or stem's is its hash; a target's is that hash scrambled; a pair's is the
sum of the two; and a word's key plus `LINKED` holds how often the word had a link.
"""

from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from ..spelling import LEVELS, Spellings, scramble, similarity
from .counts import LONGEST_CLASS, Parameters
from .table import look_up

LINKED = 0x2B7E151628AED2A6

# Chosen on development gold; docs/hmm.md says which.
_UNSEEN, _BOTH_RARE, _RARE_FREQUENCY = np.float32(0.1), np.float32(4), 6e-5
_SAME, _SIMILAR, _LEAST_SIMILARITY = np.float32(500), np.float32(800), np.float32(0.3)
_NULL, _NULL_POWER, _NULL_SMOOTHING, _UNLINKED_PRIOR = 0.2, 1.8, 3.0, 0.3
_ONE, _ZERO, _FLOOR = np.float32(1), np.float32(0), np.float32(1e-4)


class WordFacts(NamedTuple):
    """What the model knows of each word of a batch."""

    keys: np.ndarray  # (LEVELS, words)
    scale: np.ndarray  # (LEVELS, words); a pair's count times both scales is its ratio to chance
    trust: np.ndarray  # (LEVELS, words)
    rarity: np.ndarray
    null: np.ndarray
    classes: np.ndarray


@kernel
def word_keys(spellings: Spellings) -> np.ndarray:
    keys = spellings.hashes.copy()
    for sentence in range(1, len(spellings.starts) - 1, 2):
        for level in range(LEVELS):
            for word in range(spellings.starts[sentence], spellings.starts[sentence + 1]):
                keys[level, word] = scramble(keys[level, word] + 1)
    return keys


@kernel
def describe_words(spellings: Spellings, parameters: Parameters) -> WordFacts:
    keys = word_keys(spellings)
    words = keys.shape[1]
    scale, trust = np.empty((LEVELS, words), np.float32), np.empty((LEVELS, words), np.float32)
    for level in range(LEVELS - 1, -1, -1):
        seen = look_up(parameters.lookup, keys[level])
        for word in range(words):
            inverse = _ONE / (seen[word] + parameters.backoff[level])
            scale[level, word], trust[level, word] = np.sqrt(parameters.words) * inverse, seen[word] * inverse
    linked, own_classes = look_up(parameters.lookup, keys[0] + LINKED), look_up(parameters.classes, keys[0])
    rarity, null, classes = np.empty(words, np.float32), np.empty(words, np.float32), np.empty(words, np.int64)
    rare = _RARE_FREQUENCY * parameters.words
    for word in range(words):
        rarity[word] = rare / (seen[word] + rare)
        unlinked = (max(seen[word] - linked[word], 0) + _NULL_SMOOTHING * _UNLINKED_PRIOR) / (
            seen[word] + _NULL_SMOOTHING
        )
        null[word] = _NULL * np.float32(unlinked) ** np.float32(_NULL_POWER)
        classes[word] = int(own_classes[word]) if own_classes[word] else min(spellings.lengths[word], LONGEST_CLASS)
    return WordFacts(keys, scale, trust, rarity, null, classes)


@kernel
def emission_matrix(
    spellings: Spellings, facts: WordFacts, lookup: np.ndarray, source: slice, target: slice, soften: bool
) -> np.ndarray:
    """(source, target). Each level adds its own ratio, and leaves to the next what it does not trust itself with."""
    sources, targets = source.stop - source.start, target.stop - target.start
    ratios = np.empty((sources, targets), np.float32)
    hashes, signatures, rarity = spellings.hashes[0, target], spellings.signatures[target], facts.rarity[target]
    for row in range(sources):
        word = source.start + row
        own_hash, own_signature, own_rarity = spellings.hashes[0, word], spellings.signatures[word], facts.rarity[word]
        for column in range(targets):
            alike = max(similarity(own_signature, signatures[column]) - _LEAST_SIMILARITY, _ZERO)
            same = _SAME if own_hash == hashes[column] else _ZERO
            ratios[row, column] = _UNSEEN + _BOTH_RARE * own_rarity * rarity[column] + _SIMILAR * alike * alike + same
    pair_keys = np.empty(sources * targets, np.int64)
    for level in range(LEVELS - 1, -1, -1):
        keys, scale, trust = facts.keys[level, target], facts.scale[level, target], facts.trust[level, target]
        for row in range(sources):
            own_key, into = facts.keys[level, source.start + row], pair_keys[row * targets :]
            for column in range(targets):
                into[column] = own_key + keys[column]
        counts = look_up(lookup, pair_keys)
        for row in range(sources):
            own_scale, own_trust = facts.scale[level, source.start + row], facts.trust[level, source.start + row]
            found = counts[row * targets :]
            for column in range(targets):
                lower = (_ONE - own_trust * trust[column]) * ratios[row, column]
                ratios[row, column] = found[column] * own_scale * scale[column] + lower
    cells = ratios.reshape(-1)
    for cell in range(len(cells)):
        ratio = cells[cell] + _FLOOR
        cells[cell] = ratio / np.sqrt(np.sqrt(np.sqrt(ratio))) if soften else ratio  # the power 7/8, against the jumps
    return ratios
