"""One threshold for all rows, or one for each class or group."""

import math
from dataclasses import dataclass

import numpy as np

from calibkit.core.text import Levels, find_names
from calibkit.errors import InputError
from calibkit.stats.arrays import FloatArray, members_of
from calibkit.stats.order import conformal_threshold, rows_for_finite_threshold


@dataclass(frozen=True)
class Thresholds:
    """`by` is None, "class" or "group". `rows` counts the calibration rows behind each value."""

    alpha: float
    values: tuple[float, ...]
    rows: tuple[int, ...]
    by: str | None = None
    names: tuple[str, ...] = ()

    @classmethod
    def fit(cls, scores: FloatArray, alpha: float, by: str | None = None, strata: Levels | None = None) -> "Thresholds":
        if strata is None:
            return cls(alpha, (conformal_threshold(scores, alpha),), (len(scores),))
        members = members_of(strata.codes, len(strata.names))
        values = tuple(conformal_threshold(scores[rows], alpha) for rows in members)
        return cls(alpha, values, tuple(map(len, members)), by, strata.names)

    @property
    def single(self) -> float | None:
        return None if self.by else self.values[0]

    def effective_rows(self, strata: Levels | None) -> float | None:
        """What the calibration rows are worth for new rows of these strata. A thin one weighs by its new share."""
        if strata is None:
            return None
        rows = np.array([*self.rows, 0])[find_names(strata.names, self.names)]
        shares = strata.counts / len(strata.codes)
        return 1 / float(shares**2 @ (1 / np.maximum(rows, rows_for_finite_threshold(self.alpha))))

    def for_rows(self, groups: Levels | None) -> FloatArray:
        """Shaped to broadcast against (rows, classes). A group never seen gets an infinite threshold."""
        if self.by != "group":
            return np.array([self.values])
        if groups is None:
            raise InputError("There is a threshold for each group, so each new row needs its group: pass groups=.")
        return np.array([*self.values, math.inf])[find_names(groups.names, self.names)][groups.codes, None]
