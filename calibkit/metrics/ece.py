"""The three expected calibration errors in bins of equal width, each in one pass over the rows."""

import numpy as np

from calibkit.core.events import Event
from calibkit.core.rows import Rows
from calibkit.stats.arrays import Array, FloatArray, blocks, by_class, pick
from calibkit.stats.bins import BinTable, width_index


def binary_ece(event: Event, bins: int) -> float:
    """Σ over bins of (rows in bin / rows) × |share positive − mean probability|."""
    p, mass, gaps = event.p, event.sampling.mass, np.zeros(bins)
    for block in blocks(len(p)):
        residuals = event.hit[block] - p[block]
        gaps += np.bincount(width_index(p[block], bins), residuals if mass is None else residuals * mass[block], bins)
    return float(np.abs(gaps).sum() / event.sampling.rows)


def confidence_event(rows: Rows) -> Event:
    """The top probability against "the top class is right" (Guo et al., 2017), without finding the top class."""
    proba, y = rows.proba, rows.y
    confidence, right = np.empty(len(y)), np.empty(len(y), dtype=bool)
    for block in blocks(len(y), proba.shape[1]):
        values = by_class(proba[block])
        highest = values.max(axis=0, out=confidence[block])
        # Only ties need argmax, which is far slower on short rows.
        if np.count_nonzero(values == highest) > len(highest):
            right[block] = proba[block].argmax(axis=1) == y[block]
        else:
            right[block] = pick(proba[block], y[block]) == highest
    return Event(confidence, right, rows.sampling)


def classwise_ece(rows: Rows, bins: int) -> float:
    """The mean over all classes of the one-vs-rest binary ECE (Kull et al., 2019)."""
    gaps = _hits(rows, bins) - _sums(rows, bins, count_rows=False)[1]
    return float(np.abs(gaps).sum() / (rows.sampling.rows * rows.proba.shape[1]))


def class_tables(rows: Rows, bins: int) -> list[BinTable]:
    edges = np.linspace(0, 1, bins + 1)
    sums = zip(*_sums(rows, bins, count_rows=True), _hits(rows, bins).astype(float), strict=True)
    return [BinTable(edges[:-1], edges[1:], *each).filled() for each in sums]


def _sums(rows: Rows, bins: int, count_rows: bool) -> tuple[Array, FloatArray]:
    """Rows and summed probabilities for each class and bin, in one pass over the matrix as it lies in memory."""
    proba, mass, classes = rows.proba, rows.sampling.mass, rows.proba.shape[1]
    counts, expected = np.zeros(classes * bins, dtype=np.int64 if mass is None else float), np.zeros(classes * bins)
    offsets = np.arange(0)
    for block in blocks(len(proba), classes):
        flat, part = proba[block].ravel(), None if mass is None else mass[block].repeat(classes)
        if len(offsets) != len(flat):
            offsets = np.tile(np.arange(classes) * bins, len(flat) // classes)
        index = width_index(flat, bins)
        index += offsets
        expected += np.bincount(index, flat if part is None else flat * part, len(expected))
        if count_rows:
            counts += np.bincount(index, part, len(counts))
    return counts.reshape(classes, bins), expected.reshape(classes, bins)


def _hits(rows: Rows, bins: int) -> Array:
    index = width_index(pick(rows.proba, rows.y), bins) + rows.y * bins
    return np.bincount(index, rows.sampling.mass, rows.proba.shape[1] * bins).reshape(-1, bins)
