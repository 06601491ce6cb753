"""Which map helps, on rows it never saw?"""

import streamlit as st

from calibkit.audit.maps import comparison
from calibkit.audit.study import unless_too_few
from calibkit.dashboard import controls, state
from calibkit.dashboard.frame import open_page
from calibkit.dashboard.render import render
from calibkit.maps.registry import NONE, map_title
from calibkit.report.sections.recalibrate import recalibrate_section

study, lead = open_page("recalibrate")
with controls.bar():
    controls.calibration_map(study)
    compared = unless_too_few(comparison, study)
    if compared and compared.recommended not in (NONE, study.settings.map):
        help = "The sets, the report and the export will use it."
        st.button(
            f"Use {map_title(compared.recommended)}",
            type="primary",
            help=help,
            on_click=state.change,
            kwargs={"map": compared.recommended},
        )
    with controls.more():
        controls.reduction(study.data)
        controls.bins()
        controls.seed()
render(recalibrate_section(study), lead)
