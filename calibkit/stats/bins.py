"""Probability bins, (lo, hi] with 0 in the first, and the per-bin sums that calibration errors come from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from calibkit.stats.arrays import BLOCK_CELLS, Array, FloatArray, IntArray, blocks
from calibkit.stats.cores import SHARED_BLOCK_CELLS

# A value this close to an edge is on it, so that 1 - 0.7 shares a bin with 0.3.
EDGE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class BinTable:
    """Sums over the rows of each bin, by their mass. Tables with the same bins add."""

    lower: FloatArray
    upper: FloatArray
    rows: Array
    expected: FloatArray
    hits: FloatArray
    # Only with sample weights: for positives and for negatives, each bin's Σ w² and its sampled rows. (2, 2, bins).
    weights: FloatArray | None = None

    def __add__(self, other: "BinTable") -> "BinTable":
        weights = None if self.weights is None or other.weights is None else self.weights + other.weights
        sums = self.rows + other.rows, self.expected + other.expected, self.hits + other.hits
        return BinTable(self.lower, self.upper, *sums, weights)

    def reweighted(self, factor: float) -> "BinTable":
        """With every sample weight multiplied by `factor`."""
        assert self.weights is not None
        weights = self.weights * np.array([factor**2, 1])[:, None]
        return BinTable(self.lower, self.upper, self.rows * factor, self.expected * factor, self.hits * factor, weights)

    def filled(self) -> "BinTable":
        """Without the empty bins."""
        return self._summed(
            lambda values: values[..., self.rows > 0], self.lower[self.rows > 0], self.upper[self.rows > 0]
        )

    def joined(self, starts: IntArray) -> "BinTable":
        """One bin for each run of neighbours."""
        upper = np.maximum.reduceat(self.upper, starts)
        return self._summed(lambda values: np.add.reduceat(values, starts, axis=-1), self.lower[starts], upper)

    def pooled(self, least: int) -> "BinTable":
        """Neighbours joined until each bin has `least` rows, so that a drawn curve is more than noise."""
        starts, sampled = [0], self.sampled
        for position in range(1, len(sampled)):
            if min(sampled[starts[-1] : position].sum(), sampled[position:].sum()) >= least:
                starts.append(position)
        return self.joined(np.array(starts))

    def _summed(self, reduce: Callable[[Array], Array], lower: FloatArray, upper: FloatArray) -> "BinTable":
        weights = None if self.weights is None else reduce(self.weights)
        return BinTable(lower, upper, reduce(self.rows), reduce(self.expected), reduce(self.hits), weights)

    @property
    def sampled(self) -> IntArray:
        """The rows that each bin really has, whatever they weigh."""
        return np.rint(self.rows if self.weights is None else self.weights[:, 1].sum(axis=0)).astype(np.int64)

    @property
    def total(self) -> int:
        return round(float(self.rows.sum()))

    @property
    def predicted(self) -> FloatArray:
        return np.minimum(self.expected / self.rows, 1)

    @property
    def observed(self) -> FloatArray:
        return np.minimum(self.hits / self.rows, 1)

    @property
    def ece(self) -> float:
        return float(np.abs(self.hits - self.expected).sum() / self.total)


def width_index(p: FloatArray, bins: int) -> IntArray:
    # Truncation toward zero sends p = 0, just below 0 after the shift, to the first bin.
    scaled = p * bins
    scaled -= EDGE_TOLERANCE * bins
    return scaled.astype(np.intp)


def mass_edges(p: FloatArray, bins: int, mass: FloatArray | None = None) -> FloatArray:
    """Edges of bins with equal rows, where `mass` sums to the rows. Each edge is a value of p, so ties stay whole."""
    rows = len(p) if mass is None else round(float(mass.sum()))
    size, larger = divmod(rows, bins)
    cuts = np.arange(1, min(bins, rows))
    ranks = cuts * size + np.minimum(cuts, larger)
    if mass is None:
        inner = np.sort(p)[ranks - 1]
    else:
        order = np.argsort(p)
        inner = p[order[np.searchsorted(np.cumsum(mass[order]), ranks * (1 - 1e-12))]]
    return np.concatenate([[0.0], np.unique(inner), [1.0]])


def edge_index(p: FloatArray, edges: FloatArray) -> IntArray:
    return np.searchsorted(edges[1:-1] + EDGE_TOLERANCE, p)


@dataclass(frozen=True)
class Bins:
    """Edges, and the quickest way to find each probability's bin among them."""

    edges: FloatArray
    index_of: Callable[[FloatArray], IntArray]

    @classmethod
    def of_width(cls, bins: int) -> "Bins":
        return cls(np.linspace(0, 1, bins + 1), lambda p: width_index(p, bins))

    @classmethod
    def between(cls, edges: FloatArray) -> "Bins":
        return cls(edges, lambda p: edge_index(p, edges))

    def sums(
        self, p: FloatArray, hit: Array, mass: FloatArray | None = None, weight: FloatArray | None = None
    ) -> BinTable:
        """Every bin, the empty ones too. `mass` is each entry's count times its `weight`."""
        return self.sums_by(None, 1, p, hit, mass, weight)[0]

    def sums_by(
        self,
        level: IntArray | None,
        levels: int,
        p: FloatArray,
        hit: Array,
        mass: FloatArray | None,
        weight: FloatArray | None,
    ) -> list[BinTable]:
        """A table for each level, in one pass."""
        bins = len(self.edges) - 1
        size = levels * bins
        cells, expected = np.zeros(2 * size, dtype=np.int64 if mass is None else float), np.zeros(size)
        weights = np.zeros((2, 2 * size))
        for block in blocks(len(p), cells=SHARED_BLOCK_CELLS) if size < BLOCK_CELLS else [slice(None)]:
            index, part = self.index_of(p[block]), None if mass is None else mass[block]
            if level is not None:
                index += level[block] * bins
            expected += np.bincount(index, p[block] if part is None else p[block] * part, size)
            cell = np.add(index, index, out=index)
            cell += hit[block]
            cells += np.bincount(cell, part, 2 * size)
            if weight is not None and part is not None:
                weights[0] += np.bincount(cell, part * weight[block], 2 * size)
                weights[1] += np.bincount(cell, part / np.maximum(weight[block], 1e-300), 2 * size)
        by_outcome = None if weight is None else np.stack([weights[:, 1::2], weights[:, ::2]])
        rows, hits = cells[::2] + cells[1::2], cells[1::2].astype(float)
        lower, upper = self.edges[:-1], self.edges[1:]
        return [
            BinTable(
                lower, upper, rows[at], expected[at], hits[at], None if by_outcome is None else by_outcome[..., at]
            )
            for at in (slice(start, start + bins) for start in range(0, size, bins))
        ]
