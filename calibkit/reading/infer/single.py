"""Roles for a file with one number in a row: one class's probability, or the confidence in the top label."""

from dataclasses import replace

import numpy as np

from calibkit.core.labels import class_keys, find_class, two_classes
from calibkit.core.roles import Roles
from calibkit.core.text import Levels, caseless, yes_or_no
from calibkit.errors import InputError, Question
from calibkit.reading.infer.evidence import MOST, Column, Evidence, choose
from calibkit.reading.infer.positive import positive_class
from calibkit.reading.infer.scores import infer_scale, single_scores
from calibkit.reading.vocabulary import (
    CONFIDENCE_WORDS,
    CORRECT_WORDS,
    FILLER_WORDS,
    PREDICTED_WORDS,
    VERDICTS,
    WEAK_WORDS,
)
from calibkit.wording import listing, quote


def infer_from_one_column(evidence: Evidence, roles: Roles) -> Roles:
    score = evidence[roles.proba[0]]
    as_confidence = replace(roles, proba=(), confidence=score.name)
    if len(roles.label) > 1:
        raise InputError("Several label columns need a probability column each. Give --proba once for each --label.")
    if not roles.label:
        has_truth = any(column.label_rank > 1 or set() < column.words < score.words for column in evidence.free)
        flags = _flags_of_correct(evidence)
        # A "hit" or a "match" may be the event itself.
        is_verdict = any(not column.words & {"hit", "match"} for column in flags) and not has_truth
        if not roles.task and flags and (score.words & CONFIDENCE_WORDS or is_verdict):
            return infer_top_label(evidence, as_confidence)
        roles = replace(roles, label=(_find_label(evidence, score),))
        as_confidence = replace(as_confidence, label=roles.label)

    label = evidence[roles.label[0]]
    labels = Levels.of(evidence.table.columns[label.name])
    counts = np.sort(labels.folded().counts)[::-1]
    predicted = next(iter(_predicted_columns(evidence, label, score)), None)
    many_classes = len(counts) > 2 and counts[2:].sum() > (0 if predicted else 1 - MOST) * counts.sum()
    if predicted:
        third = set(labels.folded().commonest_first()[2:]) - {"0.5"}
        is_class = not label.is_flag or score.words & CONFIDENCE_WORDS or set(map(caseless, third)) & _values(predicted)
        is_wider = score.words & CONFIDENCE_WORDS and len(_values(predicted)) > 2
        if (many_classes and third and is_class) or is_wider or _is_confidence(score, predicted):
            if not evidence.given.proba:
                task = "binary" if roles.positive and len(counts) <= 2 else roles.task
                return infer_top_label(evidence, replace(as_confidence, predicted=predicted.name, task=task))
            evidence.note(
                f"{quote(score.name)} is high whichever class {quote(predicted.name)} names. If it is the confidence "
                "in that class, give it with --confidence, not --proba."
            )
    elif not evidence.given.proba and not evidence.given.label:
        _ask_if_label_is_predicted(evidence, score, label)
    if many_classes and counts[2:].sum() > (1 - MOST) * counts.sum() and len(labels.codes) > 10:
        raise InputError(
            f"Column {quote(label.name)} has {len(counts):,} different labels "
            f"({listing(labels.commonest_first(), 4)}), "
            f"but {quote(score.name)} is a single probability. Give one --proba for each class; or use --confidence "
            "with --predicted; or, if the labels are amounts, --task regression."
        )
    classes = roles.classes or two_classes(labels, roles.positive)
    if len(classes) != 2:
        raise InputError(f"Column {quote(label.name)} needs two classes to go with a single probability column.")
    scale = infer_scale(evidence, roles.proba, exclusive=False)
    positive = (
        find_class(roles.positive, classes)
        if roles.positive
        else positive_class(evidence, score, label, classes, predicted)
    )
    return replace(roles, task="binary", classes=classes, positive=classes[positive], scale=scale)


def infer_top_label(evidence: Evidence, roles: Roles) -> Roles:
    if not roles.confidence:
        options = {name: {"confidence": name} for name in roles.proba[:1] or single_scores(evidence)}
        if not options:
            raise InputError("No column looks like the model's confidence. Name it with --confidence.")
        roles = replace(roles, proba=(), **choose(options, "Which column holds the confidence", "--confidence"))
    score = evidence[str(roles.confidence)]
    if not (roles.correct or roles.predicted or roles.label) and (flags := _flags_of_correct(evidence)):
        options = {column.name: {"correct": column.name} for column in flags}
        roles = replace(roles, **choose(options, "Which column says whether the model was right", "--correct"))
    if roles.correct:
        roles = replace(roles, label=(), predicted=None)
    else:
        label = roles.label[0] if roles.label else _find_label(evidence, score, roles.predicted)
        others = (
            [roles.predicted]
            if roles.predicted
            else [c.name for c in _predicted_columns(evidence, evidence[label], score)]
        )
        if not others:
            raise InputError(
                f"{quote(score.name)} is read as the confidence in the predicted class, "
                "but no column names that class. "
                "Give it with --predicted, or a right/wrong column with --correct."
            )
        chosen = choose(
            {name: {"predicted": name} for name in others}, "Which column is the predicted class", "--predicted"
        )
        roles = replace(roles, label=(label,), **chosen)
    if not evidence.given.confidence:
        evidence.note(
            f"Column {quote(score.name)} was read as the confidence in the predicted class, whichever that is."
        )
    roles = replace(roles, scale=infer_scale(evidence, (score.name,), exclusive=False))
    if roles.task == "binary" and roles.predicted:
        classes = two_classes(Levels.of(evidence.table.columns[roles.label[0]]), roles.positive)
        return replace(roles, classes=classes, positive=classes[find_class(roles.positive or classes[1], classes)])
    return replace(roles, task="top-label", classes=("wrong", "right"))


