from dataclasses import dataclass
from typing import Self

import numpy as np

from calibkit.maps.base import Map, Weight, floored_log
from calibkit.stats.arrays import PROBABILITY_FLOOR, Array, FloatArray, sigmoid
from calibkit.stats.cores import over_blocks
from calibkit.stats.logistic import fit_logistic


@dataclass(frozen=True, eq=False)
class Beta(Map):
    """sigmoid(a·ln p − b·ln(1 − p) + c) with a, b ≥ 0 (Kull, Silva Filho and Flach, 2017)."""

    name = "beta"
    title = "Beta calibration"
    description = "Like Platt scaling, but bends the low and the high end separately."
    directions = 3

    a: float
    b: float
    c: float

    @classmethod
    def fit(cls, p: FloatArray, y: Array, weight: Weight = None) -> Self:
        features = _features(p)
        allowed = []
        # The loss is convex, so the constrained optimum is the best valid fit with some of a and b held at 0.
        for free in ([0, 1], [0], [1], []):
            fit = fit_logistic([features[index] for index in free], y, neutral=[1] * len(free) + [0], weight=weight)
            if (fit.coefficients[:-1] >= 0).all():
                coefficients = np.zeros(3)
                coefficients[[*free, 2]] = fit.coefficients
                allowed.append((fit.loss, coefficients.tolist()))
                if len(free) == 2:
                    break
        return cls(*min(allowed)[1])

    def apply(self, p: FloatArray) -> FloatArray:
        low, high = _features(p)
        return sigmoid(self.a * low + self.b * high + self.c)


def _features(p: FloatArray) -> FloatArray:
    """ln p and −ln(1 − p)."""
    features = np.empty((2, len(p)))

    def fill(block: slice) -> None:
        low, high = features[:, block]
        np.log(np.maximum(p[block], PROBABILITY_FLOOR), out=low)
        np.negative(floored_log(1 - p[block], PROBABILITY_FLOOR), out=high)

    over_blocks(fill, len(p))
    return features
