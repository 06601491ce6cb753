"""Split conformal prediction sets."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from calibkit.conformal.answers import Inputs, Sets
from calibkit.conformal.scorer import Scorer
from calibkit.conformal.set_scores import Penalty
from calibkit.conformal.thresholds import Thresholds
from calibkit.core.array_checks import checked_groups, checked_like
from calibkit.core.splits import deal
from calibkit.stats.arrays import BoolArray, FloatArray, IntArray, pick, two_columns
from calibkit.stats.order import conformal_threshold
from calibkit.stats.streams import sample_rows, stream

PENALTY_WEIGHTS = (0.001, 0.01, 0.1, 0.2, 0.5)
UNTUNED = Penalty(0.01, 1)
# With fewer calibration rows than this, none is spared for tuning.
MIN_ROWS_TO_TUNE = 200
TUNING_PARTS = 5


@dataclass(frozen=True, eq=False)
class SetPredictor:
    classes: tuple[str, ...]
    scorer: Scorer
    thresholds: Thresholds
    non_empty: bool = False

    @property
    def threshold(self) -> float | None:
        """None where there is one for each class or group."""
        return self.thresholds.single

    def predict(self, proba: Any, groups: Any = None) -> BoolArray:
        """A row of booleans for each row of `proba`, with a column for each class in the order given."""
        values, order = checked_like(proba, self.classes)
        values = two_columns(values) if values.ndim == 1 else values
        limits = self.thresholds.for_rows(checked_groups(groups, len(values)))
        sets = self.answer(Inputs(values, self.scorer.uniforms(values)), limits).members
        return sets if order is None else sets[:, np.argsort(order)]

    def answer(self, inputs: Inputs, limits: FloatArray) -> Sets:
        sets = Sets(self.scorer.sets(inputs.proba, inputs.u, limits), self.classes)
        if not self.non_empty:
            return sets
        empty = np.flatnonzero(sets.sizes == 0)
        sets.members[empty, inputs.proba[empty].argmax(axis=1)] = True
        return Sets(sets.members, self.classes)


def spare_for_tuning(rows: int, clusters: IntArray | None, seed: int) -> tuple[IntArray, IntArray]:
    """The positions that set the threshold, and the fifth that tunes the penalty."""
    if rows < MIN_ROWS_TO_TUNE:
        return np.arange(rows), np.arange(0)
    spared = deal(np.arange(rows), TUNING_PARTS, clusters, stream(seed, "penalty rows"))[-1]
    return np.delete(np.arange(rows), spared), spared


def tuned(scorer: Scorer, proba: FloatArray, y: IntArray, u: FloatArray, alpha: float) -> Scorer:
    """RAPS with the penalty that gives the smallest sets on these rows, which must not also set the threshold."""
    if not len(y):
        return replace(scorer, penalty=UNTUNED)
    rows = sample_rows(len(y), max(1_000_000 // proba.shape[1] // 5, 1000), scorer.seed, "penalty sample")
    proba, y, u = proba[rows], y[rows], u[rows]
    ranks = 1 + (proba > pick(proba, y)[:, None]).sum(axis=1)
    free_ranks = int(min(conformal_threshold(ranks.astype(float), alpha), proba.shape[1]))

    def total_size(trial: Scorer) -> int:
        threshold = conformal_threshold(trial.of_labels(proba, y, u), alpha)
        return int(np.count_nonzero(trial.sets(proba, u, np.array([[threshold]]))))

    return min((replace(scorer, penalty=Penalty(weight, free_ranks)) for weight in PENALTY_WEIGHTS), key=total_size)
