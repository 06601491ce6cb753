"""Findings about prediction sets, intervals and risk control."""

import math
from collections.abc import Iterator

from calibkit.audit import conformal, coverage, risk, splits
from calibkit.audit.findings.finding import Finding, first_few, share_with_interval, with_interval
from calibkit.audit.options import CONFORMAL_TASKS
from calibkit.audit.study import Study
from calibkit.conformal.coverage_checks import Coverage, Slice
from calibkit.conformal.risk_control import rows_to_achieve
from calibkit.errors import TooFewRows
from calibkit.stats.intervals import TAIL
from calibkit.stats.order import rows_for_finite_threshold
from calibkit.wording import amount, count, cut_off, percent, quote, target

# One honest split in forty falls below the 95% range. Only a far rarer shortfall fails a gate.
FAILING_P_VALUE = 0.001
DRIFT_P_VALUE = 0.001
# Where chance alone could put coverage this far under its target, a pass would mean nothing.
WIDEST_CHANCE = 0.15


def coverage_level(measured: Coverage) -> str:
    return "fail" if measured.p_value < FAILING_P_VALUE else "warn" if measured.p_value < TAIL else "pass"


def overall_coverage(study: Study) -> Finding:
    if study.data.task not in CONFORMAL_TASKS:
        return Finding("sets-need-probabilities", "info", conformal.NEEDS_PROBABILITIES, "upload")
    try:
        result = conformal.outcome(study)
    except TooFewRows as reason:
        return Finding("conformal-too-few-rows", "warn", str(reason), "sets")
    alpha, measured = study.settings.alpha, result.coverage
    if conformal.predictor(study).thresholds.single == math.inf:
        needed = rows_for_finite_threshold(alpha)
        everything = "interval is unbounded" if study.data.forecast else "set holds every class"
        kind = " with a true label" if study.data.task == "multilabel" else ""
        cause = (
            f"{target(1 - alpha)} coverage needs at least {needed:,} calibration rows{kind}, "
            f"and there are {result.calibration_rows:,}"
        )
        if result.calibration_rows >= needed:
            cause = "Too many rows have a spread of zero and are wrong"
        return Finding("threshold-infinite", "warn", f"{cause}, so every {everything}.", "sets")

    size = result.mean_size.value
    if size == math.inf:
        text = "Some groups have no finite threshold, so their intervals are unbounded and coverage says little."
        return Finding("threshold-infinite", "warn", text, "coverage")
    if study.data.forecast:
        lead = f"Intervals of mean width {amount(size)} hold the true value in {percent(measured.estimate.value)} of"
    elif study.data.task == "multilabel":
        lead = f"Sets of {size:.2f} labels on average keep {percent(measured.estimate.value)} of the true labels in"
    else:
        lead = f"Sets of {size:.2f} classes on average hold the true class in {percent(measured.estimate.value)} of"
    if measured.rows < len(result.rows):
        lead += f" the {measured.rows:,} of {len(result.rows):,} test rows that have any"
    else:
        lead += f" {count(measured.rows, 'test row')}"
    level = coverage_level(measured)
    if level != "pass":
        cause = (
            "The test rows differ from the calibration rows."
            if level == "fail"
            else "One honest split in forty does that."
        )
        text = f"{lead}: below what chance explains for a target of {target(1 - alpha)}. {cause}"
        return Finding("coverage-low", level, text, "coverage")
    if measured.expected_range[0] < 1 - alpha - WIDEST_CHANCE:
        text = f"{lead}. That is too few rows to check the target of {target(1 - alpha)}."
        return Finding("coverage-inconclusive", "warn", text, "coverage")
    (low, high), goal = measured.expected_range, target(1 - alpha)
    standing = f"within the {percent(low)} to {percent(high)} that chance allows for a target of {goal}"
    standing = f"above the target of {goal}" if measured.estimate.value > high else standing
    return Finding("coverage-holds", "pass", f"{lead}, {standing}.", "sets")


def slice_name(each: Slice) -> str:
    return {
        "class": f"class {quote(each.name)}",
        "group": f"{each.column} = {quote(each.name)}",
        "size": f"sets of size {each.name}",
        "width": f"widths {each.name}",
        "value": f"predictions {each.name}",
    }[each.kind]


