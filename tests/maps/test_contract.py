"""What every map in the registry promises."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import calibkit as ck
from calibkit.maps.registry import MAPS
from tests.support import binary, multiclass

GRID = np.concatenate([[0, 1e-300, 1e-17], np.linspace(0.001, 0.999, 200), [1 - 1e-16, 1]])
HARD = {
    "constant": ([0, 1, 0, 1, 1], [0.3] * 5),
    "separable": ([0, 0, 1, 1], [0.1, 0.2, 0.8, 0.9]),
    "reversed": ([1, 1, 0, 0], [0.1, 0.2, 0.8, 0.9]),
    "exactly 0 and 1": ([0, 1, 1, 0, 1], [0, 1, 0, 1, 1]),
    "only positives": ([1, 1, 1], [0.2, 0.5, 0.9]),
    "only negatives": ([0, 0, 0], [0.2, 0.5, 0.9]),
    "one row": ([1], [0.4]),
}
pytestmark = pytest.mark.parametrize("name", MAPS)


def assert_valid(proba, shape):
    assert proba.shape == shape
    assert ((proba >= 0) & (proba <= 1)).all()
    assert proba.ndim == 1 or np.allclose(proba.sum(axis=1), 1, atol=1e-9, rtol=0)


@pytest.mark.parametrize("case", HARD)
def test_hard_data_gives_valid_probabilities_monotone_where_promised(name, case):
    mapped = ck.fit_map(name, *HARD[case]).apply(GRID)
    assert_valid(mapped, GRID.shape)
    assert not MAPS[name].monotone or (np.diff(mapped) >= -1e-12).all()


@pytest.mark.parametrize("reduction", ["one-vs-rest", "one-vs-one"])
@pytest.mark.parametrize("case", ["plain", "absent class", "one label", "one-hot", "constant"])
def test_many_classes_give_valid_rows_that_survive_json(rng, name, reduction, case):
    y, proba = multiclass(rng, 120, 4, sharpen=2)
    new = np.vstack([multiclass(rng, 50, 4)[1], np.eye(4), np.full((1, 4), 0.25)])
    y = {"absent class": y % 2, "one label": y * 0}.get(case, y)
    proba = {"one-hot": np.eye(4)[proba.argmax(axis=1)], "constant": np.full((120, 4), 0.25)}.get(case, proba)
    fitted = ck.fit_map(name, y, proba, multiclass=reduction)
    assert_valid(fitted.apply(new), new.shape)
    stored = json.loads(json.dumps([part.parameters() for part in fitted.parts], allow_nan=False))
    restored = replace(fitted, parts=tuple(map(MAPS[name].from_parameters, stored)))
    assert (restored.apply(new) == fitted.apply(new)).all()


def test_a_model_with_the_fault_that_it_mends_improves_on_unseen_rows(rng, name):
    (y, p), (new_y, new_p) = (binary(rng, 4000, sharpen=1 if name == "base-rate" else 3) for _ in range(2))
    if name == "base-rate":
        p, new_p = (5 * each / (1 + 4 * each) for each in (p, new_p))
    assert ck.binary_ece(new_y, ck.fit_map(name, y, p).apply(new_p)) < 0.4 * ck.binary_ece(new_y, new_p)


def test_neither_the_order_of_rows_nor_the_batch_matters(rng, name):
    y, proba = multiclass(rng, 300, 3, sharpen=2)
    order = rng.permutation(300)
    fitted = ck.fit_map(name, y, proba)
    assert ck.fit_map(name, y[order], proba[order]).apply(proba) == pytest.approx(fitted.apply(proba), abs=1e-6)
    assert (np.vstack([fitted.apply(proba[[row]]) for row in range(20)]) == fitted.apply(proba)[:20]).all()


def test_columns_come_back_in_the_order_given_and_the_input_is_untouched(rng, name):
    y, proba = multiclass(rng, 200, 3)
    frame = pd.DataFrame(proba.copy(), columns=["cat", "dog", "fox"])
    fitted = ck.fit_map(name, frame.columns[y], frame)
    assert (fitted.apply(frame[["fox", "cat", "dog"]]) == fitted.apply(frame)[:, [2, 0, 1]]).all()
    assert (frame.to_numpy() == proba).all()
