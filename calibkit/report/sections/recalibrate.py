"""Which map helps, on rows it never saw?"""

from collections.abc import Iterator
from functools import partial

from calibkit.audit import calibration, maps
from calibkit.audit.findings.calibration import applied_map, recommendation
from calibkit.audit.splits import split
from calibkit.audit.study import Study
from calibkit.figures import reliability, theme
from calibkit.maps.comparison import FOLDS
from calibkit.maps.curves import exact_curve, mean_curves
from calibkit.maps.registry import AUTO, MAPS, NONE, PRIOR, map_title
from calibkit.report.blocks import Answer, Beside, Block, Figure, Findings, Fold, Heading, Note, Section, Table
from calibkit.report.numbers import MISSING, cell
from calibkit.report.sections.reliability import titles
from calibkit.wording import count, decimal, percent


def recalibrate_section(study: Study) -> Section:
    return Section("recalibrate", "Recalibrate", partial(_blocks, study))


def _blocks(study: Study) -> Iterator[Block]:
    compared, advice = maps.comparison(study), recommendation(study)
    yield Answer(advice.text, "info" if compared.recommended == NONE else "pass")
    yield Findings(list(applied_map(study)))
    shown = maps.shipped_map(study).name
    if shown == NONE:
        best = min(
            (name for name in compared.results if name in MAPS), key=lambda name: compared.results[name].log_loss.value
        )
        shown = best if compared.recommended == NONE else compared.recommended
    yield from _pictures(study, shown, compared)

    yield Heading("Leaderboard")
    order = sorted(compared.results, key=lambda name: compared.results[name].log_loss.value)
    rows = [
        [
            map_title(name) + " (recommended)" * (name == compared.recommended),
            decimal(each.log_loss.value),
            MISSING if name == NONE else cell(each.log_loss_gain),
            decimal(each.brier.value),
            decimal(maps.held_out_ece(study, name).value),
            percent(each.accuracy.value),
            percent(each.flipped_share),
            percent(each.new_certain_share),
        ]
        for name in order
        for each in [compared.results[name]]
    ]
    header = [
        "Map",
        "Log loss",
        "Gain in log loss",
        "Brier score",
        "ECE",
        "Accuracy",
        "Decisions flipped",
        "New 0s and 1s",
    ]
    yield Table(header, rows, marked=[order.index(compared.recommended)])
    which = (
        f"a seeded sample of {compared.rows:,} of the {len(study.data):,} rows"
        if compared.is_sample
        else f"all {compared.rows:,} rows"
    )
    skipped = (
        f" Skipped, with this many classes: {', '.join(map(map_title, compared.skipped))}." if compared.skipped else ""
    )
    yield Note(
        f"Cross-validated in the same {FOLDS} folds of {which}. The recommendation is the simplest map whose gain is "
        f"real and that is not clearly worse than the best.{skipped}"
        + " Each score is the mean over the labels."
        * (study.data.task == "multilabel")
    )
    yield Fold("What each map does, and the scores' intervals", partial(_details, study, order))


def _pictures(study: Study, name: str, compared: maps.Comparison) -> Iterator[Block]:
    data, view = study.data, calibration.verdict(study).view
    fitted = maps.illustrative_map(study, name)
    status = "" if maps.shipped_map(study).name == name else ", as a preview: it is not in use"
    caption = f"{map_title(name)}{status}. {MAPS[name].description}"
    if data.task == "multiclass":
        found = mean_curves(fitted, maps.trial(study, False).proba, len(theme.SERIES))
        curves = dict(zip(data.classes, found, strict=False))
        caption += f" Each curve is the average for one class{' (the first six)' * (len(found) < len(data.classes))}."
        caption += " The band is the first class's, before rows are rescaled to sum to 1." if found[0].band else ""
    else:
        curves = {map_title(name): exact_curve(fitted, 1 if data.task == "top-label" else view)}
    axes = reliability.Titles("The model's probability", "After the map")
    shape = Figure(lambda: reliability.map_curves(curves, axes), caption)
    before_after = {
        label: maps.held_out_evidence(study, each)[view] for label, each in (("Before", NONE), ("After", name))
    }
    caption = (
        f"{count(compared.rows, 'row')}, each corrected by a map that was fitted without it. {reliability.POOLING}"
    )
    effect = Figure(lambda: reliability.overlaid(before_after, titles(data, view), (theme.ORANGE, theme.BLUE)), caption)
    yield Beside([shape], [effect])
    if maps.shipped_map(study).parts:
        chosen = "chosen and fitted" if study.settings.map == AUTO else "fitted"
        caveat = (
            ""
            if study.settings.map == AUTO
            else " The leaderboard reads all rows; to keep the choice apart as well, use the automatic one."
        )
        yield Note(
            f"The exported map is {chosen} on {count(len(split(study).fit), 'row')} that are kept apart from "
            f"those that judge it.{caveat}"
        )


def _details(study: Study, order: list[str]) -> Iterator[Block]:
    results = maps.comparison(study).results
    meanings = {NONE: "The model as it is.", PRIOR: "The class shares for every row: calibrated and useless."}
    rows = [
        [
            map_title(name),
            meanings.get(name) or MAPS[name].description,
            cell(results[name].log_loss),
            cell(results[name].brier),
            cell(maps.held_out_ece(study, name)),
        ]
        for name in order
    ]
    yield Table(["Map", "What it does", "Log loss", "Brier score", "ECE"], rows, 2)
