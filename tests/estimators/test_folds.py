"""What `cross_val_predict` takes works here too, and a rare class crashes no fold."""

import numpy as np
import pytest
import sklearn
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from calibkit.estimators import CrossConformalClassifier, CrossConformalRegressor, out_of_fold
from calibkit.estimators.folds import partition


@pytest.fixture
def X(rng):
    return rng.normal(size=(60, 3))


@pytest.mark.parametrize("groups", [None, np.arange(60) % 20])
def test_two_positives_never_share_a_fold(X, groups):
    y = np.arange(60) < 2
    for seed in range(50):
        assert min(y[training].sum() for training, _ in partition(5, X, y, groups, seed, stratify=True)) == 1
    fitted = CrossConformalClassifier(LogisticRegression(), cv=2).fit(X, y, groups)
    assert [type(copy) for copy in fitted.estimators_] == [LogisticRegression] * 2


def test_a_resample_without_the_rare_class_predicts_the_other(X):
    fitted = CrossConformalClassifier(LogisticRegression(), cv="bootstrap", n_resamples=20).fit(X, np.arange(60) < 2)
    assert any(len(copy.classes_) == 1 for copy in fitted.estimators_)
    assert fitted.predict_set(X)[:, 0].mean() > 0.8


@pytest.mark.parametrize("cv", [5, "bootstrap"])
def test_a_precomputed_kernel_gives_what_the_kernel_itself_does(rng, X, cv):
    y, new = X.sum(axis=1) + rng.normal(size=60), rng.normal(size=(7, 3))
    given, own = (
        CrossConformalRegressor(KernelRidge(kernel=k), cv=cv, n_resamples=9) for k in ("precomputed", "linear")
    )
    assert np.allclose(given.fit(X @ X.T, y).predict_interval(new @ X.T), own.fit(X, y).predict_interval(new))
    with pytest.raises(ValueError, match="each of the 60 training rows"):
        given.predict(new)
    predicted = out_of_fold(KernelRidge(kernel="precomputed"), X @ X.T, y, KFold(5)).forecast.prediction
    assert np.allclose(predicted, cross_val_predict(KernelRidge(), X, y, cv=KFold(5)))


def test_coo_matrices_and_sparse_labels_give_what_cross_val_predict_does(X):
    model, rows, labels = OneVsRestClassifier(LogisticRegression()), sparse.coo_matrix(X), sparse.csr_matrix(X > 0)
    expected = cross_val_predict(model, rows, labels.toarray(), cv=KFold(3), method="predict_proba")
    assert np.allclose(out_of_fold(model, rows, labels, KFold(3)).proba, expected)
    conformal = CrossConformalClassifier(LogisticRegression(), cv=3)
    with pytest.warns(UserWarning, match="column-vector"):
        sets = conformal.fit(rows, labels[:, 0]).predict_set(rows)
    assert (sets == conformal.fit(X, X[:, 0] > 0).predict_set(X)).all()


@pytest.mark.parametrize("routing", [False, True])
def test_groups_reach_an_inner_search(X, routing):
    y, groups = X.sum(axis=1), np.arange(60) // 5
    search = GridSearchCV(Ridge(), {"alpha": [0.1, 10]}, cv=GroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=True):
        expected = cross_val_predict(search, X, y, cv=GroupKFold(3), params={"groups": groups})
    with sklearn.config_context(enable_metadata_routing=routing):
        assert np.allclose(out_of_fold(search, X, y, GroupKFold(3), groups).forecast.prediction, expected)
        fitted = CrossConformalRegressor(make_pipeline(StandardScaler(), search), cv=3).fit(X, y, groups)
    assert np.allclose(fitted.predict(X), y, atol=0.1)
