"""Which rows each copy of a model is trained on, and the fitting of those copies."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, KFold, LeaveOneGroupOut, LeaveOneOut, StratifiedKFold, check_cv
from sklearn.utils import _safe_indexing, check_random_state
from sklearn.utils.parallel import Parallel, delayed

from calibkit.errors import InputError
from calibkit.stats.arrays import Array, FloatArray, IntArray

Splits = list[tuple[IntArray, IntArray]]


def require_same_rows(y: Array, **others: Any) -> None:
    for name, values in others.items():
        if values is not None and (rows := row_count(values)) != len(y):
            raise InputError(f"{name} has {rows:,} rows, and y has {len(y):,}.")


def row_count(values: Any) -> int:
    return values.shape[0] if hasattr(values, "shape") else len(values)


def partition(cv: Any, X: Any, y: Array, groups: Any, random_state: Any, stratify: bool = False) -> Splits:
    """Folds in which every row is held out exactly once."""
    units = len(y) if groups is None else len(np.unique(groups))
    if isinstance(cv, str):
        if cv != "loo":
            raise InputError(
                f'cv takes a number of folds, a splitter, "loo" or, for cross-conformal, "bootstrap"; not "{cv}".'
            )
        cv = LeaveOneOut() if groups is None else LeaveOneGroupOut()
    elif isinstance(cv, Integral):
        if not 2 <= int(cv) <= units:
            what = f"n_samples={units} rows" if groups is None else f"{units} groups"
            raise InputError(f"cv={cv} folds cannot be made from {what}. Use from 2 folds to as many as there are.")
        can_stratify = stratify and np.unique(y, return_counts=True)[1].min() >= int(cv)
        kind = GroupKFold if groups is not None else StratifiedKFold if can_stratify else KFold
        cv = kind(cv, shuffle=True, random_state=random_state)
    try:
        splits = list(check_cv(cv).split(X, y, groups))
    except ValueError as error:
        raise InputError(f"The rows cannot be split into these folds: {error}") from None
    if not np.array_equal(np.sort(np.concatenate([held_out for _, held_out in splits])), np.arange(len(y))):
        raise InputError("cv must hold every row out exactly once, as KFold does.")
    return splits


def bootstrap(rows: int, resamples: int, groups: Any, random_state: Any) -> Splits:
    """Resamples with replacement, each with the rows that it left out."""
    if not isinstance(resamples, Integral) or resamples < 2 or rows < 2:
        raise InputError(f"The bootstrap needs 2 or more resamples and rows, not {resamples} and n_samples={rows}.")
    unit = np.arange(rows) if groups is None else np.unique(groups, return_inverse=True)[1]
    rng, units = check_random_state(random_state), int(unit.max()) + 1
    draws = [np.bincount(rng.randint(units, size=units), minlength=units)[unit] for _ in range(resamples)]
    return [(np.repeat(np.arange(rows), times), np.flatnonzero(times == 0)) for times in draws]


def fit_copies(estimator: Any, X: Any, y: Array, splits: Splits, n_jobs: int | None) -> list[Any]:
    return Parallel(n_jobs=n_jobs)(delayed(_fit)(estimator, X, y, training) for training, _ in splits)


def rows_of(X: Any, rows: IntArray | slice) -> Any:
    return _safe_indexing(X, rows)


def require_probabilities(estimator: Any) -> None:
    if not hasattr(estimator, "predict_proba"):
        raise InputError(
            f"{type(estimator).__name__} gives no probabilities: it has no predict_proba. "
            "Wrap it in sklearn.calibration.CalibratedClassifierCV, or choose a classifier that has."
        )


def probabilities(model: Any, X: Any, classes: Array) -> FloatArray:
    """A column for every class, also for one that this copy never saw."""
    given = model.predict_proba(X)
    proba = np.zeros((len(given), len(classes)))
    proba[:, np.searchsorted(classes, model.classes_)] = given
    return proba


def _fit(estimator: Any, X: Any, y: Array, training: IntArray) -> Any:
    return clone(estimator).fit(rows_of(X, training), y[training])
