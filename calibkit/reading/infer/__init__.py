"""Fill in the roles that the user left out, from the evidence in names and values. Where it is split, ask."""

from dataclasses import replace

from calibkit.core.roles import FORECAST_ROLES, OUTPUT_ROLES, TRUTH_ROLES, Roles
from calibkit.core.splits import PARTS
from calibkit.core.table import Table
from calibkit.core.text import caseless
from calibkit.errors import InputError
from calibkit.reading.infer.classification import infer_from_columns, infer_multilabel, label_pairs
from calibkit.reading.infer.evidence import Evidence, choose
from calibkit.reading.infer.regression import infer_regression, looks_like_regression
from calibkit.reading.infer.scores import probability_sets, single_scores
from calibkit.reading.infer.single import infer_from_one_column, infer_top_label
from calibkit.reading.vocabulary import OUTPUT_WORDS
from calibkit.wording import listing, quote


def infer_roles(table: Table, given: Roles, id_column: str | None = None) -> tuple[Roles, list[str]]:
    """Complete roles, and a notice for each inference that changes numbers."""
    given = given.spelled_as_in(table)
    _check_consistent(given)
    evidence = Evidence(table, given, id_column)
    roles = _with_split_and_groups(evidence, _outputs_and_truth(evidence, given))
    if given.task and roles.task != given.task:
        raise InputError(
            f"--task {given.task} does not fit {listing(roles.columns(OUTPUT_ROLES))}, which reads as {roles.task}. "
            "Name the columns with --proba and --label, or leave --task out."
        )
    if given.positive and roles.task != "binary":
        raise InputError(f"--positive applies to two classes, but this file reads as {roles.task}. Leave it out.")
    return roles, evidence.notices


def other_models(table: Table, roles: Roles) -> list[tuple[str, ...]]:
    """Further columns that look like the same kind of prediction."""
    evidence = Evidence(table, roles)
    if roles.task == "regression":
        return [(column.name,) for column in evidence.free if column.is_numeric and column.is_predicted]
    if roles.task not in ("binary", "multiclass"):
        return []
    sets = [names for names in probability_sets(evidence) if evidence.matrix(names).shape[1] == len(roles.classes)]
    in_sets = {name for names in sets for name in names}
    singles = [name for name in single_scores(evidence) if evidence[name].is_unit and evidence[name].is_fraction]
    return sets + [(name,) for name in singles if roles.task == "binary" and name not in in_sets]


def _check_consistent(given: Roles) -> None:
    used = given.columns(OUTPUT_ROLES + TRUTH_ROLES)
    if twice := [name for name in dict.fromkeys(used) if used.count(name) > 1]:
        raise InputError(f"Column {quote(twice[0])} is given twice. Each column can have one role, once.")
    kinds = [given.proba, given.confidence or given.correct, given.columns(FORECAST_ROLES)]
    if sum(map(bool, kinds)) > 1:
        raise InputError("Give one kind of prediction: --proba, or --confidence, or the regression columns.")
    if given.task == "regression" and (kinds[0] or kinds[1]):
        raise InputError("For regression, name the prediction with --prediction, or --lower and --upper.")


def _outputs_and_truth(evidence: Evidence, given: Roles) -> Roles:
    if given.task == "regression" or given.columns(FORECAST_ROLES):
        return infer_regression(evidence, given)
    if given.task == "top-label" or given.confidence or given.correct:
        return infer_top_label(evidence, given)
    if given.task == "multilabel":
        return infer_multilabel(evidence, given)
    if given.proba:
        is_single = len(given.proba) == 1 and evidence[given.proba[0]].vectors is None
        return infer_from_one_column(evidence, given) if is_single else infer_from_columns(evidence, given)

    if sets := probability_sets(evidence):
        options = {listing(columns, 3): {"proba": columns} for columns in sets}
        chosen = choose(options, "Which columns hold the probabilities to audit", "--proba")
        return infer_from_columns(evidence, replace(given, **chosen))
    if not given.task and len(given.label) != 1 and len(label_pairs(evidence, given)) > 1:
        return infer_multilabel(evidence, given)
    if not given.task and looks_like_regression(evidence, given):
        return infer_regression(evidence, given)
    if not (scores := single_scores(evidence)):
        raise InputError(
            f"None of the columns looks like a predicted probability: {listing(evidence.table.columns, 12)}. "
            "Name it with --proba (and --scale, for percent or logits), or a predicted number with --prediction."
        )
    options = {name: {"proba": (name,)} for name in scores}
    chosen = choose(options, "Which column holds the probability to audit", "--proba")
    if rivals := [
        each.name
        for each in evidence.free
        if each.is_fraction and (each.is_unit or each.words & OUTPUT_WORDS) and each.name != scores[0]
    ]:
        evidence.note(f"Column {quote(scores[0])} was read as the model's output, and not {listing(rivals, 3)}.")
    return infer_from_one_column(evidence, replace(given, **chosen))


def _with_split_and_groups(evidence: Evidence, roles: Roles) -> Roles:
    taken = set(roles.columns())
    # Whoever names the label is choosing roles, and has no other way to say "no split" or "no groups".
    may_guess = not evidence.given.columns(TRUTH_ROLES)
    for column in evidence.free:
        if column.name in taken:
            continue
        is_group = may_guess and bool({"group", "subgroup"} & column.words) and not evidence.given.group
        if column.is_fraction and not is_group:
            continue
        values = {caseless(name) for name in column.levels.commonest_first()}
        if may_guess and not roles.split and {"calibration", "test"} <= values <= set(PARTS):
            roles = replace(roles, split=column.name)
            evidence.note(f"Column {quote(column.name)} was read as the split into calibration and test rows.")
        elif values & {"train", "training"} and values & {"test", "valid", "validation", "val", "holdout"}:
            evidence.note(
                f"Column {quote(column.name)} marks some rows as training rows. All rows are audited, "
                "and a model looks better on its training rows than it is: remove them."
            )
        elif is_group and 1 < len(values) <= 20 and len(column.levels.codes) >= 10 * len(values):
            roles = replace(roles, group=(*roles.group, column.name))
            evidence.note(f"Column {quote(column.name)} was read as groups to check one by one.")
    return roles
