"""Seeded randomness. Each use has its own stream, so no result depends on what ran before it."""

import zlib

import numpy as np

from calibkit.stats.arrays import Array, FloatArray, IntArray
from calibkit.stats.cores import over_blocks

GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


def stream(seed: int, purpose: str) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(purpose.encode())])


def sample_rows(rows: int, most: int, seed: int, purpose: str) -> IntArray:
    """Every row position, or a sorted sample where there are more than `most`."""
    if rows <= most:
        return np.arange(rows)
    return np.sort(stream(seed, purpose).choice(rows, most, replace=False, shuffle=False))


def row_uniforms(values: FloatArray, seed: int) -> FloatArray:
    """A number in [0, 1) that depends only on the seed and the row's own values.

    Part of the export format: docs/export.md specifies it bit for bit.
    """
    rows, width = values.shape
    keys = _mix(np.arange(1, width + 1, dtype=np.uint64) * GOLDEN_GAMMA + np.uint64(seed)) | np.uint64(1)
    uniforms = np.empty(rows)

    def fill(block: slice) -> None:
        # Single precision, so that a last-digit difference between parsers does not change the draw.
        bits = np.abs(values[block], dtype=np.float32, order="C").view(np.uint32)
        uniforms[block] = _mix(np.einsum("ij,j->i", bits, keys)) >> np.uint64(11)

    over_blocks(fill, rows, width)
    return uniforms / 2**53


def _mix(state: Array) -> Array:
    """The SplitMix64 finaliser."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))
