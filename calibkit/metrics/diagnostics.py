"""The figures of clinical prediction models: slope, intercept, observed / expected and Spiegelhalter's test."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from calibkit.core.events import Event
from calibkit.stats.arrays import log_odds
from calibkit.stats.bins import BinTable
from calibkit.stats.intervals import TAIL, Estimate, Z, share_bounds
from calibkit.stats.logistic import Fit, fit_logistic

# Past this standard error, the data are separable or constant and the coefficient means nothing.
UNIDENTIFIED = 20.0


@dataclass(frozen=True)
class Diagnostics:
    slope: Estimate | None
    # Fitted with the slope held at 1: calibration in the large.
    intercept: Estimate | None
    spiegelhalter_z: float | None
    spiegelhalter_p_value: float | None


def diagnose(event: Event, inflation: float = 1.0) -> Diagnostics:
    logit = log_odds(event.p)
    weight = 1 - 2 * event.p
    variance = float(weight**2 @ (event.p * (1 - event.p))) * inflation
    z = float((event.hit - event.p) @ weight) / math.sqrt(variance) if variance > 1e-12 else None
    return Diagnostics(
        slope=_first_coefficient(fit_logistic([logit], event.hit, (1, 0)), inflation),
        intercept=_first_coefficient(fit_logistic([], event.hit, (0,), offset=logit), inflation),
        spiegelhalter_z=z,
        spiegelhalter_p_value=None if z is None else float(2 * scipy.special.ndtr(-abs(z))),
    )


def observed_over_expected(table: BinTable, inflation: float = 1.0, tail: float = TAIL) -> Estimate | None:
    expected = float(table.expected.sum()) / table.total
    if expected < 1e-15:
        return None
    low, high = share_bounds(np.asarray(table.hits.sum() / inflation), np.asarray(table.total / inflation), tail)
    return Estimate(float(table.hits.sum()) / table.total / expected, float(low) / expected, float(high) / expected)


def _first_coefficient(fit: Fit, inflation: float) -> Estimate | None:
    error = math.sqrt(abs(np.linalg.pinv(fit.hessian, rcond=0)[0, 0]))
    if not error < UNIDENTIFIED:
        return None
    value, margin = float(fit.coefficients[0]), Z * error * math.sqrt(inflation)
    return Estimate(value, value - margin, value + margin)
