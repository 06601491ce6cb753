"""Observed coverage, judged against what chance allows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from calibkit.conformal.thresholds import Thresholds
from calibkit.core.text import Levels
from calibkit.errors import TooFewRows
from calibkit.stats.arrays import Array, FloatArray, IntArray, members_of
from calibkit.stats.counts import Distribution, beta_binomial
from calibkit.stats.intervals import SIGNIFICANCE, Estimate, design_effect, share, worst_design_effect
from calibkit.stats.order import conformal_rank
from calibkit.stats.testing import holm, homogeneity_p_value

DRIFT_BLOCKS = 10


@dataclass(frozen=True)
class Coverage:
    rows: int
    estimate: Estimate
    # The central 95% of what chance allows, and the chance of a result this low.
    expected_range: tuple[float, float]
    p_value: float


@dataclass(frozen=True)
class Slice:
    """The test rows of one class, group, set size, width or predicted value."""

    kind: str
    column: str
    name: str
    rows: int
    coverage: Estimate
    mean_size: float
    is_guaranteed: bool
    # The chance of coverage this low, had the slice its full share; corrected for all slices tested with it.
    p_value: float

    @property
    def is_under_covered(self) -> bool:
        return self.p_value <= SIGNIFICANCE


def coverage_by_chance(calibration_rows: int, test_rows: int, alpha: float, inflation: float = 1.0) -> Distribution:
    """The coverage on a finite test set is beta-binomial, because the threshold came from a finite set too."""
    rank = conformal_rank(calibration_rows, alpha)
    return beta_binomial(
        max(round(test_rows / inflation), 1), rank / inflation, (calibration_rows + 1 - rank) / inflation
    )


def chance_of_at_most(coverage: float, chance: Distribution) -> float:
    return min(float(chance.mass[: int(np.ceil(coverage / chance.step - 1e-9)) + 1].sum()), 1.0)


def judge_coverage(
    covered: FloatArray, clusters: IntArray | None, thresholds: Thresholds, effective_rows: float | None = None
) -> Coverage:
    """Rows that have nothing to cover, marked NaN, are left out.

    `effective_rows` is what the calibration rows are worth where they count unequally, by strata or by weights.
    """
    counted = ~np.isnan(covered)
    if not counted.any():
        raise TooFewRows("No test row has a true label, so there is nothing to cover.")
    covered, clusters, alpha = covered[counted], None if clusters is None else clusters[counted], thresholds.alpha
    inflation = design_effect(covered - covered.mean(), clusters)
    estimate = share(float(covered.sum()), len(covered), inflation)
    if effective_rows is None:
        chance = coverage_by_chance(sum(thresholds.rows), len(covered), alpha, inflation)
    else:
        worth = (effective_rows + 1) / inflation
        chance = beta_binomial(max(round(len(covered) / inflation), 1), worth * (1 - alpha), worth * alpha)
    low, high = chance.central_range()
    if thresholds.by:
        # Each stratum rounds its own rank up, so coverage runs above the target.
        means = [min(conformal_rank(rows, alpha) / (rows + 1), 1) for rows in thresholds.rows]
        high = min(high + max(float(np.average(means, weights=np.add(thresholds.rows, 1))) - 1 + alpha, 0), 1)
    return Coverage(len(covered), estimate, (low, high), chance_of_at_most(estimate.value, chance))


def slices_of(
    kind: str,
    column: str,
    levels: Levels,
    covered: Array,
    sizes: Array,
    clusters: IntArray | None,
    *,
    calibration_rows: Sequence[int],
    alpha: float,
    is_guaranteed: bool,
) -> list[Slice]:
    """`calibration_rows` gives, for each level, the rows behind its threshold."""
    size = len(levels.names)
    rows, hits = levels.counts, np.bincount(levels.codes, covered, size)
    total_sizes = np.bincount(levels.codes, sizes, size)
    members, likeness = (
        ([], 0.0) if clusters is None else (members_of(levels.codes, size), _likeness(covered, clusters))
    )
    found = []
    for level in np.flatnonzero(rows).tolist():
        inflation = 1.0 if clusters is None else _inflation(covered[members[level]], clusters[members[level]], likeness)
        coverage = share(hits[level], rows[level], inflation)
        chance = coverage_by_chance(calibration_rows[level], int(rows[level]), alpha, inflation)
        p_value = chance_of_at_most(coverage.value, chance)
        mean_size = float(total_sizes[level] / rows[level])
        found.append(
            Slice(kind, column, levels.names[level], int(rows[level]), coverage, mean_size, is_guaranteed, p_value)
        )
    return found


def _likeness(covered: Array, clusters: IntArray) -> float:
    """From 0 to 1: how much the rows of a cluster are covered or missed together."""
    if not len(covered) or (worst := worst_design_effect(clusters)) == 1:
        return 0.0
    return (design_effect(covered - covered.mean(), clusters) - 1) / (worst - 1)


def _inflation(covered: Array, clusters: IntArray, likeness: float) -> float:
    """A slice of a few clusters cannot show how alike their rows are, so it is held to what all rows show."""
    expected = 1 + likeness * (worst_design_effect(clusters) - 1)
    can_show = np.ptp(clusters) > 0 and np.ptp(covered) > 0
    return max(expected, design_effect(covered - covered.mean(), clusters)) if can_show else expected


def corrected(slices: Sequence[Slice]) -> list[Slice]:
    adjusted = holm(np.array([each.p_value for each in slices]))
    return [replace(each, p_value=float(p)) for each, p in zip(slices, adjusted, strict=True)]


def drift_p_value(scores: FloatArray) -> float:
    """Tests that the scores are alike in each tenth of the file."""
    if len(scores) < 20 * DRIFT_BLOCKS:
        return 1.0
    cuts = np.unique(np.quantile(scores, [0.25, 0.5, 0.75, 0.9], method="lower"))
    block = np.arange(len(scores)) * DRIFT_BLOCKS // len(scores)
    cell = block * (len(cuts) + 1) + np.searchsorted(cuts, scores)
    return homogeneity_p_value(np.bincount(cell, minlength=DRIFT_BLOCKS * (len(cuts) + 1)).reshape(DRIFT_BLOCKS, -1))
