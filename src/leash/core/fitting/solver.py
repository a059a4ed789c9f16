"""Every fold and every ridge of a cross-validation in one sweep over the states.

Lanczos iteration finds a small subspace that holds the solution of `(C + ridge I) x = b` for all
ridges at once, and needs C only through products. So no covariance is ever formed, and all the
systems share each pass over the data.
"""

import numpy as np

from leash.core.fitting.states import States
from leash.core.inputs import Floats

TOLERANCE = 1e-3
MOST_PASSES = 160
FEWEST_PASSES = 32
WORK = 1e10
"""Entries of the state matrix to read before stopping early, which acts as a little more ridge."""


def solve(
    states: States, weights: Floats, centres: Floats, scales: Floats, gaps: Floats, ridges: Floats
) -> Floats:
    """Solve k systems `(C + ridge I) x = gap` in standardised features.

    Parameters
    ----------
    weights : (k, rows). C is the rows' weighted second moment...
    centres : (k, classes, width) ...less the outer product of each of these with itself.
    scales : (k, width) multipliers that standardise the features.
    gaps : (k, width) right-hand sides.
    ridges : (k, r) in rising order.

    Returns
    -------
    (k, r, width) solutions. Like `centres` and `gaps`, they are in the states' own units.
    """
    passes = int(np.clip(WORK / max(len(states) * states.width, 1), FEWEST_PASSES, MOST_PASSES))
    basis = np.zeros((len(gaps), passes + 1, states.width), np.float32)
    reduced = np.zeros((len(gaps), passes + 1, passes + 1))
    basis[:, 0], lengths = _unit(gaps * scales, 0)
    for size in range(1, passes + 1):
        known, direction = basis[:, :size], basis[:, size - 1] * scales
        image = states.second_moment(weights, direction)
        image -= (centres * (centres @ direction[..., None])).sum(axis=1)
        image = (image * scales).astype(np.float32)
        reach = np.linalg.norm(image, axis=1)
        for _ in range(2):  # Once is not enough to stay orthogonal in float32.
            overlap = known @ image[..., None]
            image -= (overlap.mT @ known)[:, 0]
            reduced[:, size - 1, size - 1] += overlap[:, -1, 0]
        basis[:, size], rest = _unit(image, 1e-5 * reach)
        reduced[:, size, size - 1] = reduced[:, size - 1, size] = rest
        if size % 8 == 0:
            hardest = _solve_reduced(reduced[:, :size, :size], ridges[:, :1])
            if np.abs(rest * hardest[:, 0, -1]).max() < TOLERANCE:
                break
    mixes = _solve_reduced(reduced[:, :size, :size], ridges).astype(np.float32)
    return (mixes @ known) * (lengths[:, None] * scales)[:, None]


def _unit(vectors: Floats, noise: Floats | float) -> tuple[Floats, Floats]:
    """Directions and lengths. A vector lost in the noise becomes zero, which ends its system."""
    lengths = np.linalg.norm(vectors, axis=1)
    lengths[lengths <= noise] = 0
    return vectors / np.where(lengths, lengths, np.inf)[:, None], lengths


def _solve_reduced(reduced: Floats, ridges: Floats) -> Floats:
    identity = np.eye(reduced.shape[-1])
    return np.linalg.solve(reduced[:, None] + ridges[..., None, None] * identity, identity[0])
