import math

import numpy as np
import pandas as pd
import pytest

import calibkit as ck
from tests.support import assert_mean_at_least, audit_of, binary, levels, multiclass

NINE = np.arange(9) / 10 + 0.105


@pytest.mark.parametrize(("alpha", "misses"), [(0.2, 1), (0.195, 0), (0.05, None)])
def test_nine_positives_allow_one_miss_none_or_no_answer(alpha, misses):
    frame = pd.DataFrame({"y": [1] * 10 + [0], "p": [*NINE, 0.5, 0.3], "split": ["calibration"] * 9 + ["test"] * 2})
    audit = ck.Audit(ck.read(frame), ck.Settings(alpha=alpha, risk="false-negatives"))
    general = ck.control_risk(lambda threshold: threshold < 1 - NINE, 1 - NINE, alpha)
    if misses is None:
        assert (general, audit.summary("risk")["threshold"]) == (math.inf, "inf")
        assert "risk-not-achievable" in levels(audit)
    else:
        assert general == audit.summary("risk")["threshold"] == pytest.approx(1 - NINE[misses])
        assert audit.export().apply(frame[:9])["flagged"].sum() == 9 - misses


@pytest.mark.parametrize("loss", ["false-negatives", "class-cost", "multilabel"])
def test_the_expected_risk_stays_under_alpha_and_near_it(rng, loss):
    risks = []
    for _ in range(300):
        if loss == "multilabel":
            y, proba = np.stack([binary(rng, 300, sharpen=2, centre=-1) for _ in range(4)], axis=2)
            audit = audit_of(y, proba)
        elif loss == "class-cost":
            audit = audit_of(*multiclass(rng, 300, 3, sharpen=2), risk=loss, costs={"0": 3, "2": 0.5})
        else:
            audit = audit_of(*binary(rng, 300, sharpen=2), risk=loss)
        risks.append(audit.summary("risk")["risk"]["value"])
    assert_mean_at_least(-np.array(risks), -0.1)
    assert np.mean(risks) > 0.075


def test_any_bounded_monotone_loss_is_held_on_new_rows(rng):
    def overshoot(values):
        return lambda threshold: np.clip(values - threshold, 0, 2)

    grid = np.linspace(0, 10, 501)
    chosen = [ck.control_risk(overshoot(rng.exponential(size=60)), grid, 0.2, bound=2) for _ in range(500)]
    # The exact expected loss of an exponential variable at each threshold.
    risks = np.exp(-np.array(chosen)) * (1 - np.exp(-2))
    assert_mean_at_least(-risks, -0.2)
    assert risks.mean() > 0.15


@pytest.mark.parametrize(
    ("loss", "message"), [(lambda t: np.full(20, t), "must fall"), (lambda t: np.full(20, 2 - t), "from 0 to bound")]
)
def test_a_loss_that_breaks_the_guarantee_is_refused(loss, message):
    with pytest.raises(ck.InputError, match=message):
        ck.control_risk(loss, np.linspace(0, 1, 11))
