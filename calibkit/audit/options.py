"""Which settings apply to which data."""

from dataclasses import replace

from calibkit.conformal.interval_scores import INTERVAL_SCORES
from calibkit.conformal.set_scores import SCORES
from calibkit.core.labels import find_class
from calibkit.core.predictions import Predictions
from calibkit.core.tasks import Conformal
from calibkit.errors import InputError, require_choice
from calibkit.maps.calibrator import class_limit
from calibkit.maps.registry import AUTO, MAPS, NONE
from calibkit.settings import Settings


def map_choices(data: Predictions, multiclass: str) -> list[str]:
    task = data.rows.task
    if not task.has_probabilities:
        return [NONE]
    classes = 2 if task.is_one_dimensional else len(task.classes)
    return [NONE, AUTO, *(name for name, kind in MAPS.items() if classes <= class_limit(kind, multiclass))]


def score_choices(data: Predictions) -> list[str]:
    """The default comes first."""
    if data.forecast is not None:
        return [name for name, score in INTERVAL_SCORES.items() if score.applies_to(data.forecast)]
    return list(SCORES) if data.rows.task.is_exclusive else ["lac"]


def fitted_to(data: Predictions, settings: Settings) -> Settings:
    """The settings with names spelled as in the data and the score chosen, or a refusal of what cannot apply."""
    # Imported here, because the topics are built on the study that calls this.
    from calibkit.audit.topics import refuse_idle_settings

    task, what = data.rows.task, f"for this {data.task} data"
    require_choice(f"map {what}", settings.map, map_choices(data, settings.multiclass))
    if task.conformal is Conformal.LABELS and settings.risk == "false-negatives":
        # Multilabel sets always control that risk.
        settings = replace(settings, risk=NONE)
    require_choice(f"risk {what}", settings.risk, [NONE, *task.risks])
    refuse_idle_settings(task, settings)
    score = score_choices(data)[0] if settings.score == AUTO else settings.score
    require_choice(f"score {what}", score, score_choices(data))
    costs = {data.classes[find_class(name, data.classes)]: cost for name, cost in settings.costs.items()}
    if len(costs) == len(data.classes) > 0 and not any(costs.values()):
        raise InputError("Every class has a cost of 0, which leaves no risk to control.")
    return replace(settings, score=score, costs=costs, condition_on=_condition(data, settings.condition_on))


def _condition(data: Predictions, condition: str | None) -> str | None:
    task = data.rows.task
    if condition and task.conformal is Conformal.LABELS:
        raise InputError(f"--condition-on does not apply to {task.name} data.")
    if not condition or (condition == "class" and task.classes):
        return condition or None
    column = data.table.resolve(condition)
    if column in data.roles.label:
        remedy = " For a threshold for each class, use --condition-on class." if task.classes else ""
        raise InputError(f"New rows have no label, so thresholds cannot go by the label column.{remedy}")
    data.groups(column)
    return column
