"""Does the audit still hold on a later batch?"""

from collections.abc import Iterator

from calibkit.audit.batch.batch import Batch
from calibkit.audit.batch.resemblance import LEARNT
from calibkit.audit.finding import (
    VERDICT_LEVELS,
    Finding,
    share_with_interval,
    worst_first,
)
from calibkit.audit.topic import FORMAT, Json, Topic, as_json, listed
from calibkit.audit.topics.judged import judgement_text
from calibkit.audit.topics.sets import coverage_level
from calibkit.conformal.answers import Answer
from calibkit.conformal.coverage_checks import Coverage
from calibkit.export.document import strict
from calibkit.stats.intervals import SIGNIFICANCE
from calibkit.wording import count, listing, percent, quote, target

PAGE = "new_data"
# Under this many rows, only a gross shift would show.
FEW_ROWS = 100
COLLAPSED_SHARE = 0.1
UNDECIDED = ("batch-shifted", "batch-too-small", "batch-calibration-inconclusive", "weights-collapsed")


def batch_findings(batch: Batch) -> list[Finding]:
    """The answer to "can the guarantee be trusted?" comes first."""
    return [
        _resemblance(batch),
        *worst_first(
            [
                *_groups_and_clusters(batch),
                *_collection(batch),
                *_with_labels(batch),
                *_weights(batch),
                *_outliers(batch),
            ]
        ),
    ]


def batch_gate(batch: Batch, strict: bool) -> list[Finding]:
    """The findings that stop a pipeline. With `strict`, so does whatever leaves the audit's promises in doubt."""
    return [each for each in batch_findings(batch) if each.level == "fail" or (strict and each.code in UNDECIDED)]


def _resemblance(batch: Batch) -> Finding:
    shifted = [each.name for each in batch.resemblance.shifts if each.p_value <= SIGNIFICANCE]
    measured, subject = batch.coverage, "guarantee" if batch.answered.answer else "audit"
    level = coverage_level(measured) if measured else "pass"
    if shifted:
        text = (
            f"The {subject} cannot be trusted on this batch: "
            f"it differs from the calibration rows in {listing(shifted, 3)}."
        )
        if batch.weighting and level == "pass":
            text += " The weighted answers make up for that, as far as the weights are right."
        return Finding("batch-shifted", "warn", text, PAGE)
    if level == "fail":
        text = "The guarantee does not hold on this batch: no shift shows in its inputs, but its labels are missed."
        return Finding("batch-labels-shifted", "fail", text, PAGE)
    if (fewest := round(min(side.worth for side in batch.resemblance.sides))) < FEW_ROWS:
        unit = "cluster" if batch.study.data.roles.cluster else "row"
        text = f"No shift shows, but {count(fewest, unit)} would reveal only a large one."
        return Finding("batch-too-small", "info", text, PAGE)
    text = "The batch's inputs look like those of the calibration rows"
    if level != "pass" or ((judged := batch.answered.judgement) and judged.outcome == "fail"):
        return Finding("batch-alike", "info", f"{text}, but see what its labels show below.", PAGE)
    caveat = (
        "" if batch.answered.labelled else " Only labels could show that the same inputs now lead to other outcomes."
    )
    return Finding("batch-alike", "pass", f"{text}, so nothing speaks against the {subject}.{caveat}", PAGE)


def _groups_and_clusters(batch: Batch) -> Iterator[Finding]:
    if text := batch.answered.pipeline.unseen_groups(batch.table):
        yield Finding("batch-unseen-group", "warn", text, PAGE)
    if (column := batch.study.data.roles.cluster) and batch.answered.sampling.cluster is None:
        text = f"The batch has no column {quote(column)}, so its rows count as independent, and alarms may be false."
        yield Finding("batch-no-clusters", "warn", text, PAGE)


def _collection(batch: Batch) -> Iterator[Finding]:
    roles, sampling = batch.study.data.roles, batch.answered.sampling
    if (roles.prevalence or roles.sample_weight) and sampling.weight is None:
        text = "The audited rows were weighted, and the batch has no weights, so it is taken as the population itself."
        yield Finding("batch-unweighted", "info", text, PAGE)


