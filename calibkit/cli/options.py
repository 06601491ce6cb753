"""The flags that say how to read a file and how to audit it."""

from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from calibkit.audit.settings_file import read_settings
from calibkit.audit.study import Study
from calibkit.conformal.regression import INTERVAL_SCORES
from calibkit.conformal.scores import SCORES
from calibkit.data.reader import read_predictions, with_origin
from calibkit.data.roles import SCALES, TASKS, Roles
from calibkit.errors import InputError
from calibkit.maps.registry import AUTO, MAPS, NONE
from calibkit.settings import BINNINGS, DEFAULTS, REDUCTIONS, RISKS, Settings

FILE = click.Path(dir_okay=False, path_type=Path)


def _column(flag: str, help: str, multiple: bool = False) -> Callable[[Any], Any]:
    return click.option(flag, metavar="COL", multiple=multiple, help=help)


def _setting(name: str, help: str, choices: Any = None) -> Callable[[Any], Any]:
    kind = click.Choice(list(choices), case_sensitive=False) if choices else None
    return click.option(f"--{name}", type=kind, default=getattr(DEFAULTS, name), help=help)


OPTIONS = [
    _column("--label", "What happened. Repeat it, in --proba's order, for one-hot or multilabel data.", multiple=True),
    _column("--proba", "A predicted probability. Repeat it for each class.", multiple=True),
    click.option(
        "--class",
        "classes",
        metavar="NAME",
        multiple=True,
        help="Each probability's class, where its column does not say.",
    ),
    click.option("--positive", metavar="CLASS", help="The class that a single probability is for."),
    _column("--group", "Check these groups one by one. Repeatable.", multiple=True),
    _column("--split", "Your own split, with the values fit, calibration and test."),
    _column("--cluster", "Keep rows with the same value, such as a patient, on one side of each split."),
    _column("--confidence", "Top label only: the probability of the predicted class."),
    _column("--predicted", "Top label only: the predicted class."),
    _column("--correct", "Top label only: whether the prediction was right."),
    _column("--prediction", "Regression: the predicted value."),
    _column("--lower", "Regression: the model's own lower bound."),
    _column("--upper", "Regression: the model's own upper bound."),
    _column("--sigma", "Regression: the model's own spread."),
    click.option("--task", type=click.Choice(TASKS), help="Inferred when left out, as the columns are."),
    click.option("--scale", type=click.Choice(SCALES), help="How the probabilities are written."),
    click.option("--drop-invalid", is_flag=True, help="Leave invalid rows out, and count them."),
    click.option("--sheet", help="The sheet to read, in a workbook with several."),
    click.option("--labels", type=FILE, help="A second file that holds the labels."),
    _column("--id", "The column that joins the two files."),
    click.option("--settings", type=FILE, help="A JSON file of settings and columns. Flags override it."),
    _setting("bins", "The number of bins."),
    _setting("binning", "Bins of equal width, or of equal mass.", BINNINGS),
    _setting("tolerance", "The largest ECE that you accept."),
    _setting("map", "The calibration map to fit and export.", [NONE, AUTO, *MAPS]),
    _setting("multiclass", "How a binary map reaches more classes.", REDUCTIONS),
    _setting("alpha", "The share of rows that sets or intervals may miss."),
    _setting("score", "The conformal score.", [AUTO, *SCORES, *INTERVAL_SCORES]),
    click.option(
        "--randomize/--no-randomize", default=DEFAULTS.randomize, help="Randomise APS and RAPS, for exact coverage."
    ),
    click.option("--non-empty", is_flag=True, help="Give an empty set the top class."),
    click.option("--condition-on", metavar="class|COL", help="A threshold for each class, or for each group."),
    _setting("risk", "Also bound this expected loss at alpha.", RISKS),
    click.option(
        "--cost",
        "costs",
        metavar="CLASS=COST",
        multiple=True,
        help="For --risk class-cost. A class costs 1 unless named.",
    ),
    _setting("seed", "Seeds every split and sample."),
]


def audit_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(OPTIONS):
        command = option(command)
    return command


def open_study(file: Path, options: dict[str, Any], with_hash: bool = False) -> Study:
    context = click.get_current_context()
    typed = {
        name: value for name, value in options.items() if context.get_parameter_source(name) != ParameterSource.DEFAULT
    }
    if "costs" in typed:
        typed["costs"] = dict(map(_cost, typed["costs"]))
    settings, roles = read_settings(options["settings"]) if options["settings"] else ({}, {})
    settings |= {each.name: typed[each.name] for each in fields(Settings) if each.name in typed}
    roles |= {each.name: typed[each.name] for each in fields(Roles) if each.name in typed}
    chosen = Settings.from_dict(settings)
    if "costs" in typed and chosen.risk != "class-cost":
        raise InputError("--cost has no effect without --risk class-cost. Add it.")
    data = read_predictions(file, Roles.from_dict(roles), options["labels"])
    return Study(with_origin(data, file, options["labels"]) if with_hash else data, chosen)


def _cost(text: str) -> tuple[str, float]:
    name, _, cost = text.rpartition("=")
    try:
        return name, float(cost)
    except ValueError:
        raise InputError(f'--cost takes a class and a number, such as --cost fraud=5. It got "{text}".') from None
