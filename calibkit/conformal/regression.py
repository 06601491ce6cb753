"""Conformal intervals. Each score widens a band [low, high] by the threshold times a scale."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from calibkit.data.outputs import Forecast
from calibkit.stats.arrays import BoolArray, FloatArray

Band = tuple[FloatArray, FloatArray, FloatArray | float]


@dataclass(frozen=True)
class IntervalScore:
    title: str
    description: str
    needs: tuple[str, ...]
    band: Callable[[Forecast], Band]

    def applies_to(self, forecast: Forecast) -> bool:
        return all(getattr(forecast, role) is not None for role in self.needs)

    def of_truth(self, forecast: Forecast, y: FloatArray) -> FloatArray:
        """A spread of zero claims certainty: it scores 0 where that was right, and infinity where it was not."""
        low, high, scale = self.band(forecast)
        excess = np.maximum(low - y, y - high)
        with np.errstate(divide="ignore", over="ignore"):
            return np.divide(excess, scale, out=np.zeros(len(y)), where=excess != 0)

    def bounds(self, forecast: Forecast, thresholds: FloatArray) -> tuple[FloatArray, FloatArray]:
        """A lower bound above the upper one is an empty interval."""
        low, high, scale = self.band(forecast)
        margin = np.where(np.isinf(thresholds), np.inf, np.nan_to_num(thresholds, posinf=0) * scale)
        return low - margin, high + margin


def absolute(forecast: Forecast) -> Band:
    """|y − ŷ|"""
    return forecast.prediction, forecast.prediction, 1.0


def normalised(forecast: Forecast) -> Band:
    """|y − ŷ| / σ (Papadopoulos, Gammerman and Vovk, 2008)."""
    assert forecast.sigma is not None
    return forecast.prediction, forecast.prediction, forecast.sigma


def cqr(forecast: Forecast) -> Band:
    """max(lower − y, y − upper): conformalised quantile regression (Romano, Patterson and Candès, 2019)."""
    assert forecast.lower is not None and forecast.upper is not None
    return forecast.lower, forecast.upper, 1.0


# The first that applies is the default.
INTERVAL_SCORES = {
    "cqr": IntervalScore("CQR", "Moves the model's own bounds out, or in, by one amount.", ("lower", "upper"), cqr),
    "normalised": IntervalScore("Normalised", "Wider where the model's own spread is larger.", ("sigma",), normalised),
    "absolute": IntervalScore("Absolute", "The same width for every row.", (), absolute),
}


def covers(lower: FloatArray, upper: FloatArray, y: FloatArray) -> BoolArray:
    # Taking a difference and adding it back can lose a last digit, and with it a value that ties with the threshold.
    slack = 4 * np.spacing(np.maximum(np.abs(y), np.nan_to_num(upper - lower, posinf=0)))
    return (lower - slack <= y) & (y <= upper + slack)


def widths(lower: FloatArray, upper: FloatArray) -> FloatArray:
    return np.maximum(upper - lower, 0)


def winkler(lower: FloatArray, upper: FloatArray, y: FloatArray, alpha: float) -> FloatArray:
    """The width, plus 2 / α times the distance of a miss. An empty interval counts as the point between its bounds."""
    crossed = np.flatnonzero(lower > upper)
    lower, upper = lower.copy(), upper.copy()
    lower[crossed] = upper[crossed] = (lower[crossed] + upper[crossed]) / 2
    return upper - lower + 2 / alpha * (np.maximum(lower - y, 0) + np.maximum(y - upper, 0))
