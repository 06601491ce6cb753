"""The comparison of maps, and the map that is shipped."""

from dataclasses import dataclass

import numpy as np

from calibkit.audit.calibration import Verdict, verdict_on
from calibkit.audit.splits import clusters_of, split
from calibkit.audit.study import Study, lazy, unless_too_few
from calibkit.errors import TooFewRows
from calibkit.maps.calibrator import Calibrator, fit_calibrator
from calibkit.maps.comparison import HeldOut, Trial, candidates, cross_validate, recommend, set_up_trial
from calibkit.maps.registry import AUTO, MAPS, NONE, PRIOR, map_title
from calibkit.metrics.events import class_evidence_in, event_in, judged_views
from calibkit.metrics.noise import BinEvidence, Ece, fails, mean_estimate
from calibkit.metrics.subgroups import RankedGroup, group_evidence, rank_groups
from calibkit.settings import DEFAULTS
from calibkit.stats.arrays import Array, FloatArray, IntArray


@dataclass(frozen=True)
class Comparison:
    results: dict[str, HeldOut]
    recommended: str
    skipped: list[str]
    rows: int
    is_sample: bool


@dataclass(frozen=True)
class Mapped:
    verdict: Verdict
    rows: int
    failing_classes: list[str]
    failing_groups: list[RankedGroup]

    @property
    def outcome(self) -> str:
        return "fail" if self.failing_classes or self.failing_groups else self.verdict.outcome


def fit_on(study: Study, name: str, proba: FloatArray, y: Array) -> Calibrator:
    data, kind = study.data, MAPS.get(name)
    # Settings are read only where they matter, so that changing them refits nothing else.
    bins = study.settings.bins if kind and kind.uses_bins else DEFAULTS.bins
    reduced = kind and not kind.joint and data.task == "multiclass"
    multiclass = study.settings.multiclass if reduced else DEFAULTS.multiclass
    positive = 1 if data.positive is None else data.classes.index(data.positive)
    return fit_calibrator(name, proba, y, data.classes, positive=positive, multiclass=multiclass, bins=bins)


@lazy(keep=1)
def trial(study: Study, fit_rows_only: bool) -> Trial:
    data = study.data
    rows = split(study).fit if fit_rows_only else np.arange(len(data))
    return set_up_trial(data.task, data.proba, data.y, data.clusters, rows, study.settings.seed)


@lazy(keep=1)
def held_out(study: Study, name: str, fit_rows_only: bool) -> HeldOut:
    return cross_validate(trial(study, fit_rows_only), name, lambda proba, y: fit_on(study, name, proba, y))


def comparison(study: Study, fit_rows_only: bool = False) -> Comparison:
    rows = trial(study, fit_rows_only)
    names, skipped = candidates(study.data.task, len(study.data.classes), study.settings.multiclass)
    names = [NONE, *names, PRIOR]
    results = {}
    for position, name in enumerate(names):
        study.progress(position / len(names), f"Cross-validating: {map_title(name)}")
        results[name] = held_out(study, name, fit_rows_only)
    return Comparison(results, recommend(results, rows.clusters), skipped, len(rows.y), rows.is_sample)


def unused_recommendation(study: Study) -> str | None:
    """The recommended map, unless it is the one that would be shipped."""
    compared = unless_too_few(comparison, study) if study.data.classes else None
    shipped = unless_too_few(shipped_map, study)
    return compared.recommended if compared and compared.recommended not in (NONE, shipped and shipped.name) else None


def judged_evidence(study: Study, proba: FloatArray, y: Array, clusters: IntArray | None) -> dict[int, BinEvidence]:
    data, settings = study.data, study.settings
    return {
        view: event_in(data.task, proba, y, view, clusters).evidence(settings.bins, settings.binning)
        for view in judged_views(data)
    }


@lazy(keep=2)
def held_out_evidence(study: Study, name: str) -> dict[int, BinEvidence]:
    rows = trial(study, False)
    return judged_evidence(study, held_out(study, name, False).proba, rows.y, rows.clusters)


def held_out_ece(study: Study, name: str) -> Ece:
    """The ECE that the verdict judges. For multilabel data, its mean over the labels."""
    found = list(held_out_evidence(study, name).values())
    return found[0].estimate if len(found) == 1 else mean_estimate(found)


@lazy(keep=2)
def shipped_map(study: Study) -> Calibrator:
    """Chosen and fitted on the fit rows alone, so that it owes nothing to the rows that set the threshold."""
    data, name = study.data, study.settings.map
    if name == AUTO:
        chosen = unless_too_few(lambda each: comparison(each, fit_rows_only=True), study)
        name = chosen.recommended if chosen else NONE
    if name == NONE:
        return Calibrator(NONE, "joint", data.classes)
    rows = split(study).fit
    if not len(rows):
        raise TooFewRows("There are no rows to fit the map on.")
    study.progress(0.5, f"Fitting: {map_title(name)}")
    return fit_on(study, name, data.proba[rows], data.y[rows])


@lazy(keep=1)
def calibrated(study: Study, part: str) -> FloatArray:
    return shipped_map(study).transform(study.data.proba.take(getattr(split(study), part), axis=0))


@lazy()
def after_map(study: Study) -> Mapped | None:
    """Every check that can fail the raw model, run again on all the rows that the shipped map never saw."""
    if not shipped_map(study).parts:
        return None
    data, settings = study.data, study.settings
    rows = np.concatenate([split(study).calibration, split(study).test])
    if not len(rows):
        raise TooFewRows("There are no rows left to judge the map on.")
    proba = np.concatenate([calibrated(study, "calibration"), calibrated(study, "test")])
    y, clusters, binning = data.y[rows], clusters_of(study, rows), (settings.bins, settings.binning)
    classes = class_evidence_in(data.task, proba, y, clusters, *binning) if data.task == "multiclass" else []
    groups = [
        group
        for column in data.roles.group
        for view in judged_views(data)
        for event in [event_in(data.task, proba, y, view, clusters)]
        for group in group_evidence(column, data.groups(column).take(rows), view, event, *binning)
    ]
    return Mapped(
        verdict_on(judged_evidence(study, proba, y, clusters), settings.tolerance),
        len(rows),
        [data.classes[k] for k, each in enumerate(classes) if fails(each, settings.tolerance, len(classes))],
        [group for group in rank_groups(groups, settings.tolerance) if group.verdict == "fail"],
    )


@lazy()
def illustrative_map(study: Study, name: str) -> Calibrator:
    """For the picture of a map's shape: the shipped one if it is this map, else a fit on the compared rows."""
    if study.settings.map != NONE and shipped_map(study).name == name:
        return shipped_map(study)
    return fit_on(study, name, trial(study, False).proba, trial(study, False).y)
