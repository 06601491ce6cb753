"""A fitted map for any number of classes: binary maps reach K classes through a reduction."""

from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from calibkit.core.array_checks import checked_like
from calibkit.errors import InputError
from calibkit.maps.base import Map
from calibkit.maps.registry import MAPS, NONE
from calibkit.stats.arrays import PROBABILITY_FLOOR, Array, FloatArray, blocks, normalise_rows, two_columns

MAX_PAIRED_CLASSES = 30


@dataclass(frozen=True, eq=False)
class Calibrator:
    """`reduction` is joint, binary, per-label, one-vs-rest or one-vs-one."""

    name: str
    reduction: str
    classes: tuple[str, ...]
    parts: tuple[Map, ...] = ()
    positive: int = 1

    def apply(self, proba: Any) -> FloatArray:
        """Calibrated probabilities, in the shape and column order given."""
        values, order = checked_like(proba, self.classes)
        if values.ndim == 1:
            is_direct = self.reduction == "binary" and self.positive == 1
            return self.parts[0].apply(values) if is_direct else self.transform(two_columns(values))[:, 1].copy()
        mapped = self.transform(values) if self.parts else values.copy()
        return mapped if order is None else mapped[:, np.argsort(order)]

    def transform(self, proba: FloatArray) -> FloatArray:
        """For validated (n, K) probabilities."""
        if not self.parts:
            return proba
        mapped = np.empty(proba.shape)
        for block in blocks(len(proba), proba.shape[1] if self.reduction == "joint" else 2):
            mapped[block] = self._transform(proba[block])
        return mapped

    def _transform(self, proba: FloatArray) -> FloatArray:
        if self.reduction == "binary":
            return two_columns(self.parts[0].apply(proba[:, self.positive]), self.positive)
        if self.reduction == "joint":
            return self.parts[0].apply(proba)
        if self.reduction == "one-vs-one":
            return self._coupled(proba)
        each = np.column_stack([apply_to_one(part, proba[:, k]) for k, part in enumerate(self.parts)])
        return each if self.reduction == "per-label" else normalise_rows(each)

    def _coupled(self, proba: FloatArray) -> FloatArray:
        """Pairwise coupling after Price et al. (1995): 1 / pᵢ = Σⱼ 1 / rᵢⱼ − (K − 2)."""
        inverse = np.ones(proba.shape)
        for part, (i, j) in zip(self.parts, combinations(range(proba.shape[1]), 2), strict=True):
            wins = np.clip(part.apply(_pair_share(proba, i, j)), PROBABILITY_FLOOR, 1 - PROBABILITY_FLOOR)
            inverse[:, i] += (1 - wins) / wins
            inverse[:, j] += wins / (1 - wins)
        return normalise_rows(1 / inverse)


def fit_calibrator(
    name: str, proba: FloatArray, y: Array, classes: tuple[str, ...], *, positive: int = 1, multiclass: str, bins: int
) -> Calibrator:
    """`proba` is (n,) for the positive class or (n, K). `y` holds class positions, or a 0/1 column for each label."""
    if name == NONE:
        return Calibrator(name, "joint", classes)
    kind = MAPS[name]
    if y.ndim == 2:
        parts = [_fit_to_one(kind, proba[:, k], y[:, k], bins) for k in range(len(classes))]
        return Calibrator(name, "per-label", classes, tuple(parts))
    if len(classes) > (most := class_limit(kind, multiclass)):
        raise InputError(f"{kind.title} takes at most {most} classes here, not {len(classes):,}. Try temperature.")
    if kind.joint:
        return Calibrator(
            name, "joint", classes, (kind.fit(two_columns(proba) if proba.ndim == 1 else proba, y, bins),)
        )
    if len(classes) == 2:
        part = _fit_to_one(kind, proba if proba.ndim == 1 else proba[:, positive], y == positive, bins)
        return Calibrator(name, "binary", classes, (part,), positive)
    if multiclass == "one-vs-rest":
        parts = [_fit_to_one(kind, proba[:, k], y == k, bins) for k in range(len(classes))]
    else:
        parts = [_fit_to_pair(kind, proba, y, i, j, bins) for i, j in combinations(range(len(classes)), 2)]
    return Calibrator(name, multiclass, classes, tuple(parts))


def class_limit(kind: type[Map], multiclass: str) -> int:
    return MAX_PAIRED_CLASSES if multiclass == "one-vs-one" and not kind.joint else kind.max_classes


def apply_to_one(part: Map, p: FloatArray) -> FloatArray:
    return part.apply(two_columns(p))[:, 1] if part.joint else part.apply(p)


def _fit_to_one(kind: type[Map], p: FloatArray, hit: Array, bins: int) -> Map:
    return (
        kind.fit(two_columns(p), hit.astype(np.intp), bins)
        if kind.joint
        else kind.fit(np.ascontiguousarray(p), hit, bins)
    )


def _fit_to_pair(kind: type[Map], proba: FloatArray, y: Array, i: int, j: int, bins: int) -> Map:
    rows = (y == i) | (y == j)
    if not rows.any():
        # Neither class occurs, so nothing tells them apart.
        return kind.fit(np.array([0.5, 0.5]), np.array([False, True]), bins)
    return kind.fit(_pair_share(proba[rows], i, j), y[rows] == i, bins)


def _pair_share(proba: FloatArray, i: int, j: int) -> FloatArray:
    total = proba[:, i] + proba[:, j]
    return np.divide(proba[:, i], total, out=np.full(len(proba), 0.5), where=total > 0)
