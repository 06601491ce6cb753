"""Which map helps on rows it never saw? Cross-validation on shared folds, and the recommendation."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np

from calibkit.core.splits import deal
from calibkit.errors import TooFewRows
from calibkit.maps.calibrator import Calibrator, class_limit
from calibkit.maps.registry import MAPS, NONE, PRIOR
from calibkit.metrics.proper_scores import class_prior, decisions, row_accuracy, row_brier, row_log_loss
from calibkit.stats import intervals
from calibkit.stats.arrays import Array, FloatArray, IntArray
from calibkit.stats.intervals import SIGNIFICANCE, Estimate
from calibkit.stats.streams import sample_rows, stream

FOLDS = 5
MIN_ROWS = 30
MAX_ROWS = 20_000
MAX_CELLS = 2_000_000


@dataclass(frozen=True)
class Trial:
    """The rows of a comparison, dealt into folds."""

    task: str
    proba: FloatArray
    y: Array
    clusters: IntArray | None
    folds: list[IntArray]
    is_sample: bool


@dataclass(frozen=True)
class HeldOut:
    """One map's predictions for the rows that each fit left out."""

    proba: FloatArray
    row_log_loss: FloatArray
    log_loss: Estimate
    brier: Estimate
    accuracy: Estimate
    # Positive where the map is better than none.
    log_loss_gain: Estimate
    brier_gain: Estimate
    flipped_share: float
    new_certain_share: float


def set_up_trial(task: str, proba: FloatArray, y: Array, clusters: IntArray | None, rows: IntArray, seed: int) -> Trial:
    chosen = rows[sample_rows(len(rows), min(MAX_ROWS, max(MAX_CELLS // proba.shape[1], 500)), seed, "map sample")]
    clusters = None if clusters is None else clusters[chosen]
    folds = deal(np.arange(len(chosen)), FOLDS, clusters, stream(seed, "map folds"))
    if len(chosen) < MIN_ROWS:
        raise TooFewRows(f"Comparing maps needs at least {MIN_ROWS} rows, and has {len(chosen)} to work on.")
    if not all(map(len, folds)):
        raise TooFewRows(f"Comparing maps needs at least {FOLDS} clusters.")
    return Trial(task, proba[chosen], y[chosen], clusters, folds, len(chosen) < len(rows))


def candidates(task: str, classes: int, multiclass: str) -> tuple[list[str], list[str]]:
    """The maps to compare, and those skipped because they do not scale to this many classes."""
    # With two classes, the vector and matrix maps are beta calibration over again.
    fitting = [kind for kind in MAPS.values() if task == "multiclass" or not kind.joint or kind.monotone]
    reduction = multiclass if task == "multiclass" else "one-vs-rest"
    scales = {kind.name: classes <= min(kind.compared_up_to, class_limit(kind, reduction)) for kind in fitting}
    return [name for name in scales if scales[name]], [name for name in scales if not scales[name]]


def cross_validate(trial: Trial, name: str, fit: Callable[[FloatArray, Array], Calibrator]) -> HeldOut:
    proba, y = trial.proba, trial.y
    mapped = proba if name == NONE else np.empty(proba.shape)
    for fold in trial.folds if name != NONE else ():
        rest = np.delete(np.arange(len(y)), fold)
        if name == PRIOR:
            mapped[fold] = class_prior(y[rest], proba.shape[1], smoothing=1)
        else:
            mapped[fold] = fit(proba[rest], y[rest]).transform(proba[fold])

    losses, squares = row_log_loss(mapped, y), row_brier(mapped, y)
    flipped = decisions(mapped, trial.task) != decisions(proba, trial.task)
    newly_certain = ((mapped == 0) | (mapped == 1)) & (np.minimum(proba, 1 - proba) > 1e-15)
    return HeldOut(
        proba=mapped,
        row_log_loss=losses,
        log_loss=intervals.mean(losses, trial.clusters, least=0),
        brier=intervals.mean(squares, trial.clusters, least=0),
        accuracy=intervals.mean_share(row_accuracy(mapped, y, trial.task), trial.clusters),
        log_loss_gain=intervals.mean(row_log_loss(proba, y) - losses, trial.clusters),
        brier_gain=intervals.mean(row_brier(proba, y) - squares, trial.clusters),
        flipped_share=float(flipped.reshape(len(y), -1).any(axis=1).mean()),
        new_certain_share=float(newly_certain.any(axis=1).mean()),
    )


def recommend(results: Mapping[str, HeldOut], clusters: IntArray | None) -> str:
    """The simplest map with a real gain that is not clearly worse than the best. Otherwise none."""
    helpful = [name for name in MAPS if name in results and _gain_is_real(results[name])]
    if not helpful:
        return NONE
    best = results[min(helpful, key=lambda name: results[name].log_loss.value)]
    return next(
        name for name in helpful if intervals.mean(results[name].row_log_loss - best.row_log_loss, clusters).low <= 0
    )


def _gain_is_real(result: HeldOut) -> bool:
    # Where a rare event never happens, every row gains a little and the interval misleads. The summed gain is a
    # log likelihood ratio, which a calibrated model's labels push past 20 to 1 only about once in 20.
    is_decisive = result.log_loss_gain.value * len(result.proba) > -math.log(SIGNIFICANCE)
    return is_decisive and result.log_loss_gain.low > 0 and result.brier_gain.high > 0
