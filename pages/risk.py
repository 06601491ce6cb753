"""Which threshold bounds my loss?"""

import pandas as pd
import streamlit as st

from calibkit.audit.splits import NO_ROWS_LEFT, is_cross_fitted
from calibkit.dashboard import controls, state
from calibkit.dashboard.frame import open_page
from calibkit.dashboard.render import draw, render
from calibkit.report.blocks import Answer
from calibkit.report.sections.risk import LOSS_TITLES, section

study, lead = open_page("risk")
data, settings = study.data, study.settings
losses = study.task.risks
is_included = settings.risk != "none"
if is_cross_fitted(study):
    draw(Answer(NO_ROWS_LEFT))
    st.button("Keep rows apart, and make sets", on_click=state.change, kwargs={"no_sets": False})
    st.stop()


def include() -> None:
    state.change(risk=st.session_state.loss if st.session_state.include_risk else "none")


def edit_costs(key: str) -> None:
    edited = {data.classes[row]: cells["Cost of a miss"] for row, cells in st.session_state[key]["edited_rows"].items()}
    state.change(costs={name: cost for name, cost in {**settings.costs, **edited}.items() if cost not in (None, 1)})


with controls.bar():
    controls.alpha("α, for this loss and for the prediction sets")
    if losses:
        shown = settings.risk if is_included else st.session_state.get("loss")
        st.session_state.loss, st.session_state.include_risk = shown if shown in losses else losses[0], is_included
        st.selectbox("Loss", losses, format_func=LOSS_TITLES.__getitem__, key="loss", on_change=include, width=230)
        st.toggle("Add to the report and export", key="include_risk", on_change=include)
        study = study.varied(risk=st.session_state.loss)
if study.settings.risk == "class-cost":
    key = f"costs-{data.sha256}"
    st.data_editor(
        pd.DataFrame(
            {"Class": data.classes, "Cost of a miss": [settings.costs.get(name, 1.0) for name in data.classes]}
        ),
        column_config={
            "Cost of a miss": st.column_config.NumberColumn(min_value=0, required=True, help="Click a cost to edit it.")
        },
        disabled=["Class"],
        hide_index=True,
        width=420,
        height="auto" if len(data.classes) < 6 else 210,
        key=key,
        on_change=edit_costs,
        args=(key,),
    )
render(section(study), lead)
