"""Which settings apply to which data."""

from dataclasses import replace

from calibkit.conformal.interval_scores import INTERVAL_SCORES
from calibkit.conformal.set_scores import SCORES
from calibkit.core.labels import find_class
from calibkit.core.predictions import Predictions
from calibkit.errors import InputError, require_choice
from calibkit.maps.calibrator import class_limit
from calibkit.maps.registry import AUTO, MAPS, NONE
from calibkit.settings import Settings

EXCLUSIVE_TASKS = ("binary", "multiclass")
PROBABILITY_TASKS = (*EXCLUSIVE_TASKS, "top-label", "multilabel")
CONFORMAL_TASKS = (*EXCLUSIVE_TASKS, "multilabel", "regression")
RISKS_BY_TASK = {"binary": ["false-negatives", "class-cost"], "multiclass": ["class-cost"]}


def map_choices(data: Predictions, multiclass: str) -> list[str]:
    if data.task == "regression":
        return [NONE]
    classes = len(data.classes) if data.task == "multiclass" else 2
    return [NONE, AUTO, *(name for name, kind in MAPS.items() if classes <= class_limit(kind, multiclass))]


def score_choices(data: Predictions) -> list[str]:
    """The default comes first."""
    if data.forecast is not None:
        return [name for name, score in INTERVAL_SCORES.items() if score.applies_to(data.forecast)]
    return list(SCORES) if data.task in EXCLUSIVE_TASKS else ["lac"]


def fitted_to(data: Predictions, settings: Settings) -> Settings:
    """The settings with names spelled as in the data and the score chosen, or a refusal of what cannot apply."""
    what = f"for this {data.task} data"
    require_choice(f"map {what}", settings.map, map_choices(data, settings.multiclass))
    if (data.task, settings.risk) == ("multilabel", "false-negatives"):
        # Multilabel sets always control that risk.
        settings = replace(settings, risk=NONE)
    require_choice(f"risk {what}", settings.risk, [NONE, *RISKS_BY_TASK.get(data.task, [])])
    score = score_choices(data)[0] if settings.score == AUTO else settings.score
    require_choice(f"score {what}", score, score_choices(data))
    costs = {data.classes[find_class(name, data.classes)]: cost for name, cost in settings.costs.items()}
    if len(costs) == len(data.classes) > 0 and not any(costs.values()):
        raise InputError("Every class has a cost of 0, which leaves no risk to control.")

    condition = settings.condition_on
    if condition and data.task not in (*EXCLUSIVE_TASKS, "regression"):
        raise InputError(f"--condition-on does not apply to {data.task} data.")
    if condition and not (condition == "class" and data.classes):
        condition = data.table.resolve(condition)
        if condition in data.roles.label:
            remedy = " For a threshold for each class, use --condition-on class." if data.classes else ""
            raise InputError(f"New rows have no label, so thresholds cannot go by the label column.{remedy}")
        data.groups(condition)
    return replace(settings, score=score, costs=costs, condition_on=condition or None)
