"""Word similarities to link posteriors, and to features for the classifier. All work on padded batches."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..compiled import kernel
from ..lattice import BAND, FIRST_JUMP, JUMPS, forward_backward, jump_probabilities

# Chosen on development gold: a cosine of `_NULL_COSINE` is as good as NULL, before the cost of its jump.
_NULL_COSINE, _NULL = 0.35, 0.125
TEMPERATURES = (0.05, 0.1)
_SOFTMAX_TEMPERATURE = 0.05
_NO_RIVAL = -100.0  # the cosine of padding


def posteriors(cosines: Tensor, shapes: np.ndarray, temperature: float = TEMPERATURES[0]) -> np.ndarray:
    """(batch, 2, source, target) forward and reverse link posteriors, with the cosines as emissions.

    It overwrites `cosines`, to save a page's memory.
    """
    return _both_directions(cosines.sub_(_NULL_COSINE).div_(temperature).exp_().cpu().numpy(), shapes)


@kernel
def _both_directions(emissions: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    planes = np.zeros((len(shapes), 2, emissions.shape[1], emissions.shape[2]), np.float32)
    for pair in range(len(shapes)):
        sources, targets = shapes[pair]
        own = emissions[pair, :sources, :targets]
        _one_direction(own.T.copy(), planes[pair, 0].T)
        _one_direction(np.ascontiguousarray(own), planes[pair, 1])
    return planes


@kernel
def _one_direction(emissions: np.ndarray, into: np.ndarray) -> None:
    targets, sources = emissions.shape
    leave = np.ones((sources + 1, JUMPS), np.float32)
    for jump in range(BAND):
        leave[:, jump] = 1 / (1 + abs(FIRST_JUMP + jump - 1))
    null, arrive = np.full(targets, _NULL, np.float32), np.ones((targets + 1, JUMPS), np.float32)
    found = forward_backward(emissions, null, jump_probabilities(leave), arrive, False)[0]
    for target in range(targets):
        for source in range(sources):
            into[target, source] = found[target, source]


def rivalry(cosines: Tensor, mask: Tensor) -> Tensor:
    """Four planes for each layer's cosines: the softmax over columns and over rows, and the gaps to their best."""
    rivals = cosines.masked_fill(~mask[:, None], _NO_RIVAL)
    shares = [(rivals / _SOFTMAX_TEMPERATURE).softmax(axis) for axis in (2, 3)]
    gaps = [(4 * (rivals - rivals.amax(axis, keepdim=True)) + 1).clamp_(min=-1) for axis in (2, 3)]
    return torch.stack([*shares, *gaps], 2).flatten(1, 2)


def centred(vectors: Tensor, counts: np.ndarray) -> Tensor:
    """Without its sentence's mean, a word shows what sets it apart from its neighbours."""
    shares = torch.from_numpy(1 / (counts + 2)).to(vectors)[:, None, None]
    return functional.normalize(vectors - vectors.sum(-2, keepdim=True) * shares, dim=-1)


def kinship(source: Tensor, target: Tensor, forward: Tensor, reverse: Tensor) -> Tensor:
    """How like a cell's word is to the word of its own side that the other one prefers: a particle to its verb.

    The vectors are (layers, batch, words, width), and each layer gives two planes.
    """
    one, other = (side @ side.mT for side in (source, target))
    for likeness in (one, other):
        likeness.diagonal(0, -2, -1).zero_()
    return 4 * torch.stack([one @ forward, reverse @ other], 1).flatten(0, 1).transpose(0, 1)


@kernel
def piece_matches(cosines: np.ndarray, source_counts: np.ndarray, target_counts: np.ndarray) -> np.ndarray:
    """From the cosines of pieces: for two words, the best of them, and the mean best match of each word's pieces."""
    planes = np.zeros((len(cosines), 3, source_counts.shape[1], target_counts.shape[1]), np.float32)
    for pair in range(len(cosines)):
        top = 0
        for source, height in enumerate(source_counts[pair]):
            left = 0
            for target, width in enumerate(target_counts[pair]):
                for column in range(left, left + width):
                    best = np.float32(0)
                    for row in range(top, top + height):
                        best = max(best, cosines[pair, row, column])
                    planes[pair, 0, source, target] = max(planes[pair, 0, source, target], best)
                    planes[pair, 1, source, target] += best / width
                for row in range(top, top + height):
                    best = np.float32(0)
                    for column in range(left, left + width):
                        best = max(best, cosines[pair, row, column])
                    planes[pair, 2, source, target] += best / height
                left += width
            top += height
    return planes
