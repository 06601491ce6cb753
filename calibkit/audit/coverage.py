"""Where the promise is kept and where not: by slice, across α, and across splits."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from calibkit.audit.conformal import (
    calibration_scores,
    group_column,
    inputs,
    limits_for,
    outcome,
    predictor,
    predictor_at,
    threshold_rows,
    true_scores,
)
from calibkit.audit.options import EXCLUSIVE_TASKS
from calibkit.audit.splits import clusters_of, split
from calibkit.audit.study import Study, lazy
from calibkit.conformal.answers import Sets
from calibkit.conformal.coverage_checks import Slice, corrected, coverage_by_chance, slices_of
from calibkit.core.groups import quartile_levels
from calibkit.core.splits import deal
from calibkit.core.text import Levels
from calibkit.errors import TooFewRows
from calibkit.metrics.proper_scores import class_prior
from calibkit.stats.arrays import Array, FloatArray, IntArray
from calibkit.stats.counts import Distribution
from calibkit.stats.intervals import design_effect
from calibkit.stats.order import conformal_threshold
from calibkit.stats.streams import sample_rows, stream

ALPHAS = (0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.125, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5)
CURVE_CELLS = 1_000_000
CURVE_ROWS = 20_000
SPLITS = 300


@dataclass(frozen=True)
class AlphaCurves:
    """Coverage and mean size at each of ALPHAS, for the model and then for each baseline."""

    lines: dict[str, tuple[list[float], list[float]]]
    rows: int
    is_sample: bool


@dataclass(frozen=True)
class Resplits:
    coverages: FloatArray
    theory: Distribution
    rows: int
    is_sample: bool
    has_ties: bool


def group_columns(study: Study) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, [*study.data.roles.group, group_column(study)])))


@lazy(keep=4)
def slices(study: Study) -> list[Slice]:
    """Worst first. The p-values are corrected over classes and groups together, and over the diagnostic rest."""
    data, result, thresholds = study.data, outcome(study), predictor(study).thresholds
    counted = np.flatnonzero(~np.isnan(result.covered))
    rows = result.rows[counted]
    sizes: Array = result.answer.sizes[counted]

    def cut(
        kind: str, column: str, levels: Levels, keep: IntArray | slice = slice(None), covered: FloatArray | None = None
    ) -> list[Slice]:
        own = kind == thresholds.by and column == (group_column(study) or "")
        return slices_of(
            kind,
            column,
            levels,
            result.covered[counted][keep] if covered is None else covered,
            sizes[keep],
            clusters_of(study, rows[keep]),
            calibration_rows=thresholds.rows if own else [result.calibration_rows] * len(levels.names),
            alpha=thresholds.alpha,
            is_guaranteed=own,
        )

    main = [each for column in group_columns(study) for each in cut("group", column, data.groups(column).take(rows))]
    filled = np.flatnonzero(~result.answer.is_empty[counted])
    if isinstance(result.answer, Sets):
        owners, classes = np.nonzero(data.y[rows]) if data.y.ndim == 2 else (np.arange(len(rows)), data.y[rows])
        in_set = result.answer.members[counted[owners], classes] * 1.0
        main += cut("class", "", Levels(data.classes, classes), owners, in_set)
        rest = cut("size", "", Levels(tuple(map(str, range(len(data.classes) + 1))), sizes[filled]), filled)
    else:
        rest = cut("value", "", _predicted_quartiles(study))
        if len(filled) and np.isfinite(sizes).all() and np.ptp(sizes[filled]) > 1e-9 * sizes.max():
            rest += cut("width", "", quartile_levels(sizes[filled]), filled)
    return sorted(corrected(main) + corrected(rest), key=lambda each: (not each.is_under_covered, each.coverage.value))


@lazy(keep=1)
def _predicted_quartiles(study: Study) -> Levels:
    forecast = inputs(study, "test").forecast
    assert forecast is not None
    return quartile_levels(forecast.prediction)


def worst(study: Study, *kinds: str) -> Slice | None:
    return min(
        (each for each in slices(study) if each.kind in kinds), key=lambda each: each.coverage.value, default=None
    )


@lazy()
def across_alpha(study: Study) -> AlphaCurves:
    data, test = study.data, split(study).test
    most = min(CURVE_ROWS, max(CURVE_CELLS // max(len(data.classes), 1), 1000))
    chosen = sample_rows(len(test), most, study.settings.seed, "alpha curves")
    rows, given = test[chosen], inputs(study, "test").take(chosen)
    coverage, sizes = [], []
    for position, alpha in enumerate(ALPHAS):
        study.progress(position / len(ALPHAS), "Trying other values of α")
        fitted = predictor_at(study, alpha)
        answer = fitted.answer(given, limits_for(study, fitted, rows))
        covered = answer.covered(data.y[rows])
        coverage.append(float(np.nansum(covered) / max(np.isfinite(covered).sum(), 1)))
        sizes.append(float(answer.sizes.mean()))
    lines = {"model": (coverage, sizes)} | (_baselines(study, rows) if data.task in EXCLUSIVE_TASKS else {})
    return AlphaCurves(lines, len(rows), len(rows) < len(test))


def _baselines(study: Study, rows: IntArray) -> dict[str, tuple[list[float], list[float]]]:
    """Sets that ignore the model, and so are the same for every row."""
    data, known = study.data, study.data.y[threshold_rows(study)]
    # Half of the rows estimate the prior and the others set its threshold, as a guarantee requires.
    prior = class_prior(known[::2], len(data.classes), smoothing=1e-9)
    shares = class_prior(data.y[rows], len(data.classes))
    rules = {
        "all": [np.ones(len(prior), dtype=bool) for _ in ALPHAS],
        "common": [class_prior(known, len(prior), smoothing=1e-9) >= alpha for alpha in ALPHAS],
        "prior": [1 - prior <= conformal_threshold(1 - prior[known[1::2]], alpha) for alpha in ALPHAS],
    }
    return {
        name: ([float(shares @ kept) for kept in sets], [float(kept.sum()) for kept in sets])
        for name, sets in rules.items()
    }


@lazy()
def across_splits(study: Study) -> Resplits:
    """One shared threshold, set and tested on fresh halves of the calibration and test rows."""
    alpha, seed = study.settings.alpha, study.settings.seed
    pooled = np.concatenate([calibration_scores(study), true_scores(study, "test")])
    chosen = sample_rows(len(pooled), CURVE_ROWS, seed, "resplit sample")
    clusters = clusters_of(study, np.concatenate([threshold_rows(study), split(study).test])[chosen])
    scores, halves = pooled[chosen], partial(deal, np.arange(len(chosen)), 2, clusters, stream(seed, "resplits"))
    coverages = np.empty(SPLITS)
    for index in range(SPLITS):
        first, second = halves()
        if not len(second):
            raise TooFewRows("There are too few rows to split again.")
        coverages[index] = np.mean(scores[second] <= conformal_threshold(scores[first], alpha) + 1e-12)
    threshold = conformal_threshold(scores, alpha)
    covered = (scores <= threshold + 1e-12) * 1.0
    inflation = design_effect(covered - covered.mean(), clusters)
    theory = coverage_by_chance(len(scores) - len(scores) // 2, len(scores) // 2, alpha, inflation)
    has_ties = np.count_nonzero(np.isclose(scores, threshold, rtol=0, atol=1e-12)) > 1
    return Resplits(coverages, theory, len(scores), len(scores) < len(pooled), bool(has_ties))
