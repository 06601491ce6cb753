"""Paired differences over folders that are too large for memory. Their rows must stand in the same order."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations

import numpy as np

from calibkit.audit.pairing import Models, check_alike, mismatch, named_key
from calibkit.core.cases import Cases
from calibkit.core.sampling import Sampling
from calibkit.core.text import Levels, concatenated, shortest_number
from calibkit.core.totals import Moments, add_to
from calibkit.errors import InputError
from calibkit.stats.arrays import Array, BoolArray
from calibkit.wording import listing, quote

SAME_ORDER = (
    "Folders this large are paired row by row. Write every model's rows in the same order, or pick fewer files with "
    "a glob, or raise CALIBKIT_MAX_MB and use calibkit compare."
)


@dataclass
class LinedUp:
    """`gaps` has the moments of the first model's loss minus the second's, on the rows that are valid in all."""

    key: tuple[str, ...]
    gaps: dict[tuple[str, str, str], Moments] = field(default_factory=dict)


def lined_up(models: Models, id_column: str | None) -> LinedUp:
    check_alike(models)
    wholes = {name: data.whole for name, data in models.items() if data.whole}
    if len(wholes) < len(models):
        small = next(name for name in models if name not in wholes)
        raise mismatch(small, next(iter(wholes)), "only one of them is a large folder", SAME_ORDER)
    key = named_key(models, id_column)
    found = LinedUp((key,) if key else ())
    for cases in _in_step({name: whole.cases(key) for name, whole in wholes.items()}):
        (reference, first), *others = cases.items()
        for name, other in others:
            _check_same(first, other, name, reference)
        kept = np.flatnonzero(np.logical_and.reduce([each.is_valid for each in cases.values()]))
        count, weight = (None if values is None else values[kept] for values in (first.count, first.weight))
        sampling = Sampling(len(kept), count, weight)
        for a, b in combinations(cases, 2):
            for kind, losses in cases[a].losses.items():
                add_to(found.gaps, {(a, b, kind): Moments.of(losses[kept] - cases[b].losses[kind][kept], sampling)[0]})
    if next(iter(found.gaps.values())).is_empty:
        raise InputError(f"No row is valid in all of {listing(models)}.")
    return found


def _in_step(streams: Mapping[str, Iterator[Cases]]) -> Iterator[dict[str, Cases]]:
    """Equally long stretches of every model's rows, however its files are cut."""
    waiting: dict[str, Cases] = {}
    while True:
        for name, stream in streams.items():
            if name not in waiting and (more := next(stream, None)):
                waiting[name] = more
        if not waiting:
            return
        if ended := [name for name in streams if name not in waiting]:
            raise mismatch(ended[0], next(iter(waiting)), "the first has fewer rows", SAME_ORDER)
        size = min(map(len, waiting.values()))
        yield {name: waiting[name].part(slice(size)) for name in streams}
        waiting = {name: each.part(slice(size, None)) for name, each in waiting.items() if len(each) > size}


def _check_same(first: Cases, other: Cases, name: str, reference: str) -> None:
    def differ(own: Array | None, others: Array | None) -> BoolArray:
        is_close = np.isclose(1 if own is None else own, 1 if others is None else others, rtol=1e-6, atol=0)
        return first.is_valid & other.is_valid & ~is_close

    faults = {
        "ids": _different_ids(first, other),
        "labels": differ(first.truth, other.truth),
        "weights or counts": differ(first.count, other.count) | differ(first.weight, other.weight),
    }
    for what, differs in faults.items():
        if differs.any():
            place = f"row {first.row_numbers[differs.argmax()]} of {quote(first.file, 200)}"
            raise mismatch(name, reference, f"their {what} first differ in {place}", SAME_ORDER)


def _different_ids(first: Cases, other: Cases) -> BoolArray:
    if first.ids is None or other.ids is None or first.ids.equals(other.ids):
        return np.zeros(len(first), dtype=bool)
    codes = Levels.of(concatenated(first.ids, other.ids)).renamed(shortest_number).codes
    return codes[: len(first)] != codes[len(first) :]
