"""Scores in order with ties pooled: the input of AUC, isotonic regression, Venn-Abers and MMCE."""

from dataclasses import dataclass, replace

import numpy as np

from calibkit.stats.arrays import Array, FloatArray, IntArray
from calibkit.stats.cores import sort_in_place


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
    sort_in_place(keys)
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
    # The fit can only step up where a value with a negative is followed by one with a positive.
    rises = (ranked.hits[1:] > 0) & (ranked.hits[:-1] < ranked.rows[:-1])
    # Pool adjacent violators (Ayer et al., 1955): all of them at once, for as long as that gets far.
    while True:
        before, ranked = len(ranked.values), _pool(ranked, np.flatnonzero(np.append(True, rises)))
        shares = ranked.hits / ranked.rows
        if (rises := shares[1:] > shares[:-1]).all():
            return ranked
        if np.count_nonzero(rises) > 0.9 * len(rises) and len(rises) > 0.9 * before:
            return _pool(ranked, _block_starts(ranked))


def _block_starts(ranked: Ranked) -> IntArray:
    """Pool adjacent violators one by one, which takes linear time however they lie."""
    blocks: list[tuple[int, float, float]] = []
    for start, (rows, hits) in enumerate(zip(ranked.rows.tolist(), ranked.hits.tolist(), strict=True)):
        while blocks and blocks[-1][2] / blocks[-1][1] >= hits / rows:
            start, earlier_rows, earlier_hits = blocks.pop()
            rows, hits = rows + earlier_rows, hits + earlier_hits
        blocks.append((start, rows, hits))
    return np.array([start for start, _, _ in blocks])


def _pool(ranked: Ranked, starts: IntArray) -> Ranked:
    return Ranked(ranked.values[starts], _run_sums(ranked.rows, starts), _run_sums(ranked.hits, starts))


def _run_sums(values: Array, starts: IntArray) -> Array:
    # A running total is far quicker on short runs, and exact only for whole numbers.
    if values.dtype.kind == "f":
        return np.add.reduceat(values, starts)
    totals = np.cumsum(values)
    return np.diff(totals[starts[1:] - 1], prepend=0, append=totals[-1])
