"""Calibration group by group, ranked by the evidence against each."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from calibkit.calibration.events import Event
from calibkit.calibration.noise import BinEvidence, judge
from calibkit.data.text import Levels
from calibkit.stats.arrays import members_of
from calibkit.stats.intervals import SIGNIFICANCE
from calibkit.stats.testing import holm


@dataclass(frozen=True)
class GroupEvidence:
    column: str
    name: str
    evidence: BinEvidence


@dataclass(frozen=True)
class RankedGroup(GroupEvidence):
    # Corrected for every group that was ranked with it.
    p_value: float
    verdict: str

    @property
    def is_miscalibrated(self) -> bool:
        return self.p_value <= SIGNIFICANCE


def group_evidence(event: Event, groups: Mapping[str, Levels], bins: int, binning: str) -> list[GroupEvidence]:
    found = []
    for column, levels in groups.items():
        for name, rows in zip(levels.names, members_of(levels.codes, len(levels.names)), strict=True):
            if len(rows):
                part = event.take(rows)
                table = part.table(bins, binning)
                found.append(GroupEvidence(column, name, BinEvidence(table, part.inflation(table))))
    return found


def rank_groups(groups: Sequence[GroupEvidence], tolerance: float) -> list[RankedGroup]:
    """Strongest evidence first. A large ECE on a handful of rows is weak evidence."""
    adjusted = holm(np.array([group.evidence.estimate.p_value for group in groups]))
    ranked = [
        RankedGroup(group.column, group.name, group.evidence, float(p), judge(group.evidence, tolerance, len(groups)))
        for group, p in zip(groups, adjusted, strict=True)
    ]

    def order(group: RankedGroup) -> tuple[float, float, float]:
        # Where all evidence is overwhelming, the largest proven error matters more than the largest group.
        estimate = group.evidence.estimate
        return max(estimate.p_value, 1e-9), -estimate.low, -group.evidence.surprise

    return sorted(ranked, key=order)
