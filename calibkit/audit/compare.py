"""Several models on the same rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from calibkit.audit import calibration
from calibkit.audit.quality import row_losses
from calibkit.audit.study import Memo, Study, lazy
from calibkit.audit.summary import summary
from calibkit.audit.topic import as_json
from calibkit.core.predictions import Predictions
from calibkit.core.roles import ReadOptions, Roles
from calibkit.core.tasks import Conformal
from calibkit.core.text import find_names
from calibkit.errors import InputError
from calibkit.export.document import strict
from calibkit.reading.infer import other_models
from calibkit.reading.reader import predictions_from
from calibkit.settings import Settings
from calibkit.stats.intervals import Estimate
from calibkit.wording import quote


@dataclass(frozen=True)
class Difference:
    """The mean over rows of `first`'s loss minus `second`'s: negative where `first` is better."""

    first: str
    second: str
    losses: dict[str, Estimate]


@lazy()
def other_columns(study: Study) -> list[tuple[str, ...]]:
    """The file's other columns that look like another model's predictions."""
    data = study.data
    return other_models(data.table, data.roles.only("task", "classes", "label", "group", "split", "cluster"))


def study_of_columns(study: Study, columns: tuple[str, ...], settings: Settings) -> Study:
    data, memo = _other_model(study, columns)
    return Study(data, settings, memo, study.progress)


@lazy(keep=1)
def _other_model(study: Study, columns: tuple[str, ...]) -> tuple[Predictions, Memo]:
    data = study.data
    outputs = {"prediction": columns[0]} if data.forecast else {"proba": columns}
    roles = Roles.from_dict(data.roles.only("task", "label", "positive", "cluster").to_dict() | outputs)
    return predictions_from(data.table, ReadOptions(roles=roles)), Memo()


def paired_differences(studies: Mapping[str, Study]) -> list[Difference]:
    if len(studies) < 2:
        raise InputError("Comparing needs at least two models.")
    (reference, base), *others = studies.items()
    for name, study in others:
        if cause := _mismatch(base.data, study.data):
            raise InputError(
                f"{quote(name)} and {quote(reference)} are not about the same rows: {cause}. "
                "A paired comparison needs the same rows in the same order."
            )
    losses = {name: row_losses(study) for name, study in studies.items()}
    return [
        Difference(a, b, {kind: base.rows.sampling.mean(losses[a][kind] - losses[b][kind]) for kind in losses[a]})
        for a, b in combinations(studies, 2)
    ]


def comparison_summary(studies: Mapping[str, Study]) -> dict[str, Any]:
    def described(study: Study) -> dict[str, Any]:
        verdict = calibration.verdict(study) if study.task.has_probabilities else None
        return summary(study, "scores") | {
            "ece": verdict and as_json(verdict.ece),
            "verdict": verdict and verdict.outcome,
        }

    differences = [
        {"first": each.first, "second": each.second} | {kind: as_json(value) for kind, value in each.losses.items()}
        for each in paired_differences(studies)
    ]
    return strict({"models": {name: described(study) for name, study in studies.items()}, "differences": differences})


def _mismatch(first: Predictions, second: Predictions) -> str | None:
    if first.task != second.task:
        return f"one is {second.task} and the other {first.task}"
    if len(first) != len(second):
        return f"they have {len(second):,} and {len(first):,} rows"
    order = find_names(first.classes, second.classes)
    if len(first.classes) != len(second.classes) or (order < 0).any():
        return "their classes differ"
    if first.rows.task.has_probabilities and not first.rows.task.classes:
        # Whether each model was right differs by model, so only the label columns can show a mismatch.
        labels = [data.groups(data.roles.label[0]) for data in (first, second) if data.roles.label]
        same = [np.array(each.names)[each.codes] for each in labels]
        differs = same[0] != same[1] if len(same) == 2 else np.zeros(len(first), dtype=bool)
    elif first.rows.task.conformal is Conformal.LABELS:
        differs = (first.y != second.y[:, order]).any(axis=1)
    else:
        differs = order[first.y] != second.y if first.classes else ~np.isclose(first.y, second.y, rtol=1e-6, atol=0)
    return f"their labels first differ in row {first.table.row_numbers[differs.argmax()]}" if differs.any() else None
