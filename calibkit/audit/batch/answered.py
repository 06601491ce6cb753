"""A batch's rows with the export's answers, and what its labels say of them."""

from dataclasses import replace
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
from calibkit.core.roles import TRUTH_ROLES, Roles
from calibkit.core.rows import Rows
from calibkit.core.sampling import Sampling
from calibkit.core.table import Table, describe_problems
from calibkit.core.text import Levels, as_text
from calibkit.errors import InputError
from calibkit.metrics.evidence import BinEvidence
from calibkit.reading.collection import as_collected, read_collection, with_events_as_labels, with_named_weight
from calibkit.reading.validation import read_truth
from calibkit.wording import listing


class Answered:
    def __init__(self, study: Study, table: Table) -> None:
        self.study, self.table, self.pipeline = study, table, pipeline(study)
        self.outputs = self.pipeline.read(table)
        self.inputs = self.pipeline.inputs(self.outputs, table)
        self.answer = self.pipeline.answer(self.inputs, table)

    @cached_property
    def sampling(self) -> Sampling:
        """Of every row, by those of the audit's columns for clusters, counts and weights that the batch has."""
        roles = self._roles("task", "cluster", "count", "sample_weight")
        cluster = Levels.of(self.table.columns[roles.cluster]).codes if roles.cluster else None
        rows = Rows(
            self.study.task, np.zeros(len(self.table)), self.inputs.proba, Sampling(len(self.table), cluster=cluster)
        )
        return _collected(rows, self.table, roles).sampling

    def _roles(self, *names: str) -> Roles:
        return with_named_weight(self.table, self.study.data.roles.only(*names).found_in(self.table))[1]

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
        if missing := [
            name
            for name in roles.columns(("duration", "count") if roles.events else ("duration",))
            if not table.find(name)
        ]:
            raise InputError(f"The batch's labels mean nothing without its column {listing(missing)}. Add it.")
        own = self._roles(
            "task", "classes", "positive", "predicted", "count", "sample_weight", "duration", "horizon", *TRUTH_ROLES
        )
        known, own, source = with_events_as_labels(table.take(positions), own)
        y, problems, _ = read_truth(known, own)
        if problems := [*known.problems, *problems]:
            raise InputError(
                f"{describe_problems(problems, known.row_numbers)}\nCorrect those labels, or leave them empty."
            )
        positions = positions[source]
        # A batch is cut into the audit's groups, but for periods of dates, which move on.
        rules = [*map(self.study.data.group_rule, judged_columns(self.study))]
        kept = [rule for rule in rules if not rule.period] + ([self.pipeline.group] if self.pipeline.group else [])
        features = Features(table, {rule.column: rule for rule in kept})
        rows = Rows(task, np.zeros(len(table)), self.inputs.proba, self.sampling, self.inputs.forecast).take(positions)
        rows = _collected(replace(rows, y=task.from_public(y), source=None), known, own)
        return replace(rows, features=features, source=positions)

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


def _collected(rows: Rows, table: Table, roles: Roles) -> Rows:
    collected = read_collection(table, roles)
    if collected.problems:
        raise InputError(f"In the new batch: {describe_problems(collected.problems, table.row_numbers)}")
    return as_collected(rows, roles, collected)
