"""Calibration group by group, ranked by the evidence against each."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from calibkit.core.events import Event, View
from calibkit.core.text import Levels
from calibkit.metrics.binning import evidence_of
from calibkit.metrics.evidence import BinEvidence, judge
from calibkit.stats.arrays import members_of
from calibkit.stats.intervals import SIGNIFICANCE
from calibkit.stats.testing import holm


@dataclass(frozen=True)
class GroupEvidence:
    column: str
    name: str
    view: View
    evidence: BinEvidence


@dataclass(frozen=True)
class RankedGroup(GroupEvidence):
    # Corrected for every group that was ranked with it.
    p_value: float
    verdict: str

    @property
    def is_miscalibrated(self) -> bool:
        return self.p_value <= SIGNIFICANCE


def group_evidence(
    column: str, levels: Levels, view: View, event: Event, bins: int, binning: str
) -> list[GroupEvidence]:
    members = zip(levels.names, members_of(levels.codes, len(levels.names)), strict=True)
    return [
        GroupEvidence(column, name, view, evidence_of(event.take(rows), bins, binning))
        for name, rows in members
        if len(rows)
    ]


def rank_groups(groups: Sequence[GroupEvidence], tolerance: float) -> list[RankedGroup]:
    """Strongest evidence first. A large ECE on a handful of rows is weak evidence."""
    adjusted = holm(np.array([group.evidence.estimate.p_value for group in groups]))
    ranked = [
        RankedGroup(
            group.column,
            group.name,
            group.view,
            group.evidence,
            float(p),
            judge(group.evidence, tolerance, len(groups)),
        )
        for group, p in zip(groups, adjusted, strict=True)
    ]

    def order(group: RankedGroup) -> tuple[float, float, float]:
        # Where all evidence is overwhelming, the largest proven error matters more than the largest group.
        estimate = group.evidence.estimate
        return max(estimate.p_value, 1e-9), -estimate.low, -group.evidence.surprise

    return sorted(ranked, key=order)
