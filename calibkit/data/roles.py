"""What each column is for: as the user gave it, or as inferred."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

from calibkit.data.table import LABEL_FILE, Table
from calibkit.errors import InputError, require_choice
from calibkit.wording import listing

TASKS = ("binary", "multiclass", "top-label", "multilabel", "regression")
SCALES = ("probability", "percent", "logit", "log")
FORECAST_ROLES = ("prediction", "lower", "upper", "sigma")
OUTPUT_ROLES = ("proba", "confidence", "predicted", *FORECAST_ROLES)
TRUTH_ROLES = ("label", "correct")
COLUMN_ROLES = (*OUTPUT_ROLES, *TRUTH_ROLES, "group", "split", "cluster")
REPEATABLE = ("label", "proba", "classes", "group")


@dataclass(frozen=True, kw_only=True)
class Roles:
    task: str | None = None
    label: tuple[str, ...] = ()
    proba: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    positive: str | None = None
    scale: str | None = None
    confidence: str | None = None
    predicted: str | None = None
    correct: str | None = None
    prediction: str | None = None
    lower: str | None = None
    upper: str | None = None
    sigma: str | None = None
    group: tuple[str, ...] = ()
    split: str | None = None
    cluster: str | None = None
    id: str | None = None
    sheet: str | None = None
    drop_invalid: bool = False

    def __post_init__(self) -> None:
        if self.task is not None:
            require_choice("task", self.task, TASKS)
        if self.scale is not None:
            require_choice("scale", self.scale, SCALES)

    @classmethod
    def from_dict(cls, given: Mapping[str, Any]) -> Self:
        """Takes one name or several for a repeatable role, and names that are not text, as a DataFrame's may be."""
        if unknown := set(given) - {role.name for role in fields(cls)}:
            raise InputError(f"There is no column role {listing(sorted(unknown))}.")
        values: dict[str, Any] = {}
        for role, value in given.items():
            if value is None:
                continue
            if role in REPEATABLE:
                several = hasattr(value, "__iter__") and not isinstance(value, str)
                values[role] = tuple(map(str, value)) if several else (str(value),)
            else:
                values[role] = value if role == "drop_invalid" else str(value)
        if values.get("drop_invalid") not in (None, True, False):
            raise InputError("drop_invalid must be true or false.")
        return cls(**values)

    def to_dict(self) -> dict[str, Any]:
        return {role: list(value) if role in REPEATABLE else value for role, value in asdict(self).items() if value}

    def columns(self, roles: tuple[str, ...] = COLUMN_ROLES) -> list[str]:
        values = [getattr(self, role) for role in roles]
        return [name for value in values if value for name in ((value,) if isinstance(value, str) else value)]

    def only(self, *roles: str) -> "Roles":
        return Roles(**{role: getattr(self, role) for role in roles})

    def spelled_as_in(self, table: Table) -> Self:
        spelled: dict[str, Any] = {
            role: tuple(map(table.resolve, value)) if role in REPEATABLE else table.resolve(value)
            for role in COLUMN_ROLES
            if (value := getattr(self, role))
        }
        if self.label:
            spelled["label"] = tuple(
                name + LABEL_FILE if name + LABEL_FILE in table.columns else name for name in spelled["label"]
            )
        return replace(self, **spelled)
