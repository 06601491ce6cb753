"""A later batch of rows: does the audit still speak for it?"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow.compute as pc

from calibkit.audit import conformal
from calibkit.audit.calibration import Verdict, verdict_on
from calibkit.audit.maps import judged_evidence
from calibkit.audit.options import EXCLUSIVE_TASKS
from calibkit.audit.shipping import pipeline
from calibkit.audit.splits import clusters_of, split
from calibkit.audit.study import Study
from calibkit.conformal import shift
from calibkit.conformal.answers import Answer
from calibkit.conformal.coverage_checks import Coverage, judge_coverage
from calibkit.conformal.outliers import Outliers, anomaly_scores, find_outliers
from calibkit.conformal.shift import Feature
from calibkit.core.forecast import Forecast
from calibkit.core.numbers import parse_numbers
from calibkit.core.roles import COLUMN_ROLES
from calibkit.core.splits import one_of_each
from calibkit.core.table import Table, describe_problems
from calibkit.core.text import Levels, as_text
from calibkit.errors import InputError, TooFewRows
from calibkit.metrics.noise import BinEvidence
from calibkit.reading.validation import read_truth
from calibkit.settings import checked_share
from calibkit.stats.arrays import Array, FloatArray, IntArray, top_class
from calibkit.stats.order import weighted_thresholds
from calibkit.stats.streams import sample_rows
from calibkit.stats.testing import holm
from calibkit.wording import listing, quote

LEARNT = "auto"
MAX_FEATURES = 200
MAX_TESTED_ROWS = 50_000
MAX_DETECTOR_ROWS = 2000


@dataclass(frozen=True)
class BatchOptions:
    """`weights` and `outliers` each name a column of both files, or are "auto" to be learnt from the features."""

    weights: str | None = None
    outliers: str | None = None
    features: tuple[str, ...] = ()
    fdr: float = 0.1


@dataclass(frozen=True)
class Shift:
    name: str
    distance: float
    # Corrected for all the columns tested.
    p_value: float


@dataclass(frozen=True)
class Weighting:
    answer: Answer
    effective_rows: float
    calibration_rows: int
    unbounded_share: float


def can_weight(study: Study) -> bool:
    return study.data.task in (*EXCLUSIVE_TASKS, "regression") and not study.settings.condition_on


def batch_of(study: Study, table: Table, options: BatchOptions) -> "Batch":
    """The last batch that was checked is remembered, with all that it has computed."""
    last = study.remember("last batch", dict[str, Batch], keep=1)
    known = last.get("batch")
    if known is None or known.table is not table or (known.options, known.study.settings) != (options, study.settings):
        known = last["batch"] = Batch(study, table, options)
    return known


class Batch:
    def __init__(self, study: Study, table: Table, options: BatchOptions) -> None:
        checked_share("The false-discovery rate", options.fdr)
        self.study, self.table, self.options = study, table, options
        self.pipeline = pipeline(study)
        self._outputs = self.pipeline.read(table)
        self.inputs = self.pipeline.inputs(self._outputs)
        self.answer = self.pipeline.answer(self.inputs, table)
        # Features run over the audited rows and then the new ones.
        self.old = conformal.threshold_rows(study)
        self.new = len(study.data) + np.arange(len(table))

    def columns(self) -> dict[str, Any]:
        added = self.pipeline.columns(self.inputs, self.weighting.answer if self.weighting else self.answer)
        if self.outliers:
            added |= {"outlier_p_value": self.outliers.p_values, "outlier": self.outliers.flagged.astype(np.int8)}
        return added

    @cached_property
    def truth(self) -> tuple[IntArray, Array] | None:
        """The rows that have their label so far, and those labels."""
        roles = self.study.data.roles
        names = [self.table.find(name) for name in roles.columns(("label", "correct"))]
        if None in names or (roles.predicted and not self.table.find(roles.predicted)):
            return None
        blank = [
            pc.equal(pc.utf8_trim_whitespace(as_text(self.table.columns[str(name)])), "").to_numpy() for name in names
        ]
        rows = np.flatnonzero(~np.all(blank, axis=0))
        if not len(rows):
            return None
        labelled = self.table.take(rows)
        y, problems, _ = read_truth(
            labelled, roles.only("task", "classes", "label", "correct", "predicted").spelled_as_in(labelled)
        )
        if problems:
            raise InputError(
                f"{describe_problems(problems, labelled.row_numbers)}\nCorrect those labels, or leave them empty."
            )
        return rows, y

    @cached_property
    def clusters(self) -> IntArray | None:
        column = self.study.data.roles.cluster
        found = self.table.find(column) if column else None
        return None if found is None else Levels.of(self.table.columns[found]).codes

    @cached_property
    def groups(self) -> Levels | None:
        return self.pipeline.group.apply(self.table) if self.pipeline.group else None

    @cached_property
    def coverage(self) -> Coverage | None:
        """Without weights."""
        return self._coverage_of(self.answer)

    @cached_property
    def weighted_coverage(self) -> Coverage | None:
        return self._coverage_of(self.weighting.answer, self.weighting.effective_rows) if self.weighting else None

    def _coverage_of(self, answer: Answer | None, effective_rows: float | None = None) -> Coverage | None:
        if answer is None or self.truth is None or self.pipeline.predictor is None:
            return None
        rows, y = self.truth
        covered, thresholds = answer.take(rows).covered(y), self.pipeline.predictor.thresholds
        if thresholds.by:
            strata = self.groups.take(rows) if self.groups else Levels(self.study.data.classes, y)
            effective_rows = thresholds.effective_rows(strata)
        clusters = None if self.clusters is None else self.clusters[rows]
        return None if np.isnan(covered).all() else judge_coverage(covered, clusters, thresholds, effective_rows)

    @cached_property
    def evidence(self) -> dict[int, BinEvidence] | None:
        if self.truth is None or not self.study.data.classes:
            return None
        rows, y = self.truth
        return judged_evidence(
            self.study, self.inputs.proba[rows], y, None if self.clusters is None else self.clusters[rows]
        )

    @property
    def verdict(self) -> Verdict | None:
        return verdict_on(self.evidence, self.study.settings.tolerance) if self.evidence else None

    @cached_property
    def features(self) -> list[Feature]:
        data, options = self.study.data, self.options
        reserved = {*data.roles.columns(tuple(set(COLUMN_ROLES) - {"group"})), data.given.id}
        reserved |= {data.table.find(name) for name in (options.weights, options.outliers) if name}
        shared = [name for name in data.table.columns if name not in reserved and self.table.find(name)]
        names = [data.table.resolve(name) for name in options.features] or shared[:MAX_FEATURES]
        found = {name: shift.feature_of(name, data.table, self.table) for name in names}
        if options.features and (unusable := [name for name, feature in found.items() if feature is None]):
            raise InputError(f"{listing(unusable)} cannot be a feature: it looks like an id, a date or free text.")
        return list(filter(None, found.values()))

    @cached_property
    def output_features(self) -> list[Feature]:
        data, new = self.study.data, self._outputs
        if data.forecast is not None and new.forecast is not None:
            old, later = _described(data.forecast), _described(new.forecast)
            return [Feature(name, np.concatenate([old[name], later[name]])) for name in old]
        if data.task == "multiclass":
            predicted, confidence = map(np.concatenate, zip(data.top, top_class(new.proba), strict=True))
            return [
                Feature("Confidence", confidence.astype(float), is_probability=True),
                Feature("Predicted class", predicted.astype(float), is_category=True),
            ]
        names = [data.positive or "right"] if data.task != "multilabel" else data.classes[:MAX_FEATURES]
        return [
            Feature(
                f"Probability of {quote(name)}",
                np.concatenate([data.proba[:, k], new.proba[:, k]]),
                is_probability=True,
            )
            for name in names
            for k in [data.classes.index(name)]
        ]

    @cached_property
    def compared_rows(self) -> list[IntArray]:
        """The old and the new rows that are tested for a shift, which takes independent ones."""
        sides = (self.old, clusters_of(self.study, self.old)), (self.new, self.clusters)
        return [self._sample(one_of_each(rows, clusters), MAX_TESTED_ROWS) for rows, clusters in sides]

    @property
    def learnt_from(self) -> list[Feature]:
        """The outputs too, unless features were named: they may be all that shows what the model's inputs did."""
        return self.features if self.options.features else [*self.output_features, *self.features]

    @cached_property
    def shifts(self) -> list[Shift]:
        """The most changed first."""
        if not len(self.old):
            raise TooFewRows("There are no calibration rows to compare the batch with.")
        features = [*self.output_features, *self.features]
        distances, p_values = np.array([feature.difference(*self.compared_rows) for feature in features]).T
        found = [
            Shift(each.name, float(d), float(p)) for each, d, p in zip(features, distances, holm(p_values), strict=True)
        ]
        return sorted(found, key=lambda each: (max(each.p_value, 1e-6), -each.distance))

    @cached_property
    def weighting(self) -> Weighting | None:
        predictor, column = self.pipeline.predictor, self.options.weights
        if column is None:
            return None
        if predictor is None or not can_weight(self.study):
            raise InputError("Weights need sets or intervals with one shared threshold, and no multilabel data.")
        rows = np.concatenate([self.old, self.new])
        if column == LEARNT:
            design = shift.design_matrix(self.learnt_from, rows, rows)
            weights = shift.likelihood_ratios(design, rows >= self.new[0], self.study.settings.seed)
        else:
            weights = self._column(column, least=0)[rows]
        old, new = weights[: len(self.old)], weights[len(self.old) :]
        if not old.any():
            raise InputError("Every calibration row has a weight of 0, so none of them speaks for the batch.")
        limits = weighted_thresholds(conformal.calibration_scores(self.study), old, new, predictor.thresholds.alpha)
        answer = predictor.answer(self.inputs, limits[:, None])
        return Weighting(answer, shift.effective_rows(old), len(old), float(np.isinf(limits).mean()))

    @cached_property
    def outliers(self) -> Outliers | None:
        column = self.options.outliers
        if column is None:
            return None
        everything, clusters = np.arange(len(self.study.data)), self.study.data.clusters
        if column != LEARNT:
            scores = self._column(column)
            return find_outliers(scores[one_of_each(everything, clusters)], scores[self.new], self.options.fdr)
        training = self._sample(split(self.study).test, MAX_DETECTOR_ROWS)
        # A row looks ordinary to a detector that has seen its cluster, and new rows have no such advantage.
        units = everything if clusters is None else clusters
        unseen = np.flatnonzero(~np.isin(units, units[training]))
        clean = self._sample(one_of_each(unseen, clusters_of(self.study, unseen)), MAX_TESTED_ROWS)
        design = shift.design_matrix(self.learnt_from, np.concatenate([training, clean, self.new]), training)
        scores = anomaly_scores(design[: len(training)], design[len(training) :])
        return find_outliers(scores[: len(clean)], scores[len(clean) :], self.options.fdr)

    def _sample(self, rows: IntArray, most: int) -> IntArray:
        return rows[sample_rows(len(rows), most, self.study.settings.seed, "batch sample")]

    def _column(self, name: str, least: float = -np.inf) -> FloatArray:
        """One column of numbers, over the audited rows and then the new ones."""
        parts = []
        for table, which in ((self.study.data.table, "audited file"), (self.table, "new batch")):
            if (found := table.find(name)) is None:
                raise InputError(f"The {which} has no column {quote(name)}. It must stand in both files.")
            numbers = parse_numbers(table, found)
            if problems := numbers.problems(table, found) + table.cell_problem(
                found, "a negative weight", numbers.values < least
            ):
                raise InputError(f"In the {which}: {describe_problems(problems, table.row_numbers)}")
            parts.append(numbers.values)
        return np.concatenate(parts)


def _described(forecast: Forecast) -> dict[str, FloatArray]:
    width = None if forecast.lower is None or forecast.upper is None else forecast.upper - forecast.lower
    found = {"Prediction": forecast.prediction, "Spread": forecast.sigma, "Width of the bounds": width}
    return {name: values for name, values in found.items() if values is not None}
