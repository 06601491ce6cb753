"""Other models' predictions in the same table."""

from calibkit.core.roles import Roles
from calibkit.core.table import Table
from calibkit.reading.infer.evidence import Evidence
from calibkit.reading.infer.scores import probability_sets, single_scores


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
