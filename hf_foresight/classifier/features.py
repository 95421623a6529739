"""Gather what the inputs say of pairs into padded batches."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import regex
import torch
from torch import Tensor

from ..devices import cells_at_once
from ..evidence import Evidence, Group, Layout, Part, chunks, groups
from ..matrices import Matrices
from ..model import Model
from ..spelling import padded_similarities, sentence_lengths, spell
from ..words import WordPair, is_punctuation

LINK_FILE = Layout(1, 0)
SURFACE = Layout(3, 3)
_LARGEST_PART = 100_000  # cells


class Batch(NamedTuple):
    planes: Tensor  # (batch, source, target, planes)
    source_words: Tensor  # (batch, source, word_size)
    target_words: Tensor
    mask: Tensor  # (batch, source, target)

    def flipped(self, mirror: list[int]) -> Batch:
        return Batch(self.planes.transpose(1, 2)[..., mirror], self.target_words, self.source_words, self.mask.mT)

    def to(self, device: str) -> Batch:
        return Batch(*(tensor.to(device) for tensor in self))


def layouts(inputs: Sequence[Model], link_files: int) -> list[Layout]:
    return [*(model.layout for model in inputs), *[LINK_FILE] * link_files, SURFACE]


def first_planes(layouts: Sequence[Layout]) -> list[int]:
    """Where each input's own link probability is."""
    return np.cumsum([0, *(layout.planes for layout in layouts[:-2])]).tolist()


def mirror(layouts: Sequence[Layout]) -> list[int]:
    """The order of the planes when source and target are swapped."""
    order: list[int] = []
    for layout in layouts:
        start = len(order) + layout.symmetric
        order += [*range(len(order), start), *(start + (at ^ 1) for at in range(2 * layout.directed))]
    return order


def has_script(words: Sequence[str], scripts: Sequence[str]) -> bool:
    pattern = "[" + "".join(f"\\p{{{script}}}" for script in scripts) + "]"
    return bool(regex.search(pattern, "".join(words)))


def feature_batches(
    inputs: Sequence[Model], pairs: Sequence[WordPair], links: Sequence[Matrices], scripts: Sequence[str], device: str
) -> Iterator[tuple[Group, Batch]]:
    """Each group's `pairs` and `cells` count among all of `pairs`.

    Args:
        scripts: if given, word vectors are read only for the parts that use one of them.
    """
    start = 0
    for chunk in chunks(pairs, min((model.evidence_words for model in inputs), default=np.inf)):
        own = [pairs[at] for at in chunk]
        shapes, surface = sentence_lengths(own), _Surface(own, scripts, device)
        files = (Evidence(matrices.values[start:]) for matrices in links)
        evidence = [*(model.evidence(own) for model in inputs), *files, surface]
        parts = [(at, part) for at, pair in enumerate(own) for part in _parts(evidence, at, pair)]
        for group in groups(shapes, parts, cells_at_once(device)):
            placed = group._replace(pairs=[chunk[at] for at in group.pairs], cells=group.cells + start)
            yield placed, _batch(evidence, group, surface.reads_words(group), device)
        start += shapes.prod(1).sum()
        del evidence  # before the next is made


def _parts(evidence: Sequence[Evidence], at: int, pair: WordPair) -> Iterator[Part]:
    known = next((parts for item in evidence if (parts := item.parts(at)) is not None), None)
    for rows, columns in [(np.arange(len(pair[0])), np.arange(len(pair[1])))] if known is None else known:
        count = -(-len(rows) * len(columns) // _LARGEST_PART)
        for band in np.array_split(rows, count) if count > 1 else [rows]:
            yield band, columns


def _batch(evidence: Sequence[Evidence], group: Group, reads_words: np.ndarray, device: str) -> Batch:
    def joined(arrays: Any, axis: int) -> Tensor:
        return torch.cat([torch.as_tensor(array, device=device) for array in arrays], axis)

    mask, is_read = (torch.as_tensor(array, device=device) for array in (group.mask, reads_words[:, None, None]))
    planes = joined((item.planes(group) for item in evidence), 1).mul_(mask[:, None])
    words = zip(*(item.words(group) for item in (evidence if reads_words.any() else [Evidence()])))
    source, target = (joined(side, -1).mul_(is_read) for side in words)
    return Batch(planes.permute(0, 2, 3, 1).contiguous(), source, target, mask)


class _Surface(Evidence):
    """What the words themselves show."""

    def __init__(self, pairs: Sequence[WordPair], scripts: Sequence[str], device: str) -> None:
        self.spellings, self.device = spell(pairs), device
        words = list(chain.from_iterable(chain.from_iterable(pairs)))
        distinct, lengths = set(words), self.spellings.lengths

        def among(chosen: set[str]) -> np.ndarray:
            return np.fromiter(map(chosen.__contains__, words), bool, len(words))

        marks = among({word for word in distinct if not word.isalnum() and all(map(is_punctuation, word))})
        self.traits = np.array([marks, np.log1p(lengths) / 2, lengths <= 3], np.float32)
        self.has_script = np.full(len(words), not scripts)
        if scripts and has_script(list(distinct), scripts):
            self.has_script = among({word for word in distinct if has_script([word], scripts)})

    def reads_words(self, group: Group) -> np.ndarray:
        index = np.hstack([group.source, group.target])
        return (self.has_script[index] & (index >= 0)).any(1)

    def planes(self, group: Group) -> Tensor:
        """Spelling, identity and distance from the diagonal; then each side's punctuation, length and shortness."""
        batch, sources, targets = group.mask.shape
        index, starts = np.hstack([group.source, group.target]), np.cumsum([0, *[sources, targets] * batch])
        similar = padded_similarities(starts, self.spellings.signatures[index].ravel(), sources, targets)
        places = [(np.arange(size) + 0.5) / counts[:, None] for size, counts in zip((sources, targets), group.shapes.T)]
        hashes, place, traits = (
            torch.as_tensor(array, device=self.device)
            for array in (self.spellings.hashes[0, index], np.hstack(places, dtype=np.float32), self.traits[:, index])
        )
        planes = torch.empty(batch, SURFACE.planes, sources, targets, device=self.device)
        planes[:, 0] = torch.from_numpy(similar)
        planes[:, 1] = hashes[:, :sources, None] == hashes[:, None, sources:]
        planes[:, 2] = (place[:, :sources, None] - place[:, None, sources:]).abs()
        traits = traits.transpose(0, 1)
        planes[:, 3::2], planes[:, 4::2] = traits[:, :, :sources, None], traits[:, :, None, sources:]
        return planes
