"""The audit as strict JSON, format 1. docs/reference.md lists its keys."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

from calibkit.audit import calibration, conformal, coverage, maps, risk, scores, splits
from calibkit.audit.batch import Batch
from calibkit.audit.findings import all_findings
from calibkit.audit.findings.batch import batch_findings
from calibkit.audit.findings.finding import Finding
from calibkit.audit.study import Study, unless_too_few
from calibkit.conformal.answers import Answer
from calibkit.conformal.coverage_checks import Coverage
from calibkit.errors import require_choice
from calibkit.export.document import strict
from calibkit.maps.registry import NONE
from calibkit.metrics.diagnostics import observed_over_expected
from calibkit.metrics.noise import judge, mean_estimate
from calibkit.metrics.subgroups import RankedGroup
from calibkit.stats.intervals import SIGNIFICANCE, Estimate

FORMAT = 1
Json = dict[str, Any]


def summary(study: Study, part: str | None = None) -> Any:
    if part is None:
        return {name: summary(study, name) for name in PARTS}
    require_choice("part of the summary", part, PARTS)
    return strict(unless_too_few(PARTS[part], study))


def plain(result: Any) -> Json | None:
    return None if result is None else asdict(result)


def _with_intervals(estimates: dict[str, Estimate | None]) -> Json:
    values: Json = {name: each and each.value for name, each in estimates.items()}
    return values | {"intervals": {name: each and [each.low, each.high] for name, each in estimates.items()}}


def _data(study: Study) -> Json:
    data = study.data
    return {
        "task": data.task,
        "rows": len(data),
        "rows_dropped": data.rows_dropped,
        "classes": None if data.task in ("regression", "top-label") else data.classes,
        "positive": data.positive,
        "sha256": data.sha256,
        "notices": data.notices,
    }


def _scores(study: Study) -> Json:
    names = ("accuracy", "brier", "log_loss", "auc", "rmse", "mae", "interval_coverage")
    if study.data.task == "regression":
        found = vars(scores.errors(study))
    else:
        found = vars(scores.proper_scores(study)) | {"auc": scores.ranking(study).auc}
    prior = (
        {name: each.value for name, each in vars(scores.prior_scores(study, 0.0)[0]).items()}
        if study.data.classes
        else None
    )
    return _with_intervals({name: found.get(name) for name in names}) | {"prior": prior}


def _calibration(study: Study) -> Json | None:
    data, tolerance = study.data, study.settings.tolerance
    if data.task == "regression":
        return None
    verdict, error, classes = (
        calibration.verdict(study),
        calibration.distribution_error(study),
        calibration.class_evidence(study),
    )
    by_class = {
        name: {
            "ece": plain(each.estimate),
            "verdict": judge(each, tolerance, 1 if data.task == "binary" else len(classes)),
            "observed_expected": plain(observed_over_expected(each.table, each.inflation)),
        }
        for name, each in zip(data.classes, classes, strict=False)
    }
    return {
        "binary_ece": plain(calibration.binary_ece_of(study)),
        "classwise_ece": plain(calibration.classwise_ece_of(study)),
        "confidence_ece": plain(calibration.confidence_ece_of(study)),
        "distribution_error": error
        and {"value": error.value, "noise_floor": error.noise_floor, "p_value": error.p_value},
        "verdict": verdict.outcome,
        "rows_needed": verdict.rows_needed,
        "decomposition": plain(scores.ranking(study).decomposition),
        "by_class": by_class or None,
        "by_group": _calibration_groups(calibration.subgroups(study, data.roles.group)),
    }


def _calibration_groups(ranked: list[RankedGroup]) -> Json:
    """Worst first. A multilabel group has the mean ECE of its labels, and the worst one's verdict."""
    views: dict[tuple[str, str], list[RankedGroup]] = {}
    for group in ranked:
        views.setdefault((group.column, group.name), []).append(group)
    found: Json = {}
    for (column, name), each in views.items():
        found.setdefault(column, {})[name] = {
            "rows": each[0].evidence.table.total,
            "ece": plain(
                each[0].evidence.estimate if len(each) == 1 else mean_estimate([one.evidence for one in each])
            ),
            "adjusted_p_value": min(one.p_value for one in each),
            "verdict": max((one.verdict for one in each), key=calibration.SEVERITY.index),
        }
    return found


