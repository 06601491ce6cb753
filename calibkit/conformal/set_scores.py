"""Scores for classes. A class is in the set when its score is at most the threshold."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from calibkit.stats.arrays import FloatArray, IntArray


@dataclass(frozen=True)
class Penalty:
    """RAPS adds `weight` for each place by which a class's rank, counted from 1, exceeds `free_ranks`."""

    weight: float = 0.0
    free_ranks: int = 1


# Takes a class's probability, the mass of the classes ranked above it, its rank from 1, the row's U, and the penalty.
Formula = Callable[[FloatArray, FloatArray, IntArray, FloatArray, Penalty], FloatArray]


@dataclass(frozen=True)
class Score:
    """A formula must not fall as the rank grows, so that every set is the most probable few classes."""

    title: str
    description: str
    formula: Formula
    # Whether the formula reads the mass above, the rank or U. If not, no sorting is needed.
    ranked: bool = True
    penalised: bool = False


def lac(p: FloatArray, above: FloatArray, rank: IntArray, u: FloatArray, penalty: Penalty) -> FloatArray:
    """Least ambiguous set-valued classifier (Sadinle, Lei and Wasserman, 2019)."""
    return 1 - p


def aps(p: FloatArray, above: FloatArray, rank: IntArray, u: FloatArray, penalty: Penalty) -> FloatArray:
    """Adaptive prediction sets (Romano, Sesia and Candès, 2020)."""
    return above + u * p


def raps(p: FloatArray, above: FloatArray, rank: IntArray, u: FloatArray, penalty: Penalty) -> FloatArray:
    """Regularised adaptive prediction sets (Angelopoulos et al., 2021)."""
    return above + u * p + penalty.weight * np.maximum(rank - penalty.free_ranks, 0)


SCORES = {
    "lac": Score("LAC", "The smallest sets on average; hard rows are covered less often.", lac, ranked=False),
    "aps": Score("APS", "Larger sets for harder rows, and so more even coverage.", aps),
    "raps": Score("RAPS", "APS with a penalty on unlikely classes, for many classes.", raps, penalised=True),
}
