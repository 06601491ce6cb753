"""Roles for a file with one number in a row: one class's probability, or the confidence in the top label."""

from dataclasses import replace

import numpy as np

from calibkit.data.infer.evidence import (
    CONFIDENCE_WORDS,
    CORRECT_WORDS,
    MOST,
    OUTPUT_WORDS,
    PROBABILITY_WORDS,
    Column,
    Evidence,
    choose,
)
from calibkit.data.infer.scores import infer_scale, single_scores
from calibkit.data.labels import encode_labels, find_class, two_classes
from calibkit.data.roles import Roles
from calibkit.data.text import Levels, fold, truth, words
from calibkit.errors import InputError, Question
from calibkit.stats.arrays import FloatArray
from calibkit.wording import listing, quote

NEGATIONS = {"not", "no", "non", "without"}


def infer_from_one_column(evidence: Evidence, roles: Roles) -> Roles:
    score = evidence[roles.proba[0]]
    as_confidence = replace(roles, proba=(), confidence=score.name)
    if len(roles.label) > 1:
        raise InputError("Several label columns need a probability column each. Give --proba once for each --label.")
    if not roles.label:
        has_truth = any(column.label_rank > 1 for column in evidence.free)
        if not roles.task and _flags_of_correct(evidence) and (score.words & CONFIDENCE_WORDS or not has_truth):
            return infer_top_label(evidence, as_confidence)
        roles = replace(roles, label=(_find_label(evidence, score),))
        as_confidence = replace(as_confidence, label=roles.label)

    label = evidence[roles.label[0]]
    labels = Levels.of(evidence.table.columns[label.name])
    counts = np.sort(labels.folded().counts)[::-1]
    predicted = next(iter(_predicted_columns(evidence, label, score)), None)
    many_classes = len(counts) > 2 and counts[2:].sum() > (0 if predicted else 1 - MOST) * counts.sum()
    if predicted and not evidence.given.proba and not roles.positive:
        third = set(labels.folded().commonest_first()[2:])
        if (many_classes and third - {"0.5"} and not label.is_flag) or _is_confidence(score, predicted):
            return infer_top_label(evidence, replace(as_confidence, predicted=predicted.name))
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
    positive = find_class(roles.positive, classes) if roles.positive else _positive(evidence, score, classes, predicted)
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


def _flags_of_correct(evidence: Evidence) -> list[Column]:
    return [column for column in evidence.free if column.words & CORRECT_WORDS and column.is_flag]


def _values(column: Column) -> set[str]:
    return {fold(name) for name in column.levels.commonest_first()}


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
        return column.label_rank > 0 or shares_values or column.is_flag or (two_valued and len(_values(column)) > 1)

    candidates = [column for column in others if could_be(column)]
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
        and (column.is_predicted or 1 < column.label_rank < label.label_rank or column.words & {"top", "response"})
        and not column.is_fraction
        and _values(column) & _values(label)
    ]


def _as_unit(score: Column) -> FloatArray:
    return score.numbers.values if score.is_unit else score.numbers.values / 100


def _is_confidence(score: Column, predicted: Column) -> bool:
    """A class's own probability is low where the other class is predicted. A confidence never is."""
    values, codes = _as_unit(score), predicted.levels.folded().codes
    if np.nanmin(values) < 0.5 - 1e-6:
        return False
    return len(set(codes)) > 1 or bool(score.words & CONFIDENCE_WORDS) or truth(predicted.levels.names[0]) is not True


def _positive(evidence: Evidence, score: Column, classes: tuple[str, ...], predicted: Column | None) -> int:
    meanings = [truth(name) for name in classes]
    named = _named_class(score, classes)
    if True in meanings and False in meanings and named in (None, meanings.index(True)):
        if score.words & CONFIDENCE_WORDS and np.nanmin(_as_unit(score)) >= 0.5 and not evidence.given.proba:
            raise Question(
                f"{quote(score.name)} is never under one half. Is it the probability of {quote(classes[1])}?",
                "If so, give it with --proba. If it is the confidence in a predicted class, "
                "give --predicted or --correct.",
                {f"Yes, the probability of {quote(classes[1])}": {"proba": (score.name,)}},
            )
        return meanings.index(True)
    reason = "by its name"
    if named is None and predicted is not None:
        codes, values = encode_labels(predicted.levels, classes)[0], _as_unit(score)
        sides = [values[(codes == position) & ~np.isnan(values)] for position in (0, 1)]
        if all(map(len, sides)):
            named = 1 if sides[0].max() <= sides[1].min() else 0 if sides[1].max() <= sides[0].min() else None
            reason = f"since {quote(predicted.name)} predicts that class where it is high"
    if named is None:
        raise Question(
            f"Is {quote(score.name)} the probability of {quote(classes[0])} or of {quote(classes[1])}?",
            "Say which with --positive.",
            {name: {"positive": name} for name in classes},
        )
    evidence.note(f"Column {quote(score.name)} was read as the probability of {quote(classes[named])}, {reason}.")
    return named


def _named_class(score: Column, classes: tuple[str, ...]) -> int | None:
    """The class whose name is all that the column's name says, beyond words like "probability"."""
    said = [word for word in words(score.name) if word not in OUTPUT_WORDS | {"of", "class", "y", "label", "is", "%"}]
    for position, name in enumerate(classes):
        own = words(name)
        # In "score_0" or "pred_1" the number may count models, not classes.
        if name.isdecimal() or truth(name) is not None:
            if said == own and score.words & PROBABILITY_WORDS:
                return position
        elif (
            own
            and set(own) <= set(said)
            and not (set(said) - set(own)) & (NEGATIONS | set(words(classes[1 - position])))
        ):
            return position
    return None
