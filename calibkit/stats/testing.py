"""Tests of homogeneity, and corrections for running many tests."""

import math

import numpy as np
import scipy

from calibkit.stats.arrays import Array, BoolArray, FloatArray


def holm(p_values: FloatArray) -> FloatArray:
    """Adjusted p-values that bound the chance of any false alarm, under any dependence."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(p_values), 0, -1))
    return np.minimum(adjusted, 1)


def benjamini_hochberg(p_values: FloatArray, rate: float) -> BoolArray:
    """The discoveries, of which a share of at most `rate` is expected to be false."""
    ordered = np.sort(p_values)
    passing = ordered[ordered <= rate * np.arange(1, len(ordered) + 1) / len(ordered) * (1 + 1e-12)]
    return p_values <= passing.max(initial=-1.0)


def homogeneity_p_value(counts: Array) -> float:
    """Pearson's test that every row of a table of counts has the same distribution over its columns."""
    # The chi-squared approximation needs about five expected in each cell, so thin columns are pooled.
    thin = counts.sum(axis=0) * counts.sum(axis=1).min() < 5 * counts.sum()
    counts = np.column_stack([counts[:, ~thin], counts[:, thin].sum(axis=1)])
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    kept = expected.min(axis=0) >= 2
    if kept.sum() < 2:
        return 1.0
    statistic = ((counts[:, kept] - expected[:, kept]) ** 2 / expected[:, kept]).sum()
    return float(scipy.special.chdtrc((len(counts) - 1) * (kept.sum() - 1), statistic))


def kolmogorov_smirnov(first: FloatArray, second: FloatArray) -> tuple[float, float]:
    """The largest gap between two samples' distribution functions, and its p-value."""
    first, second = np.sort(first), np.sort(second)
    points = np.concatenate([first, second])
    gaps = np.searchsorted(first, points, "right") / len(first) - np.searchsorted(second, points, "right") / len(second)
    distance = float(np.abs(gaps).max())
    return distance, float(scipy.special.kolmogorov(distance * math.sqrt(len(first) * len(second) / len(points))))
