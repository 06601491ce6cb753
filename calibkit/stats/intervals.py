"""Estimates with their 95% intervals."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from calibkit.stats.arrays import Array, FloatArray, IntArray

SIGNIFICANCE = 0.05
TAIL = SIGNIFICANCE / 2
Z = 1.959963984540054


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float


def share_bounds(hits: Array, rows: Array, tail: float = TAIL) -> tuple[FloatArray, FloatArray]:
    """Clopper-Pearson bounds, which keep their level at any count."""
    low = np.where(hits > 0, scipy.special.betaincinv(np.maximum(hits, 1e-9), rows - hits + 1, tail), 0.0)
    high = np.where(hits < rows, scipy.special.betaincinv(hits + 1, np.maximum(rows - hits, 1e-9), 1 - tail), 1.0)
    return low, high


def share(hits: float, rows: float, inflation: float = 1.0) -> Estimate:
    low, high = share_bounds(np.asarray(hits / inflation), np.asarray(rows / inflation))
    return Estimate(float(hits / rows), float(low), float(high))


def mean(
    values: Array, clusters: IntArray | None = None, *, least: float = -math.inf, most: float = math.inf
) -> Estimate:
    """The mean with Student's interval, kept within what the quantity can be."""
    centre = float(values.mean())
    units = len(values) if clusters is None else np.count_nonzero(np.bincount(clusters))
    if math.isinf(centre) or units < 2:
        return Estimate(centre, least, most)
    variance = values.var(ddof=1) / len(values) * _measured_effect(values - centre, clusters)
    margin = float(scipy.special.stdtrit(units - 1, 1 - TAIL) * math.sqrt(variance))
    return Estimate(centre, max(centre - margin, least), min(centre + margin, most))


def design_effect(residuals: FloatArray, clusters: IntArray | None) -> float:
    """By how much rows that share a cluster inflate the variance of a sum, allowing for how few clusters show it."""
    if clusters is None:
        return 1.0
    units, worst = np.count_nonzero(np.bincount(clusters)), worst_design_effect(clusters)
    if units < 2 or not residuals.any():
        return worst
    return min(
        _measured_effect(residuals, clusters) * float(scipy.special.stdtrit(units - 1, 1 - TAIL) / Z) ** 2, worst
    )


def worst_design_effect(clusters: IntArray) -> float:
    """Were each cluster one row many times over."""
    sizes = np.bincount(clusters)
    return float(sizes @ sizes / len(clusters))


def _measured_effect(residuals: FloatArray, clusters: IntArray | None) -> float:
    if clusters is None or not residuals.any():
        return 1.0
    totals, units = np.bincount(clusters, residuals), np.count_nonzero(np.bincount(clusters))
    return max(1.0, float(totals @ totals / (residuals @ residuals)) * units / (units - 1) * (1 - 1 / len(residuals)))


def mean_share(values: Array, clusters: IntArray | None = None) -> Estimate:
    """The mean of values from 0 to 1. None varies more than a 0/1 outcome, so the binomial interval is safe."""
    return share(float(values.sum()), len(values), design_effect(values - values.mean(), clusters))
