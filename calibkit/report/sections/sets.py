"""What do I get at this α: prediction sets, or intervals for regression."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from calibkit.audit import quality, set_fitting, slices, splits
from calibkit.audit.options import score_choices
from calibkit.audit.recalibration import shipped_map
from calibkit.audit.set_fitting import Outcome
from calibkit.audit.study import Study
from calibkit.audit.topics.sets import overall_coverage, own_bounds
from calibkit.conformal.answers import Intervals
from calibkit.conformal.interval_scores import INTERVAL_SCORES
from calibkit.conformal.set_scores import SCORES
from calibkit.figures import conformal as figures
from calibkit.maps.registry import NONE
from calibkit.report.blocks import Answer, Beside, Block, Figure, Findings, Fold, Metric, Metrics, Note, Section, Table
from calibkit.report.numbers import MISSING, cell, metric, span, stated
from calibkit.stats.streams import sample_rows
from calibkit.wording import amount, count, percent, target

DRAWN_INTERVALS = 150
ALL_SCORES = SCORES | INTERVAL_SCORES


def section(study: Study) -> Section:
    return Section("sets", study.task.words.answers_title, partial(_blocks, study))


def score_title(name: str) -> str:
    return ALL_SCORES[name].title


def size_metric(study: Study, result: Outcome) -> Metric:
    return metric(study.task.words.size, result.mean_size, study.task.size_text)


def coverage_metric(study: Study, result: Outcome) -> Metric:
    estimate = result.coverage.estimate
    return stated(
        "Coverage", percent(estimate.value), f"{span(estimate, percent)}; target {target(1 - study.settings.alpha)}"
    )


def split_note(study: Study) -> Note:
    data, setting = study.data, set_fitting.threshold_rows(study).sampling.rows
    how = f"by the column {data.roles.split}" if data.roles.split else f"at random (seed {study.settings.seed})"
    together = f", keeping each {data.roles.cluster} together" if data.roles.cluster else ""
    uses = [f"{setting:,} set the threshold", f"{splits.part_size(study, splits.TEST):,} test it"]
    if spared := splits.part_size(study, splits.CALIBRATION) - setting:
        uses.insert(0, f"{spared:,} tune the penalty")
    if fitting := splits.part_size(study, splits.FIT):
        name = shipped_map(study).name
        use = "are set aside for fitting" if name == NONE else f"fit the map ({shipped_map(study).title})"
        uses.insert(0, f"{fitting:,} {use}")
    score = score_title(study.settings.score)
    if study.task.has_probabilities and (penalty := set_fitting.scorer(study).penalty).weight:
        score += f", with a penalty of {penalty.weight:g} for each rank past {penalty.free_ranks}"
    return Note(f"Rows are split {how}{together}: {', '.join(uses)}. Score: {score}.")


def intervals_figure(study: Study) -> Figure:
    result = set_fitting.outcome(study)
    forecast = result.rows.forecast
    assert isinstance(result.answer, Intervals) and forecast is not None
    chosen = sample_rows(len(result.rows), DRAWN_INTERVALS, study.settings.seed, "drawn intervals")
    chosen = chosen[np.argsort(forecast.prediction[chosen], kind="stable")]
    drawn = result.answer.take(chosen), result.rows.y[chosen], result.covered[chosen] == 1
    which = f"A seeded sample of {len(chosen)} of the" if len(chosen) < len(result.rows) else "All"
    return Figure(
        lambda: figures.intervals_against_truth(*drawn), f"{which} {count(result.rows.sampling.rows, 'test row')}."
    )


def _blocks(study: Study) -> Iterator[Block]:
    data, result = study.data, set_fitting.outcome(study)
    yield Answer.of(overall_coverage(study))
    yield Note(study.task.words.answers_are)
    thresholds, known = set_fitting.predictor(study).thresholds, set_fitting.calibration_scores(study)
    caption = "How badly the model did on each calibration row. The threshold lets in all but about the worst α."
    histogram = Figure(
        lambda: figures.score_histogram(known, thresholds.values, set_fitting.score_mass(study)), caption
    )
    if isinstance(result.answer, Intervals):
        yield intervals_figure(study)
        extra = [metric("Winkler score", result.winkler, amount)]
    else:
        sizes = result.answer.sizes
        yield Beside(
            [histogram],
            [Figure(lambda: figures.set_sizes(sizes, result.rows.sampling.mass), study.task.words.sizes_are)],
        )
        shares = {"Empty sets": sizes == 0} if study.task.is_exclusive else {}
        if study.task.is_exclusive and study.task.is_one_dimensional:
            shares = {"Decided": sizes == 1, "Needs a person": sizes != 1}
        extra = [metric(name, result.rows.sampling.share(rows * 1.0), percent) for name, rows in shares.items()]
    single = thresholds.single
    threshold = stated(
        "Threshold",
        f"by {thresholds.by}" if single is None else amount(single),
        f"from {count(result.calibration_rows, 'row')}{study.task.words.counting}",
    )
    yield Metrics([coverage_metric(study, result), size_metric(study, result), *extra, threshold])
    yield split_note(study)
    if data.forecast:
        yield Findings(list(own_bounds(study)))
        yield from _before_and_after(study, result)
        yield Fold("The scores behind the threshold", lambda: [histogram])
    if thresholds.by:
        yield Fold(f"The threshold of each {thresholds.by}", partial(_thresholds, study))
    if len(score_choices(data)) > 1:
        yield Fold("Compare the scores", partial(_compare_scores, study))
    yield Fold("Other values of α", partial(_across_alpha, study))


def _before_and_after(study: Study, result: Outcome) -> Iterator[Block]:
    if not (own := quality.own_intervals(result.rows)):
        return
    y, sampling = result.rows.y, result.rows.sampling
    before = (
        sampling.share(own.covered(y)),
        sampling.mean(own.sizes, least=0),
        sampling.mean(own.winkler(y, study.settings.alpha), least=0),
    )
    both = {
        "The file's own bounds": before,
        "Conformal intervals": (result.coverage.estimate, result.mean_size, result.winkler),
    }
    rows = [
        [name, cell(covered, percent), cell(width, amount), cell(winkler, amount)]
        for name, (covered, width, winkler) in both.items()
    ]
    yield Table(["On the test rows", "Coverage", "Mean width", "Winkler score"], rows)


def _thresholds(study: Study, most: int = 100) -> Iterator[Block]:
    thresholds = set_fitting.predictor(study).thresholds
    listed = sorted(zip(thresholds.names, thresholds.rows, thresholds.values, strict=True), key=lambda each: -each[2])
    yield Table(
        [str(thresholds.by).capitalize(), "Calibration rows", "Threshold"],
        [[name, f"{rows:,}", amount(value)] for name, rows, value in listed[:most]],
    )
    if len(listed) > most:
        yield Note(f"The highest {most} of {len(listed):,}. The export holds them all.")


def _compare_scores(study: Study) -> Iterator[Block]:
    names, rows = score_choices(study.data), []
    kinds: dict[str, tuple[str, ...]] = {"Worst class": ("class",)} if study.task.has_probabilities else {}
    kinds |= {"Worst group (FSC)": ("group",)} if slices.group_columns(study) else {}
    kinds |= {"Worst size (SSC)": ("size", "width")}
    for position, name in enumerate(names):
        study.progress(position / len(names), f"Trying {score_title(name)}")
        variant = study.varied(score=name)
        result, worst = set_fitting.outcome(variant), [slices.worst(variant, *each) for each in kinds.values()]
        rows.append(
            [
                score_title(name),
                ALL_SCORES[name].description,
                percent(result.coverage.estimate.value),
                size_metric(variant, result).value,
                *(f"{percent(each.coverage.value)} of {each.rows:,}" if each else MISSING for each in worst),
            ]
        )
    header = ["Score", "What it gives", "Coverage", size_metric(study, set_fitting.outcome(study)).label, *kinds]
    yield Table(header, rows, 2, [names.index(study.settings.score)])


def _across_alpha(study: Study) -> Iterator[Block]:
    curves, size = slices.across_alpha(study), size_metric(study, set_fitting.outcome(study)).label
    yield Beside(
        [Figure(lambda: figures.across_alpha(curves), "Coverage is easy: always answering everything has 100%.")],
        [
            Figure(
                lambda: figures.across_alpha(curves, size),
                "A model earns its place by reaching the target with small answers.",
            )
        ],
    )
    which = f"a seeded sample of {curves.rows:,} test rows" if curves.is_sample else "all test rows"
    baselines = (
        ' The baselines ignore the model, and "classes with prior ≥ α" has no guarantee.'
        if len(curves.lines) > 1
        else ""
    )
    yield Note(f"Measured on {which}.{baselines}")
