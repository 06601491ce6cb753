"""Several models on the same rows."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

from calibkit.audit import calibration
from calibkit.audit.pairing import paired
from calibkit.audit.quality import row_losses
from calibkit.audit.study import Study
from calibkit.audit.summary import summary
from calibkit.audit.topic import as_json
from calibkit.core.predictions import Predictions
from calibkit.errors import InputError, NotApplicable
from calibkit.export.document import strict
from calibkit.stats.intervals import Estimate


@dataclass(frozen=True)
class Difference:
    """The mean over rows of `first`'s loss minus `second`'s: negative where `first` is better."""

    first: str
    second: str
    losses: dict[str, Estimate]


@dataclass(frozen=True)
class Comparison:
    """`studies` are on the rows that every model has. `key` and `left_out` are those of the pairing."""

    studies: dict[str, Study]
    key: tuple[str, ...]
    left_out: dict[str, int]
    differences: list[Difference]
    # Only where `studies` are of a sample: each model over all its rows.
    wholes: dict[str, Study] = field(default_factory=dict)

    @property
    def scored(self) -> dict[str, Study]:
        """Where each model's own verdict and scores come from."""
        return self.wholes or self.studies

    @property
    def base(self) -> Study:
        return next(iter(self.studies.values()))


def compared(studies: Mapping[str, Study], id_column: str | None = None) -> Comparison:
    if sampled := [name for name, study in studies.items() if study.data.whole]:
        raise NotApplicable(
            f"{sampled[0]} is a sample of a large folder, and its rows cannot be paired with another model's. "
            "Use calibkit compare, which takes folders of any size, or raise CALIBKIT_SAMPLE_ROWS."
        )
    pairing = paired({name: study.data for name, study in studies.items()}, id_column)
    alike = {
        name: study
        if (data := pairing.models[name]) is study.data
        else Study(data, study.settings, None, study.progress)
        for name, study in studies.items()
    }
    sampling = next(iter(alike.values())).rows.sampling
    losses = {name: row_losses(study) for name, study in alike.items()}
    differences = [
        Difference(a, b, {kind: sampling.mean(losses[a][kind] - losses[b][kind]) for kind in losses[a]})
        for a, b in combinations(alike, 2)
    ]
    return Comparison(alike, pairing.key, pairing.left_out, differences)


def with_wholes(comparison: Comparison, wholes: Mapping[str, Predictions]) -> Comparison:
    """A comparison of samples, beside the exact sums of the rows that they were drawn from."""
    designs = {(bool(data.roles.sample_weight), bool(data.roles.count)) for data in wholes.values()}
    if len(designs) > 1:
        raise InputError("Only some of these large folders have weights or counts. Give each the same columns.")
    return replace(comparison, wholes={name: Study(data, comparison.base.settings) for name, data in wholes.items()})


def comparison_summary(comparison: Comparison) -> dict[str, Any]:
    def described(name: str, study: Study) -> dict[str, Any]:
        verdict = calibration.verdict(study) if study.task.has_probabilities else None
        return summary(study, "scores") | {
            "ece": verdict and as_json(verdict.ece),
            "verdict": verdict and verdict.outcome,
            "rows": study.data.total_rows,
            "rows_left_out": comparison.left_out[name],
        }

    differences = [
        {"first": each.first, "second": each.second} | {kind: as_json(value) for kind, value in each.losses.items()}
        for each in comparison.differences
    ]
    models = {name: described(name, study) for name, study in comparison.scored.items()}
    rows = comparison.base.rows.sampling.rows
    pairing = {"rows": rows, "paired_by": comparison.key, "is_sample": bool(comparison.wholes)}
    return strict({"models": models, "differences": differences} | pairing)
