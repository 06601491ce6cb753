"""Where is the promise broken?"""

import streamlit as st

from calibkit.audit.study import if_available
from calibkit.dashboard import controls, state
from calibkit.dashboard.frame import open_page
from calibkit.dashboard.render import draw, render
from calibkit.report.blocks import Note
from calibkit.report.sections.coverage import repairs, section

study, lead = open_page("coverage")
offers = st.container()
controls.conformal(study, with_groups=True)
render(section(study), lead)
for position, (condition, effect) in enumerate((if_available(repairs, study) or {}).items()):
    with offers.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.button(
            "Repair it",
            key=f"repair-{position}",
            type="primary",
            on_click=state.change,
            kwargs={"condition_on": condition},
        )
        draw(Note(effect))
if study.settings.condition_on:
    with offers.container(horizontal=True, vertical_alignment="center", wrap=False):
        st.button("Use one threshold", on_click=state.change, kwargs={"condition_on": None})
        draw(Note(f"Each {study.settings.condition_on} now has its own threshold."))
