"""How many rows would settle an open verdict."""

import math
from dataclasses import replace

import numpy as np

from calibkit.metrics.ece_bounds import lower_by_signs, standard_margin
from calibkit.metrics.evidence import BinEvidence
from calibkit.stats.intervals import TAIL

MOST_GROWTH = 1e6
# The imagined file is this many standard errors unlucky, so that about three real ones in four would do as well.
BAD_LUCK = 0.7


def rows_to_settle(evidence: BinEvidence, tolerance: float, among: int = 1) -> int:
    """About how many rows in all would move a bound past the tolerance.

    It imagines larger files from a model with the error that is likeliest now, and puts them to the verdict's own
    bounds.
    """
    table, ece = evidence.table, evidence.estimate
    # The observed ECE is roughly the true one and the noise floor added in quadrature.
    likely = math.sqrt(max(ece.value**2 - ece.noise_floor**2, 0))
    # No number of rows settles an ECE right at the tolerance, but the truth is seldom that near a noisy estimate.
    margin = max(abs(likely - tolerance), min(standard_margin(evidence, TAIL) / 2, tolerance / 2), tolerance / 50)
    likely = tolerance + math.copysign(margin, likely - tolerance)
    shape = np.abs(evidence.gaps) + 1e-9 * table.rows
    gaps = shape * (likely * table.total / shape.sum())
    variances = evidence.variance(evidence.smoothed)

    def is_settled(growth: float) -> bool:
        luck = BAD_LUCK * variances / math.sqrt(variances.sum() * growth)
        if likely > tolerance:
            larger = _grown(evidence, growth, np.maximum(gaps - luck, 0))
            return max(lower_by_signs(larger, TAIL / among), _past_all_noise(larger)) > tolerance
        noise = (1 + BAD_LUCK * math.sqrt(2 / len(gaps))) * variances / growth
        unlucky = np.sqrt(np.maximum((gaps + luck) ** 2, gaps**2 + noise))
        return _grown(evidence, growth, unlucky).upper_bound < tolerance

    low, high = 1.2, MOST_GROWTH
    while high > 1.03 * low:
        middle = math.sqrt(low * high)
        low, high = (low, middle) if is_settled(middle) else (middle, high)
    needed = table.sampled.sum() * high
    unit = 10 ** max(int(math.log10(needed)) - 1, 0)
    return int(math.ceil(needed / unit) * unit)


def _grown(evidence: BinEvidence, growth: float, sizes: np.ndarray) -> BinEvidence:
    """The same bins with `growth` times the rows, where each gap keeps its direction and has the given size."""
    table = evidence.table
    hits = np.clip(table.expected + np.where(evidence.gaps < 0, -sizes, sizes), 0, table.rows)
    weights = None if table.weights is None else table.weights * growth
    grown = replace(
        table, rows=table.rows * growth, expected=table.expected * growth, hits=hits * growth, weights=weights
    )
    return replace(evidence, table=grown)


def _past_all_noise(evidence: BinEvidence) -> float:
    """Near the bound by total deviation, for a table that has no noise of its own in it."""
    return evidence.table.ece - 1.4 * standard_margin(evidence, TAIL)
