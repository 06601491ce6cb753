"""For whom do the probabilities not hold?"""

import streamlit as st

from calibkit.dashboard import controls
from calibkit.dashboard.frame import open_page
from calibkit.dashboard.render import render
from calibkit.report.sections.subgroups import scan_section, section

study, lead = open_page("subgroups")
data = study.data
scanning = not data.roles.group
if data.groupable_columns:
    with controls.bar():
        controls.groups(data, "Group by", "Scanning all columns")
        controls.tolerance()
        if data.roles.group:
            scanning = st.toggle("Scan all columns", help="Tries every column, and ranks all their groups together.")
render(scan_section(study) if scanning else section(study), lead)
