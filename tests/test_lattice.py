"""The kernels against enumerating every alignment."""

import itertools

import numpy as np
import pytest

from hf_foresight.hmm.nbest import nbest_matrix
from hf_foresight.lattice import BAND, FIRST_JUMP, JUMPS, forward_backward, jump_probabilities


def random_lattice(targets, sources, seed=0):
    random = np.random.default_rng(seed)
    emissions, null, leave, arrive = (
        random.random(shape, np.float32) + np.float32(0.01)
        for shape in ((targets, sources), targets, (sources + 1, JUMPS), (targets + 1, JUMPS))
    )
    return emissions, null, jump_probabilities(leave), arrive


def every_alignment(emissions, null, jumps, arrive):
    """Each alignment (0 is NULL), its weight, and its jumps as (step, position, near bucket, near share)."""
    targets, sources = emissions.shape
    for path in itertools.product(range(sources + 1), repeat=targets):
        weight, position, made = 1.0, 0, []
        for step, goal in enumerate([*path, sources + 1]):
            if goal == 0:
                weight *= float(null[step])
                continue
            bucket = goal - position - FIRST_JUMP
            near = float(jumps[position, bucket]) * arrive[step, bucket] if 0 <= bucket < BAND else 0.0
            jump = near + float(jumps[position, BAND]) * arrive[step, BAND]
            weight *= float(jump) * (float(emissions[step, goal - 1]) if step < targets else 1)
            made.append((step, position, min(max(bucket, 0), BAND), near / jump))
            position = goal
        yield path, weight, made


def link_matrix(weighted_paths, shape):
    matrix = np.zeros((shape[0], shape[1] + 1))
    for path, weight, _ in weighted_paths:
        matrix[range(shape[0]), path] += weight
    return matrix[:, 1:] / sum(weight for _, weight, _ in weighted_paths)


@pytest.mark.parametrize("shape", [(1, 1), (4, 3), (3, 5), (2, 14), (3, 15), (2, 35)])
def test_forward_backward_sums_over_every_alignment(shape):
    lattice = random_lattice(*shape)
    paths = list(every_alignment(*lattice))
    total = sum(weight for _, weight, _ in paths)
    leave, arrive = np.zeros_like(lattice[2]), np.zeros_like(lattice[3])
    for _, weight, made in paths:
        for step, position, bucket, near in made:
            for counts, row in ((leave, position), (arrive, step)):
                counts[row, bucket] += near * weight / total
                counts[row, BAND] += (1 - near) * weight / total

    posteriors, log_likelihood, left, arrived = forward_backward(*lattice, True)

    np.testing.assert_allclose(posteriors, link_matrix(paths, shape), atol=1e-5)
    assert log_likelihood == pytest.approx(np.log(total), abs=1e-4)
    np.testing.assert_allclose(left, leave, atol=0.004)  # negligible positions add no counts
    np.testing.assert_allclose(arrived, arrive, atol=0.01)


def test_jumps_from_each_position_sum_to_one():
    jumps = random_lattice(1, 20)[2]
    np.testing.assert_allclose(jumps[:, :BAND].sum(1) + 21 * jumps[:, BAND], 1, atol=1e-5)


@pytest.mark.parametrize("size", [1, 5, 1000])
def test_nbest_averages_the_best_alignments(size):
    lattice = random_lattice(4, 3, seed=1)
    best = sorted(every_alignment(*lattice), key=lambda item: -item[1])[:size]
    np.testing.assert_allclose(nbest_matrix(*lattice, size), link_matrix(best, (4, 3)), atol=1e-5)


def test_a_long_pair_does_not_underflow():
    emissions, null, jumps, arrive = random_lattice(1500, 1400)
    posteriors, log_likelihood, _, _ = forward_backward(
        emissions * np.float32(1e-6), null * np.float32(1e-12), jumps, arrive, False
    )
    np.testing.assert_allclose(posteriors.sum(1), 1, atol=2e-3)
    assert -1e5 < log_likelihood < -1e4
