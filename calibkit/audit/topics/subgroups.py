"""For whom do the probabilities not hold?"""

from collections.abc import Iterator

from calibkit.audit import calibration
from calibkit.audit.finding import Finding, first_few
from calibkit.audit.study import Study
from calibkit.audit.topic import Json, Topic, as_json, needs_probabilities
from calibkit.core.tasks import Task
from calibkit.metrics.evidence import mean_estimate
from calibkit.metrics.subgroups import RankedGroup
from calibkit.wording import count, decimal, quote


def group_name(task: Task, group: RankedGroup) -> str:
    label = f", label {quote(group.view.label)}" if len(task.judged_views) > 1 else ""
    return f"{group.column} = {quote(group.name)}{label}"


def judge_groups(study: Study, groups: list[RankedGroup]) -> Finding:
    tolerance = study.settings.tolerance
    noun = study.task.words.group
    failing = [group for group in groups if group.verdict == "fail"]
    suspect = [group for group in groups if group.is_miscalibrated and group.evidence.table.ece > tolerance]
    if shown := failing or suspect:
        parts = [
            f"{group_name(study.task, group)} (ECE {decimal(group.evidence.table.ece)}, "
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


def _findings(study: Study) -> Iterator[Finding]:
    if study.data.roles.group:
        yield judge_groups(study, calibration.subgroups(study, study.data.roles.group))


def groups_json(ranked: list[RankedGroup]) -> Json:
    """Worst first. A multilabel group has the mean ECE of its labels, and the worst one's verdict."""
    views: dict[tuple[str, str], list[RankedGroup]] = {}
    for group in ranked:
        views.setdefault((group.column, group.name), []).append(group)
    found: Json = {}
    for (column, name), each in views.items():
        found.setdefault(column, {})[name] = {
            "rows": each[0].evidence.table.total,
            "ece": as_json(
                each[0].evidence.estimate if len(each) == 1 else mean_estimate([one.evidence for one in each])
            ),
            "adjusted_p_value": min(one.p_value for one in each),
            "verdict": max((one.verdict for one in each), key=calibration.SEVERITY.index),
        }
    return found


TOPIC = Topic(
    page="subgroups",
    menu="Calibration",
    title="Subgroups",
    icon="groups",
    excuse=needs_probabilities,
    findings=_findings,
    is_reported=lambda study: bool(study.data.roles.group),
)
