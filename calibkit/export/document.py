"""The export's JSON document, format 1 or 2. docs/export.md is its specification."""

import hashlib
import json
import math
from dataclasses import asdict
from typing import Any

from calibkit.conformal.interval_scores import INTERVAL_SCORES, IntervalPredictor
from calibkit.conformal.scorer import Scorer
from calibkit.conformal.set_scores import SCORES, Penalty
from calibkit.conformal.sets import SetPredictor
from calibkit.conformal.thresholds import Thresholds
from calibkit.core.groups import GroupRule
from calibkit.core.roles import OUTPUT_ROLES, Roles
from calibkit.export.pipeline import Pipeline, Predictor, RiskRule
from calibkit.maps.calibrator import Calibrator
from calibkit.maps.registry import MAPS

FORMAT = 2
# An export with none of these keys is written as format 1, which every release reads.
KEYS_OF_FORMAT_2 = ("logit_divisor",)
Document = dict[str, Any]


def strict(value: Any) -> Any:
    """As strict JSON has it: infinity is the text "inf", and NaN is null."""
    if isinstance(value, dict):
        return {key: strict(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [strict(each) for each in value]
    if hasattr(value, "tolist"):
        return strict(value.tolist())
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value


def describe(pipeline: Pipeline) -> Document:
    roles, calibrator = pipeline.roles, pipeline.calibrator
    return strict({
        "task": roles.task,
        "classes": roles.classes,
        "positive": roles.positive,
        "input": roles.only("scale", *OUTPUT_ROLES).to_dict(),
        "check_scale": pipeline.check_scale,
        "map": {
            "name": calibrator.name,
            "reduction": _stored_reduction(pipeline),
            "parts": [part.parameters() for part in calibrator.parts],
        },
        "conformal": pipeline.predictor and _describe_predictor(pipeline.predictor, pipeline.group),
        "risk": pipeline.risk and asdict(pipeline.risk),
        **({"logit_divisor": calibrator.logit_divisor} if calibrator.logit_divisor > 1 else {}),
    })  # fmt: skip


def rebuild(document: Document) -> Pipeline:
    roles = Roles.from_dict({key: document[key] for key in ("task", "classes", "positive")} | document["input"])
    fitted, conformal, risk = document["map"], document["conformal"], document["risk"]
    parts = tuple(MAPS[fitted["name"]].from_parameters(part) for part in fitted["parts"])
    task = roles.as_task()
    reduction = fitted["reduction"] if task.is_exclusive or not parts else "per-label"
    group = conformal and conformal["group"]
    return Pipeline(
        roles,
        Calibrator(fitted["name"], reduction, task.classes, parts, task.positive, document.get("logit_divisor", 1.0)),
        conformal and _rebuild_predictor(conformal, roles.classes),
        group and GroupRule(**group | {"edges": tuple(group["edges"])}),
        risk and RiskRule(risk["loss"], risk["alpha"], float(risk["threshold"]), tuple(risk["costs"])),
        document["check_scale"],
    )


def format_of(document: Document) -> int:
    return 2 if any(key in document for key in KEYS_OF_FORMAT_2) else 1


def checksum(document: Document) -> str:
    """Of what was fitted. Input columns are left out, so that they can be renamed by hand."""
    fitted = [document[key] for key in ("task", "classes", "positive", "map", "conformal", "risk")]
    fitted += [{key: document[key]} for key in KEYS_OF_FORMAT_2 if key in document]
    # Through floats, because a JSON tool may rewrite 1.0 as 1.
    canonical = json.dumps(json.loads(json.dumps(fitted), parse_int=float), sort_keys=True)
    return hashlib.sha256(canonical.encode()).hexdigest()


def _stored_reduction(pipeline: Pipeline) -> str:
    """The format writes a lone confidence as two classes, "wrong" and "right"."""
    calibrator = pipeline.calibrator
    if calibrator.reduction == "per-label" and not pipeline.task.classes:
        return "joint" if calibrator.parts[0].joint else "binary"
    return calibrator.reduction


def _describe_predictor(predictor: Predictor, group: GroupRule | None) -> Document:
    thresholds = predictor.thresholds
    if isinstance(predictor, SetPredictor):
        scorer = predictor.scorer
        options = {
            "score": scorer.name,
            "randomize": scorer.randomize,
            "seed": scorer.seed,
            "penalty": asdict(scorer.penalty),
            "non_empty": predictor.non_empty,
        }
    else:
        options = {"score": predictor.score}
    listed = zip(thresholds.names or [None], thresholds.values, thresholds.rows, strict=True)
    return {
        "alpha": thresholds.alpha,
        **options,
        "condition_on": thresholds.by,
        "group": group and asdict(group),
        "thresholds": [{"name": name, "threshold": value, "rows": rows} for name, value, rows in listed],
    }


def _rebuild_predictor(conformal: Document, classes: tuple[str, ...]) -> Predictor:
    listed, score = conformal["thresholds"], conformal["score"]
    thresholds = Thresholds(
        conformal["alpha"],
        tuple(float(each["threshold"]) for each in listed),
        tuple(each["rows"] for each in listed),
        conformal["condition_on"],
        tuple(each["name"] for each in listed if conformal["condition_on"]),
    )
    if score in INTERVAL_SCORES:
        return IntervalPredictor(score, thresholds)
    if score not in SCORES:
        raise KeyError(score)
    scorer = Scorer(score, conformal["randomize"], int(conformal["seed"]), Penalty(**conformal["penalty"]))
    return SetPredictor(classes, scorer, thresholds, conformal["non_empty"])
