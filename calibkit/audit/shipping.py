"""What the audit hands to production."""

from calibkit.audit.conformal import group_column, predictor, threshold_rows
from calibkit.audit.maps import shipped_map
from calibkit.audit.options import CONFORMAL_TASKS
from calibkit.audit.risk import risk_rule
from calibkit.audit.splits import split
from calibkit.audit.study import Study, lazy
from calibkit.core.roles import OUTPUT_ROLES
from calibkit.export.export import Export, make_export
from calibkit.export.pipeline import Pipeline


@lazy(keep=2)
def pipeline(study: Study) -> Pipeline:
    data, column = study.data, group_column(study)
    # Top-label data is recalibrated on the confidence alone, whichever class was predicted.
    outputs = [role for role in OUTPUT_ROLES if not (role == "predicted" and data.task == "top-label")]
    return Pipeline(
        roles=data.roles.only("task", "classes", "positive", "scale", *outputs),
        calibrator=shipped_map(study),
        predictor=predictor(study) if data.task in CONFORMAL_TASKS else None,
        group=data.group_rule(column) if column else None,
        risk=risk_rule(study) if study.settings.risk != "none" else None,
        check_scale=data.scale_shows,
    )


@lazy(keep=2)
def export(study: Study) -> Export:
    data = study.data
    provenance = {
        "sha256": data.sha256,
        "rows": len(data),
        "rows_dropped": data.rows_dropped,
        "fit_rows": len(split(study).fit),
        "calibration_rows": len(threshold_rows(study)) if data.task in CONFORMAL_TASKS else 0,
    }
    return make_export(pipeline(study), data, provenance)
