"""Do the probabilities mean what they say?"""

import streamlit as st

from calibkit.audit.calibration import verdict
from calibkit.dashboard import controls
from calibkit.dashboard.frame import open_page
from calibkit.dashboard.render import render
from calibkit.metrics.events import CONFIDENCE
from calibkit.report.sections.reliability import STYLES, reliability_section

VIEWS = {"binary": ["Binary", "Confidence", "Per class"], "multiclass": ["Confidence", "Per class"]}

study, lead = open_page("reliability")
data, view = study.data, verdict(study).view
with controls.bar():
    kind = "Per class" if data.task == "multilabel" else None
    if data.task in VIEWS:
        help = (
            "Confidence asks whether the top class is right as often as claimed. "
            "Per class asks it of one class's probability."
        )
        kind = st.segmented_control("View", VIEWS[data.task], default=VIEWS[data.task][0], required=True, help=help)
    if kind == "Per class":
        view = st.selectbox("Class", range(len(data.classes)), max(view, 0), data.classes.__getitem__, width=170)
    elif kind == "Confidence":
        view = CONFIDENCE
    help = "Isotonic and smooth need no bins. Log-odds zooms in on rare events."
    style = st.segmented_control("Diagram", STYLES, default=STYLES[0], required=True, help=help)
    controls.bins()
    with controls.more():
        controls.tolerance()
        controls.binning()
render(reliability_section(study, view, str(style)), lead)
