"""Sentences to a vector for each word, at several layers of the encoder."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import regex
import torch
from torch import Tensor, nn
from torch.nn import functional
from transformers.activations import GELUActivation

from ..devices import map_in_halves
from ..errors import InputError
from ..words import well_formed
from . import int8
from .adapter import linear_layers, merge_adapter
from .loading import load_network, load_tokenizer

_SENTENCE_END = regex.compile(r"\p{Sentence_Terminal}[\p{Pe}\p{Pf}\"']*$")
_CLOSING = regex.compile(r"[\p{Pe}\p{Pf}\p{Sentence_Terminal}]+")
_SPLIT_ABOVE_WORDS, _SHORTEST_SENTENCE = 40, 4
_LONGEST_WORD, _LONGEST_SEGMENT = 24, 160  # pieces. A longer word is represented by its beginning.
_PAD_TO = 4
_CACHE_WORDS = 200_000

_Segment = tuple[tuple[int, ...], ...]  # the pieces of each word


class Encoded(NamedTuple):
    """One side of a pair. All vectors have length 1, or 0 for a word that the tokenizer turns into nothing."""

    words: Tensor  # (layers, words, width)
    pieces: Tensor  # (pieces, width), at one layer
    counts: np.ndarray  # the pieces of each word
    edges: list[int]  # the words at which sentences start, and the end


class _BlockGelu(nn.Module):
    """In place, on blocks whose sizes are powers of two. Torch keeps a plan for each shape, and hundreds of plans,
    strewn among the activations, fragment the heap by 250 MB."""

    def forward(self, inputs: Tensor) -> Tensor:
        inputs = inputs.contiguous()
        rows = inputs.flatten(0, -2)
        for block in rows.split([1 << bit for bit in range(len(rows).bit_length()) if len(rows) >> bit & 1]):
            torch.ops.aten.gelu_(block)
        return inputs


class WordEncoder:
    """Args:
    precision: `auto` is half on a GPU, int8 on a CPU where that is faster, else `float32`.
    """

    def __init__(
        self, folder: Path, layers: Sequence[int], device: torch.device, precision: str, adapter: Mapping[str, Tensor]
    ) -> None:
        if precision not in ("auto", "float32"):
            raise InputError(f"the precision is auto or float32, not {precision!r}")
        self.layers, self.device = list(layers), device
        self.network = load_network(folder, max(layers))
        self.width: int = self.network.config.hidden_size
        use_int8 = precision == "auto" and device.type == "cpu" and int8.is_faster()
        for name in linear_layers(self.network):  # one at a time, to keep the peak of memory low
            merge_adapter(self.network.get_submodule(name), name, adapter)
            if use_int8:
                self.network.set_submodule(name, int8.Int8Linear(self.network.get_submodule(name)))
        for name, module in list(self.network.named_modules()) if device.type == "cpu" else ():
            if type(module) is GELUActivation:
                self.network.set_submodule(name, _BlockGelu())
        for parameter in self.network.parameters() if device.type == "cpu" else ():
            parameter.data = parameter.data.clone()  # lets go of the mapped file, whose pages count as memory
        self.network.to(device, torch.float16 if precision == "auto" and device.type == "cuda" else torch.float32)
        self._batch_pieces = 768 if device.type == "cpu" else 32_768  # more would pass 1.2 GB on long pairs
        self.tokenizer = load_tokenizer(folder)
        marked = self.tokenizer.encode("a")
        ids, special = marked.ids, marked.special_tokens_mask
        self._prefix, self._suffix = ids[: special.index(0)], ids[len(ids) - special[::-1].index(0) :]
        self._longest = min(_LONGEST_SEGMENT, getattr(self.network.config, "max_position_embeddings", 512) - 8)
        self._pieces: dict[str, tuple[int, ...]] = {}

    def __call__(self, sentences: Sequence[Sequence[str]]) -> list[Encoded]:
        """Long text is encoded a sentence at a time, as the encoder was trained. Repeats are encoded once."""
        self._learn_pieces(sentences)
        pieces = [tuple(map(self._pieces.__getitem__, words)) for words in sentences]
        edges = [
            self._segment(words, split, _SHORTEST_SENTENCE if len(words) > _SPLIT_ABOVE_WORDS else len(words) + 1)
            for words, split in zip(sentences, pieces)
        ]
        segments = [[split[start:stop] for start, stop in pairwise(cuts)] for split, cuts in zip(pieces, edges)]
        groups = self._grouped(chain.from_iterable(segments))
        encoded = map_in_halves(self._encode, groups) if self.device.type == "cpu" else map(self._encode, groups)
        vectors = dict(zip(chain.from_iterable(groups), chain.from_iterable(encoded)))
        results = []
        for sentence, split, cuts, parts in zip(sentences, pieces, edges, segments):
            if len(sentence) <= _SPLIT_ABOVE_WORDS:  # encoded as one, but a sentence of it may lack a translation
                cuts = self._segment(sentence, split, 3)
            words, small = zip(*map(vectors.__getitem__, parts))
            joined = (words[0], small[0]) if len(parts) == 1 else (torch.cat(words, 1), torch.cat(small))
            results.append(Encoded(joined[0], joined[1], np.array(list(map(len, split))), cuts))
        return results

    def _learn_pieces(self, sentences: Sequence[Sequence[str]]) -> None:
        if len(self._pieces) > _CACHE_WORDS:
            self._pieces.clear()
        if new := list(set(chain.from_iterable(sentences)).difference(self._pieces)):
            composed = [unicodedata.normalize("NFC", well_formed(word[:500])) for word in new]
            rows = [encoding.ids for encoding in self.tokenizer.encode_batch_fast(composed, add_special_tokens=False)]
            self._pieces.update(zip(new, (tuple(row[:_LONGEST_WORD]) for row in rows)))

    def _segment(self, words: Sequence[str], pieces: Sequence[tuple[int, ...]], shortest: int) -> list[int]:
        """Cut after sentences of at least `shortest` words, and wherever a segment grows too long for the encoder."""
        edges, length, ended = [0], 0, False
        for at, word in enumerate(words):
            closes = ended and bool(_CLOSING.fullmatch(word))
            is_cut = ended and not closes and min(at - edges[-1], len(words) - at + 1) >= shortest
            if is_cut or length + len(pieces[at]) > self._longest:
                edges.append(at)
                length = 0
            length += len(pieces[at])
            is_abbreviation = 2 <= len(word) <= 3 and word[-1] == "."  # Mr. or 17.
            ended = closes or (not word.isalnum() and not is_abbreviation and bool(_SENTENCE_END.search(word)))
        return [*edges, len(words)]

    def _grouped(self, segments: Iterable[_Segment]) -> list[list[_Segment]]:
        """Batches of one padded length, without repeats. The largest come first, so that threads end together."""
        by_length = defaultdict(list)
        for segment in dict.fromkeys(segments):
            by_length[self._padded_length(segment)].append(segment)
        groups = []
        for length, same in by_length.items():
            size = max(1, self._batch_pieces // length)
            groups += [same[start : start + size] for start in range(0, len(same), size)]
        return sorted(groups, key=lambda group: -len(group) * self._padded_length(group[0]))

    def _padded_length(self, segment: _Segment) -> int:
        """It depends on no other segment, so the vectors are the same in any batch."""
        length = sum(map(len, segment)) + len(self._prefix) + len(self._suffix)
        return -(-length // _PAD_TO) * _PAD_TO

    @torch.no_grad()
    def _encode(self, segments: list[_Segment]) -> list[tuple[Tensor, Tensor]]:
        length = self._padded_length(segments[0])
        ids = np.full((len(segments), length), getattr(self.network.config, "pad_token_id", None) or 0)
        mask, real = np.zeros(ids.shape, bool), np.zeros(ids.shape, bool)
        for row, segment in enumerate(segments):
            marked = [*self._prefix, *chain.from_iterable(segment), *self._suffix]
            ids[row, : len(marked)], mask[row, : len(marked)] = marked, True
            real[row, len(self._prefix) : len(marked) - len(self._suffix)] = True
        counts = [len(word) for segment in segments for word in segment]
        inputs, attended, kept, starts = (
            torch.from_numpy(array).to(self.device)
            for array in (ids, mask, np.flatnonzero(real), np.cumsum([0, *counts[:-1]]))
        )
        states = self.network(input_ids=inputs, attention_mask=attended.long(), output_hidden_states=True).hidden_states
        layers = [states[layer].flatten(0, 1).float() for layer in self.layers]
        words = torch.stack([functional.embedding_bag(kept, layer, starts, mode="sum") for layer in layers])
        pieces = layers[max(0, len(layers) - 2)].index_select(0, kept)
        words, pieces = (functional.normalize(vectors, dim=-1, out=vectors).cpu() for vectors in (words, pieces))
        return list(zip(words.split(list(map(len, segments)), 1), pieces.split(real.sum(1).tolist())))
