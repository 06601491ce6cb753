"""From a model's outputs to calibrated probabilities and sets or intervals."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from calibkit.conformal.answers import Answer, Inputs, Sets
from calibkit.conformal.interval_scores import IntervalPredictor
from calibkit.conformal.scorer import Scorer
from calibkit.conformal.sets import SetPredictor
from calibkit.core.groups import GroupRule
from calibkit.core.roles import OUTPUT_ROLES, Roles
from calibkit.core.table import Table, describe_problems
from calibkit.core.tasks import Task
from calibkit.errors import InputError
from calibkit.maps.calibrator import Calibrator
from calibkit.reading.outputs import Outputs, read_outputs, read_softened
from calibkit.stats.arrays import FloatArray
from calibkit.wording import count, listing

Predictor = SetPredictor | IntervalPredictor
# With this many rows, logits or percentages that all lie in [0, 1] are no coincidence.
ROWS_TO_SEE_SCALE = 30


@dataclass(frozen=True)
class RiskRule:
    """Keep each class whose 1 − p is at most the threshold."""

    loss: str
    alpha: float
    threshold: float
    costs: tuple[float, ...] = ()

    def sets(self, proba: FloatArray, classes: tuple[str, ...]) -> Sets:
        return Sets(1 - proba <= self.threshold, classes)


@dataclass(frozen=True, eq=False)
class Pipeline:
    roles: Roles
    calibrator: Calibrator
    predictor: Predictor | None = None
    group: GroupRule | None = None
    risk: RiskRule | None = None
    check_scale: bool = False

    @cached_property
    def task(self) -> Task:
        return self.roles.as_task()

    @property
    def input_columns(self) -> list[str]:
        return self.roles.columns(OUTPUT_ROLES) + ([self.group.column] if self.group else [])

    def read(self, table: Table) -> Outputs:
        """Every row must be valid, since every row gets an answer."""
        needed = self.input_columns
        if missing := [name for name in needed if table.find(name) is None]:
            raise InputError(
                f"The file lacks the column{'s' * (len(missing) > 1)} {listing(missing)}, which the export needs. "
                f"Its columns are {listing(table.columns, 12)}. Name them as in the audited file."
            )
        outputs = read_outputs(table, self.roles.spelled_as_in(table))
        if problems := [*table.problems, *outputs.problems]:
            raise InputError(f"{describe_problems(problems, table.row_numbers)}\nCorrect or remove those rows.")
        if self.check_scale and outputs.unit_share == 1 and len(table) >= ROWS_TO_SEE_SCALE:
            raise InputError(
                f"The export expects the scale {self.roles.scale}, but every value in {listing(needed, 3)} lies "
                "from 0 to 1, like probabilities. Give the values on the scale of the audited file. "
                'If they are, set "check_scale" to false in the export.'
            )
        outputs.softened = read_softened(table, self.roles.spelled_as_in(table), self.calibrator.logit_divisor)
        return outputs

    def inputs(self, outputs: Outputs) -> Inputs:
        scorer = self.predictor.scorer if isinstance(self.predictor, SetPredictor) else Scorer("lac")
        raw = self.task.from_public(outputs.proba)
        return Inputs(self.calibrator.transform(raw, outputs.softened), scorer.uniforms(raw), outputs.forecast)

    def answer(self, inputs: Inputs, table: Table) -> Answer | None:
        if self.predictor is None:
            return None
        groups = self.group.apply(table) if self.group else None
        return self.predictor.answer(inputs, self.predictor.thresholds.for_rows(groups))

    def unseen_groups(self, table: Table) -> str | None:
        """A sentence on the rows whose group has no finite threshold."""
        if self.group is None or self.predictor is None:
            return None
        groups = self.group.apply(table)
        if not (unbounded := np.isinf(self.predictor.thresholds.for_rows(groups)[:, 0])).any():
            return None
        names = listing(groups.names[code] for code in np.unique(groups.codes[unbounded]))
        rows = count(int(unbounded.sum()), "row")
        return f"The audit saw too few rows, or none, of {names}. That gives {rows} {self.task.words.everything}."

    def columns(self, inputs: Inputs, answer: Answer | None) -> dict[str, Any]:
        """What is added to each row."""
        added = self.task.probability_columns("calibrated", inputs.proba)
        added |= answer.columns() if answer else {}
        if self.risk:
            kept = self.risk.sets(inputs.proba, self.task.classes)
            if self.risk.costs:
                added["risk_set"] = kept.as_text()
            else:
                added["flagged"] = kept.members[:, self.task.positive].astype(np.int8)
        return added

    def apply(self, table: Table) -> dict[str, Any]:
        inputs = self.inputs(self.read(table))
        return self.columns(inputs, self.answer(inputs, table))
