import calibration as peer
import numpy as np
import pandas as pd
import pytest
import relplot
from model_diagnostics.scoring import SquaredError, decompose
from scipy.stats import norm
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import calibkit as ck
from calibkit.metrics.diagnostics import diagnose
from calibkit.metrics.smooth import mmce, smooth_curve
from calibkit.stats.ranked import rank
from tests.support import EXAMPLES, audit_of, binary, event, multiclass, shared


@pytest.mark.parametrize("bins", [1, 10, 15])
@pytest.mark.parametrize(("binning", "theirs"), [("width", peer.get_ece), ("mass", peer.get_ece_em)])
def test_the_three_eces_agree_with_uncertainty_calibration(rng, bins, binning, theirs):
    y, p = binary(rng, 3000, sharpen=1.5)
    assert ck.binary_ece(y, p, bins, binning=binning) == pytest.approx(theirs(p, y, num_bins=bins))
    y, proba = multiclass(rng, 3000, 5, sharpen=1.5)
    reported = audit_of(y, proba, bins=bins, binning=binning).summary("calibration")
    for ours, mode in ((ck.confidence_ece, "top-label"), (ck.classwise_ece, "marginal")):
        expected = theirs(proba, y, num_bins=bins, mode=mode)
        assert ours(y, proba, bins, binning=binning) == pytest.approx(expected)
        assert reported[ours.__name__]["value"] == pytest.approx(expected)


def test_the_worked_case_separates_the_three_notions():
    found = ck.Audit(ck.read(EXAMPLES / "three_notions.csv")).summary("calibration")
    values = [found[name]["value"] for name in ("classwise_ece", "confidence_ece", "distribution_error")]
    assert values == pytest.approx([0, 0.025, 0.1], abs=1e-12)


def test_tied_top_probabilities_go_to_the_first_column():
    assert ck.confidence_ece([0], [[0.4, 0.4, 0.2]]) == pytest.approx(0.6)
    assert ck.confidence_ece([1], [[0.4, 0.4, 0.2]]) == pytest.approx(0.4)


def test_no_ece_depends_on_the_order_of_rows_or_named_columns(rng):
    y, proba = multiclass(rng, 500, 3, sharpen=2)
    names, order = np.array(["c", "a", "b"]), rng.permutation(500)
    frame = pd.DataFrame(proba, columns=names).iloc[order][["a", "b", "c"]]
    for ece in (ck.classwise_ece, ck.confidence_ece):
        assert ece(names[y][order], frame) == pytest.approx(ece(y, proba))


def test_scores_agree_with_scikit_learn(rng):
    y, p = binary(rng, 800)
    p = p.round(1).clip(0.05, 0.95)
    found = audit_of(y, p).summary("scores")
    assert found["brier"] == pytest.approx(metrics.brier_score_loss(y, p))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, p))
    assert found["prior"]["brier"] == pytest.approx(y.var())
    y, proba = multiclass(rng, 800)
    found = audit_of(y, proba).summary("scores")
    assert found["brier"] == pytest.approx(metrics.brier_score_loss(y, proba))
    assert found["log_loss"] == pytest.approx(metrics.log_loss(y, proba))
    assert found["accuracy"] == pytest.approx(metrics.accuracy_score(y, proba.argmax(axis=1)))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, proba, multi_class="ovr"))


@pytest.mark.parametrize("digits", [1, 12])
def test_corp_agrees_with_model_diagnostics(rng, digits):
    y, p = binary(rng, 2000, sharpen=2)
    expected = decompose(y, p.round(digits), scoring_function=SquaredError()).to_dicts()[0]
    found = audit_of(y, p.round(digits)).summary("calibration")["decomposition"]
    assert found == pytest.approx({name: expected[name] for name in found})


@pytest.mark.parametrize("sharpen", [0.5, 1, 3])
def test_smooth_ece_agrees_with_relplot(rng, sharpen):
    y, p = binary(rng, 4000, sharpen)
    # relplot counts twice what lies within 0.001 of either end, and finds its bandwidth only to 0.001.
    p = p.clip(0.002, 0.998)
    assert smooth_curve(event(p, y == 1)).ece == pytest.approx(relplot.smECE(p, y), abs=0.002)


def test_smooth_ece_is_the_fixed_point_of_its_definition_at_the_ends_too(rng):
    y, p = binary(rng, 1000, sharpen=4)
    ece, grid = smooth_curve(event(p, y == 1)).ece, (np.arange(1000)[:, None] + 0.5) / 1000
    kernel = sum(norm.pdf(grid, sign * p + shift, ece) for sign in (1, -1) for shift in (-2, 0, 2))
    assert np.abs(kernel @ (y - p)).mean() / 1000 == pytest.approx(ece, abs=1e-5)


def test_mmce_equals_the_double_sum(rng):
    y, p = binary(rng, 400, sharpen=2)
    p = p.round(2)
    kernel = np.exp(-np.abs(p[:, None] - p) / 0.4)
    assert mmce(rank(p, y)) == pytest.approx(np.sqrt((y - p) @ kernel @ (y - p)) / 400)


def test_slope_is_that_of_a_logistic_fit(rng):
    y, p = binary(rng, 3000, sharpen=2)
    fit = LogisticRegression(C=1e9, tol=1e-10).fit(np.log(p / (1 - p))[:, None], y)
    slope = diagnose(event(p, y == 1)).slope
    assert slope.value == pytest.approx(fit.coef_[0, 0], abs=1e-5)
    assert slope.low < 0.5 < slope.high


def test_intercept_and_spiegelhalter_by_hand():
    # Ten rows at 0.2 with five positives: z = 3 × 0.6 / √(10 × 0.36 × 0.16).
    found = diagnose(event(np.full(10, 0.2), np.arange(10) < 5))
    assert found.intercept.value == pytest.approx(np.log(4), abs=1e-4)
    assert found.spiegelhalter_z == pytest.approx(1.8 / np.sqrt(0.576))
    assert found.slope is None


@pytest.mark.parametrize(
    ("name", "key", "published"),
    [
        ("yardstick_two_class.csv", "brier", 0.10561859),
        ("yardstick_hpc_cv.csv", "brier", 2 * 0.21083946),
        ("mljar_income.csv", "log_loss", 0.273109),
        ("mljar_income.csv", "auc", 0.931203),
        ("mljar_house_regression.csv", "rmse", 35006.55),
    ],
)
def test_real_files_give_their_published_scores_with_no_options(name, key, published):
    assert ck.Audit(ck.read(shared(name))).summary("scores")[key] == pytest.approx(published, rel=5e-6)


@pytest.mark.parametrize("digits", [1, 9])
def test_the_auc_interval_is_delongs_over_all_pairs(rng, digits):
    y, p = binary(rng, 400, centre=-1)
    p = p.round(digits)
    wins = (np.sign(p[y == 1][:, None] - p[y == 0]) + 1) / 2
    margin = 1.959964 * np.sqrt(wins.mean(axis=1).var() / len(wins) + wins.mean(axis=0).var() / wins.shape[1])
    found = audit_of(y, p).summary("scores")["intervals"]["auc"]
    assert found == pytest.approx([wins.mean() - margin, wins.mean() + margin])
