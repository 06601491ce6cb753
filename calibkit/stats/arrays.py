"""Array types, and row-wise operations that are fast on tall, narrow arrays."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
FloatArray = NDArray[np.floating[Any]]
IntArray = NDArray[np.integer[Any]]
BoolArray = NDArray[np.bool_]

PROBABILITY_FLOOR = 1e-15
# A block and its few temporaries stay in a core's own cache.
BLOCK_CELLS = 32_768
# Below this many columns, NumPy's cost for each row outweighs a transposed copy.
NARROW = 48


def blocks(rows: int, width: int = 1, cells: int = BLOCK_CELLS) -> Iterator[slice]:
    step = max(cells // max(width, 1), 16)
    return (slice(start, start + step) for start in range(0, rows, step))


def by_class(block: Array) -> Array:
    """The transpose, laid out so that reducing over its first axis is fast."""
    return np.ascontiguousarray(block.T) if block.shape[1] < NARROW else block.T


def row_sums(values: FloatArray) -> FloatArray:
    # Not BLAS, whose rounding depends on where in the batch a row stands.
    return np.einsum("ij->i", np.ascontiguousarray(values))


def pick(values: Array, columns: IntArray) -> Array:
    """values[i, columns[i]] for every row i."""
    places = np.arange(0, values.size, values.shape[1])
    places += columns
    return np.ascontiguousarray(values).ravel().take(places)


def top_class(proba: FloatArray) -> tuple[IntArray, FloatArray]:
    """Each row's most probable column and its probability. Ties go to the first column."""
    if proba.shape[1] == 2:
        # argmax pays a fixed cost for each row, which two columns do not repay.
        return (proba[:, 1] > proba[:, 0]).astype(np.intp), np.maximum(proba[:, 0], proba[:, 1], dtype=float)
    column, highest = np.empty(len(proba), dtype=np.intp), np.empty(len(proba))
    # In blocks, because argmax first copies an array that is read-only.
    for block in blocks(len(proba), proba.shape[1] // 2):
        column[block] = proba[block].argmax(axis=1)
        highest[block] = pick(proba[block], column[block])
    return column, highest


def softmax(logits: FloatArray) -> FloatArray:
    weights = logits - top_class(logits)[1][:, None]
    np.exp(weights, out=weights)
    weights /= row_sums(weights)[:, None]
    return weights


def sigmoid(logit: FloatArray) -> FloatArray:
    return 1 / (1 + np.exp(-np.maximum(logit, -700)))


def log_odds(p: FloatArray) -> FloatArray:
    return np.log(np.maximum(p, PROBABILITY_FLOOR) / np.maximum(1 - p, PROBABILITY_FLOOR))


def two_columns(p: FloatArray, positive: int = 1) -> FloatArray:
    both = np.empty((len(p), 2))
    both[:, positive] = p
    np.subtract(1, p, out=both[:, 1 - positive])
    return both


def normalise_rows(weights: FloatArray) -> FloatArray:
    """Rows rescaled to sum to 1. An all-zero row becomes uniform."""
    weights = np.where((row_sums(weights) > 0)[:, None], weights, 1.0)
    return weights / row_sums(weights)[:, None]


def members_of(codes: IntArray, size: int) -> list[IntArray]:
    """For each code from 0 to size − 1, the positions that hold it."""
    # On 16-bit keys, NumPy's stable sort is a radix sort.
    order = np.argsort(codes.astype(np.uint16) if size < 2**16 else codes, kind="stable")
    return np.split(order, np.cumsum(np.bincount(codes, minlength=size))[:-1])
