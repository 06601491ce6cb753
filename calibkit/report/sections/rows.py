"""The test rows one by one: a page of them, all of them as a file, and one explained."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from calibkit.audit import conformal
from calibkit.audit.shipping import pipeline
from calibkit.audit.study import Study
from calibkit.conformal.answers import Sets
from calibkit.core.text import as_text
from calibkit.reading.writing import csv_bytes
from calibkit.report.blocks import Answer, Block, Note, Section, Table
from calibkit.stats.arrays import IntArray
from calibkit.stats.order import conformal_p_values
from calibkit.wording import amount, decimal, listing, percent, quote

EXPLAINED_CLASSES = 12


def row_filters(study: Study) -> list[str]:
    if study.data.forecast:
        return ["All", "Misses"]
    return ["All", "Misses", "Empty sets", "Needs a person" if study.data.task == "binary" else "Large sets"]


def filtered(study: Study, choice: str) -> IntArray:
    """Positions among the test rows."""
    result = conformal.outcome(study)
    sizes = result.answer.sizes
    if choice == "Large sets":
        large = np.flatnonzero(sizes > 1)
        return large[np.argsort(-sizes[large], kind="stable")]
    keep = {"Misses": result.covered < 1, "Empty sets": sizes == 0, "Needs a person": sizes != 1}
    return np.flatnonzero(keep[choice]) if choice in keep else np.arange(len(sizes))


def row_columns(study: Study, positions: IntArray) -> dict[str, Any]:
    data, result = study.data, conformal.outcome(study)
    rows = result.rows[positions]
    if data.y.ndim == 2:
        truth = Sets(data.y[rows] == 1, data.classes).as_text()
    else:
        truth = np.array(data.classes, dtype=object)[data.y[rows]] if data.classes else data.y[rows]
    columns = {"row": data.table.row_numbers[rows], "truth": truth}
    if data.forecast:
        columns["prediction"] = data.forecast.prediction[rows]
    columns |= result.answer.take(positions).columns() | {"covered": result.covered[positions]}
    groups = {name: as_text(data.table.columns[name]).take(rows) for name in data.roles.group if name not in columns}
    return columns | groups


def answered_rows_csv(study: Study) -> bytes:
    positions = np.arange(len(conformal.outcome(study).rows))
    return csv_bytes(row_columns(study, positions) | pipeline(study).columns(conformal.inputs(study, "test"), None))


def explanation_section(study: Study, position: int) -> Section:
    return Section("sets", "One row", partial(_explain, study, position))


def _explain(study: Study, position: int) -> Iterator[Block]:
    data, result, fitted = study.data, conformal.outcome(study), conformal.predictor(study)
    assert isinstance(result.answer, Sets)
    row, members = result.rows[[position]], result.answer.members[position]
    given = conformal.inputs(study, "test").take(np.array([position]))
    proba, scores = given.proba[0], conformal.scorer(study).of_all(given.proba, given.u)[0]
    limits = np.broadcast_to(conformal.limits_for(study, fitted, row)[0], len(proba))
    true = data.y[row[0]] == 1 if data.y.ndim == 2 else np.arange(len(proba)) == data.y[row[0]]
    order = np.argsort(-proba, kind="stable")

    held = [data.classes[k] for k in order if members[k]]
    gets = f"gets {listing(held)}" if held else "gets an empty set"
    if data.task == "binary":
        gets = (
            f"is decided: {quote(held[0])}"
            if len(held) == 1
            else f"needs a person: {'both classes are' if held else 'neither class is'} plausible"
        )
    truth = listing(np.array(data.classes)[true]) or "no label"
    is_covered = bool(members[true].all())
    text = (
        f"Row {data.table.row_numbers[row[0]]} {gets}. The truth is {truth}, "
        f"so it is {'covered' if is_covered else 'a miss'}."
    )
    yield Answer(text, "pass" if is_covered else "warn")

    known, strata = conformal.calibration_scores(study), conformal.strata(study, conformal.threshold_rows(study))
    own = conformal.strata(study, row)

    def p_value_of(k: int) -> float:
        peers = (
            known
            if strata is None or own is None
            else known[strata.codes == (k if fitted.thresholds.by == "class" else own.codes[0])]
        )
        return float(conformal_p_values(peers, scores[[k]] - conformal.scorer(study).tolerance)[0])

    shown = [k for place, k in enumerate(order) if place < EXPLAINED_CLASSES or true[k]]
    header = ["Class", "In the set", "Probability", "Score", "Threshold"] + ["Conformal p-value"] * (data.y.ndim == 1)
    rows = [
        [
            data.classes[k] + " (true)" * bool(true[k]),
            "yes" if members[k] else "no",
            percent(proba[k]),
            decimal(scores[k]),
            amount(limits[k]),
        ]
        + ([decimal(p_value_of(k))] if data.y.ndim == 1 else [])
        for k in shown
    ]
    yield Table(header, rows, 2, [place for place, k in enumerate(shown) if members[k]])
    forced = " A set that would be empty gets the top class." if study.settings.non_empty else ""
    yield Note(f"A class is in the set when its score is at most the threshold.{forced}")
