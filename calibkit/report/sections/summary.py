"""Can this model ship?"""

from collections.abc import Iterator
from functools import partial

from calibkit.audit import calibration, conformal, maps, scores
from calibkit.audit.findings import UNDECIDED, blocking, headline, quick_findings
from calibkit.audit.findings.calibration import recommendation
from calibkit.audit.findings.finding import Finding
from calibkit.audit.study import Study, unless_too_few
from calibkit.maps.registry import NONE, map_title
from calibkit.metrics.events import CONFIDENCE
from calibkit.report.blocks import Answer, Beside, Block, Findings, Heading, Metric, Metrics, Note, Section
from calibkit.report.numbers import metric
from calibkit.report.sections.reliability import diagram
from calibkit.report.sections.sets import coverage_metric, intervals_figure, size_metric, what_sets_are
from calibkit.wording import amount, count, listing, percent, quote

STEPS = {
    "worse-than-chance": "Check how the file was read before anything else.",
    "calibration-inconclusive": "Audit more held-out rows, or decide whether a looser tolerance is acceptable.",
    "subgroup-miscalibrated": "If the groups are off alike, one map can mend them. If not, find out why they differ.",
    "no-better-than-prior": "Before shipping, show that the model beats a constant guess.",
    "class-under-covered": "If every class must be covered, switch to a threshold for each class.",
    "group-under-covered": "If every group must be covered, switch to a threshold for each group.",
    "own-bounds-too-narrow": "Use the conformal intervals in place of the model's own bounds.",
    "coverage-inconclusive": "Audit more rows before relying on the measured coverage.",
    "threshold-infinite": "Audit more rows, or accept a larger α.",
}
BEFORE_A_MAP = ("worse-than-chance", "calibration-inconclusive")
MENDED_BY_A_MAP = ("calibration-inconclusive", "subgroup-miscalibrated")
OTHER_FAILURES = {
    "class-miscalibrated": "some classes miss the tolerance",
    "subgroup-miscalibrated": "some groups miss the tolerance",
    "map-fail": "the chosen map misses the tolerance",
    "coverage-low": "coverage falls short of its target",
}


def summary_section(study: Study) -> Section:
    return Section("summary", "Summary", partial(_blocks, study))


def decision(study: Study) -> Answer:
    """The gate's outcome, in words."""
    found, lead = quick_findings(study), headline(study)
    failing = [each for each in found if each.level == "fail"]
    text = _in_plain_words(study) if study.data.classes else lead.text
    if causes := [OTHER_FAILURES[each.code] for each in failing if each != lead and each.code in OTHER_FAILURES]:
        text += f" {'Also,' if lead.level == 'fail' else 'But'} {', and '.join(causes)}."
    is_mended = _is_mended(found)
    if is_mended and (mapped := maps.after_map(study)):
        text += f" With {map_title(maps.shipped_map(study).name)}, the gap is {100 * mapped.verdict.ece.value:.3g}."
    if failing:
        title = "Do not ship the raw model; with the map, it passes" if is_mended else "Do not ship as it is"
        return Answer(text, "fail", title)
    if lead.code in UNDECIDED:
        title = (
            "The raw model is undecided; with the map, it passes" if is_mended else "Not enough evidence to sign off"
        )
        return Answer(text, "warn", title)
    if warnings := sum(each.level == "warn" for each in found):
        return Answer(text, lead.level, f"Passes, with {count(warnings, 'warning')} to read first")
    return Answer(text, "pass", "Passes every check")


def _is_mended(found: list[Finding]) -> bool:
    levels = {each.code: each.level for each in found}
    return "map-pass" in levels and levels.get("coverage-low") != "fail"


def _in_plain_words(study: Study) -> str:
    verdict = calibration.verdict(study)
    whose = f"the probabilities of {quote(study.data.classes[verdict.view])}" if study.data.y.ndim == 2 else None
    whose = whose or ("the model's confidence" if verdict.view == CONFIDENCE else "the model's probabilities")
    gap = f"On these rows, the average gap between {whose} and what happened is {100 * verdict.ece.value:.3g} points"
    accepted = f"the {100 * study.settings.tolerance:.10g} that you accept"
    if verdict.outcome == "inconclusive":
        return f"{gap} in 100. With this few rows, the true gap could be more or less than {accepted}."
    return (
        f"{gap} in 100. Allowing for chance, that is {'more' if verdict.outcome == 'fail' else 'less'} than {accepted}."
    )


def headline_metrics(study: Study) -> list[Metric]:
    if study.data.forecast:
        errors = scores.errors(study)
        return [metric("RMSE", errors.rmse, amount), metric("MAE", errors.mae, amount)]
    verdict, found = calibration.verdict(study), scores.proper_scores(study)
    name = {"binary": "Binary ECE", "multilabel": "Worst label's ECE"}.get(study.data.task, "Confidence ECE")
    return [
        metric(name, verdict.ece),
        metric("Accuracy", found.accuracy, percent),
        metric("Brier score", found.brier),
        metric("Log loss", found.log_loss),
    ]


def _blocks(study: Study) -> Iterator[Block]:
    yield decision(study)
    found = quick_findings(study)
    yield Findings(found, linked=True)
    numbers, notes = headline_metrics(study), ["Under each number stands its 95% interval."]
    if study.data.classes:
        numbers.append(metric("AUC", scores.ranking(study).auc))
    if result := unless_too_few(conformal.outcome, study):
        numbers += [coverage_metric(study, result), size_metric(study, result)]
        notes.append(what_sets_are(study))
    if study.settings.map != NONE:
        notes.append("The diagram and the scores are the raw model's." + " The sets use the map." * bool(result))
    if study.data.classes:
        pictures = [diagram(study, calibration.verdict(study).view)]
    else:
        pictures = [intervals_figure(study)] if result else []
    steps = Findings(list(_next_steps(study, found)), linked=True)
    yield Beside(pictures, [Heading("What to do next"), steps, Metrics(numbers)])
    yield Note(" ".join(notes))


def _next_steps(study: Study, found: list[Finding]) -> Iterator[Finding]:
    data, is_mended = study.data, _is_mended(found)
    steps = [
        Finding(each.code, "step", STEPS[each.code], each.page)
        for each in found
        if each.code in STEPS and (data.task != "multilabel" or each.page != "coverage")
        if not (is_mended and each.code in MENDED_BY_A_MAP)
    ]
    if data.classes and not is_mended:
        advice = recommendation(study)
        is_unused = advice.code == "map-recommended" and study.settings.map == NONE
        step = Finding(advice.code, "step", f"Recalibrate. {advice.text}" if is_unused else advice.text, advice.page)
        steps = sorted([step, *steps], key=lambda each: each.code not in BEFORE_A_MAP)
    yield from steps
    if not data.roles.group and data.groupable_columns:
        text = f"No group has been checked. Choose any column that matters: {listing(data.groupable_columns, 3)}."
        yield Finding("choose-groups", "step", text, "subgroups" if data.classes else "coverage")
    if is_mended:
        then = ". Once it is approved, ship the export, which holds the map"
    else:
        then = "" if blocking(found, strict=True) else ", and once it is approved, the export to production"
    yield Finding("hand-over", "step", f"Give the report to the reviewer{then}.", "report")
