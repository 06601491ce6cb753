"""Correcting how a file is read: its questions, its invalid rows, and its columns' roles."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import streamlit as st

from calibkit.core.roles import COLUMN_ROLES, OPTIONS, ROLE_OPTIONS, SCALES
from calibkit.core.tasks import TASKS
from calibkit.dashboard import intake, loading, state
from calibkit.dashboard.render import draw
from calibkit.errors import InputError, InvalidRows, Question
from calibkit.report.blocks import Answer, Note
from calibkit.store.uploads import Upload
from calibkit.wording import count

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
    shown = loaded.data.roles if loaded.data else upload.options.roles
    grid, chosen = st.grid(3, min_column_width=230), dict[str, Any]()

    def select(role: str, options: list[str], names: Mapping[str, str] | None = None, **more: Any) -> None:
        current, key, declared = getattr(shown, role), f"role-{role}-{upload.token}", OPTIONS[role]
        widget: dict[str, Any] = {"key": key, "help": declared.help, "placeholder": "None"}
        if declared.repeatable:
            kept = [each for each in current if each in options]
            chosen[role] = grid.multiselect(declared.title, options, kept, **widget)
            return
        st.session_state.setdefault(key, current if current in options else None)
        chosen[role] = grid.selectbox(
            declared.title, options, None, lambda each: (names or {}).get(each, each), **widget, **more
        )

    select("task", list(TASKS))
    task = chosen["task"] or "binary"
    # Two classes may come as a confidence in the predicted one.
    columns_like = "top-label" if task == "binary" and shown.predicted else task
    offered = [role for role in COLUMN_ROLES if columns_like in (OPTIONS[role].tasks or TASKS)]
    for role in offered:
        if OPTIONS[role].side != "rows":
            select(role, loaded.columns)
    if task == "binary":
        select("positive", list(shown.classes) if shown.task == "binary" else [], accept_new_options=True)
    if task != "regression":
        select("scale", list(SCALES), SCALE_NAMES)
    for role in offered:
        if OPTIONS[role].side == "rows":
            select(role, loaded.columns)

    def apply() -> None:
        same_columns = tuple(chosen.get("proba", ())) == shown.proba
        kept = {"classes": upload.options.roles.classes} if same_columns else {}
        state.reread(**dict.fromkeys(ROLE_OPTIONS) | kept | chosen)
        state.forget_file_settings()

    st.button("Read the file this way", on_click=apply)


def labels_drop_zone(upload: Upload) -> None:
    def join(labels: Upload) -> None:
        joined = replace(
            upload, labels_name=labels.name, labels_file=labels.file, options=upload.options.changed(id=None)
        )
        state.set_token("data", loading.uploads().record(joined).token)

    intake.drop_zone("Labels in a second file? Drag it in. The two are joined on an id column.", "labels", join)
