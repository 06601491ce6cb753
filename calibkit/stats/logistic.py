"""Logistic regression on a few features, by Newton's method."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from calibkit.stats.arrays import Array, FloatArray, blocks

Objective = Callable[[FloatArray], tuple[float, FloatArray, FloatArray]]

# Above this many rows, a fit on every 16th row gives a start from which two steps are enough.
WARM_START_ROWS = 50_000
# A pull toward the neutral coefficients: far too weak to move a real fit, enough to keep a degenerate one finite.
RIDGE = 1e-6


@dataclass(frozen=True)
class Fit:
    coefficients: FloatArray
    loss: float
    hessian: FloatArray


def newton(objective: Objective, start: FloatArray) -> Fit:
    """Minimise a convex summed loss, given its value, gradient and Hessian."""
    point = start
    loss, gradient, hessian = objective(point)
    for _ in range(100):
        step = np.linalg.lstsq(hessian, gradient, rcond=1e-14)[0]
        gain = float(gradient @ step)
        # Convergence is quadratic here, so the last step needs no further pass over the rows to check it.
        if gain < 1e-9 or (gain < 0.1 and np.abs(step).max() < 1e-4):
            return Fit(point - step, loss - gain / 2, hessian)
        length = min(1.0, 10 * (1 + np.abs(point).max()) / np.abs(step).max())
        while (trial := objective(point - length * step))[0] > loss - 1e-4 * length * gain:
            length /= 2
            if length * np.abs(step).max() < 1e-12:
                return Fit(point, loss, hessian)
        point = point - length * step
        loss, gradient, hessian = trial
    return Fit(point, loss, hessian)


def fit_logistic(
    features: Sequence[FloatArray],
    target: Array,
    neutral: Sequence[float],
    offset: FloatArray | None = None,
    weight: FloatArray | None = None,
) -> Fit:
    """One coefficient for each feature, then the intercept. Targets may be fractions."""
    centre = np.array(neutral, dtype=float)
    start = centre
    if len(target) > WARM_START_ROWS:
        thinned = [np.ascontiguousarray(feature[::16]) for feature in features]
        rest = (None if values is None else values[::16] for values in (offset, weight))
        start = fit_logistic(thinned, target[::16], neutral, *rest).coefficients

    def objective(point: FloatArray) -> tuple[float, FloatArray, FloatArray]:
        loss = RIDGE / 2 * float((point - centre) @ (point - centre))
        gradient, hessian = RIDGE * (point - centre), RIDGE * np.eye(len(point))
        for block in blocks(len(target), 4):
            truth = target[block].astype(float, copy=False)
            design = np.stack([*(feature[block] for feature in features), np.ones(len(truth))])
            logit = point @ design if offset is None else point @ design + offset[block]
            # With this cap, log(1 + e^z) is exact where it matters and the excess is added back below.
            capped = np.minimum(logit, 500)
            odds = np.exp(capped)
            total = odds + 1
            chance = np.divide(odds, total, out=odds)
            if weight is None:
                loss += float(np.log(total).sum() + (logit - capped).sum() - truth @ logit)
                weighed = design
            else:
                loss += float(weight[block] @ (np.log(total) + (logit - capped) - truth * logit))
                weighed = design * weight[block]
            gradient += weighed @ (chance - truth)
            hessian += (weighed * (chance / total)) @ design.T
        return loss, gradient, hessian

    return newton(objective, start)
