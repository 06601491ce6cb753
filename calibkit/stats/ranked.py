"""Scores in order with ties pooled: the input of AUC, isotonic regression, Venn-Abers and MMCE."""

from dataclasses import dataclass, replace

import numpy as np
import scipy

from calibkit.stats.arrays import Array, FloatArray, IntArray


@dataclass(frozen=True)
class Ranked:
    """Ascending values, each with its rows and how many of them are positive."""

    values: FloatArray
    rows: Array
    hits: Array
    # Only from rows with a mass: each one's position among the values, or 0 where its mass is 0.
    places: IntArray | None = None


def rank(p: FloatArray, hit: Array, mass: FloatArray | None = None) -> Ranked:
    if mass is not None:
        return _rank_by_mass(p, hit, mass)
    # Non-negative floats order like their bits. The label rides in the lowest bit, which saves an argsort.
    keys = np.asarray(p, dtype=np.float64).view(np.uint64) << np.uint64(1)
    keys |= hit.astype(np.uint8)
    keys.sort()
    hits = (keys & np.uint64(1)).view(np.int64)
    keys >>= np.uint64(1)
    values = keys.view(np.float64)
    is_new = values[1:] != values[:-1]
    if is_new.all():
        return Ranked(values, np.ones(len(p), dtype=np.int64), hits)
    starts = np.concatenate([[0], np.flatnonzero(is_new) + 1])
    return Ranked(values[starts], np.diff(starts, append=len(p)), np.add.reduceat(hits, starts))


def _rank_by_mass(p: FloatArray, hit: Array, mass: FloatArray) -> Ranked:
    order = np.argsort(p)
    if not mass.all():
        order = order[mass[order] > 0]
    values, rows = p[order], mass[order]
    is_new = np.append(True, values[1:] != values[:-1])
    places = np.zeros(len(p), dtype=np.intp)
    places[order] = np.cumsum(is_new) - 1
    ranked = Ranked(values, rows, rows * hit[order])
    return replace(ranked if is_new.all() else _pool(ranked, np.flatnonzero(is_new)), places=places)


def isotonic_blocks(ranked: Ranked) -> Ranked:
    """The flat stretches of the least-squares non-decreasing fit, each under its lowest value."""
    # The fit can only step up where the share of positives does, so the solver needs only those places.
    rises = (ranked.hits[1:] > 0) & (ranked.hits[:-1] < ranked.rows[:-1])
    pooled = _pool(ranked, np.concatenate([[0], np.flatnonzero(rises) + 1]))
    return _pool(pooled, scipy.optimize.isotonic_regression(pooled.hits / pooled.rows, weights=pooled.rows).blocks[:-1])


def _pool(ranked: Ranked, starts: IntArray) -> Ranked:
    return Ranked(ranked.values[starts], np.add.reduceat(ranked.rows, starts), np.add.reduceat(ranked.hits, starts))
