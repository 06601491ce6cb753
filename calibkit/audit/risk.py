"""The threshold that bounds an expected loss, and that loss on the test rows."""

from dataclasses import dataclass

import numpy as np

from calibkit.audit.conformal import outcome
from calibkit.audit.maps import calibrated
from calibkit.audit.splits import clusters_of, split
from calibkit.audit.study import Study, lazy
from calibkit.conformal.risk_control import Misses
from calibkit.errors import TooFewRows
from calibkit.export.pipeline import RiskRule
from calibkit.maps.registry import NONE
from calibkit.stats import intervals
from calibkit.stats.arrays import FloatArray
from calibkit.stats.intervals import Estimate
from calibkit.stats.streams import sample_rows

CURVE_POINTS = 201
CURVE_CELLS = 1_000_000


@dataclass(frozen=True)
class RiskOutcome:
    """`size` is the share of rows flagged for a binary decision, else the mean set size."""

    rule: RiskRule
    bound: float
    calibration_rows: int
    test_rows: int
    risk: Estimate
    size: Estimate


@dataclass(frozen=True)
class RiskCurves:
    thresholds: FloatArray
    calibration_risk: FloatArray
    test_risk: FloatArray
    size: FloatArray
    size_rows: int
    is_sample: bool


def _costs(study: Study) -> tuple[float, ...]:
    if study.settings.risk != "class-cost":
        return ()
    return tuple(study.settings.costs.get(name, 1.0) for name in study.data.classes)


def is_controlled(study: Study) -> bool:
    """Multilabel sets always control a risk. Other data does so on request."""
    return study.settings.risk != NONE or study.data.task == "multilabel"


def is_decision(study: Study) -> bool:
    return study.data.task == "binary" and study.settings.risk != "class-cost"


def _candidates(study: Study, part: str) -> FloatArray:
    """The probabilities that a threshold acts on."""
    proba = calibrated(study, part)
    return proba[:, [study.data.classes.index(str(study.data.positive))]] if is_decision(study) else proba


@lazy(keep=1)
def _misses(study: Study, part: str) -> Misses:
    data = study.data
    y = data.y[getattr(split(study), part)]
    if costs := _costs(study):
        return Misses.of_costs(calibrated(study, part), y, np.array(costs))
    truth = (y == data.classes.index(str(data.positive)))[:, None] if is_decision(study) else y == 1
    return Misses.of_labels(_candidates(study, part), truth)


@lazy()
def risk_rule(study: Study) -> RiskRule:
    costs, alpha = _costs(study), study.settings.alpha
    return RiskRule(
        "class-cost" if costs else "false-negatives", alpha, _misses(study, "calibration").threshold(alpha), costs
    )


@lazy()
def risk_outcome(study: Study) -> RiskOutcome:
    rule, known, unseen, rows = (
        risk_rule(study),
        _misses(study, "calibration"),
        _misses(study, "test"),
        split(study).test,
    )
    if not len(unseen.counted):
        raise TooFewRows("No test row can have this loss, so it cannot be measured.")
    losses, sizes = unseen.row_losses(rule.threshold), rule.sets(_candidates(study, "test"), ()).sizes * 1.0
    if study.data.task == "multilabel":
        # These are the prediction sets themselves, which may have been kept from being empty.
        losses, sizes = 1 - outcome(study).covered[unseen.counted], outcome(study).answer.sizes * 1.0
    share = intervals.mean_share(losses / unseen.bound, clusters_of(study, rows[unseen.counted]))
    size = (intervals.mean_share if is_decision(study) else intervals.mean)(sizes, clusters_of(study, rows))
    risk = Estimate(*(unseen.bound * value for value in vars(share).values()))
    return RiskOutcome(rule, known.bound, len(known.counted), len(unseen.counted), risk, size)


@lazy()
def risk_curves(study: Study) -> RiskCurves:
    thresholds = np.linspace(0, 1, CURVE_POINTS)
    risks = [
        each.total_losses(thresholds) / max(len(each.counted), 1)
        for each in (_misses(study, "calibration"), _misses(study, "test"))
    ]
    proba = _candidates(study, "test")
    proba = proba[sample_rows(len(proba), max(CURVE_CELLS // proba.shape[1], 1000), study.settings.seed, "risk curve")]
    size = np.searchsorted(np.sort(1 - proba, axis=None), thresholds, side="right") / len(proba)
    return RiskCurves(thresholds, risks[0], risks[1], size, len(proba), len(proba) < len(split(study).test))
