from dataclasses import dataclass
from typing import Self

import numpy as np

from calibkit.maps.base import Map, Weight
from calibkit.stats.arrays import Array, FloatArray, log_odds, sigmoid
from calibkit.stats.cores import each_value
from calibkit.stats.logistic import fit_logistic


@dataclass(frozen=True, eq=False)
class Platt(Map):
    """sigmoid(slope · logit(p) + intercept), after Platt (1999)."""

    name = "platt"
    title = "Platt scaling"
    description = "A straight line on the log-odds: mends over-confidence and a wrong base rate."
    directions = 2
    # Scores that point the wrong way get a negative slope.
    monotone = False

    slope: float
    intercept: float

    @classmethod
    def fit(cls, p: FloatArray, y: Array, weight: Weight = None) -> Self:
        fit = fit_logistic([each_value(log_odds, p)], smoothed_targets(y, weight), neutral=(1, 0), weight=weight)
        return cls(*fit.coefficients.tolist())

    def apply(self, p: FloatArray) -> FloatArray:
        return sigmoid(self.slope * log_odds(p) + self.intercept)


def smoothed_targets(y: Array, weight: Weight) -> FloatArray:
    """Platt's targets in place of 0 and 1, which keep the fit finite on separable data."""
    rows, positives = (len(y), int(np.count_nonzero(y))) if weight is None else (weight.sum(), weight @ y)
    low, high = 1 / (rows - positives + 2), (positives + 1) / (positives + 2)
    return y * (high - low) + low
