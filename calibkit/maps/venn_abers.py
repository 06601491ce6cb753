from dataclasses import dataclass
from typing import Self

import numpy as np

from calibkit.maps.base import Map, Weight
from calibkit.stats.arrays import Array, FloatArray, IntArray
from calibkit.stats.ranked import Ranked, isotonic_blocks, rank


@dataclass(frozen=True, eq=False)
class VennAbers(Map):
    """The inductive Venn-Abers predictor (Vovk, Petej and Fedorova, 2015).

    p0 and p1 are the isotonic fits at a new score when it is added with the label 0 and with the label 1.
    Each is a step function, kept as its levels and the scores at which it steps.
    """

    name = "venn-abers"
    title = "Venn-Abers"
    description = "Isotonic regression with a band that shows its own doubt. It never answers exactly 0 or 1."
    # Its guarantee rests on adding the new row to the others, and that row's sample weight is unknown.
    takes_sample_weights = False

    p0_steps: FloatArray
    p0_levels: FloatArray
    p1_steps: FloatArray
    p1_levels: FloatArray

    @classmethod
    def fit(cls, p: FloatArray, y: Array, weight: Weight = None) -> Self:
        ranked = rank(p, y, weight)
        # Reversing the scores and swapping the labels turns p0 into p1.
        mirrored = Ranked(-ranked.values[::-1], ranked.rows[::-1], (ranked.rows - ranked.hits)[::-1])
        mirrored_steps, mirrored_levels = _upper_fit(mirrored)
        return cls(-mirrored_steps[::-1], 1 - mirrored_levels[::-1], *_upper_fit(ranked))

    def band(self, p: FloatArray) -> tuple[FloatArray, FloatArray]:
        p0 = self.p0_levels[np.searchsorted(self.p0_steps, p, side="right")]
        return p0, self.p1_levels[np.searchsorted(self.p1_steps, p, side="left")]

    def apply(self, p: FloatArray) -> FloatArray:
        p0, p1 = self.band(p)
        return p1 / (1 - p0 + p1)


def _upper_fit(ranked: Ranked) -> tuple[FloatArray, FloatArray]:
    """The steps and levels of p1, in O(n log n).

    In the diagram of cumulative positives against cumulative rows, the isotonic fit is the slope of the lower
    convex hull. A new positive moves every earlier point by (−1, −1), so p1 is the steepest of the tangents
    from those moved points to the hull.
    """
    steps = isotonic_blocks(ranked)
    x, y = _running(ranked.rows), _running(ranked.hits)
    hull_x, hull_y = _running(steps.rows), _running(steps.hits)
    # A point more than 1 above the hull stays above it after the move.
    points = np.flatnonzero(y - np.interp(x, hull_x, hull_y) <= 1 + 1e-6)
    from_x, from_y = x[points] - 1, y[points] - 1

    def slope(corner: IntArray) -> FloatArray:
        return (hull_y[corner] - from_y) / (hull_x[corner] - from_x)

    # Along the hull the slope falls and then rises, so bisection finds every tangent at once.
    low, high = np.searchsorted(hull_x, x[points]), np.full(len(points), len(hull_x) - 1)
    while (low < high).any():
        middle = (low + high) // 2
        falling = slope(np.minimum(middle + 1, high)) < slope(middle)
        low, high = np.where(falling, middle + 1, low), np.where(falling, high, middle)
    levels = np.maximum.accumulate(slope(low))
    rises = np.flatnonzero(np.diff(levels) > 0) + 1
    return ranked.values[points[rises] - 1], levels[np.append(0, rises)]


def _running(counts: IntArray) -> FloatArray:
    return np.append(0.0, np.cumsum(counts))
