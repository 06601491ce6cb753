"""Choosing the models to compare: more columns of this file, or more files."""

from dataclasses import replace
from functools import partial

import streamlit as st

from calibkit.audit.compare import other_columns, study_of_columns
from calibkit.audit.study import Study
from calibkit.core.roles import OUTPUT_ROLES
from calibkit.dashboard import columns, intake, loading, state
from calibkit.dashboard.render import draw
from calibkit.report.blocks import Note
from calibkit.report.sections.compare import MAX_MODELS
from calibkit.settings import Settings
from calibkit.store.uploads import Upload


def choose_models(study: Study) -> dict[str, Study]:
    data = study.data
    shared = Settings(bins=study.settings.bins, binning=study.settings.binning, tolerance=study.settings.tolerance)
    offered = {name_of(each): each for each in other_columns(study)}
    tokens = (state.token("models") or "").split()
    left, right = st.columns(2)
    with left:
        chosen = st.multiselect(
            "Other models in this file",
            list(offered),
            list(offered)[:1],
            disabled=not offered,
            placeholder="None found",
            key=f"models-{data.sha256}",
        )
        if tokens:
            st.button("Remove the added files", on_click=state.set_token, args=("models", None), type="tertiary")
    with right:
        intake.drop_zone("Or another model's file, with the same rows", "models", lambda new: _add(study, tokens, new))

    studies = {name_of(tuple(data.roles.columns(OUTPUT_ROLES))) if chosen else data.origin.name: study}
    studies |= {name: study_of_columns(study, offered[name], shared) for name in chosen}
    for upload in filter(None, map(loading.uploads().find, tokens)):
        loaded = loading.load(upload)
        if loaded.error:
            draw(Note(upload.name))
            columns.explain(loaded.error, partial(state.reread, upload))
            break
        name = upload.name if upload.name not in studies else f"{upload.name} ({len(studies) + 1})"
        studies[name] = state.study_of(loaded, shared)
    if len(studies) > MAX_MODELS:
        draw(Note(f"The first {MAX_MODELS} of {len(studies)} models are compared."))
    return dict(list(studies.items())[:MAX_MODELS])


def name_of(names: tuple[str, ...]) -> str:
    return names[0] + (", …" if len(names) > 1 else "")


def _add(study: Study, tokens: list[str], new: Upload) -> None:
    """A file with the audited one's columns is read the same way."""
    like = study.data.given.changed(group=(), split=None, cluster=None, id=None, sheet=None)
    same = loading.uploads().record(replace(new, options=like))
    state.set_token("models", " ".join([*tokens, (new if loading.load(same).error else same).token]))
