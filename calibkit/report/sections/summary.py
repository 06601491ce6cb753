"""Can this model ship?"""

from collections.abc import Iterator
from functools import partial

from calibkit.audit import calibration, quality, set_fitting
from calibkit.audit.collection import collection_text
from calibkit.audit.finding import Finding
from calibkit.audit.study import Study, if_available
from calibkit.audit.topics import quick_findings
from calibkit.audit.topics.recalibrate import recommendation
from calibkit.audit.verdict import decision, is_mended_by_map, stopping
from calibkit.maps.registry import NONE
from calibkit.report.blocks import Answer, Beside, Block, Findings, Heading, Metric, Metrics, Note, Section
from calibkit.report.numbers import metric
from calibkit.report.sections.reliability import diagram
from calibkit.report.sections.sets import coverage_metric, intervals_figure, size_metric
from calibkit.wording import amount, listing, percent

STEPS = {
    "worse-than-chance": "Check how the file was read before anything else.",
    "calibration-inconclusive": "Audit more held-out rows, or decide whether a looser tolerance is acceptable.",
    "subgroup-miscalibrated": "Find out why the groups differ. If one map cannot mend them all, a map by group can.",
    "no-better-than-prior": "Before shipping, show that the model beats a constant guess.",
    "class-under-covered": "If every class must be covered, switch to a threshold for each class.",
    "group-under-covered": "If every group must be covered, switch to a threshold for each group.",
    "own-bounds-too-narrow": "Use the conformal intervals in place of the model's own bounds.",
    "coverage-inconclusive": "Audit more rows before relying on the measured coverage.",
    "threshold-infinite": "Audit more rows, or accept a larger α.",
}
BEFORE_A_MAP = ("worse-than-chance", "calibration-inconclusive")
MENDED_BY_A_MAP = ("calibration-inconclusive", "subgroup-miscalibrated")


def section(study: Study) -> Section:
    return Section("summary", "Summary", partial(_blocks, study))


def headline_metrics(study: Study) -> list[Metric]:
    if study.data.forecast:
        errors = quality.errors(study)
        return [metric("RMSE", errors.rmse, amount), metric("MAE", errors.mae, amount)]
    verdict, found = calibration.verdict(study), quality.proper_scores(study)
    return [
        metric(study.task.words.judged_ece, verdict.ece),
        metric("Accuracy", found.accuracy, percent),
        metric("Brier score", found.brier),
        metric("Log loss", found.log_loss),
    ]


def _blocks(study: Study) -> Iterator[Block]:
    decided = decision(study)
    yield Answer(f"{decided.text}\nNext: {decided.next_step}", decided.level, decided.title)
    if collected := collection_text(study.data):
        yield Note(collected)
    found = quick_findings(study)
    yield Findings(found, linked=True)
    numbers, notes = headline_metrics(study), ["Under each number stands its 95% interval."]
    if study.task.has_probabilities:
        numbers.append(metric("AUC", quality.ranking(study).auc))
    if result := if_available(set_fitting.outcome, study):
        numbers += [coverage_metric(study, result), size_metric(study, result)]
        notes.append(study.task.words.answers_are)
    if study.settings.map != NONE:
        notes.append("The diagram and the scores are the raw model's.")
        notes += ["The sets use the map."] if result else []
    if study.task.has_probabilities:
        pictures = [diagram(study, calibration.verdict(study).view)]
    else:
        pictures = [intervals_figure(study)] if result else []
    steps = Findings(list(_next_steps(study, found)), linked=True)
    yield Beside(pictures, [Heading("What to do next"), steps, Metrics(numbers)])
    yield Note(" ".join(notes))


def _next_steps(study: Study, found: list[Finding]) -> Iterator[Finding]:
    data, is_mended = study.data, is_mended_by_map(study)
    steps = [
        Finding(each.code, "step", STEPS[each.code], each.page)
        for each in found
        if each.code in STEPS
        if not (is_mended and each.code in MENDED_BY_A_MAP)
    ]
    if study.task.has_probabilities and not is_mended:
        advice = recommendation(study)
        is_unused = advice.code == "map-recommended" and study.settings.map == NONE
        step = Finding(advice.code, "step", f"Recalibrate. {advice.text}" if is_unused else advice.text, advice.page)
        steps = sorted([step, *steps], key=lambda each: each.code not in BEFORE_A_MAP)
    yield from steps
    if not data.roles.group and data.groupable_columns:
        text = f"No group has been checked. Choose any column that matters: {listing(data.groupable_columns, 3)}."
        yield Finding("choose-groups", "step", text, "subgroups" if study.task.has_probabilities else "coverage")
    if is_mended:
        then = ". Once it is approved, ship the export, which holds the map"
    else:
        then = "" if stopping(study, strict=True) else ", and once it is approved, the export to production"
    yield Finding("hand-over", "step", f"Give the report to the reviewer{then}.", "report")
