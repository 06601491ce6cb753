"""Findings about calibration: the verdict, which way the model is wrong, for whom, and what repairs it."""

from collections.abc import Iterator

import numpy as np

from calibkit.audit import calibration, maps
from calibkit.audit.findings.finding import STANDING, Finding, ece_name, first_few, with_interval
from calibkit.audit.study import Study, lazy
from calibkit.core.predictions import Predictions
from calibkit.core.splits import PARTS
from calibkit.errors import TooFewRows
from calibkit.maps.registry import AUTO, NONE, map_title
from calibkit.metrics.diagnostics import observed_over_expected
from calibkit.metrics.events import CONFIDENCE, judged_views
from calibkit.metrics.noise import fails
from calibkit.metrics.subgroups import RankedGroup
from calibkit.stats.intervals import SIGNIFICANCE, TAIL
from calibkit.wording import count, decimal, percent, quote

VERDICT_LEVELS = {"pass": "pass", "fail": "fail", "inconclusive": "warn"}
# Observed / expected is flagged once its whole interval is further from 1 than this factor.
RATE_FACTOR = 1.25
RARE = 0.2
ROWS_TO_SHOW_A_GAIN = 1000


def verdict_finding(study: Study) -> Finding:
    data, verdict, tolerance = study.data, calibration.verdict(study), f"{study.settings.tolerance:g}"
    measured = f"the {ece_name(data, verdict.view)} is {with_interval(verdict.ece)}"
    if verdict.outcome == "fail":
        text = f"Not calibrated: {measured}, above the tolerance of {tolerance}."
    elif verdict.outcome == "pass" and data.task == "multilabel":
        text = f"Calibrated within the tolerance of {tolerance} for every label. Closest to it, {measured}."
    elif verdict.outcome == "pass":
        text = f"Calibrated within the tolerance of {tolerance}: {measured}."
    else:
        many = ", given how many labels are checked" if verdict.ece.low > study.settings.tolerance else ""
        text = (
            f"Too few rows to tell: {measured}, which could be on either side of the tolerance of {tolerance}{many}. "
        )
        text += f"About {verdict.rows_needed:,} rows would probably settle it; there are {len(data):,}."
    return Finding(f"calibration-{verdict.outcome}", VERDICT_LEVELS[verdict.outcome], text, "reliability")


def direction(study: Study, view: int) -> Finding | None:
    """Said only where the gaps are more than noise."""
    evidence = calibration.evidence(study, view)
    table = evidence.table
    if evidence.estimate.p_value > SIGNIFICANCE:
        return None
    excess = table.expected - table.hits
    total = np.abs(excess).sum()
    lean = excess.sum() / total
    boldness = (excess * np.sign(table.predicted - 0.5)).sum() / total
    if view == CONFIDENCE and abs(lean) > 0.5:
        kind, side = "over-confident" if lean > 0 else "under-confident", np.sign(lean)
    elif view != CONFIDENCE and abs(lean) >= max(abs(boldness), 0.5):
        kind, side = "too-high" if lean > 0 else "too-low", np.sign(lean)
    elif view != CONFIDENCE and abs(boldness) > 0.5:
        kind = "over-confident" if boldness > 0 else "under-confident"
        side = np.sign(boldness) * np.sign(table.predicted - 0.5)
    else:
        kind, side = "uneven", np.sign(excess)
    # The bin that shows it best: the largest gap that way, in standard errors.
    at = int((excess * side / np.sqrt(table.rows * (table.predicted * (1 - table.predicted) + 0.05) + 1)).argmax())
    digits = int(abs(table.predicted[at] - table.observed[at]) < 0.03)
    said, seen = percent(table.predicted[at], digits), percent(table.observed[at], digits)
    outcome = "it is right" if view == CONFIDENCE else f"{quote(study.data.classes[view])} happens"
    heading = kind.replace("too-", "too ").capitalize()
    text = (
        f"{heading}: where the model says {said}, {outcome} {seen} of the time ({count(int(table.rows[at]), 'row')})."
    )
    return Finding(kind, "info" if calibration.verdict(study).outcome == "pass" else "warn", text, "reliability")


@lazy()
def classes(study: Study) -> list[Finding]:
    """Classwise ECE shrinks as classes multiply, so each is judged alone, with the error rate shared among them."""
    data, tolerance = study.data, study.settings.tolerance
    found = dict(enumerate(calibration.class_evidence(study)))
    findings = []
    failing = [k for k, each in found.items() if data.task != "binary" and fails(each, tolerance, len(found))]
    if failing and (data.task == "multiclass" or len(failing) > 1):
        failing.sort(key=lambda k: -found[k].table.ece)
        parts = [f"{quote(data.classes[k])} (ECE {decimal(found[k].table.ece)})" for k in failing]
        text = f"The probabilities of {count(len(failing), 'class', 'classes')} miss the tolerance: {first_few(parts)}."
        findings.append(Finding("class-miscalibrated", "fail", text, "reliability"))

    rare = []
    for k, each in found.items():
        table = each.table
        if max(table.hits.sum(), table.expected.sum()) > RARE * table.total:
            continue
        ratio = observed_over_expected(table, each.inflation, TAIL / len(found))
        if ratio and (ratio.low > RATE_FACTOR or ratio.high < 1 / RATE_FACTOR):
            text = f"{quote(data.classes[k])} happened {count(int(table.hits.sum()), 'time')} where the model expected"
            rare.append((-abs(table.hits.sum() - table.expected.sum()), f"{text} {table.expected.sum():,.1f}"))
    if rare:
        text = (
            "Rare outcomes can be far off inside an absolute tolerance: "
            f"{first_few([part for _, part in sorted(rare)])}."
        )
        findings.append(Finding("observed-expected", "warn", text, "reliability"))
    return findings


