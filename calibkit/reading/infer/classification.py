"""Roles for a file with one score for each class, or for each label."""

from dataclasses import replace

import numpy as np

from calibkit.core.labels import (
    class_stems,
    default_positive,
    encode_flags,
    encode_labels,
    find_class,
    meanings_of,
    name_classes,
    two_classes,
)
from calibkit.core.roles import Roles
from calibkit.core.text import Levels, caseless, words
from calibkit.errors import InputError, Question
from calibkit.reading.infer.evidence import MOST, Column, Evidence, sums_to
from calibkit.reading.infer.scores import infer_scale
from calibkit.reading.vocabulary import (
    LABEL_WORDS,
    OUTPUT_WORDS,
    TRUTH_WORDS,
)
from calibkit.stats.arrays import Array
from calibkit.wording import count, listing, quote


def infer_from_columns(evidence: Evidence, roles: Roles) -> Roles:
    values = evidence.matrix(roles.proba)
    width = values.shape[1]
    names = roles.proba if len(roles.proba) > 1 else tuple(map(str, range(width)))
    if roles.classes and (len(roles.classes) != width or len(set(roles.classes)) != width):
        raise InputError(f"There are {width} probabilities in a row, so --class needs {width} different names.")
    if not roles.label:
        roles = replace(roles, label=_find_labels(evidence, roles, names))

    if len(roles.label) > 1 or _is_one_hot_cell(evidence[roles.label[0]], width):
        flags = _flags(evidence, roles.label)
        if flags.shape[1] != width:
            raise InputError(
                f"There are {count(len(roles.label), 'label column')} for {width} probabilities. "
                "Give one --label, or one for each --proba in the same order."
            )
        is_one_hot = np.mean(flags.sum(axis=1) == 1) >= 0.95 or (sums_to(flags, 1) and sums_to(values, 1))
        is_unit = all(evidence[name].is_unit for name in roles.proba)
        if not roles.task and (not is_one_hot or (is_unit and not sums_to(values, 1))):
            return infer_multilabel(evidence, roles)
        classes = roles.classes or tuple(
            class_stems(names if len(roles.label) == 1 or len(roles.proba) > 1 else roles.label)
        )
    else:
        labels = Levels.of(evidence.table.columns[roles.label[0]])
        classes = roles.classes or _classes(evidence, roles, names, labels)
    roles = replace(roles, classes=classes, scale=infer_scale(evidence, roles.proba, exclusive=True))
    if width > 2:
        return replace(roles, task="multiclass")
    positive = default_positive(classes) if roles.positive is None else find_class(roles.positive, classes)
    if roles.positive is None and not meanings_of(classes)[positive]:
        evidence.note(f"The second class, {quote(classes[1])}, is taken as the positive one.")
    return replace(roles, task="binary", positive=classes[positive])


def infer_multilabel(evidence: Evidence, roles: Roles) -> Roles:
    if not (roles.label and roles.proba):
        pairs = label_pairs(evidence, roles)
        if len(pairs) >= max(len(roles.label), len(roles.proba)):
            roles = replace(roles, label=tuple(pairs.values()), proba=tuple(pairs))
            evidence.note(f"Paired {len(pairs)} label columns with their probabilities by name.")
    elif len(pairs := label_pairs(evidence, roles)) == len(roles.label) and tuple(pairs.values()) != roles.label:
        raise InputError(
            f"By their names, {listing(roles.label, 4)} and {listing(roles.proba, 4)} are in different orders. "
            "Give --label and --proba in the same order."
        )
    width = _flags(evidence, roles.label).shape[1] if roles.label else 0
    if width < 2 or not roles.proba or evidence.matrix(roles.proba).shape[1] != width:
        raise InputError(
            "Multilabel data needs two or more 0/1 label columns, each with its probability column. "
            "Give --label and --proba once for each label, in the same order."
        )
    names = next((each for each in (roles.label, roles.proba) if len(each) > 1), tuple(map(str, range(width))))
    stems = class_stems(names)
    classes = roles.classes or tuple(stems if all(map(str.strip, stems)) else names)
    return replace(roles, task="multilabel", classes=classes, scale=infer_scale(evidence, roles.proba, exclusive=False))


