"""Can this model ship? The scores that stand beside the verdict."""

from collections.abc import Iterator

from calibkit.audit import quality
from calibkit.audit.finding import Finding
from calibkit.audit.set_fitting import NEEDS_PROBABILITIES
from calibkit.audit.study import Study
from calibkit.audit.topic import Json, Topic, with_intervals


def _scores(study: Study) -> Json:
    names = ("accuracy", "brier", "log_loss", "auc", "rmse", "mae", "interval_coverage")
    if not study.task.has_probabilities:
        found = vars(quality.errors(study))
    else:
        found = vars(quality.proper_scores(study)) | {"auc": quality.ranking(study).auc}
    prior = (
        {name: each.value for name, each in vars(quality.prior_scores(study, 0.0)[0]).items()}
        if study.task.has_probabilities
        else None
    )
    return with_intervals({name: found.get(name) for name in names}) | {"prior": prior}


def _findings(study: Study) -> Iterator[Finding]:
    if study.task.conformal is None and not study.settings.no_sets:
        yield Finding("sets-need-probabilities", "info", NEEDS_PROBABILITIES, "upload")


TOPIC = Topic(
    page="summary", menu="Audit", title="Summary", icon="fact_check", json={"scores": _scores}, findings=_findings
)
