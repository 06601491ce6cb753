"""Can this model ship?"""

from collections.abc import Iterator
from functools import partial

from calibkit.audit import calibration, conformal, scores
from calibkit.audit.findings import UNDECIDED, headline, quick_findings
from calibkit.audit.findings.calibration import recommendation
from calibkit.audit.findings.finding import Finding
from calibkit.audit.study import Study, unless_too_few
from calibkit.calibration.events import CONFIDENCE
from calibkit.maps.registry import NONE
from calibkit.report.blocks import Answer, Beside, Block, Findings, Heading, Metric, Metrics, Note, Section
from calibkit.report.numbers import metric
from calibkit.report.sections.reliability import diagram
from calibkit.report.sections.sets import coverage_metric, intervals_figure, size_metric
from calibkit.wording import amount, count, percent

STEPS = {
    "worse-than-chance": "Check how the file was read before anything else.",
    "calibration-inconclusive": "Audit more held-out rows, or decide whether a looser tolerance is acceptable.",
    "subgroup-miscalibrated": "Find out why those groups differ. One map for all rows will not mend them.",
    "class-under-covered": "If every class must be covered, switch to a threshold for each class.",
    "group-under-covered": "If every group must be covered, switch to a threshold for each group.",
    "threshold-infinite": "Audit more rows, or accept a larger α.",
}


def summary_section(study: Study) -> Section:
    return Section("summary", "Summary", partial(_blocks, study))


def decision(study: Study) -> Answer:
    """The gate's outcome, in words."""
    found, lead = quick_findings(study), headline(study)
    failing = [each for each in found if each.level == "fail"]
    warnings = sum(each.level == "warn" for each in found)
    if failing:
        mended = any(each.code == "map-pass" for each in found) and all(each.page == "reliability" for each in failing)
        title = "Do not ship the raw model; with the map, it passes" if mended else "Do not ship as it is"
        return Answer(lead.text if lead in failing else failing[0].text, "fail", title)
    if lead.code in UNDECIDED:
        return Answer(lead.text, "warn", "Not enough evidence to sign off")
    if warnings:
        return Answer(
            lead.text,
            "warn" if lead.level == "warn" else "pass",
            f"Passes, with {count(warnings, 'warning')} to read first",
        )
    return Answer(lead.text, "pass", "Passes every check")


def headline_metrics(study: Study) -> list[Metric]:
    if study.data.forecast:
        errors = scores.errors(study)
        return [metric("RMSE", errors.rmse, amount), metric("MAE", errors.mae, amount)]
    verdict, found = calibration.verdict(study), scores.proper_scores(study)
    name = "Confidence ECE" if verdict.view == CONFIDENCE else "Binary ECE" if study.data.task == "binary" else "ECE"
    return [
        metric(name, verdict.ece),
        metric("Accuracy", found.accuracy, percent),
        metric("Brier score", found.brier),
        metric("Log loss", found.log_loss),
    ]


def _blocks(study: Study) -> Iterator[Block]:
    answer = decision(study)
    yield answer
    numbers = headline_metrics(study)
    if study.data.classes:
        numbers.append(metric("AUC", scores.ranking(study).auc))
    if result := unless_too_few(conformal.outcome, study):
        numbers += [coverage_metric(study, result), size_metric(study, result)]
    beside: list[Block] = [Metrics(numbers), Note("Under each number stands its 95% interval.")]
    if study.data.classes:
        yield Beside([diagram(study, calibration.verdict(study).view)], beside)
    else:
        yield Beside([intervals_figure(study)] if result else [], beside)
    yield Heading("Findings")
    found = quick_findings(study)
    yield Findings(found, linked=True)
    yield Heading("What to do next")
    yield Findings(list(_next_steps(study, found)), linked=True)


def _next_steps(study: Study, found: list[Finding]) -> Iterator[Finding]:
    if study.data.classes:
        advice = recommendation(study)
        is_unused = advice.code == "map-recommended" and study.settings.map == NONE
        yield Finding(advice.code, "step", f"Recalibrate. {advice.text}" if is_unused else advice.text, advice.page)
    for each in found:
        if each.code in STEPS and (study.data.task != "multilabel" or each.page != "coverage"):
            yield Finding(each.code, "step", STEPS[each.code], each.page)
    yield Finding("hand-over", "step", "Give the report to the reviewer, and the export to production.", "report")
