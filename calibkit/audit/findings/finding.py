from collections.abc import Iterable
from dataclasses import dataclass

from calibkit.core.predictions import Predictions
from calibkit.metrics.events import CONFIDENCE
from calibkit.stats.intervals import Estimate
from calibkit.wording import decimal, percent, quote

LEVELS = ("fail", "warn", "info", "pass")
STANDING = {"pass": "within the tolerance", "fail": "above the tolerance", "inconclusive": "too few rows to tell"}
# A finding names this many classes or groups, and counts the rest.
NAMED = 3


@dataclass(frozen=True)
class Finding:
    """`code` is stable, for pipelines. `page` holds the evidence."""

    code: str
    level: str
    text: str
    page: str


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    return sorted(findings, key=lambda finding: LEVELS.index(finding.level))


def with_interval(estimate: Estimate) -> str:
    return f"{decimal(estimate.value)} (95% interval {decimal(estimate.low)} to {decimal(estimate.high)})"


def share_with_interval(estimate: Estimate) -> str:
    return f"{percent(estimate.value)} (95% interval {percent(estimate.low)} to {percent(estimate.high)})"


def ece_name(data: Predictions, view: int) -> str:
    if view == CONFIDENCE:
        return "confidence ECE"
    return "binary ECE" if data.task == "binary" else f"ECE of {quote(data.classes[view])}"


def first_few(parts: list[str]) -> str:
    if len(parts) <= NAMED + 1:
        return "; ".join(parts)
    return f"{'; '.join(parts[:NAMED])}; and {len(parts) - NAMED:,} more"
