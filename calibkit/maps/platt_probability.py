from dataclasses import dataclass
from typing import Self

from calibkit.maps.base import Map, Weight
from calibkit.maps.platt import smoothed_targets
from calibkit.stats.arrays import Array, FloatArray, sigmoid
from calibkit.stats.logistic import fit_logistic


@dataclass(frozen=True, eq=False)
class PlattProbability(Map):
    """The classic 1 / (1 + exp(a·p + b))."""

    name = "platt-probability"
    title = "Platt on probabilities"
    description = 'An S-curve on the probability itself. It cannot express "no change".'
    directions = 2
    monotone = False
    takes_softened = False

    a: float
    b: float

    @classmethod
    def fit(cls, p: FloatArray, y: Array, weight: Weight = None) -> Self:
        return cls(
            *(-fit_logistic([p], smoothed_targets(y, weight), neutral=(0, 0), weight=weight).coefficients).tolist()
        )

    def apply(self, p: FloatArray) -> FloatArray:
        return sigmoid(-(self.a * p + self.b))
