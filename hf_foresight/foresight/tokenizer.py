"""Words to the rows of the input table: one for the word, one for its stem and a few for its pieces."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

from ..spelling import padded_similarities, sentence_lengths, spell
from ..words import WordPair, bare, fold, well_formed
from .config import BEGIN, END, PAD, UNKNOWN

WORDS_FILE, PIECES_FILE = "words.json", "tokenizer.json"
SPECIALS = ["<pad>", "<s>", "</s>", "<unk>"]
_STEM_LENGTH = 5
_PIECES = 6  # a longer word keeps its first and last three
_CACHE_WORDS = 500_000


def count_words(pairs: Iterable[WordPair]) -> tuple[Counter[str], Counter[str]]:
    """The frequencies of the source and of the target words, spelt as the model sees them."""
    written: tuple[Counter[str], Counter[str]] = (Counter(), Counter())
    seen: tuple[Counter[str], Counter[str]] = (Counter(), Counter())
    for source, target in pairs:
        written[0].update(source)
        written[1].update(target)
    for side in range(2):
        for word, count in written[side].items():
            seen[side][bare(fold(word))] += count
    return seen


class ForesightTokenizer:
    """The vocabulary of both sides. The input table holds: specials, source words, target words, stems, pieces.

    Args:
        words: for each side, its words and their counts in the corpus.
        pieces: splits any word into sub-words. Without it, rare words are all one unknown word, as in the talk.
    """

    def __init__(self, words: Sequence[dict[str, int]], stems: Sequence[str], pieces: Tokenizer | None) -> None:
        self.words, self.stems, self.pieces = words, stems, pieces
        self.vocabularies = [[*SPECIALS, *side] for side in words]  # what the output layers predict
        self.word_offsets = (0, len(words[0]))  # from an output id to its row
        first_stem = len(SPECIALS) + len(words[0]) + len(words[1])
        self.first_piece = first_stem + len(stems)
        self._word_ids = [{word: at for at, word in enumerate(side, len(SPECIALS))} for side in words]
        self._stem_rows = {stem: row for row, stem in enumerate(stems, first_stem)}
        self._slots = 2 + _PIECES if pieces else 1
        self._forget()

    def _forget(self) -> None:
        self._cache: tuple[dict[str, int], dict[str, int]] = ({}, {})
        self._rows: np.ndarray = np.zeros((len(SPECIALS), self._slots), np.int64)
        self._rows[:, 0] = range(len(SPECIALS))

    @classmethod
    def train(
        cls, pairs: Iterable[WordPair], max_words: int = 30_000, min_count: int = 3, subwords: int | Tokenizer = 4000
    ) -> ForesightTokenizer:
        """Learn from pairs of word lists. `subwords` is the size of a byte-level BPE, 0 for none, or a tokenizer."""
        counts = count_words(pairs)
        words = [{word: count for word, count in side.most_common(max_words) if count >= min_count} for side in counts]
        if not subwords:
            return cls(words, [], None)
        joint, stems, forms = counts[0] + counts[1], Counter[str](), Counter[str]()
        for word, count in joint.items():
            stems[word[:_STEM_LENGTH]] += count
            forms[word[:_STEM_LENGTH]] += 1
        shared = [stem for stem, count in stems.most_common() if count >= min_count and forms[stem] > 1]
        return cls(words, shared[:max_words], _train_pieces(joint, subwords) if isinstance(subwords, int) else subwords)

    def config_sizes(self) -> dict[str, int]:
        """The arguments of `ForesightConfig` that depend on the vocabulary."""
        return {
            "vocab_size": self.first_piece + (self.pieces.get_vocab_size() if self.pieces else 0),
            "source_vocab_size": len(self.vocabularies[0]),
            "target_vocab_size": len(self.vocabularies[1]),
        }

    def __call__(self, pairs: Sequence[WordPair], labels: bool = False) -> dict[str, torch.Tensor]:
        """The inputs of `ForesightModel.forward` for pairs of word lists."""
        source, target = (self.encode([pair[side] for pair in pairs], side) for side in range(2))
        spellings = spell(pairs)
        spelling = padded_similarities(spellings.starts, spellings.signatures, *sentence_lengths(pairs).max(0))
        inputs = {"source_ids": source, "target_ids": target, "spelling": torch.from_numpy(spelling)}
        if labels:
            rows = target[:, 1:, 0]
            words = torch.cat([torch.where(rows > UNKNOWN, rows - self.word_offsets[1], rows), source[:, 1:, 0]], 1)
            inputs["labels"] = words.masked_fill(words == PAD, -100)
        return inputs

    def encode(self, sentences: Sequence[Sequence[str]], side: int) -> torch.Tensor:
        """(batch, 1 + words + 1, slots) rows of the input table, between the marks for the beginning and the end."""
        if len(self._rows) > _CACHE_WORDS:
            self._forget()
        cache, words = self._cache[side], list(chain.from_iterable(sentences))
        if new := list(set(words).difference(cache)):
            self._rows = np.concatenate([self._rows, self._describe(new, side)])
            cache.update(zip(new, range(len(self._rows) - len(new), len(self._rows))))
        lengths = np.array([len(sentence) for sentence in sentences])
        index = np.full((len(sentences), lengths.max() + 2), PAD)
        index[:, 1:][np.arange(index.shape[1] - 1) < lengths[:, None]] = [cache[word] for word in words]
        index[:, 0], index[np.arange(len(index)), lengths + 1] = BEGIN, END
        return torch.from_numpy(self._rows[index])

    def _describe(self, written: list[str], side: int) -> np.ndarray:
        words, ids = [bare(fold(word)) for word in written], self._word_ids[side]
        rows = np.full((len(words), self._slots), PAD)
        rows[:, 0] = [ids[word] + self.word_offsets[side] if word in ids else UNKNOWN for word in words]
        if self.pieces:
            rows[:, 1] = [self._stem_rows.get(word[:_STEM_LENGTH], PAD) for word in words]
            for row, word in zip(rows, words):  # a batch would start threads, which forked workers cannot use
                pieces = [self.first_piece + piece for piece in self.pieces.encode(well_formed(word)).ids]
                kept = pieces if len(pieces) <= _PIECES else pieces[: _PIECES // 2] + pieces[-_PIECES // 2 :]
                row[2 : 2 + len(kept)] = kept
        return rows

    def save_pretrained(self, folder: str | Path, **unused: Any) -> None:
        content = {"source": self.words[0], "target": self.words[1], "stems": self.stems, "pieces": bool(self.pieces)}
        Path(folder, WORDS_FILE).write_text(json.dumps(content, ensure_ascii=False), encoding="utf-8")
        if self.pieces:
            self.pieces.save(str(Path(folder, PIECES_FILE)), pretty=False)

    @classmethod
    def from_pretrained(cls, folder: str | Path) -> ForesightTokenizer:
        content = json.loads(Path(folder, WORDS_FILE).read_text(encoding="utf-8"))
        pieces = Tokenizer.from_file(str(Path(folder, PIECES_FILE))) if content["pieces"] else None
        return cls([content["source"], content["target"]], content["stems"], pieces)


def _train_pieces(counts: Counter[str], size: int) -> Tokenizer:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=True)
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=size, min_frequency=3, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False
    )
    # Frequent words have rows of their own, so the pieces are learnt for the rare ones: each word counts once.
    tokenizer.train_from_iterator(sorted(counts), trainer)
    return tokenizer
