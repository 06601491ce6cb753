"""The decision to ship. The Summary, the report, the saved audit and the gate all read it."""

from dataclasses import dataclass

from calibkit.audit import calibration, recalibration
from calibkit.audit.finding import Finding
from calibkit.audit.study import Study
from calibkit.audit.topics import TOPICS, quick_findings
from calibkit.audit.topics.reliability import verdict_finding
from calibkit.audit.topics.sets import overall_coverage
from calibkit.maps.registry import map_title
from calibkit.wording import count, quote

UNDECIDED = {code for topic in TOPICS.values() for code in topic.undecided}
OTHER_FAILURES = {
    "class-miscalibrated": "some classes miss the tolerance",
    "subgroup-miscalibrated": "some groups miss the tolerance",
    "map-fail": "the chosen map misses the tolerance",
    "coverage-low": "coverage falls short of its target",
}


@dataclass(frozen=True)
class Decision:
    text: str
    level: str
    title: str


def headline(study: Study) -> Finding:
    """The audit's first answer, which is quick to compute."""
    return verdict_finding(study) if study.task.has_probabilities else overall_coverage(study)


def blocking(findings: list[Finding], strict: bool) -> list[Finding]:
    """Those that stop a deployment gate. With `strict`, so does too little evidence."""
    return [each for each in findings if each.level == "fail" or (strict and each.code in UNDECIDED)]


def decision(study: Study) -> Decision:
    """The gate's outcome, in words."""
    found, lead = quick_findings(study), headline(study)
    failing = [each for each in found if each.level == "fail"]
    text = _in_plain_words(study) if study.task.has_probabilities else lead.text
    if causes := [OTHER_FAILURES[each.code] for each in failing if each != lead and each.code in OTHER_FAILURES]:
        text += f" {'Also,' if lead.level == 'fail' else 'But'} {', and '.join(causes)}."
    is_mended = is_mended_by_map(found)
    if is_mended and (mapped := recalibration.after_map(study)):
        text += (
            f" With {map_title(recalibration.shipped_map(study).name)}, the gap is "
            f"{100 * mapped.verdict.ece.value:.3g}."
        )
    if failing:
        title = "Do not ship the raw model; with the map, it passes" if is_mended else "Do not ship as it is"
        return Decision(text, "fail", title)
    if lead.code in UNDECIDED:
        title = (
            "The raw model is undecided; with the map, it passes" if is_mended else "Not enough evidence to sign off"
        )
        return Decision(text, "warn", title)
    if warnings := sum(each.level == "warn" for each in found):
        return Decision(text, lead.level, f"Passes, with {count(warnings, 'warning')} to read first")
    return Decision(text, "pass", "Passes every check")


def is_mended_by_map(found: list[Finding]) -> bool:
    levels = {each.code: each.level for each in found}
    return "map-pass" in levels and levels.get("coverage-low") != "fail"


def _in_plain_words(study: Study) -> str:
    verdict = calibration.verdict(study)
    whose = f"the probabilities of {quote(verdict.view.label)}" if len(study.task.judged_views) > 1 else None
    whose = whose or ("the model's confidence" if verdict.view.is_confidence else "the model's probabilities")
    gap = f"On these rows, the average gap between {whose} and what happened is {100 * verdict.ece.value:.3g} points"
    accepted = f"the {100 * study.settings.tolerance:.10g} that you accept"
    if verdict.outcome == "inconclusive":
        return f"{gap} in 100. With this few rows, the true gap could be more or less than {accepted}."
    return (
        f"{gap} in 100. Allowing for chance, that is {'more' if verdict.outcome == 'fail' else 'less'} than {accepted}."
    )
