from dataclasses import dataclass
from typing import Self

import numpy as np

from calibkit.maps.base import Map, Weight
from calibkit.settings import DEFAULTS
from calibkit.stats.arrays import Array, FloatArray
from calibkit.stats.bins import width_index


@dataclass(frozen=True, eq=False)
class Binning(Map):
    """Zadrozny and Elkan (2001). An empty bin leaves its inputs unchanged."""

    name = "binning"
    title = "Binning"
    description = "Replaces each probability with the share of positives in its bin."
    monotone = False
    takes_softened = False
    uses_bins = True

    rows: FloatArray
    shares: FloatArray

    @classmethod
    def fit(cls, p: FloatArray, y: Array, weight: Weight = None, bins: int = DEFAULTS.bins) -> Self:
        index = width_index(p, bins)
        rows = np.bincount(index, weight, bins).astype(float)
        hits = np.bincount(index, y if weight is None else y * weight, bins)
        return cls(rows, hits / np.where(rows > 0, rows, 1))

    def apply(self, p: FloatArray) -> FloatArray:
        index = width_index(p, len(self.rows))
        return np.where(self.rows[index] > 0, self.shares[index], p)
