"""The paper's score, a pooled linear discriminant analysis (LDA) of hidden states.

`pooled_lda` is its one implementation. `Probe.fit` calls it for a single ridge, and
`fit(recipe="paper")` calls it for every fold and ridge of a cross-validation (fitting/paper.py).
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from leash.core.fitting.solver import solve, solve_exactly
from leash.core.fitting.states import States
from leash.core.inputs import Bools, Floats, Numbers, as_amount, as_finite, wrong_width
from leash.errors import LeashError


def pooled_lda(
    states: States, failed: Bools, training: Floats, ridges: Floats, *, exact: bool = False
) -> tuple[Floats, Floats]:
    """Fit `u = d²_pass - d²_fail` on k sets of training rows, at r ridges each.

    In standardised features, with class means `m` and the pooled within-class covariance `S`,

        weights = 2 (S + ridge I)⁻¹ (m_fail - m_pass)
        bias = -weights @ (m_fail + m_pass) / 2

    Parameters
    ----------
    failed : (rows,) labels.
    training : (k, rows), 1 for a row in the set and 0 otherwise.
    ridges : (r,) in rising order.
    exact : solve one set at one ridge directly, instead of all of them by iteration.

    Returns
    -------
    (k, r, width) weights and (k, r) biases, for states less `states.mean`. They are zero for a set
    that lacks a class.
    """
    count = np.maximum(training.sum(axis=1, keepdims=True), 3)  # S divides by count - 2.
    members = np.stack([training * ~failed, training * failed], axis=1)
    sizes = members.sum(axis=2, keepdims=True)
    means = states.sums((members / np.maximum(sizes, 1)).reshape(-1, len(states)))
    means = means.reshape(len(training), 2, -1)
    weights = 2 * (solve_exactly if exact else solve)(
        states,
        weights=training / (count - 2),
        centres=means * np.sqrt(sizes / (count[..., None] - 2)),
        scales=states.moments(training / count)[1],
        rhs=(means[:, 1] - means[:, 0]) * sizes.all(axis=1),
        ridges=np.tile(ridges, (len(training), 1)),
    )
    return weights, -np.vecdot(weights, means.mean(axis=1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Probe:
    """The paper's score: how much nearer a state lies to past failures than to past successes.

    The score is `u = d²_pass - d²_fail`, the gap between two squared Mahalanobis distances. Higher
    is riskier, and it is not a probability. Both distances use the same covariance, so their
    quadratic terms cancel and `u` is exactly `weights @ state + bias`.

    Attributes
    ----------
    weights : ndarray of shape (width,)
        They apply to raw states.
    bias : float
    """

    weights: Floats
    bias: float

    @classmethod
    def fit(cls, hidden: Numbers, failed: Numbers, ridge: float = 1.0) -> Self:
        """Fit a probe on labelled states.

        Parameters
        ----------
        hidden : array-like of shape (rows, width)
            Features are standardised (dividing by n), and constant ones are ignored.
        failed : array-like of shape (rows,)
            True for a failure. Both classes are needed.
        ridge : float, default 1.0
            Added to the diagonal of the pooled within-class covariance (dividing by n - 2). The
            default equals the variance of a standardised feature.
        """
        hidden, labels = as_finite(hidden, "hidden"), as_finite(failed, "failed")
        if hidden.ndim != 2 or not hidden.size or labels.shape != hidden.shape[:1]:
            raise LeashError(
                f"hidden has shape {hidden.shape} and failed has {labels.shape}. "
                "Pass (rows, width) states and one label a row."
            )
        if set(labels) != {0, 1} or len(labels) < 3:
            raise LeashError("A probe needs 3 rows or more, labelled True or False, with both.")
        if not as_amount(ridge, "ridge"):
            raise LeashError("ridge must be above 0, or the covariance may have no inverse.")
        states, every_row = States([hidden]), np.ones((1, len(hidden)))
        weights, bias = pooled_lda(states, labels == 1, every_row, np.array([ridge]), exact=True)
        return cls(weights[0, 0], float(bias[0, 0] - weights[0, 0] @ states.mean))

    def score(self, hidden: Numbers) -> Any:
        """The score `u`: a float for one (width,) state, or a (rows,) array for (rows, width)."""
        hidden = as_finite(hidden, "The state")
        if hidden.shape[-1:] != self.weights.shape:
            raise wrong_width("The state", hidden.shape, self.weights.size)
        return hidden @ self.weights + self.bias