def _ask_if_label_is_predicted(evidence: Evidence, score: Column, label: Column) -> None:
    """Some tools call the predicted class "Label". Its score is then never under one half."""
    twins = [each for each in evidence.free if each is not label and _values(each) == _values(label)]
    if twins and len(_values(label)) == 2 and score.is_unit and score.finite.min() >= 0.5:
        raise Question(
            f"{quote(score.name)} is never under one half. Is {quote(label.name)} the true class or the predicted one?",
            "Name the true class with --label.",
            {f"The truth is in {quote(each.name)}": {"label": (each.name,)} for each in [*twins[:5], label]},
        )


def _flags_of_correct(evidence: Evidence) -> list[Column]:
    allowed = CORRECT_WORDS | FILLER_WORDS | PREDICTED_WORDS | {"top", "1", "model", "flag", "answer", "classified"}
    named = [column for column in evidence.free if column.words & CORRECT_WORDS and column.words <= allowed]
    return [column for column in named if column.is_flag or _values(column) <= set(VERDICTS)]


def _values(column: Column) -> set[str]:
    return {caseless(name) for name in column.levels.commonest_first()}


def _find_label(evidence: Evidence, score: Column, predicted: str | None = None) -> str:
    others = [
        column
        for column in evidence.free
        if column is not score and column.name != predicted and not (column.is_fraction and not column.label_rank)
    ]
    guesses = [evidence[predicted]] if predicted else [column for column in others if column.is_predicted]

    def could_be(column: Column) -> bool:
        if column.is_predicted:
            return False
        shares_values = any(2 * len(_values(column) & _values(guess)) > len(_values(column)) for guess in guesses)
        two_valued = np.sort(column.levels.counts)[-2:].sum() >= MOST * len(column.levels.codes)
        return (
            column.label_rank > 0
            or "correct" in column.words
            or shares_values
            or column.is_flag
            or (two_valued and len(_values(column)) > 1)
        )

    candidates = [column for column in others if could_be(column)]
    if not guesses and any(column.is_flag for column in candidates):
        # One probability goes with two outcomes, so a "category" of many values is a feature.
        candidates = [
            each for each in candidates if each.is_flag or len(_values(each)) <= 2 or not each.words <= WEAK_WORDS
        ]
    # A column that the score itself determines is a thresholded prediction, not an outcome.
    outcomes = [column for column in candidates if column.label_rank or not _follows(score, column)]
    return evidence.choose_label(outcomes or candidates, [score.name])


def _follows(score: Column, column: Column) -> bool:
    above = score.numbers.values > 0.5
    codes = column.levels.codes
    return len(codes) >= 20 and len(set(codes[above])) == len(set(codes[~above])) == 1


def _predicted_columns(evidence: Evidence, label: Column, score: Column) -> list[Column]:
    """Columns with the label's values whose name makes them the model's answer."""
    return [
        column
        for column in evidence.free
        if column not in (label, score)
        and (column.is_predicted or 1 < column.label_rank != label.label_rank or column.words & {"top", "response"})
        and not column.is_fraction
        and _share_classes(column, label)
    ]


def _share_classes(first: Column, second: Column) -> bool:
    own, other = class_keys(first.levels, second.levels)
    return bool(set(own) & set(other) - {""})


def _is_confidence(score: Column, predicted: Column) -> bool:
    """A class's own probability is low where the other class is predicted. A confidence never is."""
    values, codes = score.as_unit, predicted.levels.folded().codes
    valid = (values >= 0) & (values <= 1)
    sides = sorted((values[valid & (codes == code)] for code in np.unique(codes[valid])), key=np.min)
    if not sides:
        return False
    if sides[0].min() < 0.5 - 1e-6:
        # A few low values do not undo it, if the score is high on both sides and does not tell them apart.
        return len(sides) > 1 and sides[0].max() > sides[1].min() and all(np.median(each) >= 0.5 for each in sides)
    return len(sides) > 1 or bool(score.words & CONFIDENCE_WORDS) or yes_or_no(predicted.levels.names[0]) is not True
