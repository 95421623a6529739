"""Sentences to a vector for each word, at several layers of the encoder."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate, chain, pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import regex
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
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
_CACHE_WORDS = 200_000
# Not cuDNN's, which takes longer to plan for a new shape than the whole encoder takes to run.
_ATTENTION_ON_A_GPU = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

_Segment = tuple[tuple[int, ...], ...]  # the pieces of each word


class Encoded(NamedTuple):
    """Some sentences. Row 0 of each table is zeros, as is the vector of a word that the tokenizer turns into nothing;
    the other vectors have length 1. The arrays list the words of one sentence after another, then one that pads."""

    words: Tensor  # (layers, rows, width)
    pieces: Tensor  # (rows, width), at one layer
    word_rows: np.ndarray
    piece_rows: np.ndarray  # of each word's first piece
    counts: np.ndarray  # the pieces of each word
    starts: list[int]  # where each sentence begins in the arrays, and the end
    edges: list[list[int]]  # for each sentence, the words at which its own sentences start, and its end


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
        # On a CPU, larger batches would pass 1.2 GB on long pairs. On a GPU, calls cost more than padding does.
        self._batch_pieces, self._pad_to = (768, 4) if device.type == "cpu" else (32_768, 16)
        self.tokenizer = load_tokenizer(folder)
        marked = self.tokenizer.encode("a")
        ids, special = marked.ids, marked.special_tokens_mask
        self._prefix, self._suffix = ids[: special.index(0)], ids[len(ids) - special[::-1].index(0) :]
        self._longest = min(_LONGEST_SEGMENT, getattr(self.network.config, "max_position_embeddings", 512) - 8)
        self._pieces: dict[str, tuple[int, ...]] = {}
        self._final_words: set[str] = set()  # those of `_pieces` that end a sentence

    def __call__(self, sentences: Sequence[Sequence[str]]) -> Encoded:
        """Long text is encoded a sentence at a time, as the encoder was trained. Repeats are encoded once."""
        self._learn_pieces(sentences)
        segments, edges = [], []
        for words in sentences:
            pieces, is_long = tuple(map(self._pieces.__getitem__, words)), len(words) > _SPLIT_ABOVE_WORDS
            cuts = self._segment(words, pieces, _SHORTEST_SENTENCE if is_long else len(words) + 1)
            segments += [pieces[start:stop] for start, stop in pairwise(cuts)]
            # Short text is encoded as one, but a sentence of it may lack a translation.
            edges.append(cuts if is_long else self._segment(words, pieces, 3))
        groups = self._grouped(segments)
        distinct = list(chain.from_iterable(groups))
        counts = np.fromiter(chain([0], map(len, chain.from_iterable(distinct))), np.int64)  # for each row
        first_rows = dict(zip(distinct, accumulate(map(len, distinct), initial=1)))
        first_pieces = np.concatenate([[0], 1 + counts.cumsum()])
        words_table = torch.empty(len(self.layers), len(counts), self.width, device=self.device)
        pieces_table = torch.empty(first_pieces[-1], self.width, device=self.device)
        words_table[:, 0] = pieces_table[0] = 0

        def encode(group: list[_Segment]) -> None:
            start, stop = first_rows[group[0]], first_rows[group[-1]] + len(group[-1])
            own_pieces = pieces_table[first_pieces[start] : first_pieces[stop]]
            self._encode(group, counts[start:stop], words_table[:, start:stop], own_pieces)

        if self.device.type == "cpu":
            map_in_halves(encode, groups)
        else:
            with sdpa_kernel(_ATTENTION_ON_A_GPU):
                list(map(encode, groups))
        lengths = np.array(list(map(len, segments)))
        shifts = np.array(list(map(first_rows.__getitem__, segments))) - (lengths.cumsum() - lengths)
        rows = np.append(np.arange(lengths.sum()) + shifts.repeat(lengths), 0)
        starts = list(accumulate(map(len, sentences), initial=0))
        return Encoded(words_table, pieces_table, rows, first_pieces[rows], counts[rows], starts, edges)

    def _learn_pieces(self, sentences: Sequence[Sequence[str]]) -> None:
        if len(self._pieces) > _CACHE_WORDS:
            self._pieces.clear()
            self._final_words.clear()
        if new := list(set(chain.from_iterable(sentences)).difference(self._pieces)):
            composed = [unicodedata.normalize("NFC", well_formed(word[:500])) for word in new]
            rows = [encoding.ids for encoding in self.tokenizer.encode_batch_fast(composed, add_special_tokens=False)]
            self._pieces.update(zip(new, (tuple(row[:_LONGEST_WORD]) for row in rows)))
            self._final_words.update(filter(_ends_a_sentence, new))

    def _segment(self, words: Sequence[str], pieces: Sequence[tuple[int, ...]], shortest: int) -> list[int]:
        """Cut after sentences of at least `shortest` words, and wherever a segment grows too long for the encoder."""
        if self._final_words.isdisjoint(words[:-1]) and sum(map(len, pieces)) <= self._longest:
            return [0, len(words)]
        edges, length, ended = [0], 0, False
        for at, word in enumerate(words):
            closes = ended and bool(_CLOSING.fullmatch(word))
            is_cut = ended and not closes and min(at - edges[-1], len(words) - at + 1) >= shortest
            if is_cut or length + len(pieces[at]) > self._longest:
                edges.append(at)
                length = 0
            length += len(pieces[at])
            ended = closes or word in self._final_words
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
        return -(-length // self._pad_to) * self._pad_to

    @torch.no_grad()
    def _encode(self, segments: list[_Segment], counts: np.ndarray, words: Tensor, pieces: Tensor) -> None:
        """Fill `words` and `pieces`. `counts` has the number of pieces of each word."""
        ends = np.concatenate([[0], counts.cumsum()])
        lengths = np.diff(ends[list(accumulate(map(len, segments), initial=0))])[:, None]
        places = np.arange(self._padded_length(segments[0])) - len(self._prefix)
        real, mask = (places >= 0) & (places < lengths), places < lengths + len(self._suffix)
        ids = np.full(mask.shape, getattr(self.network.config, "pad_token_id", None) or 0)
        ids[real] = list(chain.from_iterable(chain.from_iterable(segments)))
        ids[mask & ~real] = (self._prefix + self._suffix) * len(segments)
        inputs, attended, kept, starts = (
            torch.from_numpy(array).to(self.device) for array in (ids, mask, np.flatnonzero(real), ends[:-1])
        )
        states = self.network(input_ids=inputs, attention_mask=attended.long(), output_hidden_states=True).hidden_states
        layers = [states[layer].flatten(0, 1).float() for layer in self.layers]
        for layer, vectors in zip(layers, words):
            functional.normalize(functional.embedding_bag(kept, layer, starts, mode="sum"), dim=-1, out=vectors)
        functional.normalize(layers[max(0, len(layers) - 2)].index_select(0, kept), dim=-1, out=pieces)


def _ends_a_sentence(word: str) -> bool:
    is_abbreviation = 2 <= len(word) <= 3 and word[-1] == "."  # Mr. or 17.
    return not word.isalnum() and not is_abbreviation and bool(_SENTENCE_END.search(word))
