"""calibkit compare: several models on the same rows."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from calibkit.audit.compare import Comparison, compared, comparison_summary, with_wholes
from calibkit.audit.study import Study
from calibkit.cli.options import DATA, audit_flags, chosen_options, engine_of, scheduler_option
from calibkit.core.predictions import Origin, Predictions
from calibkit.core.roles import OPTIONS, ReadOptions
from calibkit.core.table import Table
from calibkit.errors import InputError
from calibkit.reading.folder.aligned import NEEDS_ID, aligned_samples
from calibkit.reading.folder.engine import Engine
from calibkit.reading.folder.listing import Folder, is_folder, open_folder
from calibkit.reading.formats import read_table
from calibkit.reading.models import models_in, read_own, reader_of
from calibkit.reading.reader import WHOLE_ONLY, read_folder
from calibkit.report.terminal import printable, render_text
from calibkit.settings import Settings
from calibkit.wording import quote

# The others choose maps and sets, which a comparison does not fit.
SETTINGS = ("bins", "binning", "tolerance")
Files = tuple[Path, ...]


@click.command(params=audit_flags(*(set(OPTIONS) - {"group", "split"}), "labels", "settings", *SETTINGS))
@click.argument("files", metavar="FILE...", type=DATA, nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print strict JSON in place of the summary.")
@click.option("--model", metavar="COL", help="The column that names each row's model, where models are stacked.")
@scheduler_option
def compare(files: Files, as_json: bool, model: str | None, **options: Any) -> None:
    """Compare models row by row: one in each FILE, or several in one, stacked or side by side."""
    settings, given = chosen_options(options)
    engine, shared = engine_of(options), Settings(**{name: getattr(settings, name) for name in SETTINGS})
    if len(set(files)) < len(files):
        raise InputError("A file is given twice. Give each model's file once.")
    if folders := _too_large(files, options["labels"], given):
        comparison = _of_large_folders(folders, given, model, engine, shared)
        models = {name: study.data for name, study in comparison.wholes.items()}
    else:
        truth = None if options["labels"] is None else read_table(options["labels"])
        found = _models(files, lambda file: read_table(file, given.sheet, engine), truth, given, model)
        models = {name: data for name, (_, data) in found.items()}
        comparison = compared({name: Study(data, shared) for name, data in models.items()}, given.id)
    for name, data in models.items():
        for notice in (*data.notices, *(each.warning for each in data.unused_columns if each.is_about_rows)):
            click.echo(printable(f"{name}: {notice}"), err=True)
    if as_json:
        click.echo(json.dumps(comparison_summary(comparison), indent=2, allow_nan=False))
        return
    # Imported here, because plotly is slow to load and --json does not need it.
    from calibkit.report.sections.compare import compare_section, how_read

    click.echo(render_text([compare_section(comparison)]))
    click.echo(printable("".join(f"\n{name}: {how_read(data)}" for name, data in models.items())))


def _too_large(files: Files, labels: Path | None, given: ReadOptions) -> dict[Path, Folder]:
    """The folders, where they cannot be read whole and nothing needs them to be."""
    if labels or not all(map(is_folder, files)) or set(given.to_dict()) & (set(WHOLE_ONLY) - {"id"}):
        return {}
    folders = {file: open_folder(file) for file in files}
    return {} if all(folder.fits for folder in folders.values()) else folders


def _of_large_folders(
    folders: dict[Path, Folder], given: ReadOptions, column: str | None, engine: Engine, settings: Settings
) -> Comparison:
    """The differences are of a sample of the cases. A further pass for each model sums all of its rows."""
    samples = dict(zip(folders, aligned_samples([*folders.values()], given.id, engine, settings.seed), strict=True))
    found = _models(tuple(folders), samples.__getitem__, None, given, column)
    if not given.id and any(data.given.where != given.where for _, data in found.values()):
        raise InputError(f"The models are stacked in a folder that is too large for memory. {NEEDS_ID}")
    comparison = compared({name: Study(data, settings) for name, (_, data) in found.items()}, given.id)
    invalid = sum(data.rows_dropped for _, data in found.values())
    if not given.id and comparison.key and max(comparison.left_out.values()) > invalid:
        raise InputError(f"The folders do not hold the same cases in the same order. {NEEDS_ID}")
    wholes = {}
    for name, (file, data) in found.items():
        own = data.given.changed(id=None, drop_invalid=True, scale=data.roles.scale, positive=data.roles.positive)
        wholes[name] = read_folder(folders[file], own, None, engine, settings)
    return with_wholes(comparison, wholes)


def _models(
    files: Files, table_of: Callable[[Path], Table], truth: Table | None, given: ReadOptions, column: str | None
) -> dict[str, tuple[Path, Predictions]]:
    """Each model, with the file that it is in."""
    if len(files) == 1:
        models = {name: (files[0], data) for name, data in models_in(table_of(files[0]), truth, given, column).items()}
        if len(models) < 2:
            raise InputError(
                "Found only one model. Give a file for each, or name the column of stacked models with --model, "
                "or give each model's column with --proba."
            )
        return models
    models = {}
    for file in files:
        name = file.name if sum(each.name == file.name for each in files) == 1 else str(file)
        try:
            table = table_of(file)
            found = models_in(table, truth, given, column) if column else {"": read_own(reader_of(table, truth), given)}
        except InputError as error:
            raise InputError(f"In {quote(name, 200)}: {error}") from None
        for part, data in found.items():
            models[f"{name}: {part}" if part else name] = file, replace(data, origin=Origin(name))
    return models
