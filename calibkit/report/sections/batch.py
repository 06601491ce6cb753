"""Does it still hold on this batch?"""

from collections.abc import Iterator
from functools import partial

from calibkit.audit.batch import Batch
from calibkit.audit.findings.batch import batch_findings
from calibkit.export.export import output_columns
from calibkit.figures import conformal, reliability
from calibkit.reading.writing import csv_bytes
from calibkit.report.blocks import (
    Answer,
    Beside,
    Block,
    Download,
    Figure,
    Findings,
    Fold,
    Metrics,
    Note,
    Section,
    Table,
)
from calibkit.report.numbers import metric, stated, two_places
from calibkit.report.sections.reliability import titles
from calibkit.stats.intervals import SIGNIFICANCE
from calibkit.wording import amount, count, p_value, percent

LISTED = 8


def batch_section(batch: Batch) -> Section:
    return Section("new_data", "New data", partial(_blocks, batch))


def _blocks(batch: Batch) -> Iterator[Block]:
    first, *others = batch_findings(batch)
    yield Answer.of(first)
    yield Findings(others)
    features = {each.name: each for each in [*batch.features, *batch.output_features] if not each.is_category}
    drawn = next(features[each.name] for each in batch.shifts if each.name in features)
    chart = partial(conformal.shift_histogram, drawn.values[batch.old], drawn.values[batch.new], drawn.name)
    shifts = batch.shifts[:LISTED]
    table = Table(
        ["Compared", "Distance", "p-value"],
        [[each.name, two_places(each.distance), p_value(each.p_value)] for each in shifts],
        marked=[row for row, each in enumerate(shifts) if each.p_value <= SIGNIFICANCE],
    )
    old, new = map(len, batch.compared_rows)
    which = "a seeded sample" if batch.study.data.clusters is None else "at most one from each cluster"
    sampled = f" On {old:,} calibration rows and {new:,} new ones: {which}." * (
        old + new < len(batch.old) + len(batch.new)
    )
    note = Note(f"{count(len(batch.shifts), 'comparison')}, the most changed first.{sampled}")
    yield Beside([Figure(chart, "The number that changed most.")], [table, note])

    numbers = [stated("New rows", f"{len(batch.new):,}", f"{len(batch.truth[0]) if batch.truth else 0:,} with a label")]
    weighting = batch.weighting
    if answer := weighting.answer if weighting else batch.answer:
        if measured := batch.weighted_coverage or batch.coverage:
            numbers.append(metric("Coverage", measured.estimate, percent))
        name, written = ("Mean set size", two_places) if batch.study.data.classes else ("Mean width", amount)
        unweighted = (
            f"{written(float(batch.answer.sizes.mean()))} without weights"
            if weighting and batch.answer
            else "on the new rows"
        )
        numbers.append(stated(name, written(float(answer.sizes.mean())), unweighted))
    if weighting:
        numbers.append(
            stated("Effective rows", f"{weighting.effective_rows:,.0f}", f"of {weighting.calibration_rows:,}")
        )
    if batch.outliers:
        numbers.append(
            stated(
                "Outliers",
                f"{int(batch.outliers.flagged.sum()):,}",
                f"against {batch.outliers.calibration_rows:,} clean rows",
            )
        )
    yield Metrics(numbers)
    yield Download(
        "Download the answered rows", "answered.csv", lambda: csv_bytes(*output_columns(batch.table, batch.columns()))
    )
    if batch.evidence and (verdict := batch.verdict):
        diagram = partial(reliability.binned, batch.evidence[verdict.view], titles(batch.study.data, verdict.view))
        yield Fold(
            "Reliability on the batch", lambda: [Figure(diagram, "The labelled new rows, after the current map.")]
        )
