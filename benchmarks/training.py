"""What the MMCE penalty and mixup do to held-out accuracy and confidence ECE, on scikit-learn's bundled data."""

from typing import Any

import numpy as np
from sklearn import datasets

import calibkit as ck
from benchmarks.measure import header, means, row
from benchmarks.protocol import bundled
from calibkit.estimators import CalibrationAwareClassifier, out_of_fold

REPEATS = 5
SETUPS = {"λ = 0": (0, 0), "λ = 1": (1, 0), "λ = 4": (4, 0), "λ = 0, mixup 0.2": (0, 0.2), "λ = 1, mixup 0.2": (1, 0.2)}


def held_out_scores(X: Any, y: Any, weight: float, mixup: float, seed: int) -> tuple[float, float]:
    model = CalibrationAwareClassifier(weight, mixup=mixup, random_state=seed)
    data = out_of_fold(model, X, y, cv=5, random_state=seed)
    return np.mean(data.proba.argmax(axis=1) == data.y), ck.confidence_ece(data.y, data.proba)


if __name__ == "__main__":
    tables = {name: each for name, each in bundled().items() if name.startswith(("breast", "diabetes"))}
    tables |= {name: getattr(datasets, f"load_{name}")(return_X_y=True) for name in ("digits", "wine", "iris")}
    header("Accuracy / ECE", *SETUPS)
    for name, (X, y) in tables.items():
        runs = [[held_out_scores(X, y, *setup, seed) for seed in range(REPEATS)] for setup in SETUPS.values()]
        row(name, *(" / ".join(means(each)) for each in runs))
