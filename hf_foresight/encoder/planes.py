"""Word similarities to link posteriors, and to features for the classifier."""

import numpy as np

from ..compiled import kernel
from ..lattice import BAND, FIRST_JUMP, JUMPS, forward_backward, jump_probabilities

# Chosen on development gold: a cosine of `_NULL_COSINE` is as good as NULL, before the cost of its jump.
_NULL_COSINE, _NULL = 0.35, 0.125
TEMPERATURES = (0.05, 0.1)
_SOFTMAX_TEMPERATURE = 0.05


@kernel
def _one_direction(cosines: np.ndarray, temperature: float) -> np.ndarray:
    targets, sources = cosines.shape
    leave = np.ones((sources + 1, JUMPS), np.float32)
    for jump in range(BAND):
        leave[:, jump] = 1 / (1 + abs(FIRST_JUMP + jump - 1))
    emissions = np.exp((np.ascontiguousarray(cosines) - np.float32(_NULL_COSINE)) / np.float32(temperature))
    null, arrive = np.full(targets, _NULL, np.float32), np.ones((targets + 1, JUMPS), np.float32)
    return forward_backward(emissions, null, jump_probabilities(leave), arrive, False)[0]


def posteriors(cosines: np.ndarray, temperature: float = TEMPERATURES[0]) -> tuple[np.ndarray, np.ndarray]:
    """Forward and reverse link posteriors, both (source, target), with the cosines as emissions."""
    return _one_direction(np.ascontiguousarray(cosines.T), temperature).T, _one_direction(
        np.ascontiguousarray(cosines), temperature
    )


def rivalry(cosines: np.ndarray) -> np.ndarray:
    """Four planes for each layer's cosines: the softmax over columns and over rows, and the gaps to their best."""
    gaps = np.stack([cosines - cosines.max(1, keepdims=True), cosines - cosines.max(2, keepdims=True)], 1)
    shares = np.exp(gaps / np.float32(_SOFTMAX_TEMPERATURE))
    shares[:, 0] /= shares[:, 0].sum(1, keepdims=True)
    shares[:, 1] /= shares[:, 1].sum(2, keepdims=True)
    return np.concatenate([shares, np.maximum(4 * gaps + 1, -1)], 1).reshape(-1, *cosines.shape[1:])


@kernel
def piece_matches(cosines: np.ndarray, source_counts: np.ndarray, target_counts: np.ndarray) -> np.ndarray:
    """From the cosines of pieces: for two words, the best of them, and the mean best match of each word's pieces."""
    planes = np.zeros((3, len(source_counts), len(target_counts)), np.float32)
    top = 0
    for source, height in enumerate(source_counts):
        left = 0
        for target, width in enumerate(target_counts):
            for column in range(left, left + width):
                best = np.float32(0)
                for row in range(top, top + height):
                    best = max(best, cosines[row, column])
                planes[0, source, target] = max(planes[0, source, target], best)
                planes[1, source, target] += best / width
            for row in range(top, top + height):
                best = np.float32(0)
                for column in range(left, left + width):
                    best = max(best, cosines[row, column])
                planes[2, source, target] += best / height
            left += width
        top += height
    return planes
