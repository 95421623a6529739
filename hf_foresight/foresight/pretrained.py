"""Start from a multilingual encoder's table of embeddings, cut to the corpus and reduced."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from tokenizers import Regex, Tokenizer, models, pre_tokenizers
from torch import Tensor
from torch.nn import functional

from ..encoder.loading import fetch, load_network, load_tokenizer
from ..words import WordPair, bare, fold
from .config import ForesightConfig
from .model import ForesightModel
from .tokenizer import ForesightTokenizer, count_words

_UNKNOWN, _INSIDE = "[UNK]", "##"
_DEVIATION = 0.2


def model_with_embeddings(
    name: str, config: ForesightConfig, pairs: Iterable[WordPair], linked: Iterable[tuple[str, str]], **vocabulary: Any
) -> ForesightModel:
    """The encoder's pieces that the corpus uses become sub-words with fixed vectors. Words and stems learn the rest.

    Args:
        linked: source and target words that are linked in the guides. The reduction keeps what they share.
    """
    folder = fetch(name, None)
    words = sorted(set().union(*count_words(pairs)))
    originals = _pieces_used(load_tokenizer(folder), words)
    pieces = _piece_tokenizer(list(originals), words)
    with torch.no_grad():
        table = load_network(folder, 1).get_input_embeddings()(torch.tensor(list(originals.values())))
    table = functional.normalize(table - table.mean(0), dim=-1)
    table = functional.pad(table, (0, 0, 0, pieces.get_vocab_size() - len(table)))

    def vectors(texts: Iterable[str]) -> Tensor:
        rows = [pieces.encode(text).ids for text in texts]
        starts = torch.from_numpy(np.cumsum([0, *map(len, rows[:-1])]))
        return functional.normalize(
            functional.embedding_bag(torch.tensor([at for row in rows for at in row]), table, starts), dim=-1
        )

    translations = sorted({(bare(fold(source)), bare(fold(target))) for source, target in linked})
    table = table @ _reduction(table, [vectors(side) for side in zip(*translations)], config.embedding_size)
    config.fixed_pieces = len(table)
    model = ForesightModel(config, ForesightTokenizer.train(pairs, **{**vocabulary, "subwords": pieces}))
    model.piece_table.copy_(functional.normalize(table, dim=-1) * _DEVIATION * config.embedding_size**0.5)
    for weight in model.embeddings.parameters():
        weight.data *= 0.1
    return model


def _pieces_used(tokenizer: Tokenizer, words: list[str]) -> dict[str, int]:
    """Our spelling of each piece, and its row in the encoder's table. Words are folded, so both cases are tried."""
    pieces: dict[str, int] = {}
    for word in words:
        encodings = [tokenizer.encode(text, add_special_tokens=False) for text in (word, word.capitalize())]
        best = min(encodings, key=len)
        for row, token, (start, end) in zip(best.ids, best.tokens, best.offsets):
            if token.lower() not in ("[unk]", "<unk>") and start < end <= len(word):
                is_inside = start and word[start - 1].isalnum() and word[start].isalnum()
                pieces.setdefault(_INSIDE * bool(is_inside) + word[start:end], row)
    return pieces


def _piece_tokenizer(pieces: list[str], words: list[str]) -> Tokenizer:
    letters = sorted(set("".join(words)))
    names = dict.fromkeys([*pieces, _UNKNOWN, *letters, *(_INSIDE + letter for letter in letters)])
    tokenizer = Tokenizer(models.WordPiece({piece: at for at, piece in enumerate(names)}, unk_token=_UNKNOWN))
    # One new character must not make its whole word unknown.
    new_character = Regex("[^" + "".join(f"\\x{{{ord(letter):x}}}" for letter in letters) + "]")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.BertPreTokenizer(), pre_tokenizers.Split(new_character, "isolated")]
    )
    return tokenizer


def _reduction(table: Tensor, translations: list[Tensor], size: int) -> Tensor:
    """Regularised canonical correlation with one projection for both languages. Without translations it is PCA."""
    covariance = table.T @ table / len(table)
    shared = 0.02 * covariance
    if translations:
        source, target = (side - side.mean(0) for side in translations)
        shared = shared + (source.T @ target + target.T @ source) / (2 * (len(source) + 1000))
    variances, axes = torch.linalg.eigh(covariance)
    whiten = axes * (variances + variances.mean()).rsqrt()
    reduction = whiten @ torch.linalg.eigh(whiten.T @ shared @ whiten).eigenvectors.flip(1)[:, :size]
    return functional.pad(reduction, (0, size - reduction.shape[1]))
