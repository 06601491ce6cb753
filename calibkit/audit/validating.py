"""The validation table of the uploaded model."""

from dataclasses import replace

from calibkit.audit import calibration, quality
from calibkit.audit.study import Study, lazy
from calibkit.core.events import View
from calibkit.metrics.subgroups import GroupEvidence
from calibkit.metrics.validation_table import Validation, validation_of
from calibkit.stats.arrays import IntArray, members_of


@lazy(keep=2)
def overall(study: Study, view: View) -> Validation:
    found = validation_of(calibration.event(study, view), calibration.evidence(study, view))
    # The ranking knows the order of logits that are too large for a probability.
    return replace(found, auc=quality.ranking(study).by_view.get(view, found.auc)) if study.rows.softened else found


def of_group(study: Study, group: GroupEvidence) -> Validation:
    positions = _members(study, group.column, group.is_single_value)[group.name]
    return validation_of(study.rows.take(positions).on_its_own().event(group.view), group.evidence)


@lazy(keep=1)
def _members(study: Study, column: str, by_value: bool) -> dict[str, IntArray]:
    assert study.rows.features is not None
    levels = (study.rows.features.single_values(column) if by_value else None) or study.rows.groups(column)
    return dict(zip(levels.names, members_of(levels.codes, len(levels.names)), strict=True))
