"""The paper's score: how much nearer a state lies to past failures than to past successes."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from leash.core.fitting.states import inverse_scale
from leash.core.inputs import Floats, Numbers, as_amount, as_finite, wrong_width
from leash.errors import LeashError


@dataclass(frozen=True, eq=False)
class Probe:
    """`u = d²_pass - d²_fail`, the gap between two Mahalanobis distances. Higher is riskier.

    Both distances use the same covariance, so their squares cancel and `u` is exactly
    `weights @ state + bias`.
    """

    weights: Floats
    bias: float

    @classmethod
    def fit(cls, hidden: Numbers, failed: Numbers, ridge: float = 1.0) -> Self:
        """Fit on (rows, width) states and one label a row.

        Features are standardised (dividing by n), and `ridge` is added to the diagonal of their
        pooled within-class covariance (dividing by n - 2). Constant features are ignored.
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
        rows, width = hidden.shape
        scale = inverse_scale(hidden.mean(axis=0), hidden.std(axis=0))
        means = np.stack([hidden[labels == label].mean(axis=0) for label in (0, 1)])
        gap = (means[1] - means[0]) * scale
        within = (hidden - means[labels.astype(int)]) * (scale / np.sqrt(rows - 2))
        if rows > width:
            solved = np.linalg.solve(within.T @ within + ridge * np.eye(width), gap)
        else:  # Woodbury's identity, which solves in the smaller dimension.
            mix = np.linalg.solve(within @ within.T + ridge * np.eye(rows), within @ gap)
            solved = (gap - mix @ within) / ridge
        weights = 2 * solved * scale
        return cls(weights, float(-weights @ means.mean(axis=0)))

    def score(self, hidden: Numbers) -> Any:
        """A float for one (width,) state, or an array for (rows, width)."""
        hidden = as_finite(hidden, "The state")
        if hidden.shape[-1:] != self.weights.shape:
            raise wrong_width("The state", hidden.shape, self.weights.size)
        return hidden @ self.weights + self.bias
