"""The three expected calibration errors, from per-bin sums."""

import numpy as np

from calibkit.stats.arrays import Array, FloatArray, IntArray, blocks, by_class, pick
from calibkit.stats.bins import BinTable, bin_table, width_index


def binary_ece(p: FloatArray, hit: Array, bins: int, binning: str) -> float:
    """Σ over bins of (rows in bin / rows) × |share positive − mean probability|."""
    if binning != "width":
        return bin_table(p, hit, bins, binning).ece
    gaps = np.zeros(bins)
    for block in blocks(len(p)):
        gaps += np.bincount(width_index(p[block], bins), hit[block] - p[block], bins)
    return float(np.abs(gaps).sum() / len(p))


def confidence_ece(proba: FloatArray, y: IntArray, bins: int, binning: str) -> float:
    """The binary ECE of the top probability against "the top class is right" (Guo et al., 2017)."""
    confidence, right = np.empty(len(y)), np.empty(len(y), dtype=bool)
    for block in blocks(len(y), proba.shape[1]):
        values = by_class(proba[block])
        highest = values.max(axis=0, out=confidence[block])
        # Only ties need argmax, which is far slower on short rows.
        if np.count_nonzero(values == highest) > len(highest):
            right[block] = proba[block].argmax(axis=1) == y[block]
        else:
            right[block] = pick(proba[block], y[block]) == highest
    return binary_ece(confidence, right, bins, binning)


def classwise_ece(proba: FloatArray, y: IntArray, bins: int, binning: str) -> float:
    """The mean over all classes of the one-vs-rest binary ECE (Kull et al., 2019)."""
    if binning != "width":
        return float(np.mean([table.ece for table in class_tables(proba, y, bins, binning)]))
    gaps = _hits(proba, y, bins) - _sums(proba, bins, count_rows=False)[1]
    return float(np.abs(gaps).sum() / proba.size)


def class_tables(proba: FloatArray, y: Array, bins: int, binning: str) -> list[BinTable]:
    """`y` holds class positions, or a 0/1 column for each label."""
    if binning != "width" or y.ndim == 2:
        return [
            bin_table(np.ascontiguousarray(proba[:, k]), y[:, k] == 1 if y.ndim == 2 else y == k, bins, binning)
            for k in range(proba.shape[1])
        ]
    edges = np.linspace(0, 1, bins + 1)
    sums = zip(*_sums(proba, bins, count_rows=True), _hits(proba, y, bins).astype(float), strict=True)
    return [BinTable.from_sums(edges, *each) for each in sums]


def _sums(proba: FloatArray, bins: int, count_rows: bool) -> tuple[IntArray, FloatArray]:
    """Rows and summed probabilities for each class and bin, in one pass over the matrix as it lies in memory."""
    classes = proba.shape[1]
    rows, expected = np.zeros(classes * bins, dtype=np.int64), np.zeros(classes * bins)
    offsets = np.arange(0)
    for block in blocks(len(proba), classes):
        flat = proba[block].ravel()
        if len(offsets) != len(flat):
            offsets = np.tile(np.arange(classes) * bins, len(flat) // classes)
        index = width_index(flat, bins)
        index += offsets
        expected += np.bincount(index, flat, len(expected))
        if count_rows:
            rows += np.bincount(index, minlength=len(rows))
    return rows.reshape(classes, bins), expected.reshape(classes, bins)


def _hits(proba: FloatArray, y: IntArray, bins: int) -> IntArray:
    index = width_index(pick(proba, y), bins) + y * bins
    return np.bincount(index, minlength=proba.shape[1] * bins).reshape(-1, bins)
