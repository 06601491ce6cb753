"""Saved audits: the list, two versions side by side, and one audit with its reviews."""

import math

import streamlit as st

from calibkit.audit.settings_file import settings_json
from calibkit.audit.study import Study
from calibkit.dashboard import loading, navigation, signin, state
from calibkit.dashboard.render import download, draw, fold, link_to, render
from calibkit.errors import InputError
from calibkit.report.blocks import Answer, Heading, Note
from calibkit.report.html import fragment, render_report
from calibkit.report.sections.versions import versions_section
from calibkit.store.audits import MAX_NAME, MAX_TEXT, Entry, SavedAudit, readable
from calibkit.wording import count

PAGE_ENTRIES = 15
COMPARABLE = 500


def save_form(study: Study) -> None:
    with st.form("save", border=False, enter_to_submit=False):
        with st.container(horizontal=True):
            name = st.text_input("Name", study.data.origin.name[:MAX_NAME], max_chars=MAX_NAME)
            author = signin.identity() or st.text_input("Your name", max_chars=MAX_NAME)
        notes = st.text_area("Notes for the reviewer", max_chars=MAX_TEXT, height=80)
        if st.form_submit_button("Save the audit", type="primary", icon=":material/save:") and (
            upload := state.upload()
        ):
            with st.spinner("Computing and storing every result"):
                audit_id = loading.audits().save(study, upload, name, notes, author)
            st.switch_page(navigation.page("saved"), query_params={"audit": audit_id})


def show_list() -> None:
    everything = loading.audits().search()
    if not everything:
        draw(Answer("Nothing is saved yet. Save an audit to get a link that a reviewer can open and sign."))
        link_to("report", "Report and export")
        return
    waiting = sum(entry.decision is None for entry in everything)
    draw(Answer(f"{count(len(everything), 'audit')} saved, of which {waiting:,} without an approval or rejection yet."))
    entries = loading.audits().search(
        st.text_input("Search", placeholder="Name, notes, author or file", icon=":material/search:")
    )
    listing, pages = st.container(gap="xsmall"), math.ceil(len(entries) / PAGE_ENTRIES)
    page = st.pagination(pages, key=f"saved-{pages}") if pages > 1 else 1
    for entry in entries[(page - 1) * PAGE_ENTRIES : page * PAGE_ENTRIES]:
        with listing.container(border=True, horizontal=True, vertical_alignment="center", wrap=False):
            st.html(fragment("entry", entry, readable(entry.saved)))
            link_to("saved", "Open", audit=entry.id)
    if not entries:
        draw(Note("No audit matches."))
    if len(entries) > 1:
        with fold("Compare two versions", "versions") as opened:
            if opened.open:
                _compare(entries[:COMPARABLE])


def show_audit(saved: SavedAudit) -> None:
    report = saved.report
    st.html(fragment("title", report.title))
    draw(Note(f"{report.byline}. These are the saved results; they never change."))
    if report.latest_decision:
        st.html(fragment("review", report.latest_decision))
    if report.notes:
        draw(Answer(report.notes))
    _actions(saved)
    titles = [section.title for section in report.sections]
    for section, tab in zip(report.sections, st.tabs(titles, key="saved-tabs", on_change="rerun"), strict=True):
        if tab.open:
            with tab:
                render(section, key=f"saved{section.page}", links=False)
    _reviews(saved)


def _compare(entries: list[Entry]) -> None:
    def label(position: int) -> str:
        return f"{entries[position].name} ({readable(entries[position].saved)}, no. {len(entries) - position})"

    with st.container(horizontal=True):
        chosen = {
            st.selectbox(name, range(len(entries)), default, label)
            for name, default in (("One audit", 1), ("Another", 0))
        }
    opened = [loading.audits().open(entries[position].id) for position in sorted(chosen, reverse=True)]
    if len(both := [(each.entry.name, each.summary) for each in opened if each]) == 2:
        render(versions_section(*both))


def _actions(saved: SavedAudit) -> None:
    with st.container(horizontal=True):
        download("Report", "report.html", lambda: render_report(saved.report).encode(), primary=True)
        if export := saved.export:
            download("Export", "export.json", export.encode())
        download("Settings", "settings.json", settings_json(saved.settings, saved.upload.options).encode())
        with st.popover("Link", icon=":material/link:"):
            st.code(f"{(st.context.url or '').rstrip('/')}?audit={saved.entry.id}", language=None)
        if st.button(
            "Continue from here", icon=":material/edit:", help="Starts a new audit with this data and these settings."
        ):
            state.begin(loading.uploads().record(saved.upload), saved.settings)
            st.switch_page(navigation.page("summary"), query_params=state.link())
        with st.popover("Delete", icon=":material/delete:"):
            draw(
                Note(
                    "This removes the audit and its reviews for everyone, for good. Its data file goes too, "
                    "once nothing else uses it."
                )
            )
            if st.button("Delete for good", type="primary"):
                loading.audits().delete(saved.entry.id)
                loading.uploads().sweep()
                _back_to_list()
        if st.button("All saved audits", icon=":material/list:", type="tertiary"):
            _back_to_list()


def _back_to_list() -> None:
    del st.query_params["audit"]
    st.rerun()


def _reviews(saved: SavedAudit) -> None:
    st.divider()
    draw(Heading("Reviews"))
    for review in saved.report.reviews:
        st.html(fragment("review", review))
    # The key changes with each review, which empties the form only once it has been accepted.
    with st.form(f"review-{len(saved.report.reviews)}", border=False, enter_to_submit=False):
        reviewer = signin.identity() or st.text_input("Your name", max_chars=MAX_NAME, width=400)
        comment = st.text_area("Comment", max_chars=MAX_TEXT, height=80)
        with st.container(horizontal=True):
            icons = {"approve": "check", "reject": "close", "comment": "chat"}
            pressed = [
                name
                for name, icon in icons.items()
                if st.form_submit_button(name.capitalize(), icon=f":material/{icon}:")
            ]
    draw(Note("A review cannot be changed or removed afterwards."))
    if pressed:
        try:
            loading.audits().review(saved.entry.id, pressed[0], reviewer, comment)
        except InputError as error:
            draw(Answer(str(error), "fail"))
        else:
            st.rerun()
