"""The conformal order statistic, in exact decimal arithmetic."""

import math
from fractions import Fraction

import numpy as np

from calibkit.stats.arrays import FloatArray


def conformal_rank(rows: int, alpha: float) -> int:
    # In floats, 150 * (1 - 0.18) lands just above 123 and the rank slips by one.
    return math.ceil((rows + 1) * (1 - Fraction(str(alpha))))


def conformal_threshold(scores: FloatArray, alpha: float) -> float:
    """The ⌈(n + 1)(1 − α)⌉-th smallest score, or infinity where there are not that many."""
    position = conformal_rank(len(scores), alpha) - 1
    return float(np.partition(scores, position)[position]) if position < len(scores) else math.inf


def rows_for_finite_threshold(alpha: float) -> int:
    return math.ceil(1 / Fraction(str(alpha))) - 1


def weighted_thresholds(scores: FloatArray, weights: FloatArray, new_weights: FloatArray, alpha: float) -> FloatArray:
    """One threshold for each new row, whose own weight stands at infinity (Tibshirani et al., 2019)."""
    order = np.argsort(scores)
    mass = np.cumsum(weights[order])
    # The slack keeps equal weights on the exact rank.
    needed = (1 - alpha) * (weights.sum() + new_weights) * (1 - 1e-12)
    return np.append(scores[order], np.inf)[np.searchsorted(mass, needed)]


def conformal_p_values(calibration_scores: FloatArray, scores: FloatArray) -> FloatArray:
    """(1 + calibration scores at least as large) / (n + 1)."""
    rows = len(calibration_scores)
    return (1 + rows - np.searchsorted(np.sort(calibration_scores), scores)) / (rows + 1)
