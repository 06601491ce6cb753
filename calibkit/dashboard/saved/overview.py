"""Every model, and where each stands."""

import streamlit as st

from calibkit.dashboard.render import draw, fold, link_to
from calibkit.dashboard.saved import parts
from calibkit.report.blocks import Answer, Note
from calibkit.report.html import fragment
from calibkit.service.models import Model, matching, models_of, readable
from calibkit.service.registry import Registry
from calibkit.wording import count


def show_models(registry: Registry) -> None:
    cards = registry.audits()[::-1]
    in_use = [each for each in cards if not each.is_archived]
    if not in_use:
        draw(Answer("No model is saved yet. Save an audit to get a link that a reviewer can open and sign."))
        link_to("report", "Report and export")
    else:
        models = models_of(in_use[::-1])
        draw(Answer(_standing(models)))
        text = st.text_input("Search", placeholder="Model, version, notes, author or file", icon=":material/search:")
        found = matching(in_use, text)
        if not text.strip():
            _model_rows(models)
        elif found:
            parts.audit_rows(found, "found")
        else:
            draw(Note("No audit matches."))
        if len(found) > 1:
            with fold("Compare two versions", "versions") as opened:
                if opened.open:
                    parts.comparison(registry, found)
    if cards or registry.record():
        parts.archive_and_record(registry, [each for each in cards if each.is_archived])


def _standing(models: list[Model]) -> str:
    approved, waiting = sum(each.approved is not None for each in models), sum(len(each.waiting) for each in models)
    queue = f"{count(waiting, 'audit waits', 'audits wait')} for review" if waiting else "no audit waits for review"
    verb = "has" if 1 in (approved, len(models)) else "have"
    return f"{approved:,} of {count(len(models), 'model')} {verb} an approved version, and {queue}."


def _model_rows(models: list[Model]) -> None:
    for model in parts.rows(models, "models"):
        st.html(fragment("model", model, readable(model.audits[-1].saved)))
        link_to("saved", "Versions", model=model.name)
        link_to("saved", "Latest audit", audit=model.audits[-1].id)
