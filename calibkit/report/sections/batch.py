"""Does it still hold on this batch?"""

from collections.abc import Iterator
from functools import partial

from calibkit.audit.batch.batch import Batch
from calibkit.audit.topics.new_data import batch_findings
from calibkit.export.export import output_columns
from calibkit.figures import reliability
from calibkit.figures.conformal import shift_histogram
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
from calibkit.wording import count, p_value, percent

LISTED = 8


def batch_section(batch: Batch) -> Section:
    return Section("new_data", "New data", partial(_blocks, batch))


def _blocks(batch: Batch) -> Iterator[Block]:
    first, *others = batch_findings(batch)
    yield Answer.of(first)
    yield Findings(others)
    features = {
        each.name: each
        for each in [*batch.resemblance.features, *batch.resemblance.output_features]
        if not each.is_category
    }
    drawn = next(features[each.name] for each in batch.resemblance.shifts if each.name in features)
    before, after = ((drawn.values[side.positions], side.mass) for side in batch.resemblance.sides)
    chart = partial(shift_histogram, before, after, drawn.name)
    shifts = batch.resemblance.shifts[:LISTED]
    table = Table(
        ["Compared", "Distance", "p-value"],
        [[each.name, two_places(each.distance), p_value(each.p_value)] for each in shifts],
        marked=[row for row, each in enumerate(shifts) if each.p_value <= SIGNIFICANCE],
    )
    old, new = (len(side.positions) for side in batch.resemblance.sides)
    which = "a seeded sample" if batch.study.rows.sampling.cluster is None else "at most one from each cluster"
    is_sample = old + new < len(batch.resemblance.old) + len(batch.resemblance.new)
    sampled = f" On {old:,} calibration rows and {new:,} new ones: {which}." if is_sample else ""
    note = Note(f"{count(len(batch.resemblance.shifts), 'comparison')}, the most changed first.{sampled}")
    yield Beside([Figure(chart, "The number that changed most.")], [table, note])

    numbers = [
        stated("New rows", f"{batch.answered.sampling.rows:,}", f"{batch.answered.labelled_rows:,} with a label")
    ]
    weighting = batch.weighting
    if answer := weighting.answer if weighting else batch.answered.answer:
        if measured := batch.coverage:
            numbers.append(metric("Coverage", measured.estimate, percent))
        name, written = batch.study.task.words.size, batch.study.task.size_text
        unweighted = (
            f"{written(float(batch.answered.answer.sizes.mean()))} without weights"
            if weighting and batch.answered.answer
            else "on the new rows"
        )
        numbers.append(stated(name, written(batch.answered.sampling.average(answer.sizes)), unweighted))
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
    if batch.answered.evidence and (verdict := batch.answered.verdict):
        diagram = partial(reliability.binned, batch.answered.evidence[verdict.view], titles(verdict.view))
        yield Fold(
            "Reliability on the batch", lambda: [Figure(diagram, "The labelled new rows, after the current map.")]
        )
