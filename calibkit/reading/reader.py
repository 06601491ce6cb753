"""The one reader behind the dashboard, the command line and `calibkit.read`."""

import hashlib
from dataclasses import replace
from pathlib import Path

import numpy as np

from calibkit.core.predictions import Origin, Predictions
from calibkit.core.roles import ReadOptions
from calibkit.core.table import Table
from calibkit.errors import InputError
from calibkit.reading.collection import (
    check_collection,
    refuse_competing_events,
    with_events_as_labels,
    with_named_weight,
)
from calibkit.reading.formats import Source, read_table
from calibkit.reading.infer import Reading, resolve
from calibkit.reading.join import join_labels
from calibkit.reading.pending import with_waiting_events
from calibkit.reading.selection import keep_rows, set_aside, split_condition
from calibkit.reading.validation import validate


def read_predictions(source: Source, given: ReadOptions, labels: Source | None = None) -> Predictions:
    return predictions_from(open_table(source, given, labels), given)


def open_table(source: Source, given: ReadOptions, labels: Source | None = None) -> Table:
    if given.id and labels is None:
        raise InputError("--id joins a second file of labels. Give that file with --labels.")
    return selected(read_table(source, given.sheet), given, None if labels is None else read_table(labels))


def selected(table: Table, given: ReadOptions, labels: Table | None) -> Table:
    """The rows that are wanted, with their labels beside them."""
    if labels is None:
        return keep_rows(table, given.where)
    # Stacked models repeat their ids, so their rows are picked before the join.
    own = [condition for condition in given.where if split_condition(table, condition)]
    joined = join_labels(keep_rows(table, own), labels, given.id, given.pending)
    return keep_rows(joined, [condition for condition in given.where if condition not in own])


def predictions_from(table: Table, given: ReadOptions) -> Predictions:
    return validated(reading_of(table, given), given)


def reading_of(table: Table, given: ReadOptions) -> Reading:
    check_collection(given.roles)
    table, roles = with_named_weight(set_aside(table, given), given.roles)
    table, roles = with_waiting_events(table, roles) if given.pending else with_events_as_labels(table, roles)[:2]
    refuse_competing_events(table, roles)
    return resolve(table, replace(given, roles=roles))


def validated(reading: Reading, given: ReadOptions) -> Predictions:
    data = validate(reading.table.noting(*reading.reasons), reading.roles, given.drop_invalid, given.pending)
    if given.roles.events:
        data = replace(data, roles=replace(data.roles, label=(), events=data.roles.label[0]))
    is_whole = len(data) == len(reading.table)
    dropped = () if is_whole else np.setdiff1d(reading.table.row_numbers, data.table.row_numbers).tolist()
    return replace(data, given=given, leftovers=reading.leftovers, dropped_at=tuple(dropped))


def with_origin(data: Predictions, path: Path, labels: Path | None) -> Predictions:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return replace(data, origin=Origin(path.name, digest, labels.name if labels else ""))
