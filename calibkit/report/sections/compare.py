"""Which of these models is better?"""

from collections.abc import Iterator, Mapping
from functools import partial

import scipy

from calibkit.audit import calibration, quality
from calibkit.audit.compare import Difference, paired_differences
from calibkit.audit.study import Study
from calibkit.core.labels import find_class
from calibkit.figures import reliability, theme
from calibkit.figures.ranking import NamedEstimate, ranked_estimates
from calibkit.report.blocks import Answer, Beside, Block, Figure, Note, Section, Table
from calibkit.report.numbers import VERDICTS, cell
from calibkit.report.sections.reliability import titles
from calibkit.stats.intervals import TAIL, Estimate, Z
from calibkit.wording import amount, count, decimal, listing, percent, quote

MAX_MODELS = len(theme.SERIES)
LOSSES = {
    "brier": "Brier score",
    "log_loss": "log loss",
    "squared_error": "squared error",
    "absolute_error": "absolute error",
}


def compare_section(studies: Mapping[str, Study]) -> Section:
    return Section("compare", "Compare models", partial(_blocks, studies))


def _blocks(studies: Mapping[str, Study]) -> Iterator[Block]:
    differences, base = paired_differences(studies), next(iter(studies.values()))
    loss = next(iter(differences[0].losses))
    yield _answer(studies, differences)
    entries = [
        NamedEstimate(
            f"{each.first} − {each.second}", each.losses[loss], _is_clear(each.losses[loss], len(differences))
        )
        for each in differences
    ]
    chart = partial(
        ranked_estimates, entries, f"Difference in {LOSSES[loss]}", (0, "No difference"), ("Clear", theme.GREEN)
    )
    paired = Figure(chart, "Row by row, so the rows' own difficulty cancels. Below 0, the first model is better.")
    if base.task.has_probabilities:
        view = calibration.verdict(base).view
        views = {
            name: view if view.is_confidence else each.task.class_views[find_class(view.label, each.task.classes)]
            for name, each in studies.items()
        }
        curves = {name: calibration.evidence(each, views[name]) for name, each in studies.items()}
        yield Beside(
            [
                Figure(
                    lambda: reliability.overlaid(curves, titles(view)),
                    f"The same {count(base.rows.sampling.rows, 'row')}. {reliability.POOLING}",
                )
            ],
            [paired],
        )
        rows = [
            [
                name,
                VERDICTS[verdict.outcome],
                cell(verdict.ece),
                cell(found.brier),
                cell(found.log_loss),
                percent(found.accuracy.value),
            ]
            for name, each in studies.items()
            for verdict, found in [(calibration.verdict(each), quality.proper_scores(each))]
        ]
        yield Table(["Model", "Verdict", "ECE", "Brier score", "Log loss", "Accuracy"], rows, 2)
    else:
        yield paired
        errors = {name: quality.errors(each) for name, each in studies.items()}
        yield Table(
            ["Model", "RMSE", "MAE"],
            [[name, cell(each.rmse, amount), cell(each.mae, amount)] for name, each in errors.items()],
        )
    written = decimal if base.task.has_probabilities else amount
    rows = [
        [f"{each.first} − {each.second}", *(cell(value, written) for value in each.losses.values())]
        for each in differences
    ]
    yield Table(["Paired difference", *(LOSSES[name].capitalize() for name in differences[0].losses)], rows)
    if base.task.has_probabilities and not base.task.classes:
        yield Note(
            "These scores judge each model's confidence in its own answer. For the answers themselves, see accuracy."
        )


def _is_clear(difference: Estimate, pairs: int) -> bool:
    """With the error rate shared among all pairs."""
    return bool(
        abs(difference.value) > (difference.high - difference.value) * scipy.special.ndtri(1 - TAIL / pairs) / Z
    )


def _answer(studies: Mapping[str, Study], differences: list[Difference]) -> Answer:
    def standing(loss: str, tests: int) -> tuple[str, list[str]]:
        """The best model, and those that it does not clearly beat."""
        best = min(
            studies, key=lambda name: studies[name].rows.sampling.average(quality.row_losses(studies[name])[loss])
        )
        return best, [
            each.first if each.second == best else each.second
            for each in differences
            if best in (each.first, each.second) and not _is_clear(each.losses[loss], tests)
        ]

    loss, second_loss = differences[0].losses
    best, tied = standing(loss, len(differences))
    other, other_tied = standing(second_loss, 2 * len(differences))
    aside = "" if other_tied else f" On {LOSSES[second_loss]}, though, {quote(other)} is clearly best."
    if tied:
        return Answer(
            f"No clear winner on {LOSSES[loss]}: {quote(best)} has the lowest, "
            f"but these rows cannot tell it from {listing(tied)}.{aside}"
        )
    rivals = listing(name for name in studies if name != best)
    text = f"{quote(best)} is best: its {LOSSES[loss]} is lower than that of {rivals}, by more than chance."
    return Answer(text + aside) if aside and other != best else Answer(text, "pass")
