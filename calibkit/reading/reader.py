"""The one reader behind the dashboard, the command line and `calibkit.read`."""

import hashlib
from dataclasses import replace
from pathlib import Path

from calibkit.core.predictions import Origin, Predictions
from calibkit.core.roles import ReadOptions
from calibkit.core.table import Table
from calibkit.errors import InputError
from calibkit.reading.formats import Source, read_table
from calibkit.reading.infer import Reading, resolve
from calibkit.reading.join import join_labels
from calibkit.reading.selection import keep_rows, set_aside, split_condition
from calibkit.reading.validation import validate


def read_predictions(source: Source, given: ReadOptions, labels: Source | None = None) -> Predictions:
    return predictions_from(open_table(source, given, labels), given)


def open_table(source: Source, given: ReadOptions, labels: Source | None = None) -> Table:
    """The rows that are wanted, with their labels beside them."""
    table = read_table(source, given.sheet)
    if labels is None:
        if given.id:
            raise InputError("--id joins a second file of labels. Give that file with --labels.")
        return keep_rows(table, given.where)
    # Stacked models repeat their ids, so their rows are picked before the join.
    own = [condition for condition in given.where if split_condition(table, condition)]
    joined = join_labels(keep_rows(table, own), read_table(labels), given.id)
    return keep_rows(joined, [condition for condition in given.where if condition not in own])


def predictions_from(table: Table, given: ReadOptions) -> Predictions:
    return validated(reading_of(table, given), given)


def reading_of(table: Table, given: ReadOptions) -> Reading:
    return resolve(set_aside(table, given), given)


def validated(reading: Reading, given: ReadOptions) -> Predictions:
    data = validate(reading.table.noting(*reading.reasons), reading.roles, given.drop_invalid)
    return replace(data, given=given)


def with_origin(data: Predictions, path: Path, labels: Path | None) -> Predictions:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return replace(data, origin=Origin(path.name, digest, labels.name if labels else ""))
