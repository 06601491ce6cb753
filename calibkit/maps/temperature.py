from dataclasses import dataclass
from typing import Self

import numpy as np

from calibkit.maps.base import Map, Weight, floored_log, log_floor
from calibkit.stats.arrays import Array, FloatArray, by_class, pick, softmax
from calibkit.stats.cores import sum_over_blocks

# Bounds on 1 / T. Staying above 0 keeps the order of the classes.
FLATTEST, SHARPEST = 1e-4, 100.0
# Above this many rows, a fit on every 16th gives a start from which one step is enough.
WARM_START_ROWS = 50_000


@dataclass(frozen=True, eq=False)
class Temperature(Map):
    """softmax(log p / T), with T > 0 (Guo et al., 2017)."""

    name = "temperature"
    title = "Temperature scaling"
    description = "One number that softens or sharpens every prediction. It never changes the top class."
    directions = 1
    joint = True
    compared_up_to = 10_000

    temperature: float
    floor: float

    @classmethod
    def fit(cls, p: FloatArray, y: Array, weight: Weight = None) -> Self:
        floor = log_floor(p)
        return cls(1 / _best_scale(p, y, weight, floor), floor)

    def apply(self, p: FloatArray) -> FloatArray:
        return softmax(floored_log(p, self.floor) / self.temperature)


def _best_scale(proba: FloatArray, y: Array, weight: Weight, floor: float) -> float:
    """The log loss is convex in 1 / T: Halley's method on its slope, inside a shrinking bracket."""
    scale, low, high = 1.0, FLATTEST, SHARPEST
    if len(y) > WARM_START_ROWS:
        scale = _best_scale(np.ascontiguousarray(proba[::16]), y[::16], None if weight is None else weight[::16], floor)
    for _ in range(60):
        slope, curvature, skew = _derivatives(proba, y, weight, floor, scale)
        if abs(slope) < 1e-12:
            break
        low, high = (low, scale) if slope > 0 else (scale, high)
        newton_step = slope / max(curvature, 1e-300)
        step = newton_step / max(1 - newton_step * skew / (2 * max(curvature, 1e-300)), 0.5)
        if not low < scale - step < high:
            scale = (low * high) ** 0.5
            if high < low * (1 + 1e-6):
                break
            continue
        scale -= step
        # The error that remains is of the order of the step cubed.
        if abs(step) < 5e-3 * scale:
            break
    return scale


def _derivatives(proba: FloatArray, y: Array, weight: Weight, floor: float, scale: float) -> list[float]:
    """The summed log loss's first three derivatives, which are cumulants of log p under the scaled prediction."""

    def terms(block: slice) -> Array:
        logs = floored_log(by_class(proba[block]), floor)
        top = logs.max(axis=0)
        logs -= top
        weights = np.exp(logs * scale)
        total = weights.sum(axis=0)
        weights *= logs
        first = weights.sum(axis=0) / total
        weights *= logs
        second = weights.sum(axis=0) / total
        third = np.einsum("ij,ij->j", weights, logs) / total
        total_of = np.sum if weight is None else weight[block].dot
        slope = first + top - floored_log(pick(proba[block], y[block]), floor)
        curvature, skew = second - first * first, third - first * (3 * second - 2 * first * first)
        return np.array([total_of(slope), total_of(curvature), total_of(skew)])

    return sum_over_blocks(terms, *proba.shape).tolist()
