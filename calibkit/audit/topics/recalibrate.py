"""What repairs the probabilities? The recommended map, and the verdict on the chosen one."""

from collections.abc import Iterator, Sequence

from calibkit.audit import recalibration, splits
from calibkit.audit.finding import VERDICT_LEVELS, Finding
from calibkit.audit.study import Study, if_available
from calibkit.audit.topic import Json, Topic, as_json, needs_probabilities, with_intervals
from calibkit.audit.topics.judged import judgement_text
from calibkit.errors import TooFewRows
from calibkit.maps.registry import AUTO, BY_GROUP, NONE, map_title
from calibkit.wording import count, decimal, listing

ROWS_TO_SHOW_A_GAIN = 1000


def recommendation(study: Study) -> Finding:
    try:
        compared = recalibration.comparison(study)
    except TooFewRows as reason:
        return Finding("maps-too-few-rows", "info", str(reason), "recalibrate")
    name = compared.recommended
    if name == NONE:
        text = "Leave the model alone: no calibration map clearly improves it on rows that the map never saw."
        if compared.rows < ROWS_TO_SHOW_A_GAIN:
            text += f" With {compared.rows:,} rows, only a large gain would show."
        return Finding("no-map-helps", "info", text, "recalibrate")
    ece = "labels' mean ECE" if len(study.task.judged_views) > 1 else "ECE"
    before, after = compared.results[NONE], compared.results[name]
    text = (
        f"{map_title(name)} helps on rows it never saw: the log loss goes from {decimal(before.log_loss.value)} to "
        f"{decimal(after.log_loss.value)}, and the {ece} from {decimal(recalibration.held_out_ece(study, NONE).value)} "
        f"to {decimal(recalibration.held_out_ece(study, name).value)}"
    )
    sample = f" (on a sample of {compared.rows:,} rows)" if compared.is_sample else ""
    return Finding("map-recommended", "info", f"{text}{sample}.", "recalibrate")


def by_group_advice(study: Study) -> Iterator[Finding]:
    compared = if_available(recalibration.comparison, study)
    if compared and compared.favours_groups and not study.settings.map_by:
        columns, results = recalibration.compared_columns(study), compared.results
        other = "no map" if compared.recommended == NONE else map_title(compared.recommended)
        text = (
            f"A map by {listing(columns)} (--map-by) does better than {other} on rows it never saw: a log loss of "
            f"{decimal(results[BY_GROUP].log_loss.value)} against "
            f"{decimal(results[compared.recommended].log_loss.value)}."
        )
        yield Finding("map-by-helps", "info", f"{text} {column_caveat(columns)}", "recalibrate")


def column_caveat(columns: Sequence[str]) -> str:
    return (
        f"Production then needs {listing(columns)} for every row. Using a protected attribute, such as sex or race, "
        "in a prediction may not be allowed."
    )


def map_columns(study: Study) -> Iterator[Finding]:
    fitted = if_available(recalibration.shipped_map, study) if study.settings.map_by else None
    if fitted is None or fitted.by_group is None:
        return
    idle = " No group differs on held-out rows, so all get the shared map." if fitted.by_group.changes_nothing else ""
    yield Finding(
        "map-needs-columns", "info", f"The map goes by group. {column_caveat(fitted.columns)}{idle}", "recalibrate"
    )
    if dates := [rule.column for rule in fitted.group_rules if rule.period]:
        text = f"The map goes by the periods of {listing(dates)}, so later dates get only the shared map."
        yield Finding("group-is-period", "warn", text, "recalibrate")


def applied_map(study: Study) -> Iterator[Finding]:
    if study.settings.map == NONE:
        return
    yield from map_columns(study)
    if study.data.parts is not None and study.settings.no_sets:
        text = "Without sets the map is fitted on every row, so the split column is not used."
        yield Finding("map-took-every-row", "info", text, "recalibrate")
    elif study.data.parts is not None and not (study.data.parts == splits.FIT).any():
        text = "The split column marks no fit rows, so half of its calibration rows were set aside to fit the map."
        yield Finding("map-took-calibration-rows", "info", text, "recalibrate")
    try:
        judged = recalibration.after_map(study)
        if judged is None:
            # Raises where the fit rows were too few to compare any map.
            recalibration.folds(study, True)
    except TooFewRows as reason:
        yield Finding(
            "maps-too-few-rows", "warn", f"The chosen map could not be put to the test. {reason}", "recalibrate"
        )
        return
    if judged is None:
        text = "On the fit rows alone no map clearly helped, so the export leaves the probabilities unchanged."
        yield Finding("map-auto-none", "info", text, "recalibrate")
        return
    chosen = ", chosen by cross-validation," if study.settings.map == AUTO else ""
    unseen = ", each mapped by a fit that left it out" if study.settings.no_sets else " that the map never saw"
    measured = judgement_text(study, judged, f" on {count(judged.rows, 'row')}{unseen}")
    text = f"With {recalibration.shipped_map(study).title}{chosen} applied, {measured}"
    yield Finding(f"map-{judged.outcome}", VERDICT_LEVELS[judged.outcome], text, "recalibrate")


def _maps(study: Study) -> Json | None:
    compared = recalibration.comparison(study)
    results = {
        name: with_intervals(
            {
                "brier": each.brier,
                "log_loss": each.log_loss,
                "ece": recalibration.held_out_ece(study, name),
                "accuracy": each.accuracy,
            }
        )
        | {
            "log_loss_gain": as_json(each.log_loss_gain),
            "flipped_share": each.flipped_share,
            "new_certain_share": each.new_certain_share,
        }
        for name, each in compared.results.items()
    }
    return {"recommended": compared.recommended, "rows": compared.rows, "skipped": compared.skipped, "results": results}


def _applied_map(study: Study) -> Json | None:
    if study.settings.map == NONE:
        return None
    judged = recalibration.after_map(study)
    return {
        "name": recalibration.shipped_map(study).name,
        "by": list(study.settings.map_by),
        "cross_fitted": splits.is_cross_fitted(study),
        "fit_rows": splits.part_size(study, splits.FIT),
        "ece": judged and as_json(judged.verdict.ece),
        "verdict": judged and judged.outcome,
    }


TOPIC = Topic(
    page="recalibrate",
    menu="Calibration",
    title="Recalibrate",
    icon="tune",
    excuse=needs_probabilities,
    json={"maps": _maps, "applied_map": _applied_map},
    findings=applied_map,
    advice=lambda study: [recommendation(study), *by_group_advice(study)],
    undecided=("map-inconclusive", "maps-too-few-rows"),
    about=("shipped",),
)
