"""The audit as strict JSON, format 1. docs/reference.md lists its keys."""

from collections.abc import Callable
from typing import Any

from calibkit.audit.study import Study, if_available
from calibkit.audit.topic import FORMAT, listed
from calibkit.audit.topics import TOPICS, all_findings
from calibkit.audit.verdict import verdict_json
from calibkit.errors import require_choice
from calibkit.export.document import strict

OWNERS = {name: topic for topic in TOPICS.values() for name in topic.json}
PARTS: dict[str, Callable[[Study], Any]] = {
    "format": lambda study: FORMAT,
    "verdict": verdict_json,
    **{name: topic.json[name] for name, topic in OWNERS.items()},
    "findings": lambda study: listed(all_findings(study)),
}


def summary(study: Study, part: str | None = None) -> Any:
    """A part is null where its topic does not apply, or has too few rows."""
    if part is None:
        return {name: summary(study, name) for name in PARTS}
    require_choice("part of the summary", part, PARTS)
    if part in OWNERS and not OWNERS[part].applies_to(study.task):
        return None
    return strict(if_available(PARTS[part], study))
