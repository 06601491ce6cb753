"""What the numbers mean for the reader, in plain words. docs/results.md lists every code."""

from collections.abc import Iterator

from calibkit.audit import calibration as analyses
from calibkit.audit.findings import calibration, conformal, model
from calibkit.audit.findings.finding import Finding, worst_first
from calibkit.audit.study import Study

UNDECIDED = (
    "calibration-inconclusive",
    "map-inconclusive",
    "conformal-too-few-rows",
    "coverage-inconclusive",
    "threshold-infinite",
)


def headline(study: Study) -> Finding:
    """The audit's answer, which is quick to compute."""
    return conformal.overall_coverage(study) if study.data.task == "regression" else calibration.verdict_finding(study)


def reading_findings(study: Study) -> list[Finding]:
    """Those that put the file, or how it was read, in doubt."""
    return worst_first([*model.dropped_rows(study), *(model.classic_mistakes(study) if study.data.classes else ())])


def all_findings(study: Study) -> list[Finding]:
    advice = [calibration.recommendation(study)] if study.data.classes else []
    return worst_first([*quick_findings(study), *advice])


def quick_findings(study: Study) -> list[Finding]:
    """All but the recommended map, which takes cross-validation and never changes the decision."""
    return worst_first([*reading_findings(study), headline(study), *_further_findings(study)])


def blocking(findings: list[Finding], strict: bool) -> list[Finding]:
    """Those that stop a deployment gate. With `strict`, so does too little evidence."""
    return [each for each in findings if each.level == "fail" or (strict and each.code in UNDECIDED)]


def _further_findings(study: Study) -> Iterator[Finding]:
    if study.data.task == "regression":
        yield from model.own_bounds(study)
    else:
        yield from filter(None, [calibration.direction(study, analyses.verdict(study).view)])
        yield from calibration.classes(study)
        yield from calibration.stronger_notions(study)
        yield from calibration.subgroups(study)
        yield from model.usefulness(study)
        yield from model.ruled_out(study)
        yield from calibration.applied_map(study)
        yield conformal.overall_coverage(study)
    yield from conformal.details(study)
    if study.settings.risk != "none":
        yield conformal.risk_finding(study)
