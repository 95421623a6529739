"""The n best alignments of a lattice, averaged into a matrix (Liu et al. 2009)."""

import numpy as np

from ..compiled import kernel
from ..lattice import BAND, FIRST_JUMP


@kernel
def _offer(scores: np.ndarray, origins: np.ndarray, score: float, origin: int) -> bool:
    """Insert into a list sorted from the best down, if it belongs there."""
    if score <= scores[-1]:
        return False
    at = len(scores) - 1
    while at and scores[at - 1] < score:
        scores[at], origins[at] = scores[at - 1], origins[at - 1]
        at -= 1
    scores[at], origins[at] = score, origin
    return True


@kernel
def nbest_matrix(
    emissions: np.ndarray, null: np.ndarray, jumps: np.ndarray, arrive: np.ndarray, size: int
) -> np.ndarray:
    """Takes the arguments of `forward_backward`. Each alignment weighs as much as it is probable."""
    targets, sources = emissions.shape
    scores = np.zeros((sources + 2, size))
    scores[0, 0] = 1
    # For each path, where it came from: position * size + rank, or its complement if NULL emitted the word.
    origins = np.zeros((targets + 1, sources + 2, size), np.int32)
    for step in range(targets + 1):
        reached = np.zeros_like(scores)
        for position in range(sources + 1):
            for rank in range(size if step < targets else 0):
                _offer(
                    reached[position],
                    origins[step, position],
                    scores[position, rank] * null[step],
                    ~(position * size + rank),
                )
        for goal in range(1, sources + 1) if step < targets else range(sources + 1, sources + 2):
            best, came_from = reached[goal], origins[step, goal]
            for position in range(sources + 1):
                jump = goal - position - FIRST_JUMP
                weight = float(jumps[position, BAND]) * arrive[step, BAND]
                if 0 <= jump < BAND:
                    weight += jumps[position, jump] * arrive[step, jump]
                weight *= emissions[step, goal - 1] if step < targets else 1
                for rank in range(size):
                    if not _offer(best, came_from, scores[position, rank] * weight, position * size + rank):
                        break
        scores = reached / reached.max()
    matrix = np.zeros((targets, sources), np.float32)
    for path in range(size):
        position, rank = divmod(origins[targets, sources + 1, path], size)
        for step in range(targets - 1, -1, -1):
            origin = origins[step, position, rank]
            if origin >= 0 and position:
                matrix[step, position - 1] += scores[sources + 1, path] / scores[sources + 1].sum()
            position, rank = divmod(origin if origin >= 0 else ~origin, size)
    return matrix
