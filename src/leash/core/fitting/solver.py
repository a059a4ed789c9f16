"""Solvers of the ridge systems `(C + ridge I) x = b`, where C is a covariance of states.

`solve` serves every fold and ridge of a cross-validation at once. Lanczos iteration finds a small
subspace that holds the solution for all ridges, and needs C only through products. So no
covariance is ever formed, and all the systems share each pass over the states.

The limits below are judgements. Tests hold the scores to within 0.1% of `solve_exactly`'s.
"""

import numpy as np

from leash.core.fitting.states import States
from leash.core.inputs import Floats

TOLERANCE = 1e-3
"""The relative residual at which to stop, which is far below a bank's sampling error."""
MIN_PASSES, MAX_PASSES = 32, 160
"""Bounds on the limit of passes, so that a huge bank is still solved and the basis stays small."""
MAX_ENTRIES_READ = 1e10
"""Sets that limit, to bound a large fit's time. Stopping early acts as a little more ridge."""
CHECK_EVERY = 8
"""Passes between tests of convergence, each of which solves the reduced systems."""
ROUNDING = 1e-5
"""What float32 rounding may leave of a vector that lies in the basis: about 100 epsilons."""


def solve(
    states: States, weights: Floats, centres: Floats, scales: Floats, rhs: Floats, ridges: Floats
) -> Floats:
    """Solve k systems `(C + ridge I) x = rhs` in standardised features.

    Parameters
    ----------
    weights : (k, rows). C starts as the rows' second moment under these weights.
    centres : (k, classes, width). The outer product of each with itself is taken from C.
    scales : (k, width) multipliers that standardise the features.
    rhs : (k, width) right-hand sides.
    ridges : (k, r) in rising order.

    Returns
    -------
    (k, r, width) solutions. Like `centres` and `rhs`, they are in the states' own units.
    """
    affordable = MAX_ENTRIES_READ / max(len(states) * states.width, 1)
    passes = int(np.clip(affordable, MIN_PASSES, MAX_PASSES))
    basis = np.zeros((len(rhs), passes + 1, states.width), np.float32)
    reduced = np.zeros((len(rhs), passes + 1, passes + 1))
    basis[:, 0], lengths = _unit_vectors(rhs * scales, 0)
    for size in range(1, passes + 1):
        known, direction = basis[:, :size], basis[:, size - 1] * scales
        product = states.second_moment(weights, direction)
        product -= (centres * (centres @ direction[..., None])).sum(axis=1)
        product = (product * scales).astype(np.float32)
        noise = ROUNDING * np.linalg.norm(product, axis=1)
        for _ in range(2):  # Once is not enough to stay orthogonal in float32.
            overlap = known @ product[..., None]
            product -= (overlap.mT @ known)[:, 0]
            reduced[:, size - 1, size - 1] += overlap[:, -1, 0]
        basis[:, size], remainder = _unit_vectors(product, noise)
        reduced[:, size, size - 1] = reduced[:, size - 1, size] = remainder
        if size % CHECK_EVERY == 0:
            # The smallest ridge is the last to converge.
            slowest = _solve_reduced(reduced[:, :size, :size], ridges[:, :1])
            if np.abs(remainder * slowest[:, 0, -1]).max() < TOLERANCE:
                break
    coefficients = _solve_reduced(reduced[:, :size, :size], ridges).astype(np.float32)
    return (coefficients @ known) * (lengths[:, None] * scales)[:, None]


def solve_exactly(
    states: States, weights: Floats, centres: Floats, scales: Floats, rhs: Floats, ridges: Floats
) -> Floats:
    """As `solve`, but directly and for a single system and ridge (k = r = 1)."""
    ridge, target, means = ridges.item(), (rhs * scales)[0], centres[0] * scales
    rows = np.vstack([block * np.sqrt(weights[:, at].T) * scales for at, block in states.blocks()])
    if len(rows) > states.width:
        covariance = rows.T @ rows - means.T @ means
        solved = np.linalg.solve(covariance + ridge * np.eye(states.width), target)
    else:  # C is `both.T @ signs @ both`, and Woodbury's identity solves in the smaller dimension.
        both, signs = np.vstack([rows, means]), np.diag([1] * len(rows) + [-1] * len(means))
        inner = np.linalg.solve(both @ both.T + ridge * signs, both @ target)
        solved = (target - inner @ both) / ridge
    return (solved * scales)[None]


def _unit_vectors(vectors: Floats, noise: Floats | float) -> tuple[Floats, Floats]:
    """Directions and lengths. A vector no longer than `noise` becomes zero, ending its system."""
    lengths = np.linalg.norm(vectors, axis=1)
    lengths[lengths <= noise] = 0
    return vectors / np.where(lengths, lengths, np.inf)[:, None], lengths


def _solve_reduced(reduced: Floats, ridges: Floats) -> Floats:
    identity = np.eye(reduced.shape[-1])
    return np.linalg.solve(reduced[:, None] + ridges[..., None, None] * identity, identity[0])
