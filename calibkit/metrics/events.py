"""Every notion of calibration compares one probability with whether one thing happened."""

from dataclasses import dataclass

import numpy as np

from calibkit.core.predictions import Predictions
from calibkit.metrics.ece import class_tables
from calibkit.metrics.noise import BinEvidence
from calibkit.stats.arrays import Array, BoolArray, FloatArray, IntArray, top_class
from calibkit.stats.bins import BinTable, bin_table, edge_index
from calibkit.stats.intervals import design_effect

CONFIDENCE = -1


@dataclass(frozen=True)
class Event:
    p: FloatArray
    hit: BoolArray
    clusters: IntArray | None = None

    def take(self, rows: IntArray) -> "Event":
        return Event(self.p[rows], self.hit[rows], None if self.clusters is None else self.clusters[rows])

    def evidence(self, bins: int, binning: str) -> BinEvidence:
        table = bin_table(self.p, self.hit, bins, binning)
        return BinEvidence(table, self._inflation(table))

    def _inflation(self, table: BinTable) -> float:
        """By how much rows that share a cluster inflate the variance of the bins' gaps."""
        if self.clusters is None:
            return 1.0
        index = edge_index(self.p, np.append(0, table.upper))
        residuals = self.hit - self.p - (table.observed - table.predicted)[index]
        within_bins = np.unique(self.clusters.astype(np.int64) * len(table.rows) + index, return_inverse=True)[1]
        return max(design_effect(residuals, self.clusters), design_effect(residuals, within_bins))


def event_of(data: Predictions, view: int) -> Event:
    """`view` is a class's position, or CONFIDENCE for "the top class is right"."""
    if view == CONFIDENCE:
        predicted, confidence = data.top
        return Event(confidence, predicted == data.y, data.clusters)
    return event_in(data.task, data.proba, data.y, view, data.clusters)


def event_in(task: str, proba: FloatArray, y: Array, view: int, clusters: IntArray | None) -> Event:
    if view == CONFIDENCE and task != "top-label":
        predicted, confidence = top_class(proba)
        return Event(confidence, predicted == y, clusters)
    column = 1 if task == "top-label" else view
    return Event(np.ascontiguousarray(proba[:, column]), y[:, column] == 1 if y.ndim == 2 else y == column, clusters)


def class_evidence_in(
    task: str, proba: FloatArray, y: Array, clusters: IntArray | None, bins: int, binning: str
) -> list[BinEvidence]:
    if clusters is None:
        return [BinEvidence(table) for table in class_tables(proba, y, bins, binning)]
    return [event_in(task, proba, y, view, clusters).evidence(bins, binning) for view in range(proba.shape[1])]


def judged_views(data: Predictions) -> list[int]:
    """What the verdict is about: the positive class, each label of multilabel data, or else the confidence."""
    if data.task == "multilabel":
        return list(range(len(data.classes)))
    return [data.classes.index(data.positive)] if data.positive is not None else [CONFIDENCE]
