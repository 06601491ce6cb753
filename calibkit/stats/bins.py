"""Probability bins, (lo, hi] with 0 in the first, and the per-bin sums that calibration errors come from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from calibkit.stats.arrays import Array, FloatArray, IntArray, blocks

# A value this close to an edge is on it, so that 1 - 0.7 shares a bin with 0.3.
EDGE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class BinTable:
    """Sums over the rows of each non-empty bin."""

    lower: FloatArray
    upper: FloatArray
    rows: IntArray
    expected: FloatArray
    hits: FloatArray

    @classmethod
    def from_sums(cls, edges: FloatArray, rows: IntArray, expected: FloatArray, hits: FloatArray) -> "BinTable":
        used = rows > 0
        return cls(edges[:-1][used], edges[1:][used], rows[used], expected[used], hits[used])

    def pooled(self, least: int) -> "BinTable":
        """Neighbours joined until each bin has `least` rows, so that a drawn curve is more than noise."""
        starts, running = [0], np.cumsum(self.rows)
        for position, before in enumerate(running[:-1].tolist(), 1):
            if min(self.rows[starts[-1] : position].sum(), self.total - before) >= least:
                starts.append(position)
        sums = (np.add.reduceat(values, starts) for values in (self.rows, self.expected, self.hits))
        return BinTable(self.lower[starts], np.maximum.reduceat(self.upper, starts), *sums)

    @property
    def total(self) -> int:
        return int(self.rows.sum())

    @property
    def predicted(self) -> FloatArray:
        return np.minimum(self.expected / self.rows, 1)

    @property
    def observed(self) -> FloatArray:
        return self.hits / self.rows

    @property
    def ece(self) -> float:
        return float(np.abs(self.hits - self.expected).sum() / self.total)


def width_index(p: FloatArray, bins: int) -> IntArray:
    # Truncation toward zero sends p = 0, just below 0 after the shift, to the first bin.
    scaled = p * bins
    scaled -= EDGE_TOLERANCE * bins
    return scaled.astype(np.intp)


def mass_edges(p: FloatArray, bins: int) -> FloatArray:
    """Edges of bins with equal rows. Each edge is a value of p, so ties are never split."""
    size, larger = divmod(len(p), bins)
    cuts = np.arange(1, min(bins, len(p)))
    inner = np.unique(np.sort(p)[cuts * size + np.minimum(cuts, larger) - 1])
    return np.concatenate([[0.0], inner, [1.0]])


def edge_index(p: FloatArray, edges: FloatArray) -> IntArray:
    return np.searchsorted(edges[1:-1] + EDGE_TOLERANCE, p)


def bin_table(p: FloatArray, hit: Array, bins: int, binning: str = "width") -> BinTable:
    if binning != "width":
        return edge_table(p, hit, mass_edges(p, bins))
    return _tabulate(p, hit, np.linspace(0, 1, bins + 1), lambda values: width_index(values, bins))


def edge_table(p: FloatArray, hit: Array, edges: FloatArray) -> BinTable:
    return _tabulate(p, hit, edges, lambda values: edge_index(values, edges))


def _tabulate(p: FloatArray, hit: Array, edges: FloatArray, index_of: Callable[[FloatArray], IntArray]) -> BinTable:
    size = len(edges) - 1
    counts, expected = np.zeros(2 * size, dtype=np.int64), np.zeros(size)
    for block in blocks(len(p)):
        index = index_of(p[block])
        expected += np.bincount(index, p[block], size)
        counts += np.bincount(2 * index + hit[block], minlength=2 * size)
    return BinTable.from_sums(edges, counts[::2] + counts[1::2], expected, counts[1::2].astype(float))
