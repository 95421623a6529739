"""Forward-backward over the alignments of one sentence pair, in one direction.

Each target word either jumps to a source word and is emitted there, or is emitted by NULL and stays where
the last word was. Position 0 is the start, 1..S are the source words, and a last step jumps to the end, S + 1.

A row of jump weights has `BAND` near jumps, of `FIRST_JUMP` and upwards, then one weight for a jump to anywhere.
So the time is linear in the number of cells. A jump's weight is the product of two such rows: `leave`, of the
position it starts from, and `arrive`, of the target word that makes it.
"""

import numpy as np

from .compiled import kernel
from .simd import LANES, load, splat, store, total

BAND = LANES
FIRST_JUMP = -7
JUMPS = BAND + 1
_MARGIN = BAND  # zeros on both sides of a row, so that a shifted load needs no bounds
_NEGLIGIBLE = 1e-3  # positions with less posterior mass add no jump counts


@kernel
def jump_probabilities(leave: np.ndarray) -> np.ndarray:
    """Normalise (S + 1, JUMPS) weights over the positions that exist. The last column is then for one position."""
    end = len(leave)
    probabilities = np.zeros((end, JUMPS), np.float32)
    for position in range(end):
        first, last = max(0, 1 - position - FIRST_JUMP), min(BAND, end + 1 - position - FIRST_JUMP)
        mass = leave[position, BAND]
        for jump in range(first, last):
            mass += leave[position, jump]
        scale = np.float32(1) / mass
        for jump in range(first, last):
            probabilities[position, jump] = leave[position, jump] * scale
        probabilities[position, BAND] = leave[position, BAND] * scale / end
    return probabilities


@kernel
def forward_backward(
    emissions: np.ndarray, null: np.ndarray, jumps: np.ndarray, arrive: np.ndarray, count_jumps: bool
) -> tuple[np.ndarray, float, np.ndarray, np.ndarray]:
    """Sum over every alignment. All arrays are float32.

    Args:
        emissions: (T, S), of any scale.
        null: (T,), NULL's emissions on the same scale.
        jumps: (S + 1, JUMPS), from `jump_probabilities`.
        arrive: (T + 1, JUMPS); the last row is for the step to the end.

    Returns:
        Link posteriors (T, S), whose rows leave the rest to NULL; the log likelihood; and, with
        `count_jumps`, expected jump counts shaped like `jumps` and like `arrive`.
    """
    steps, sources = emissions.shape[0] + 1, emissions.shape[1]
    stop = _MARGIN + (sources + 2 + LANES - 1) // LANES * LANES
    width = stop + _MARGIN
    leave = np.zeros((JUMPS, width), np.float32)
    for position in range(sources + 1):
        for jump in range(JUMPS):
            leave[jump, _MARGIN + position] = jumps[position, jump]
    emit = np.zeros((steps, width), np.float32)
    stay = np.zeros(steps, np.float32)
    for step in range(steps - 1):
        stay[step] = null[step]
        for source in range(sources):
            emit[step, _MARGIN + 1 + source] = emissions[step, source]
    emit[steps - 1, _MARGIN + sources + 1] = 1

    # A row of `alpha` sums to 1 only once multiplied by its `scale`, which prevents underflow.
    alpha = np.zeros((steps + 1, width), np.float32)
    landed = np.empty((steps, width), np.float32)
    scale = np.ones(steps + 1, np.float32)
    alpha[0, _MARGIN] = 1
    anywhere = leave[BAND, _MARGIN]
    log_likelihood, likelihood = 0.0, 1.0
    for step in range(steps):
        mass, next_anywhere = splat(0), splat(0)
        for at in range(_MARGIN, stop, LANES):
            even, odd = splat(anywhere * arrive[step, BAND]), splat(0)  # two sums hide the adder's latency
            for jump in range(0, BAND, 2):
                origin = at - FIRST_JUMP - jump
                even = even + load(leave, jump, origin) * splat(arrive[step, jump]) * load(alpha, step, origin)
                odd = odd + load(leave, jump + 1, origin - 1) * splat(arrive[step, jump + 1]) * load(
                    alpha, step, origin - 1
                )
            linked = (even + odd) * load(emit, step, at) * splat(scale[step])
            reached = linked + load(alpha, step, at) * splat(stay[step] * scale[step])
            store(landed, step, at, linked)
            store(alpha, step + 1, at, reached)
            mass = mass + reached
            next_anywhere = next_anywhere + reached * load(leave, BAND, at)
        anywhere = total(next_anywhere)
        scale[step + 1] = np.float32(1) / total(mass)
        likelihood *= total(mass)
        if not 1e-200 < likelihood < 1e200:
            log_likelihood, likelihood = log_likelihood + np.log(likelihood), 1.0

    leave_counts = np.zeros((sources + 1 if count_jumps else 0, JUMPS), np.float32)
    arrive_counts = np.zeros((steps if count_jumps else 0, JUMPS), np.float32)
    beta = np.ones((1, width), np.float32)
    onward = np.zeros((1, width), np.float32)
    for step in range(steps - 1, -1, -1):
        mass = splat(0)
        for at in range(_MARGIN, stop, LANES):
            future = load(beta, 0, at) * splat(scale[step + 1])
            store(landed, step, at, load(landed, step, at) * future)
            store(onward, 0, at, load(emit, step, at) * future)
            mass = mass + load(onward, 0, at)
        anywhere = total(mass) * arrive[step, BAND]
        for at in range(_MARGIN, stop, LANES):
            even = load(leave, BAND, at) * splat(anywhere)
            odd = load(beta, 0, at) * splat(stay[step] * scale[step + 1])
            for jump in range(0, BAND, 2):
                goal = at + FIRST_JUMP + jump
                even = even + load(leave, jump, at) * splat(arrive[step, jump]) * load(onward, 0, goal)
                odd = odd + load(leave, jump + 1, at) * splat(arrive[step, jump + 1]) * load(onward, 0, goal + 1)
            store(beta, 0, at, even + odd)
        for position in range(len(leave_counts)):
            here = alpha[step, _MARGIN + position] * scale[step]
            if here * beta[0, _MARGIN + position] > _NEGLIGIBLE:
                near = load(jumps, position, 0) * load(arrive, step, 0) * splat(here)
                near = near * load(onward, 0, _MARGIN + position + FIRST_JUMP)
                store(leave_counts, position, 0, load(leave_counts, position, 0) + near)
                store(arrive_counts, step, 0, load(arrive_counts, step, 0) + near)
                far = here * jumps[position, BAND] * anywhere
                leave_counts[position, BAND] += far
                arrive_counts[step, BAND] += far
    posteriors = landed[: steps - 1, _MARGIN + 1 : _MARGIN + 1 + sources]
    return posteriors, log_likelihood + np.log(likelihood), leave_counts, arrive_counts
