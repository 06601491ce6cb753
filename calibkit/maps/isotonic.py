from dataclasses import dataclass
from typing import Self

import numpy as np

from calibkit.maps.base import Map, Weight
from calibkit.stats.arrays import Array, FloatArray
from calibkit.stats.ranked import falling_runs, isotonic_blocks, rank


@dataclass(frozen=True, eq=False)
class Isotonic(Map):
    """The least-squares non-decreasing step function (Zadrozny and Elkan, 2002)."""

    name = "isotonic"
    title = "Isotonic regression"
    description = "A staircase of any rising shape. It needs many rows, and can answer exactly 0 or 1."

    starts: FloatArray
    levels: FloatArray

    @classmethod
    def fit(cls, p: FloatArray, y: Array, weight: Weight = None) -> Self:
        steps = isotonic_blocks(falling_runs(p, y) if weight is None else rank(p, y, weight))
        return cls(steps.values, steps.hits / steps.rows)

    def apply(self, p: FloatArray) -> FloatArray:
        return self.levels[np.searchsorted(self.starts[1:], p, side="right")]