def _maps(study: Study) -> Json | None:
    if study.data.task == "regression":
        return None
    compared = maps.comparison(study)
    results = {
        name: _with_intervals(
            {
                "brier": each.brier,
                "log_loss": each.log_loss,
                "ece": maps.held_out_ece(study, name),
                "accuracy": each.accuracy,
            }
        )
        | {
            "log_loss_gain": plain(each.log_loss_gain),
            "flipped_share": each.flipped_share,
            "new_certain_share": each.new_certain_share,
        }
        for name, each in compared.results.items()
    }
    return {"recommended": compared.recommended, "rows": compared.rows, "skipped": compared.skipped, "results": results}


def _applied_map(study: Study) -> Json | None:
    if study.settings.map == NONE:
        return None
    judged = maps.after_map(study)
    return {
        "name": maps.shipped_map(study).name,
        "fit_rows": len(splits.split(study).fit),
        "ece": judged and plain(judged.verdict.ece),
        "verdict": judged and judged.outcome,
    }


def _conformal(study: Study) -> Json:
    result, thresholds = conformal.outcome(study), conformal.predictor(study).thresholds
    is_sets = bool(study.data.classes)
    cuts: dict[str, Json] = {"class": {}, "group": {}, "size": {}, "width": {}, "value": {}}
    for each in coverage.slices(study):
        entry = {"rows": each.rows, "coverage": plain(each.coverage), "under_covered": each.is_under_covered}
        (cuts["group"].setdefault(each.column, {}) if each.kind == "group" else cuts[each.kind])[each.name] = entry
    fsc, ssc = coverage.worst(study, "group"), coverage.worst(study, "size", "width")
    return {
        "calibration_rows": result.calibration_rows,
        "test_rows": len(result.rows),
        "threshold": thresholds.single,
        "thresholds": dict(zip(thresholds.names, thresholds.values, strict=True)) if thresholds.by else None,
        "coverage": plain(result.coverage.estimate),
        "expected_range": result.coverage.expected_range,
        **_with_intervals(
            {
                "mean_size": result.mean_size if is_sets else None,
                "mean_width": None if is_sets else result.mean_size,
                "winkler": result.winkler,
                "empty_share": result.empty,
                "fsc": fsc.coverage if fsc else None,
                "ssc": ssc.coverage if ssc else None,
            }
        ),
        "by_class": cuts["class"] if is_sets else None,
        "by_group": cuts["group"],
        "by_size": cuts["size"] if is_sets else cuts["width"],
        "by_prediction": None if is_sets else cuts["value"],
    }


def _risk(study: Study) -> Json | None:
    if not risk.is_controlled(study):
        return None
    result = risk.risk_outcome(study)
    return {
        "loss": result.rule.loss,
        "threshold": result.rule.threshold,
        "risk": plain(result.risk),
        "size": plain(result.size),
    }


PARTS: dict[str, Callable[[Study], Any]] = {
    "format": lambda study: FORMAT,
    "data": _data,
    "settings": lambda study: study.settings.to_dict(),
    "scores": _scores,
    "calibration": _calibration,
    "maps": _maps,
    "applied_map": _applied_map,
    "conformal": _conformal,
    "risk": _risk,
    "findings": lambda study: _listed(all_findings(study)),
}


def batch_summary(batch: Batch) -> Json:
    def measured(answer: Answer, reached: Coverage | None) -> Json:
        return {"coverage": reached and plain(reached.estimate), "mean_size": float(answer.sizes.mean())}

    weighting, outliers, verdict = batch.weighting, batch.outliers, batch.verdict
    return strict(
        {
            "format": FORMAT,
            "rows": len(batch.table),
            "labelled_rows": len(batch.truth[0]) if batch.truth else 0,
            "shifted": batch.shifts[0].p_value <= SIGNIFICANCE,
            "shifts": [plain(each) for each in batch.shifts],
            "conformal": batch.answer and measured(batch.answer, batch.coverage),
            "weighted": weighting
            and measured(weighting.answer, batch.weighted_coverage) | {"effective_rows": weighting.effective_rows},
            "calibration": verdict and {"ece": plain(verdict.ece), "verdict": verdict.outcome},
            "outliers": outliers and {"flagged": int(outliers.flagged.sum()), "fdr": batch.options.fdr},
            "findings": _listed(batch_findings(batch)),
        }
    )


def _listed(findings: list[Finding]) -> list[Json]:
    return [{"code": each.code, "level": each.level, "text": each.text} for each in findings]
