import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import calibkit as ck
from calibkit.metrics.binning import bin_table
from tests.support import event


@given(st.lists(st.tuples(st.integers(0, 100), st.booleans()), min_size=1, max_size=40), st.integers(1, 100))
def test_ece_equals_exact_arithmetic_on_values_that_sit_on_edges(rows, bins):
    gaps = [Fraction(0)] * bins
    for percent, hit in rows:
        p = Fraction(percent, 100)
        gaps[max(math.ceil(p * bins) - 1, 0)] += hit - p
    y, p = [int(hit) for _, hit in rows], np.array([percent / 100 for percent, _ in rows])
    expected = float(sum(map(abs, gaps)) / len(rows))
    assert ck.binary_ece(y, p, bins) == pytest.approx(expected, abs=1e-12)
    assert bin_table(event(1 - (1 - p), y), bins).ece == pytest.approx(expected, abs=1e-12)


@given(st.lists(st.integers(0, 6), min_size=1, max_size=60), st.integers(1, 20))
def test_equal_mass_bins_never_split_ties(sixths, bins):
    p = np.array(sixths) / 6
    table = bin_table(event(p, 0 * p), bins, "mass")
    assert set(np.cumsum(table.rows)) <= set(np.cumsum(np.unique(p, return_counts=True)[1]))
    assert table.total == len(p)


def test_equal_mass_bins_hold_equal_rows(rng):
    assert bin_table(event(rng.random(100), np.zeros(100)), 4, "mass").rows.tolist() == [25] * 4


def test_pooling_joins_thin_bins_and_loses_no_row():
    p = np.repeat([0.05, 0.15, 0.25, 0.35, 0.95], [20, 3, 14, 30, 2])
    pooled = bin_table(event(p, np.ones(len(p))), 10).pooled(15)
    assert pooled.rows.tolist() == pooled.hits.tolist() == [20, 17, 32]
    assert pooled.upper == pytest.approx([0.1, 0.3, 1.0])
