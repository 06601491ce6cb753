"""Proper scores, accuracy, AUC, and the Brier score's decomposition."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibkit.stats.arrays import PROBABILITY_FLOOR, Array, FloatArray, pick
from calibkit.stats.intervals import Estimate, Z
from calibkit.stats.ranked import Ranked, isotonic_blocks


@dataclass(frozen=True)
class Decomposition:
    """Brier score = miscalibration − discrimination + uncertainty (Dimitriadis, Gneiting and Jordan, 2021)."""

    miscalibration: float
    discrimination: float
    uncertainty: float


def chance_of_truth(proba: FloatArray, y: Array) -> FloatArray:
    return np.where(y == 1, proba, 1 - proba) if y.ndim == 2 else pick(proba, y)


def row_log_loss(proba: FloatArray, y: Array) -> FloatArray:
    """For multilabel data, the mean over labels."""
    loss = 0.0 - np.log(np.maximum(chance_of_truth(proba, y), PROBABILITY_FLOOR))
    return loss.mean(axis=1) if y.ndim == 2 else loss


def row_brier(proba: FloatArray, y: Array) -> FloatArray:
    """(p − y)² for two classes, summed over classes for more, and the mean over labels for multilabel data."""
    if y.ndim == 2:
        return ((proba - y) ** 2).mean(axis=1)
    if proba.shape[1] == 2:
        return (1 - pick(proba, y)) ** 2
    return np.maximum(np.einsum("ij,ij->i", proba, proba) - 2 * pick(proba, y) + 1, 0)


def decisions(proba: FloatArray, task: str) -> Array:
    """What the model would answer. Top-label data has answered already, so it always claims to be right."""
    if task == "multilabel":
        return proba > 0.5
    return np.ones(len(proba), dtype=np.intp) if task == "top-label" else proba.argmax(axis=1)


def row_accuracy(proba: FloatArray, y: Array, task: str) -> FloatArray:
    right = decisions(proba, task) == y
    return right.mean(axis=1) if y.ndim == 2 else right.astype(float)


def class_prior(y: Array, classes: int, smoothing: float = 0.0) -> FloatArray:
    """The maximum-likelihood class shares, or with `smoothing` the mean under a symmetric Dirichlet prior."""
    if y.ndim == 2:
        return (y.sum(axis=0) + smoothing) / (len(y) + 2 * smoothing)
    return (np.bincount(y, minlength=classes) + smoothing) / (len(y) + classes * smoothing)


def auc(ranked: Ranked, inflation: float = 1.0) -> Estimate | None:
    """The chance that a positive row outscores a negative one. None if either kind is absent."""
    # Negatives between two positives all fare alike, so only the values that have a positive are visited.
    at = np.flatnonzero(ranked.hits != 0)
    hits, positives = ranked.hits[at].astype(float), float(ranked.hits.sum())
    negatives = float(ranked.rows.sum()) - positives
    if not positives or not negatives:
        return None
    tied, negatives_up_to = ranked.rows[at] - hits, np.cumsum(ranked.rows)[at] - np.cumsum(hits)
    beats = (negatives_up_to - tied / 2) / negatives
    value = float(hits @ beats / positives)
    above, just_below = 1 - np.cumsum(hits) / positives, np.diff(negatives_up_to, prepend=0) - tied
    spread_of_negatives = (
        just_below @ (above + hits / positives - value) ** 2
        + tied @ (above + hits / positives / 2 - value) ** 2
        + (negatives - negatives_up_to[-1]) * value**2
    )
    # DeLong's variance, which vanishes at a perfect score; hence one row's worth of doubt at the least.
    variance = hits @ (beats - value) ** 2 / positives**2 + spread_of_negatives / negatives**2
    margin = max(Z * math.sqrt(variance * inflation), 1 / min(positives, negatives))
    return Estimate(value, max(value - margin, 0.0), min(value + margin, 1.0))


def macro_average(estimates: Sequence[Estimate | None]) -> Estimate | None:
    """Averaging the bounds too is safe however the classes depend on each other."""
    known = [(each.value, each.low, each.high) for each in estimates if each is not None]
    return Estimate(*np.mean(known, axis=0).tolist()) if known else None


def decompose(ranked: Ranked) -> Decomposition:
    rows, share = ranked.rows.sum(), ranked.hits.sum() / ranked.rows.sum()
    blocks = isotonic_blocks(ranked)
    brier = ((ranked.rows * ranked.values - 2 * ranked.hits) @ ranked.values + ranked.hits.sum()) / rows
    recalibrated = blocks.hits @ (1 - blocks.hits / blocks.rows) / rows
    uncertainty = share * (1 - share)
    return Decomposition(
        max(float(brier - recalibrated), 0.0), max(float(uncertainty - recalibrated), 0.0), float(uncertainty)
    )
