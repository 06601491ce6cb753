"""Thresholds from the calibration rows, and what they do on the test rows."""

from dataclasses import dataclass

import numpy as np

from calibkit.audit.maps import calibrated
from calibkit.audit.options import CONFORMAL_TASKS
from calibkit.audit.splits import clusters_of, split
from calibkit.audit.study import Study, lazy
from calibkit.conformal.answers import Answer, Inputs, Intervals
from calibkit.conformal.coverage_checks import Coverage, drift_p_value, judge_coverage
from calibkit.conformal.interval_scores import INTERVAL_SCORES, IntervalPredictor
from calibkit.conformal.risk_control import Misses
from calibkit.conformal.scorer import Scorer
from calibkit.conformal.set_scores import SCORES
from calibkit.conformal.sets import SetPredictor, spare_for_tuning, tuned
from calibkit.conformal.thresholds import Thresholds
from calibkit.core.splits import one_of_each
from calibkit.core.text import Levels
from calibkit.errors import TooFewRows
from calibkit.export.pipeline import Predictor
from calibkit.metrics.proper_scores import row_brier
from calibkit.stats import intervals
from calibkit.stats.arrays import FloatArray, IntArray
from calibkit.stats.intervals import Estimate

NEEDS_PROBABILITIES = "Prediction sets need every class's probability, and this file has only the top one's."


@dataclass(frozen=True)
class Outcome:
    """The test rows' answers. `covered` is NaN for a multilabel row without a true label."""

    rows: IntArray
    answer: Answer
    covered: FloatArray
    calibration_rows: int
    coverage: Coverage
    mean_size: Estimate
    empty: Estimate
    winkler: Estimate | None


def group_column(study: Study) -> str | None:
    """The column that has a threshold for each of its groups."""
    condition = study.settings.condition_on
    return None if condition == "class" and study.data.classes else condition


def _untuned_scorer(study: Study) -> Scorer:
    name = study.settings.score if study.data.classes else "lac"
    return Scorer(name, study.settings.randomize, study.settings.seed)


@lazy(keep=3)
def _uniforms(study: Study, part: str) -> FloatArray:
    scorer, rows = _untuned_scorer(study), getattr(split(study), part)
    return scorer.uniforms(study.data.proba[rows] if scorer.is_ranked else np.empty((len(rows), 0)))


@lazy(keep=1)
def inputs(study: Study, part: str) -> Inputs:
    forecast = study.data.forecast
    return Inputs(
        calibrated(study, part), _uniforms(study, part), forecast and forecast.take(getattr(split(study), part))
    )


@lazy(keep=3)
def threshold_positions(study: Study) -> tuple[IntArray, IntArray]:
    """Among the calibration rows, those that set the threshold and those spared for tuning RAPS."""
    parts = split(study)
    if not study.data.classes or not SCORES[study.settings.score].penalised or len(parts.fit):
        return np.arange(len(parts.calibration)), np.arange(0)
    return spare_for_tuning(len(parts.calibration), clusters_of(study, parts.calibration), study.settings.seed)


def threshold_rows(study: Study) -> IntArray:
    return split(study).calibration[threshold_positions(study)[0]]


@lazy()
def scorer(study: Study) -> Scorer:
    plain, parts = _untuned_scorer(study), split(study)
    if not SCORES[plain.name].penalised:
        return plain
    spared = threshold_positions(study)[1]
    rows, tuning = (
        (parts.fit, inputs(study, "fit"))
        if len(parts.fit)
        else (parts.calibration[spared], inputs(study, "calibration").take(spared))
    )
    return tuned(plain, tuning.proba, study.data.y[rows], tuning.u, study.settings.alpha)


@lazy(keep=3)
def true_scores(study: Study, part: str) -> FloatArray:
    """Each row's score for what really happened."""
    given, y = inputs(study, part), study.data.y[getattr(split(study), part)]
    if given.forecast is not None:
        return INTERVAL_SCORES[study.settings.score].of_truth(given.forecast, y)
    return scorer(study).of_labels(given.proba, y, given.u)


@lazy(keep=1)
def missed_labels(study: Study, part: str) -> Misses:
    return Misses.of_labels(calibrated(study, part), study.data.y[getattr(split(study), part)] == 1)


def calibration_scores(study: Study) -> FloatArray:
    if study.data.task == "multilabel":
        return missed_labels(study, "calibration").scores
    return true_scores(study, "calibration")[threshold_positions(study)[0]]


def strata(study: Study, rows: IntArray) -> Levels | None:
    """The rows' classes or groups, where each has its own threshold."""
    if column := group_column(study):
        return study.data.groups(column).take(rows)
    return Levels(study.data.classes, study.data.y[rows]) if study.settings.condition_on else None


def predictor_at(study: Study, alpha: float) -> Predictor:
    data = study.data
    if data.task not in CONFORMAL_TASKS:
        raise TooFewRows(NEEDS_PROBABILITIES)
    if data.task == "multilabel":
        misses = missed_labels(study, "calibration")
        thresholds = Thresholds(alpha, (misses.threshold(alpha),), (len(misses.counted),))
    else:
        by = "group" if group_column(study) else study.settings.condition_on
        thresholds = Thresholds.fit(calibration_scores(study), alpha, by, strata(study, threshold_rows(study)))
    if data.forecast is not None:
        return IntervalPredictor(study.settings.score, thresholds)
    return SetPredictor(data.classes, scorer(study), thresholds, study.settings.non_empty)


@lazy()
def predictor(study: Study) -> Predictor:
    return predictor_at(study, study.settings.alpha)


def limits_for(study: Study, fitted: Predictor, rows: IntArray) -> FloatArray:
    return fitted.thresholds.for_rows(strata(study, rows) if fitted.thresholds.by == "group" else None)


@lazy(keep=4)
def outcome(study: Study) -> Outcome:
    """Measured with the very predictor that the export holds."""
    fitted, rows, alpha = predictor(study), split(study).test, study.settings.alpha
    if not len(rows):
        raise TooFewRows("There are no test rows to measure coverage on.")
    y, clusters = study.data.y[rows], clusters_of(study, rows)
    answer = fitted.answer(inputs(study, "test"), limits_for(study, fitted, rows))
    covered = answer.covered(y)
    return Outcome(
        rows=rows,
        answer=answer,
        covered=covered,
        calibration_rows=sum(fitted.thresholds.rows),
        coverage=judge_coverage(
            covered, clusters, fitted.thresholds, fitted.thresholds.effective_rows(strata(study, rows))
        ),
        mean_size=intervals.mean(answer.sizes, clusters, least=0, most=len(study.data.classes) or np.inf),
        empty=intervals.mean_share(answer.is_empty * 1.0, clusters),
        winkler=intervals.mean(answer.winkler(y, alpha), clusters, least=0) if isinstance(answer, Intervals) else None,
    )


@lazy()
def drift(study: Study) -> float:
    """The p-value for "the model does equally well all along the file", on its own outputs."""
    data = study.data
    if data.forecast is not None:
        scores = INTERVAL_SCORES[study.settings.score].of_truth(data.forecast, data.y)
    else:
        scores = row_brier(data.proba, data.y)
    return drift_p_value(scores[one_of_each(np.arange(len(data)), data.clusters)])
