"""The protocol of Löfström et al. (2023) on any labelled table with two classes.

Without FILE, it runs on scikit-learn's bundled data.
"""

from collections.abc import Iterator
from typing import Any

import click
import numpy as np
import pandas as pd
from sklearn import datasets
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.model_selection import StratifiedKFold, train_test_split

import calibkit as ck
from benchmarks.measure import header, means, row

FOLDS = 10
BINS = 10
MODELS = {
    "Random forest": RandomForestClassifier(random_state=0),
    "Gradient boosting": HistGradientBoostingClassifier(random_state=0),
}
MAPS = {"Platt": "platt-probability", "Venn-Abers": "venn-abers"}


def bundled() -> dict[str, tuple[Any, Any]]:
    """Each is made a question with two answers."""
    (tumours, malignant), (patients, progression), (images, digit), (wines, grower), (flowers, species) = (
        getattr(datasets, f"load_{name}")(return_X_y=True)
        for name in ("breast_cancer", "diabetes", "digits", "wine", "iris")
    )
    return {
        "breast cancer": (tumours, malignant == 0),
        "diabetes, above the median": (patients, progression > np.median(progression)),
        "digits, odd": (images, digit % 2 == 1),
        "wine, second cultivar": (wines, grower == 1),
        "iris, versicolor": (flowers, species == 1),
    }


def fold_predictions(X: Any, y: Any, new: Any, seed: int) -> Iterator[tuple[tuple[str, str], Any]]:
    def chance(model: Any, rows: Any) -> Any:
        return model.predict_proba(rows)[:, 1]

    X_train, X_known, y_train, y_known = train_test_split(X, y, test_size=1 / 3, stratify=y, random_state=seed)
    for name, model in MODELS.items():
        yield (name, "none"), chance(clone(model).fit(X, y), new)
        smaller = clone(model).fit(X_train, y_train)
        for title, kind in MAPS.items():
            yield (name, title), ck.fit_map(kind, y_known, chance(smaller, X_known)).apply(chance(smaller, new))
    yield ("Prior only", "none"), chance(DummyClassifier().fit(X, y), new)


def evaluate(X: Any, y: Any, repeats: int) -> dict[tuple[str, str], Any]:
    """Accuracy and binary ECE over all of a repeat's held-out rows, averaged over the repeats."""
    scores: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for seed in range(repeats):
        pooled: dict[tuple[str, str], Any] = {}
        for training, held_out in StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(X, y):
            for setup, p in fold_predictions(X[training], y[training], X[held_out], seed):
                pooled.setdefault(setup, np.empty(len(y)))[held_out] = p
        for setup, p in pooled.items():
            scores.setdefault(setup, []).append((np.mean((p > 0.5) == y), ck.binary_ece(y, p, BINS)))
    return {setup: np.mean(each, axis=0) for setup, each in scores.items()}


def labelled_table(file: str, label: str | None) -> tuple[Any, Any]:
    frame = pd.read_csv(file)
    if label not in frame:
        raise click.UsageError(f"Name the label column with --label. The columns are {', '.join(frame)}.")
    labels = frame.pop(label)
    if labels.nunique() != 2 or labels.isna().any() or labels.value_counts().min() < FOLDS:
        raise click.UsageError(f"{label} must have two classes, with {FOLDS} rows or more of each, and no gaps.")
    return pd.get_dummies(frame).to_numpy(float), (labels == labels.max()).to_numpy()


@click.command(help=__doc__)
@click.argument("file", required=False, type=click.Path(exists=True, dir_okay=False))
@click.option("--label", metavar="COL", help="Every other column is a feature.")
@click.option("--repeats", default=10, type=click.IntRange(1), show_default=True)
def main(file: str | None, label: str | None, repeats: int) -> None:
    tables = {file: labelled_table(file, label)} if file else bundled()
    results = {name: evaluate(X, y, repeats) for name, (X, y) in tables.items()}
    header("Model", "Map", "Mean accuracy", "Mean ECE", *(f"ECE: {name}" for name in tables))
    for setup in next(iter(results.values())):
        scores = [each[setup] for each in results.values()]
        row(*setup, *means(scores), *(f"{ece:.3f}" for _, ece in scores))


if __name__ == "__main__":
    main()