def stronger_notions(study: Study) -> Iterator[Finding]:
    if study.data.task != "multiclass" or calibration.verdict(study).outcome == "fail":
        return
    error = calibration.distribution_error(study)
    if error and error.p_value <= SIGNIFICANCE and error.value - error.noise_floor > study.settings.tolerance:
        text = (
            f"The whole probability vector is off by more than the top class shows: the distribution error is "
            f"{decimal(error.value)}, where noise explains {decimal(error.noise_floor)}."
        )
        yield Finding("distribution-miscalibrated", "warn", text, "reliability")


def group_name(data: Predictions, group: RankedGroup) -> str:
    label = f", label {quote(data.classes[group.view])}" if len(judged_views(data)) > 1 else ""
    return f"{group.column} = {quote(group.name)}{label}"


def judge_groups(study: Study, groups: list[RankedGroup]) -> Finding:
    tolerance = study.settings.tolerance
    noun = ("pair of group and label", "pairs of group and label") if study.data.y.ndim == 2 else ("group", "groups")
    failing = [group for group in groups if group.verdict == "fail"]
    suspect = [group for group in groups if group.is_miscalibrated and group.evidence.table.ece > tolerance]
    if shown := failing or suspect:
        parts = [
            f"{group_name(study.data, group)} (ECE {decimal(group.evidence.table.ece)}, "
            f"{count(group.evidence.table.total, 'row')})"
            for group in shown
        ]
        if failing:
            text = f"Not calibrated in {len(failing):,} of {count(len(groups), *noun)}: {first_few(parts)}."
            return Finding("subgroup-miscalibrated", "fail", text, "subgroups")
        text = f"Off by more than noise, and perhaps by more than the tolerance: {first_few(parts)}."
        return Finding("subgroup-suspect", "warn", text, "subgroups")
    if undecided := sum(group.verdict != "pass" for group in groups):
        text = (
            f"No group is shown to miss the tolerance, but {undecided:,} of {len(groups):,} have too few rows to tell."
        )
        return Finding("subgroups-inconclusive", "info", text, "subgroups")
    return Finding("subgroups-pass", "pass", f"All {count(len(groups), *noun)} are within the tolerance.", "subgroups")


def subgroups(study: Study) -> Iterator[Finding]:
    if study.data.roles.group:
        yield judge_groups(study, calibration.subgroups(study, study.data.roles.group))


def recommendation(study: Study) -> Finding:
    try:
        compared = maps.comparison(study)
    except TooFewRows as reason:
        return Finding("maps-too-few-rows", "info", str(reason), "recalibrate")
    name = compared.recommended
    if name == NONE:
        text = "Leave the model alone: no calibration map clearly improves it on rows that the map never saw."
        if compared.rows < ROWS_TO_SHOW_A_GAIN:
            text += f" With {compared.rows:,} rows, only a large gain would show."
        return Finding("no-map-helps", "info", text, "recalibrate")
    ece = "labels' mean ECE" if study.data.task == "multilabel" else "ECE"
    before, after = compared.results[NONE], compared.results[name]
    text = (
        f"{map_title(name)} helps on rows it never saw: the log loss goes from {decimal(before.log_loss.value)} to "
        f"{decimal(after.log_loss.value)}, and the {ece} from {decimal(maps.held_out_ece(study, NONE).value)} "
        f"to {decimal(maps.held_out_ece(study, name).value)}"
    )
    sample = f" (on a sample of {compared.rows:,} rows)" if compared.is_sample else ""
    return Finding("map-recommended", "info", f"{text}{sample}.", "recalibrate")


def applied_map(study: Study) -> Iterator[Finding]:
    if study.settings.map == NONE:
        return
    if study.data.parts is not None and not (study.data.parts == PARTS.index("fit")).any():
        text = "The split column marks no fit rows, so half of its calibration rows were set aside to fit the map."
        yield Finding("map-took-calibration-rows", "info", text, "recalibrate")
    try:
        judged = maps.after_map(study)
        if judged is None:
            # Raises where the fit rows were too few to compare any map.
            maps.trial(study, True)
    except TooFewRows as reason:
        yield Finding(
            "maps-too-few-rows", "warn", f"The chosen map could not be put to the test. {reason}", "recalibrate"
        )
        return
    if judged is None:
        text = "On the fit rows alone no map clearly helped, so the export leaves the probabilities unchanged."
        yield Finding("map-auto-none", "info", text, "recalibrate")
        return
    verdict, rows = judged.verdict, judged.rows
    chosen = ", chosen on the fit rows," if study.settings.map == AUTO else ""
    text = (
        f"With {map_title(maps.shipped_map(study).name)}{chosen} applied, the {ece_name(study.data, verdict.view)} is "
        f"{with_interval(verdict.ece)} on {count(rows, 'row')} that the map never saw: {STANDING[verdict.outcome]}."
    )
    missing = [f"class {quote(name)}" for name in judged.failing_classes]
    if missing := missing + [group_name(study.data, group) for group in judged.failing_groups]:
        text += f" Even with the map, these miss the tolerance: {first_few(missing)}."
    yield Finding(f"map-{judged.outcome}", VERDICT_LEVELS[judged.outcome], text, "recalibrate")
