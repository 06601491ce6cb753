"""Findings about the file, and the classic mistakes in making one."""

from collections.abc import Iterator

import numpy as np

from calibkit.audit import scores
from calibkit.audit.findings.finding import Finding, share_with_interval
from calibkit.audit.options import EXCLUSIVE_TASKS
from calibkit.audit.study import Study, lazy
from calibkit.wording import amount, count, decimal, listing, percent, quote, target

MIN_ROWS_FOR_PERFECTION = 50


def dropped_rows(study: Study) -> Iterator[Finding]:
    data = study.data
    if data.rows_dropped:
        share = percent(data.rows_dropped / (data.rows_dropped + len(data)))
        text = (
            f"{count(data.rows_dropped, 'invalid row')} ({share}) left out. "
            f"Every result is about the other {len(data):,}."
        )
        yield Finding("rows-dropped", "warn", text, "upload")


@lazy()
def _only_zeros_and_ones(study: Study) -> bool:
    proba = study.data.proba
    return all(((part == 0) | (part == 1)).all() for part in (proba[:100], proba))


def classic_mistakes(study: Study) -> Iterator[Finding]:
    data, ranking, accuracy = study.data, scores.ranking(study), scores.accuracy(study)
    auc = ranking.auc
    # Twice the margin, since each of many classes gets a chance to look reversed.
    reversed_classes = [
        data.classes[k] for k, each in ranking.by_view.items() if each and 2 * each.high - each.value < 0.5
    ]
    below_guessing = data.task == "multiclass" and accuracy.high < 1 / len(data.classes)
    if (auc and auc.high < 0.5) or reversed_classes or below_guessing:
        where = f" for {listing(reversed_classes)}" if reversed_classes and data.task != "binary" else ""
        remedy = (
            "Check which class is the positive one." if data.task == "binary" else "Check the columns' order and names."
        )
        text = f"The model looks worse than chance{where}, which usually means swapped classes. {remedy}"
        yield Finding("worse-than-chance", "warn", text, "upload")
    if _only_zeros_and_ones(study):
        text = "Every probability is exactly 0 or 1. These look like predicted classes: export probabilities instead."
        yield Finding("hard-predictions", "warn", text, "upload")
    is_flawless = accuracy.value >= 0.999 and (auc.value >= 0.9999 if auc else data.task == "top-label")
    if is_flawless and len(data) >= MIN_ROWS_FOR_PERFECTION:
        text = (
            f"The model is right on {percent(accuracy.value)} of rows. That is rare on held-out data: "
            "check that these are not its training rows, and that no label leaked into it."
        )
        yield Finding("too-perfect", "warn", text, "upload")
    if data.task in EXCLUSIVE_TASKS:
        seen = np.bincount(data.y, minlength=len(data.classes)) > 0
        if seen.sum() == 1:
            text = (
                f"Every row has the label {quote(data.classes[data.y[0]])}, so this file says little about the model."
            )
            yield Finding("single-label", "warn", text, "upload")
        elif not seen.all():
            absent = [name for name, is_seen in zip(data.classes, seen, strict=True) if not is_seen]
            yield Finding("class-absent", "info", f"No row has the label {listing(absent)}.", "upload")


def ruled_out(study: Study) -> Iterator[Finding]:
    if at_floor := scores.rows_at_floor(study):
        text = (
            f"In {count(at_floor, 'row')} the model ruled out what then happened. "
            "The log loss counts each as a probability of 1e-15."
        )
        yield Finding("zero-probability", "warn", text, "reliability")


def usefulness(study: Study) -> Iterator[Finding]:
    prior, gain = scores.prior_scores(study, 0.0)
    if gain.low <= 0 and prior.brier.value > 0:
        model, auc = scores.proper_scores(study), scores.ranking(study).auc
        rival = "stating its overall accuracy" if study.data.task == "top-label" else "predicting the class shares"
        text = (
            f"The model is {'no' if gain.value <= 0 else 'not clearly'} better than {rival} for every row "
            f"(Brier score {decimal(model.brier.value)} against {decimal(prior.brier.value)})."
        )
        hint = (
            " It does rank the rows, so recalibrating may make it useful."
            if auc and auc.low > 0.5 and gain.value <= 0
            else ""
        )
        yield Finding("no-better-than-prior", "warn", text + hint, "reliability")


def own_bounds(study: Study) -> Iterator[Finding]:
    data, errors, own = study.data, scores.errors(study), scores.own_intervals(study)
    if own and errors.interval_coverage:
        goal = 1 - study.settings.alpha
        text = f"The file's own bounds cover {share_with_interval(errors.interval_coverage)} of all rows"
        if errors.interval_coverage.high < goal:
            yield Finding(
                "own-bounds-too-narrow", "warn", f"{text}: too narrow for a target of {target(goal)}.", "sets"
            )
        else:
            yield Finding("own-bounds", "info", f"{text}, against a target of {target(goal)}.", "sets")
        if crossed := int(own.is_empty.sum()):
            text = (
                f"In {count(crossed, 'row')} the lower bound is above the upper one: an empty interval, and so a miss."
            )
            yield Finding("crossed-bounds", "warn", text + " Check that the columns are not swapped.", "sets")
    if data.forecast and data.forecast.sigma is not None and (certain := int((data.forecast.sigma == 0).sum())):
        text = (
            f"{count(certain, 'row')} with a spread of zero. The normalised score gives them a single point, "
            "which misses unless it is exact."
        )
        yield Finding("zero-spread", "warn", text, "sets")
    bias = errors.bias
    # The bounds' midpoint is no prediction, and lies off the mean wherever the outcome is skewed.
    is_clear = min(abs(bias.low), abs(bias.high)) > 0.2 * errors.mae.value and bias.low * bias.high > 0
    if data.roles.prediction and is_clear:
        text = f"Predictions run {'high' if bias.value > 0 else 'low'}, by {amount(abs(bias.value))} on average."
        yield Finding("biased-predictions", "warn", text, "sets")
