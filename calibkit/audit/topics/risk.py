"""Where do I act, abstain, or bound a loss?"""

from collections.abc import Iterator

from calibkit.audit import loss_bound
from calibkit.audit.finding import Finding
from calibkit.audit.study import Study
from calibkit.audit.topic import Topic, needs_probabilities
from calibkit.audit.topics import abstaining, acting, bounding
from calibkit.maps.registry import NONE


def _findings(study: Study) -> Iterator[Finding]:
    yield from acting.findings(study)
    yield from abstaining.findings(study)
    if study.settings.risk != NONE:
        yield bounding.risk_finding(study)


def _is_reported(study: Study) -> bool:
    settings = study.settings
    return loss_bound.is_controlled(study) or settings.action_threshold is not None or settings.abstain is not None


TOPIC = Topic(
    page="risk",
    menu="Use",
    title="Decisions",
    icon="alt_route",
    shows="shipped",
    excuse=needs_probabilities,
    json={"risk": bounding.risk_json, "decision": acting.decision_json, "abstention": abstaining.abstention_json},
    findings=_findings,
    is_reported=_is_reported,
)
