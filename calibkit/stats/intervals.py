"""Estimates with their 95% intervals."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy

from calibkit.stats.arrays import Array, FloatArray

SIGNIFICANCE = 0.05
TAIL = SIGNIFICANCE / 2
Z = 1.959963984540054


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval."""

    value: float
    low: float
    high: float

    def mapped(self, rising: Callable[[float], float]) -> "Estimate":
        """The same estimate on another scale."""
        return Estimate(rising(self.value), rising(self.low), rising(self.high))


def share_bounds(hits: Array, rows: Array, tail: float = TAIL) -> tuple[FloatArray, FloatArray]:
    """Clopper-Pearson bounds, which keep their level at any count."""
    low = np.where(hits > 0, scipy.special.betaincinv(np.maximum(hits, 1e-9), rows - hits + 1, tail), 0.0)
    high = np.where(hits < rows, scipy.special.betaincinv(hits + 1, np.maximum(rows - hits, 1e-9), 1 - tail), 1.0)
    return low, high


def share(hits: float, rows: float, inflation: float = 1.0) -> Estimate:
    low, high = share_bounds(np.asarray(hits / inflation), np.asarray(rows / inflation))
    return Estimate(float(hits / rows), float(low), float(high))