def label_pairs(evidence: Evidence, roles: Roles) -> dict[str, str]:
    """Each score column's 0/1 column of the same name, but for words like "prob" and "true"."""

    def subject(name: str) -> tuple[str, ...]:
        parts = words(name)
        kept = [part for part in parts if part not in OUTPUT_WORDS | TRUTH_WORDS | LABEL_WORDS]
        return tuple(kept or parts[-1:])

    flags = [evidence[name] for name in roles.label] or [
        column for column in evidence.free if column.is_flag and not column.is_fraction and not column.is_predicted
    ]
    scores = [evidence[name] for name in roles.proba] or [column for column in evidence.free if column.is_fraction]
    by_subject: dict[tuple[str, ...], list[str]] = {}
    for column in flags:
        by_subject.setdefault(subject(column.name), []).append(column.name)
    pairs = {}
    for column in scores:
        partners = by_subject.get(subject(column.name), [])
        if len(partners) == 1 and partners[0] != column.name:
            pairs[column.name] = partners[0]
    return pairs if len(set(pairs.values())) == len(pairs) else {}


def _is_one_hot_cell(column: Column, width: int) -> bool:
    vectors = column.vectors
    return vectors is not None and vectors.shape[1] == width and bool(np.isin(vectors, (0, 1)).mean() >= MOST)


def _flags(evidence: Evidence, names: tuple[str, ...]) -> Array:
    vectors = evidence[names[0]].vectors
    return np.column_stack([encode_flags(evidence[name].levels) for name in names]) if vectors is None else vectors


def _find_labels(evidence: Evidence, roles: Roles, names: tuple[str, ...]) -> tuple[str, ...]:
    others = [
        column
        for column in evidence.free
        if column.name not in roles.proba and (not column.is_fraction or column.label_rank > 1)
    ]
    top = np.nan_to_num(evidence.matrix(roles.proba), nan=-np.inf).argmax(axis=1)
    pairs = label_pairs(evidence, roles)
    if len(pairs) == len(roles.proba) > 1:
        evidence.note(f"Columns {listing(pairs.values(), 4)} were read as the true labels, one for each class.")
        return tuple(pairs.values())

    def fit(column: Column) -> int:
        """2 if the values name the classes, 1 if they could be matched to them."""
        kinds = len(column.levels.names)
        if column.is_predicted or kinds > 2 * len(names) + 2 or column.vectors is not None:
            return 0
        try:
            codes, by_position = encode_labels(column.levels, roles.classes or name_classes(names, column.levels))
        except InputError:
            return 1
        # A column that always equals the top class is the model's prediction, whatever its name.
        if (codes == top).all() and column.label_rank < 2:
            return 0
        if np.mean(codes >= 0) < MOST:
            return int(column.label_rank > 0 or 1 < kinds <= len(names))
        if (codes == top).all() and len(codes) >= 20 and column.label_rank < 4:
            return 1
        is_row_number = column.is_numeric and kinds == len(codes) and not column.label_rank
        return 1 if by_position and (is_row_number or not column.label_rank) else 2

    fits = [fit(column) for column in others]
    named = [column for column, value in zip(others, fits, strict=True) if value and column.label_rank > 1]
    best = [column for column, value in zip(others, fits, strict=True) if value == max(fits) > 0]
    # A 0/1 feature "fits" two classes too, so the name has to agree before it beats a column called "label".
    if named and not any(column.label_rank for column in best) and all(column.is_flag for column in best):
        best = named
    if len(pairs) > 1 and not named:
        missing = [name for name in roles.proba if name not in pairs]
        raise InputError(f"There is no label column for {listing(missing)}. Give one --label for each --proba.")
    return (evidence.choose_label(best or [column for column in others if column.label_rank], roles.proba),)


def _classes(evidence: Evidence, roles: Roles, names: tuple[str, ...], labels: Levels) -> tuple[str, ...]:
    classes = name_classes(names, labels)
    if (encode_labels(labels, classes)[0] >= 0).any():
        return classes
    found = sorted(labels.folded().commonest_first())
    if not found:
        raise InputError(f"Column {quote(roles.label[0])} is empty. An audit needs what happened in each row.")
    mismatch = f"The labels in {quote(roles.label[0])} ({listing(found, 4)}) do not match {listing(roles.proba, 4)}."
    if len(names) == 2 and len(found) <= 2 and roles.positive and [caseless(name) for name in classes] == ["0", "1"]:
        pair = two_classes(labels, roles.positive)
        positive = find_class(roles.positive, pair)
        evidence.note(f"The second probability was read as that of the positive class, {quote(pair[positive])}.")
        return pair[1 - positive], pair[positive]
    if len(found) != len(names):
        raise InputError(f"{mismatch} Name the columns after the classes, or give each one's class with --class.")
    orders = [found, found[::-1]] if len(found) == 2 else [found]
    raise Question(
        f"{mismatch} Which class is each probability for?",
        "Give the classes in the probabilities' order with --class"
        + (", or --positive." if classes == ("0", "1") else "."),
        {f"In this order: {listing(order)}": {"classes": tuple(order)} for order in orders},
    )
