"""How good the model is, beside a model that knows only the class shares."""

import math
from dataclasses import dataclass, fields

import numpy as np

from calibkit.audit.study import Study, lazy
from calibkit.conformal.answers import Intervals
from calibkit.metrics import proper_scores as scores
from calibkit.metrics.events import CONFIDENCE, event_of, judged_views
from calibkit.metrics.proper_scores import Decomposition
from calibkit.stats import intervals
from calibkit.stats.arrays import PROBABILITY_FLOOR, FloatArray
from calibkit.stats.intervals import Estimate
from calibkit.stats.ranked import rank


@dataclass(frozen=True)
class ProperScores:
    accuracy: Estimate
    brier: Estimate
    log_loss: Estimate


@dataclass(frozen=True)
class Ranking:
    auc: Estimate | None
    by_view: dict[int, Estimate | None]
    decomposition: Decomposition


@dataclass(frozen=True)
class Errors:
    rmse: Estimate
    mae: Estimate
    bias: Estimate
    interval_coverage: Estimate | None


def row_losses(study: Study) -> dict[str, FloatArray]:
    data = study.data
    if data.forecast is not None:
        errors = data.forecast.prediction - data.y
        return {"squared_error": errors**2, "absolute_error": np.abs(errors)}
    return {"brier": scores.row_brier(data.proba, data.y), "log_loss": scores.row_log_loss(data.proba, data.y)}


@lazy()
def accuracy(study: Study) -> Estimate:
    data = study.data
    right = scores.row_accuracy(data.proba, data.y, data.task) if data.y.ndim == 2 else (data.top[0] == data.y) * 1.0
    return intervals.mean_share(right, data.clusters)


@lazy()
def proper_scores(study: Study) -> ProperScores:
    losses = {name: intervals.mean(values, study.data.clusters, least=0) for name, values in row_losses(study).items()}
    return ProperScores(accuracy(study), **losses)


@lazy()
def rows_at_floor(study: Study) -> int:
    at_floor = scores.chance_of_truth(study.data.proba, study.data.y) <= PROBABILITY_FLOOR
    return int(at_floor.reshape(len(at_floor), -1).any(axis=1).sum())


@lazy()
def prior_scores(study: Study, smoothing: float) -> tuple[ProperScores, Estimate]:
    """The scores of predicting the class shares for every row, and by how much the model's Brier score is better."""
    data = study.data
    prior = scores.class_prior(data.y, len(data.classes), smoothing)
    # Every row of a class scores alike, so the scores are worked out once for each class.
    y, spread = (data.y, slice(None)) if data.y.ndim == 2 else (np.arange(len(prior)), data.y)
    proba = np.broadcast_to(prior, (len(y), len(prior)))
    brier = scores.row_brier(proba, y)[spread]
    found = ProperScores(
        intervals.mean_share(scores.row_accuracy(proba, y, data.task)[spread], data.clusters),
        intervals.mean(brier, data.clusters, least=0),
        intervals.mean(scores.row_log_loss(proba, y)[spread], data.clusters, least=0),
    )
    return found, intervals.mean(brier - scores.row_brier(data.proba, data.y), data.clusters)


@lazy()
def ranking(study: Study) -> Ranking:
    """AUC and the Brier decomposition, which share each class's ordering. Classes are taken one against the rest."""
    data = study.data
    views = list(range(len(data.classes))) if data.task == "multiclass" else judged_views(data)
    aucs, parts = {}, []
    for position, view in enumerate(views):
        if position % max(len(views) // 10, 1) == 0:
            study.progress(position / len(views), "Ranking the predictions")
        event = event_of(data, view)
        ranked = rank(event.p, event.hit)
        aucs[view] = scores.auc(ranked, intervals.design_effect(event.hit - event.hit.mean(), data.clusters))
        parts.append(scores.decompose(ranked))
    # Combined as the Brier score is, so that the parts add up to it.
    scale = 1 / len(views) if data.task == "multilabel" else 1
    totals = [scale * sum(getattr(part, each.name) for part in parts) for each in fields(Decomposition)]
    by_class = {view: value for view, value in aucs.items() if view != CONFIDENCE}
    return Ranking(scores.macro_average(list(aucs.values())), by_class, Decomposition(*totals))


def own_intervals(study: Study) -> Intervals | None:
    forecast = study.data.forecast
    if forecast is None or forecast.lower is None or forecast.upper is None:
        return None
    return Intervals(forecast.lower, forecast.upper)


@lazy()
def errors(study: Study) -> Errors:
    data, own = study.data, own_intervals(study)
    assert data.forecast is not None
    squared, absolute = (intervals.mean(values, data.clusters, least=0) for values in row_losses(study).values())
    return Errors(
        rmse=Estimate(*map(math.sqrt, vars(squared).values())),
        mae=absolute,
        bias=intervals.mean(data.forecast.prediction - data.y, data.clusters),
        interval_coverage=intervals.mean_share(own.covered(data.y), data.clusters) if own else None,
    )
