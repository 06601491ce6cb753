"""The one reader behind the dashboard, the command line and `calibkit.read`."""

import hashlib
from dataclasses import replace
from pathlib import Path

from calibkit.core.predictions import Origin, Predictions
from calibkit.core.roles import ReadOptions
from calibkit.core.table import Table
from calibkit.errors import InputError
from calibkit.reading.formats import Source, read_table
from calibkit.reading.infer import infer_roles
from calibkit.reading.join import join_labels
from calibkit.reading.validation import validate


def read_predictions(source: Source, given: ReadOptions, labels: Source | None = None) -> Predictions:
    return predictions_from(open_table(source, given, labels), given)


def open_table(source: Source, given: ReadOptions, labels: Source | None = None) -> Table:
    table = read_table(source, given.sheet)
    if labels is not None:
        return join_labels(table, read_table(labels), given.id)
    if given.id:
        raise InputError("--id joins a second file of labels. Give that file with --labels.")
    return table


def predictions_from(table: Table, given: ReadOptions) -> Predictions:
    roles, notices = infer_roles(table, given.roles, given.id)
    return replace(validate(table.noting(*notices), roles, given.drop_invalid), given=given)


def with_origin(data: Predictions, path: Path, labels: Path | None) -> Predictions:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return replace(data, origin=Origin(path.name, digest, labels.name if labels else ""))