def _with_labels(batch: Batch) -> Iterator[Finding]:
    goal = target(1 - batch.study.settings.alpha)
    if measured := batch.answered.coverage:
        # Weights replace the unweighted answers, so those are no longer what is judged.
        level = "info" if batch.weighting else coverage_level(measured)
        standing = "not shown to be under" if coverage_level(measured) == "pass" else "under"
        text = (
            f"{'Without weights, coverage' if batch.weighting else 'Coverage'} on the batch's "
            f"{count(measured.rows, 'labelled row')} "
            f"is {share_with_interval(measured.estimate)}: {standing} the target of {goal}."
        )
        yield Finding("batch-coverage", level, text, PAGE)
    if batch.weighting and (measured := batch.weighting.coverage):
        text = f"With weights, coverage is {share_with_interval(measured.estimate)}."
        yield Finding("batch-weighted-coverage", coverage_level(measured), text, PAGE)
    if judged := batch.answered.judgement:
        text = f"On the batch, {judgement_text(batch.study, judged)}"
        yield Finding(f"batch-calibration-{judged.outcome}", VERDICT_LEVELS[judged.outcome], text, PAGE)


def _weights(batch: Batch) -> Iterator[Finding]:
    if not (weighting := batch.weighting):
        return
    text = f"Weighted, the {weighting.calibration_rows:,} calibration rows count as {weighting.effective_rows:,.0f}."
    if weighting.effective_rows < max(COLLAPSED_SHARE * weighting.calibration_rows, 2 / batch.study.settings.alpha):
        text += (
            " That is too few: the batch lies mostly outside what was audited, "
            f"and {percent(weighting.unbounded_share)} "
            "of its rows get no finite threshold. Label rows like these and audit again."
        )
        yield Finding("weights-collapsed", "warn", text, PAGE)
    else:
        estimated = ", and these weights are estimates" if batch.options.weights == LEARNT else ""
        yield Finding("weights", "info", f"{text} Weights repair a shift of the inputs only{estimated}.", PAGE)


def _outliers(batch: Batch) -> Iterator[Finding]:
    if not (outliers := batch.outliers):
        return
    flagged, rate = int(outliers.flagged.sum()), batch.options.fdr
    if flagged:
        text = (
            f"{count(flagged, 'row')} unlike the audited ones. "
            f"On average at most {target(rate)} of such flags are false."
        )
        yield Finding("outliers", "warn", text, PAGE)
        return
    fewest = len(outliers.p_values) / (rate * (outliers.calibration_rows + 1))
    limit = (
        f" With this many clean rows, fewer than {fewest:,.0f} outliers could not be flagged." if fewest > 1.5 else ""
    )
    yield Finding("no-outliers", "pass" if not limit else "info", f"No row stands out as an outlier.{limit}", PAGE)


def batch_summary(batch: Batch) -> Json:
    def measured(answer: Answer, reached: Coverage | None) -> Json:
        return {
            "coverage": reached and as_json(reached.estimate),
            "mean_size": batch.answered.sampling.average(answer.sizes),
        }

    weighting, outliers, verdict = batch.weighting, batch.outliers, batch.answered.verdict
    return strict(
        {
            "format": FORMAT,
            "rows": batch.answered.sampling.rows,
            "labelled_rows": batch.answered.labelled_rows,
            "shifted": batch.resemblance.shifts[0].p_value <= SIGNIFICANCE,
            "shifts": [as_json(each) for each in batch.resemblance.shifts],
            "conformal": batch.answered.answer and measured(batch.answered.answer, batch.answered.coverage),
            "weighted": weighting
            and measured(weighting.answer, weighting.coverage) | {"effective_rows": weighting.effective_rows},
            "calibration": verdict and {"ece": as_json(verdict.ece), "verdict": verdict.outcome},
            "outliers": outliers and {"flagged": int(outliers.flagged.sum()), "fdr": batch.options.fdr},
            "findings": listed(batch_findings(batch)),
        }
    )


TOPIC = Topic(page=PAGE, menu="Conformal", title="New data", icon="update", is_reported=lambda study: False)
