"""What a map does for each group, on rows that it never saw."""

from collections.abc import Hashable
from dataclasses import dataclass

from calibkit.audit import recalibration
from calibkit.audit.judgement import judge_rows, judged_columns
from calibkit.audit.study import Study, if_available, lazy
from calibkit.metrics.subgroups import RankedGroup


@dataclass(frozen=True)
class GroupChange:
    before: RankedGroup
    after: RankedGroup


@lazy(keep=2)
def before_and_after(study: Study) -> list[GroupChange]:
    """On the same rows, with the groups that were worst before the map first. Empty without a map or groups."""
    after = if_available(recalibration.after_map, study) if judged_columns(study) else None
    if after is None:
        return []
    before = judge_rows(study, recalibration.unfitted_rows(study)[0])
    later = {_key(group): group for group in after.groups}
    return [GroupChange(group, later[_key(group)]) for group in before.groups]


def _key(group: RankedGroup) -> Hashable:
    return group.column, group.name, group.view, group.is_single_value
