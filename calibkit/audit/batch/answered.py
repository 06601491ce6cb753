"""A batch's rows with the export's answers, and what its labels say of them."""

from functools import cached_property

import numpy as np
import pyarrow.compute as pc

from calibkit.audit import set_fitting
from calibkit.audit.calibration import Verdict, judged_evidence
from calibkit.audit.judgement import Judgement, judge_rows, judged_columns
from calibkit.audit.shipping import pipeline
from calibkit.audit.study import Study
from calibkit.conformal.answers import Answer
from calibkit.conformal.coverage_checks import Coverage, judge_coverage
from calibkit.core.events import View
from calibkit.core.features import Features
from calibkit.core.roles import TRUTH_ROLES
from calibkit.core.rows import Rows
from calibkit.core.sampling import Sampling
from calibkit.core.table import Table, describe_problems
from calibkit.core.text import Levels, as_text
from calibkit.errors import InputError
from calibkit.metrics.evidence import BinEvidence
from calibkit.reading.validation import read_truth


class Answered:
    def __init__(self, study: Study, table: Table) -> None:
        self.study, self.table, self.pipeline = study, table, pipeline(study)
        self.outputs = self.pipeline.read(table)
        self.inputs = self.pipeline.inputs(self.outputs, table)
        self.answer = self.pipeline.answer(self.inputs, table)

    @cached_property
    def sampling(self) -> Sampling:
        column = self.study.data.roles.cluster
        found = self.table.find(column) if column else None
        return Sampling(len(self.table), cluster=None if found is None else Levels.of(self.table.columns[found]).codes)

    @cached_property
    def labelled(self) -> Rows | None:
        """The rows that have their label so far, with calibrated probabilities."""
        roles, table, task = self.study.data.roles, self.table, self.study.task
        names = [table.find(name) for name in roles.columns(TRUTH_ROLES)]
        if None in names or (roles.predicted and not table.find(roles.predicted)):
            return None
        blank = [pc.equal(pc.utf8_trim_whitespace(as_text(table.columns[str(name)])), "").to_numpy() for name in names]
        positions = np.flatnonzero(~np.all(blank, axis=0))
        if not len(positions):
            return None
        known = table.take(positions)
        y, problems, _ = read_truth(
            known, roles.only("task", "classes", "predicted", *TRUTH_ROLES).spelled_as_in(known)
        )
        if problems:
            raise InputError(
                f"{describe_problems(problems, known.row_numbers)}\nCorrect those labels, or leave them empty."
            )
        every_y = np.zeros((len(table), *y.shape[1:]), dtype=y.dtype)
        every_y[positions] = y
        # A batch is cut into the audit's groups, but for periods of dates, which move on.
        rules = [*map(self.study.data.group_rule, judged_columns(self.study))]
        kept = [rule for rule in rules if not rule.period] + ([self.pipeline.group] if self.pipeline.group else [])
        features = Features(table, {rule.column: rule for rule in kept})
        rows = Rows(task, task.from_public(every_y), self.inputs.proba, self.sampling, self.inputs.forecast, features)
        return rows.take(positions)

    @property
    def labelled_rows(self) -> int:
        return self.labelled.sampling.rows if self.labelled else 0

    @cached_property
    def coverage(self) -> Coverage | None:
        return self.coverage_of(self.answer)

    def coverage_of(self, answer: Answer | None, effective_rows: float | None = None) -> Coverage | None:
        """`effective_rows` is what the calibration rows are worth, where they were weighted for a shift."""
        rows, predictor = self.labelled, self.pipeline.predictor
        if answer is None or rows is None or predictor is None:
            return None
        covered = answer.take(rows.positions).covered(rows.y)
        if np.isnan(covered).all():
            return None
        if effective_rows is None:
            return set_fitting.coverage_of(self.study, predictor.thresholds, rows, covered)
        return judge_coverage(covered, rows.sampling, predictor.thresholds, effective_rows)

    @cached_property
    def evidence(self) -> dict[View, BinEvidence] | None:
        return judged_evidence(self.study, self.labelled) if self.labelled else None

    @cached_property
    def judgement(self) -> Judgement | None:
        return judge_rows(self.study, self.labelled) if self.labelled and self.study.task.has_probabilities else None

    @property
    def verdict(self) -> Verdict | None:
        return self.judgement.verdict if self.judgement else None
