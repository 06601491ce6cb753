"""One threshold for all rows, or one for each class or group."""

import math
from dataclasses import dataclass

import numpy as np

from calibkit.core.sampling import Sampling
from calibkit.core.text import Levels, find_names
from calibkit.errors import InputError
from calibkit.stats.arrays import FloatArray, members_of
from calibkit.stats.order import conformal_rank, conformal_threshold, rows_for_finite_threshold, weighted_thresholds


@dataclass(frozen=True)
class Thresholds:
    """`by` is None, "class" or "group". `rows` counts the calibration rows behind each value."""

    alpha: float
    values: tuple[float, ...]
    rows: tuple[int, ...]
    by: str | None = None
    names: tuple[str, ...] = ()

    @classmethod
    def fit(
        cls, scores: FloatArray, sampling: Sampling, alpha: float, by: str | None = None, strata: Levels | None = None
    ) -> "Thresholds":
        if strata is None:
            return cls(alpha, (threshold_of(scores, sampling, alpha),), (sampling.rows,))
        parts = [(scores[rows], sampling.take(rows)) for rows in members_of(strata.codes, len(strata.names))]
        values = tuple(threshold_of(own_scores, own, alpha) for own_scores, own in parts)
        return cls(alpha, values, tuple(own.rows for _, own in parts), by, strata.names)

    @property
    def single(self) -> float | None:
        return None if self.by else self.values[0]

    def effective_rows(self, strata: Levels | None, sampling: Sampling) -> float | None:
        """What the calibration rows are worth for new rows of these strata. A thin one weighs by its new share."""
        if strata is None:
            return None
        rows = np.array([*self.rows, 0])[find_names(strata.names, self.names)]
        shares = np.bincount(strata.codes, sampling.mass, len(strata.names)) / sampling.rows
        return 1 / float(shares**2 @ (1 / np.maximum(rows, rows_for_finite_threshold(self.alpha))))

    def for_rows(self, groups: Levels | None) -> FloatArray:
        """Shaped to broadcast against (rows, classes). A group never seen gets an infinite threshold."""
        if self.by != "group":
            return np.array([self.values])
        if groups is None:
            raise InputError("There is a threshold for each group, so each new row needs its group: pass groups=.")
        return np.array([*self.values, math.inf])[find_names(groups.names, self.names)][groups.codes, None]


def threshold_of(scores: FloatArray, sampling: Sampling, alpha: float) -> float:
    """The smallest score that covers a new row of the population with probability at least 1 − α."""
    if sampling.mass is None or not len(scores):
        return conformal_threshold(scores, alpha)
    if sampling.is_empty:
        return math.inf
    if sampling.relative_weight is not None:
        # A new row's weight depends on its unknown label, so the largest stands in for it.
        return float(weighted_thresholds(scores, sampling.mass, sampling.relative_weight.max(keepdims=True), alpha)[0])
    order = np.argsort(scores)
    position = np.searchsorted(np.cumsum(sampling.mass[order]), conformal_rank(sampling.rows, alpha))
    return float(scores[order[position]]) if position < len(scores) else math.inf
