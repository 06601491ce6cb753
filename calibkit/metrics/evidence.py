"""Is an ECE only noise? Its interval, noise floor and p-value, and the verdict against a tolerance."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from calibkit.stats.arrays import FloatArray
from calibkit.stats.bins import BinTable
from calibkit.stats.counts import Deviation, binomial_range, total_deviation
from calibkit.stats.intervals import TAIL, Estimate, Z, share_bounds

TAIL_GRID = np.geomspace(1e-9, 1, 400)


@dataclass(frozen=True)
class Ece(Estimate):
    """`noise_floor` is the mean ECE of a perfectly calibrated model on these rows."""

    noise_floor: float
    p_value: float


@dataclass(frozen=True)
class BinEvidence:
    """A bin table with what chance would do to it. `inflation` is the design effect of clustered rows."""

    table: BinTable
    inflation: float = 1.0

    @cached_property
    def if_calibrated(self) -> Deviation:
        return total_deviation(self.table.sampled, self.table.predicted)

    @cached_property
    def around_observed(self) -> Deviation:
        return total_deviation(self.table.sampled, self._smoothed)

    @property
    def per_count(self) -> float:
        """The ECE that one count of chance deviation amounts to."""
        return math.sqrt(self.inflation) / self.table.total

    @property
    def upper_margin(self) -> float:
        """1.96 standard errors, taken at the bound itself as in Wilson's interval, for rare events."""
        table = self.table
        within = table.rows @ (self._smoothed * (1 - self._smoothed))
        # How many rows land in each bin is random too.
        between = table.rows @ (np.abs(table.observed - table.predicted) - table.ece) ** 2
        # Each further count of error adds this much variance: 1 at the ends of the scale, and 0 at one half.
        growth = float(table.rows @ np.abs(1 - 2 * self._smoothed)) / table.total
        shift = Z**2 * growth * self.inflation / 2
        return (shift + math.sqrt(Z**2 * (within + between) * self.inflation + shift**2)) / table.total

    @property
    def observed_bounds(self) -> tuple[FloatArray, FloatArray]:
        """The 95% interval of each bin's share of positives."""
        return share_bounds(self.table.hits / self.inflation, self.table.rows / self.inflation)

    @property
    def calibrated_range(self) -> tuple[FloatArray, FloatArray]:
        """Where each bin's share would fall 95 times in 100, were the model calibrated."""
        return binomial_range(np.ceil(self.table.rows / self.inflation).astype(np.int64), self.table.predicted)

    @property
    def surprise(self) -> float:
        """Standard deviations above the noise floor. It ranks p-values that are too small to tell apart."""
        null = self.if_calibrated
        return (self.table.ece / self.per_count - null.mean) / max(null.spread, 1e-6)

    def lower_bound(self, tail: float = TAIL) -> float:
        """By the triangle inequality, the ECE overstates the truth by at most the bins' total deviation."""
        return max(self.table.ece - self.around_observed.quantile(1 - tail) * self.per_count, 0.0)

    @cached_property
    def estimate(self) -> Ece:
        table = self.table
        return Ece(
            value=table.ece,
            low=self.lower_bound(),
            # The plug-in ECE is biased upward, so its sampling error alone is safe on this side.
            high=min(table.ece + self.upper_margin, 1.0),
            noise_floor=self.if_calibrated.mean * self.per_count,
            p_value=self.if_calibrated.p_value(np.abs(table.hits - table.expected) / math.sqrt(self.inflation)),
        )

    @property
    def _smoothed(self) -> FloatArray:
        return (self.table.hits + self.inflation / 2) / (self.table.rows + self.inflation)


def mean_estimate(classes: Sequence[BinEvidence]) -> Ece:
    """The mean of ECEs that share their rows, valid however they depend on each other.

    A quantile of a mean is at most the mean of the expected shortfalls, and a standard error of a mean
    is at most the mean of the standard errors.
    """
    value = float(np.mean([each.table.ece for each in classes]))
    overshoot = np.mean([each.around_observed.shortfall(np.array([TAIL]))[0] * each.per_count for each in classes])
    reachable = np.mean([each.if_calibrated.shortfall(TAIL_GRID) * each.per_count for each in classes], axis=0)
    return Ece(
        value=value,
        low=max(value - float(overshoot), 0.0),
        high=min(value + float(np.mean([each.upper_margin for each in classes])), 1.0),
        noise_floor=float(np.mean([each.estimate.noise_floor for each in classes])),
        p_value=float(TAIL_GRID[reachable < value].min(initial=1.0)),
    )


def fails(evidence: BinEvidence, tolerance: float, among: int = 1) -> bool:
    """`among` is how many are judged at once: each gets that much less chance of a false "fail"."""
    return evidence.table.ece > tolerance and evidence.lower_bound(TAIL / among) > tolerance


def judge(evidence: BinEvidence, tolerance: float, among: int = 1) -> str:
    if fails(evidence, tolerance, among):
        return "fail"
    return "pass" if evidence.table.ece + evidence.upper_margin < tolerance else "inconclusive"


def rows_to_settle(ece: Ece, rows: int, tolerance: float) -> int:
    """About how many rows in all would move a bound past the tolerance."""
    above = ece.high - ece.value
    below = max(ece.value - ece.low, ece.noise_floor + above)
    # The observed ECE is roughly the true one and the noise floor added in quadrature.
    likely = math.sqrt(max(ece.value**2 - ece.noise_floor**2, 0))
    # No number of rows settles an ECE right at the tolerance, but the truth is seldom that near a noisy estimate.
    margin = max(abs(likely - tolerance), min(above / 2, tolerance / 2), tolerance / 50)
    likely = tolerance + math.copysign(margin, likely - tolerance)
    growth = np.geomspace(1.2, 1e9, 1000)
    expected = np.sqrt(likely**2 + ece.noise_floor**2 / growth)
    settled = (expected + above / np.sqrt(growth) < tolerance) | (expected - below / np.sqrt(growth) > tolerance)
    needed = rows * float(growth[settled].min(initial=growth[-1]))
    unit = 10 ** max(int(math.log10(needed)) - 1, 0)
    return int(math.ceil(needed / unit) * unit)
