"""Gather what the inputs say of each pair into examples, and examples into padded batches."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import regex
import torch
from torch import Tensor

from ..evidence import Evidence, Layout, Part
from ..matrices import Matrices
from ..model import Model
from ..spelling import padded_similarities, spell
from ..words import WordPair, is_punctuation

LINK_FILE = Layout(1, 0)
SURFACE = Layout(3, 3)
_LARGEST_PART = 100_000  # cells


class Example(NamedTuple):
    """One part of one pair; for a sentence pair, the whole."""

    pair: int
    part: Part
    planes: np.ndarray  # (planes, source, target)
    source_words: np.ndarray
    target_words: np.ndarray


class Batch(NamedTuple):
    planes: Tensor  # (batch, source, target, planes)
    source_words: Tensor  # (batch, source, word_size)
    target_words: Tensor
    mask: Tensor  # (batch, source, target)

    def flipped(self, mirror: list[int]) -> "Batch":
        return Batch(self.planes.transpose(1, 2)[..., mirror], self.target_words, self.source_words, self.mask.mT)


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


def has_script(pair: WordPair, scripts: Sequence[str]) -> bool:
    pattern = "[" + "".join(f"\\p{{{script}}}" for script in scripts) + "]"
    return bool(regex.search(pattern, "".join([*pair[0], *pair[1]])))


def examples(
    inputs: Sequence[Model], pairs: Sequence[WordPair], links: Sequence[Matrices], word_scripts: Sequence[str] = ()
) -> Iterator[Example]:
    full = [at for at, (source, target) in enumerate(pairs) if source and target]
    files = [list(matrices) for matrices in links]
    for at, *given in zip(full, *(model.evidence([pairs[at] for at in full]) for model in inputs)):
        evidence = [*given, *(Evidence(matrices[at]) for matrices in files)]
        for part in _parts(evidence, pairs[at]):
            words = [[side[index] for index in indices] for side, indices in zip(pairs[at], part)]
            planes = np.concatenate([*(item.planes(part) for item in evidence), _surface(*words)], dtype=np.float32)
            vectors = [np.hstack(side) for side in zip(*(item.words(part) for item in evidence))]
            if word_scripts and not has_script((words[0], words[1]), word_scripts):
                vectors = [side[:, :0] for side in vectors]
            yield Example(at, part, planes, *vectors)


def _parts(evidence: Sequence[Evidence], pair: WordPair) -> Iterator[Part]:
    known = next((parts for item in evidence if (parts := item.parts()) is not None), None)
    for rows, columns in [(np.arange(len(pair[0])), np.arange(len(pair[1])))] if known is None else known:
        for band in np.array_split(rows, -(-len(rows) * len(columns) // _LARGEST_PART)):
            yield band, columns


def _surface(source: Sequence[str], target: Sequence[str]) -> np.ndarray:
    """Spelling, identity and distance from the diagonal; then each side's punctuation, length and shortness."""
    spellings, rows = spell([(source, target)]), len(source)
    planes = np.empty((SURFACE.planes, rows, len(target)), np.float32)
    planes[0] = padded_similarities(spellings.starts, spellings.signatures, rows, len(target))[0]
    planes[1] = spellings.hashes[0, :rows, None] == spellings.hashes[0, rows:]
    planes[2] = abs((np.arange(rows)[:, None] + 0.5) / rows - (np.arange(len(target)) + 0.5) / len(target))
    marks = [all(map(is_punctuation, word)) for word in (*source, *target)]
    shape = np.array([marks, np.log1p(spellings.lengths) / 2, spellings.lengths <= 3])
    planes[3::2], planes[4::2] = shape[:, :rows, None], shape[:, None, rows:]
    return planes


def rounded_up(words: Any) -> Any:
    """Torch keeps a plan for each shape that it has convolved, and a thousand of them fragment the heap."""
    return -(-words // 4) * 4


def pad(arrays: Sequence[np.ndarray], word_axes: int = 2) -> Tensor:
    """Stack arrays whose first axes count words."""
    shape = np.max([array.shape for array in arrays], 0)
    padded = np.zeros((len(arrays), *rounded_up(shape[:word_axes]), *shape[word_axes:]), np.float32)
    for into, array in zip(padded, arrays):
        into[tuple(map(slice, array.shape))] = array
    return torch.from_numpy(padded)


def collate(group: Sequence[Example]) -> Batch:
    return Batch(
        pad([example.planes.transpose(1, 2, 0) for example in group]),
        pad([example.source_words for example in group], 1),
        pad([example.target_words for example in group], 1),
        pad([np.ones(example.planes.shape[1:]) for example in group]).bool(),
    )
