"""Correcting how a file is read: its questions, its invalid rows, and its columns' roles."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, replace
from typing import Any

import streamlit as st

from calibkit.dashboard import intake, loading, state
from calibkit.dashboard.render import draw
from calibkit.data.roles import REPEATABLE, SCALES, TASKS, Roles
from calibkit.errors import InputError, InvalidRows, Question
from calibkit.report.blocks import Answer, Note
from calibkit.store.uploads import Upload
from calibkit.wording import count

FIELDS = {
    "label": (
        "What happened",
        "The true label or value. For one-hot or multilabel data, one for each probability, in the same order.",
    ),
    "proba": ("Probabilities", "One column for each class, or a single one for the positive class."),
    "confidence": ("Confidence", "The probability of the predicted class."),
    "predicted": ("Predicted class", "The class that the model chose."),
    "correct": ("Right or wrong", "In place of the label and the predicted class."),
    "prediction": ("Prediction", "The predicted value."),
    "lower": ("Lower bound", "The model's own, if it has one."),
    "upper": ("Upper bound", "The model's own, if it has one."),
    "sigma": ("Spread", "The model's own standard deviation, if it has one."),
    "group": ("Groups", "Columns to check group by group, such as site or age."),
    "split": ("Your own split", "A column with the values fit, calibration and test."),
    "cluster": ("Keep together", "A patient or customer id. Rows that share one stay on one side of each split."),
}
BY_TASK = {
    "regression": ("label", "prediction", "lower", "upper", "sigma"),
    "top-label": ("label", "confidence", "predicted", "correct"),
}
SCALE_NAMES = {"probability": "From 0 to 1", "percent": "Percent", "logit": "Logits", "log": "Log-probabilities"}


def explain(error: InputError, answer: Callable[..., None]) -> None:
    """The cause, and one click to go on where there is one. `answer` takes the roles that were chosen."""
    if isinstance(error, Question):
        draw(Answer(error.question, "warn", "One question about this file"))
        with st.container(horizontal=True, vertical_alignment="bottom"):
            choice = st.selectbox("Your answer", list(error.choices), width=420)
            st.button("Continue", type="primary", on_click=lambda: answer(**error.choices[choice]))
    elif isinstance(error, InvalidRows):
        draw(Answer(error.cause, "fail", f"{count(error.count, 'row')} cannot be used"))
        st.button(
            f"Go on without {count(error.count, 'row')}", type="primary", on_click=lambda: answer(drop_invalid=True)
        )
        draw(
            Note("Every result and report will say that they were left out. Or correct the file, and drag it in again.")
        )
    else:
        draw(Answer(str(error), "fail", "This file cannot be audited as it is"))


def roles_form(upload: Upload, loaded: loading.Loaded) -> None:
    shown = loaded.data.roles if loaded.data else upload.roles
    grid, chosen = st.grid(3, min_column_width=230), dict[str, Any]()

    def select(
        role: str, label: str, options: list[str], help: str, names: Mapping[str, str] | None = None, **more: Any
    ) -> None:
        current, key = getattr(shown, role), f"role-{role}-{upload.token}"
        if role in REPEATABLE:
            chosen[role] = grid.multiselect(
                label, options, [each for each in current if each in options], key=key, help=help, placeholder="None"
            )
            return
        st.session_state.setdefault(key, current if current in options else None)
        chosen[role] = grid.selectbox(
            label, options, None, lambda each: (names or {}).get(each, each), key, help, placeholder="None", **more
        )

    select(
        "task", "Kind of prediction", list(TASKS), "Top-label: only the predicted class and its confidence are known."
    )
    task = chosen["task"]
    from_confidence = task == "binary" and shown.predicted
    for role in ("label", "confidence", "predicted") if from_confidence else BY_TASK.get(task, ("label", "proba")):
        select(role, FIELDS[role][0], loaded.columns, FIELDS[role][1])
    if task in ("binary", None):
        classes = list(shown.classes) if shown.task == "binary" else []
        select(
            "positive",
            "Positive class",
            classes,
            "The class that a single probability is for.",
            accept_new_options=True,
        )
    if task != "regression":
        select("scale", "Scale", list(SCALES), "How the numbers are written.", SCALE_NAMES)
    for role in ("group", "split", "cluster"):
        select(role, FIELDS[role][0], loaded.columns, FIELDS[role][1])

    def apply() -> None:
        kept = upload.roles.only("sheet", "id", *["classes"] * (tuple(chosen.get("proba", ())) == shown.proba))
        state.reread(**asdict(Roles.from_dict(kept.to_dict() | chosen | {"drop_invalid": upload.roles.drop_invalid})))
        state.forget_file_settings()

    st.button("Read the file this way", on_click=apply)


def labels_drop_zone(upload: Upload) -> None:
    def join(labels: Upload) -> None:
        joined = replace(upload, labels_name=labels.name, labels_file=labels.file, roles=replace(upload.roles, id=None))
        state.set_token("data", loading.uploads().record(joined).token)

    intake.drop_zone("Labels in a second file? Drag it in. The two are joined on an id column.", "labels", join)