def under_coverage(study: Study) -> Iterator[Finding]:
    short = [each for each in coverage.slices(study) if each.is_under_covered]
    goal = target(1 - study.settings.alpha)
    for code, kinds in (("class", ["class"]), ("group", ["group"]), ("size", ["size", "width", "value"])):
        found = [each for each in short if each.kind in kinds]
        parts = [f"{slice_name(each)} ({percent(each.coverage.value)} of {count(each.rows, 'row')})" for each in found]
        if not found:
            continue
        text = f"Covered less often than {goal}: {first_few(parts)}."
        if code != "size" and study.data.task != "multilabel" and not found[0].is_guaranteed:
            text += f" A threshold for each {code} repairs that."
        level = "info" if code == "size" and study.data.classes else "warn"
        yield Finding(f"{code}-under-covered", level, text, "coverage")


def details(study: Study) -> Iterator[Finding]:
    if study.data.task not in CONFORMAL_TASKS:
        return
    try:
        result, thresholds = conformal.outcome(study), conformal.predictor(study).thresholds
    except TooFewRows:
        return
    yield from under_coverage(study)
    if thresholds.by:
        tested = conformal.strata(study, result.rows)
        assert tested is not None
        listed = zip(thresholds.names, thresholds.rows, tested.counts, strict=True)
        unbounded = [
            f"{quote(name)} has {rows:,}"
            for name, rows, in_test in listed
            if rows < rows_for_finite_threshold(thresholds.alpha) and (rows or in_test or thresholds.by == "class")
        ]
        if unbounded:
            effect = "is in every set" if thresholds.by == "class" else "gets every class"
            text = (
                f"A {thresholds.by} with fewer than {rows_for_finite_threshold(thresholds.alpha):,} calibration rows "
                f"{'gets an unbounded interval' if study.data.forecast else effect}: {first_few(unbounded)}."
            )
            yield Finding(f"{thresholds.by}-too-small", "warn", text, "coverage")
    if (column := conformal.group_column(study)) and study.data.group_rule(column).period:
        text = (
            f"Each period of {quote(column)} has its own threshold, so later dates have none, and get no useful answer."
        )
        yield Finding("group-is-period", "warn", text, "coverage")
    if result.empty.value > 0 and study.data.task != "multilabel":
        kind = "interval" if study.data.forecast else "set"
        text = f"{percent(result.empty.value)} of test rows get an empty {kind}, which counts as a miss."
        if study.data.classes:
            # A randomised ranked score leaves out a top class whose own probability is too large.
            which = "among the surest" if conformal.scorer(study).is_ranked else "the least sure"
            text += f' They are {which} rows; the option "Never empty" gives them their top class.'
        yield Finding("empty-sets", "info", text, "sets")
    if conformal.drift(study) < DRIFT_P_VALUE:
        text = (
            "The model's errors change along the file's order. If that order is time, future rows may not be like "
            "these, and no guarantee reaches them; if the file is merely sorted, it does no harm."
        )
        yield Finding("drift", "warn", text, "coverage")
    if shared := splits.clusters_in_two_parts(study):
        text = f"The split column puts {count(shared, 'cluster')} on both sides, which flatters the coverage."
        yield Finding("cluster-split", "warn", text, "coverage")


def risk_finding(study: Study) -> Finding:
    try:
        result = risk.risk_outcome(study)
    except TooFewRows as reason:
        return Finding("risk-too-few-rows", "warn", str(reason), "risk")
    rule, data = result.rule, study.data
    if rule.threshold == math.inf:
        kind = "" if rule.costs else " positive"
        text = (
            "Not achievable: "
            f"a risk of at most {rule.alpha:g} needs {rows_to_achieve(rule.alpha, result.bound):,}{kind} "
            f"calibration rows, and there are {result.calibration_rows:,}."
        )
        return Finding("risk-not-achievable", "warn", text, "risk")
    cut = cut_off(rule.threshold)
    if risk.is_decision(study):
        action = f"Flagging rows whose probability of {quote(data.positive)} is at least {cut}"
    else:
        action = f"Keeping every {'class' if rule.costs else 'label'} with a probability of at least {cut}"
    if rule.costs:
        text = (
            f"{action} holds the expected cost of a miss at {rule.alpha:g} a row. "
            f"On the test rows it is {with_interval(result.risk)}."
        )
    else:
        text = (
            f"{action} holds the expected false-negative rate at {target(rule.alpha)}. "
            f"On the test rows it is {share_with_interval(result.risk)}."
        )
    # The threshold is as noisy as the test rows, so only twice the margin is beyond chance.
    if 2 * result.risk.low - result.risk.value > rule.alpha:
        return Finding("risk-exceeded", "warn", f"{text} That is more than chance explains.", "risk")
    return Finding("risk-holds", "pass", text, "risk")
