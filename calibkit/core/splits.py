"""Disjoint sets of rows for fitting, calibrating and testing."""

from dataclasses import dataclass

import numpy as np

from calibkit.stats.arrays import IntArray

PARTS = ("fit", "calibration", "test")


@dataclass(frozen=True)
class Split:
    """Row positions, in the file's order."""

    fit: IntArray
    calibration: IntArray
    test: IntArray


def deal(rows: IntArray, parts: int, clusters: IntArray | None, rng: np.random.Generator) -> list[IntArray]:
    """`rows` dealt at random into equal parts. Rows of one cluster stay together."""
    if clusters is None:
        part = rng.permutation(len(rows)) % parts
    else:
        names, member = np.unique(clusters[rows], return_inverse=True)
        part = (rng.permutation(len(names)) % parts)[member]
    return [rows[part == index] for index in range(parts)]


def one_of_each(rows: IntArray, clusters: IntArray | None) -> IntArray:
    """The first row of each cluster, for a test that needs independent rows."""
    return rows if clusters is None else rows[np.sort(np.unique(clusters, return_index=True)[1])]
