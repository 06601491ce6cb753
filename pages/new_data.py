"""Does it still hold on this batch?"""

from functools import partial

import streamlit as st

from calibkit.audit.batch.batch import BatchOptions, batch_of
from calibkit.audit.batch.resemblance import LEARNT
from calibkit.audit.batch.weighting import can_weight
from calibkit.dashboard import applying, columns, controls, intake, loading, state
from calibkit.dashboard.frame import open_page
from calibkit.dashboard.render import draw, render
from calibkit.report.blocks import Answer, Note
from calibkit.report.sections.batch import batch_section


def check_batch() -> None:
    study, lead = open_page("new_data")
    options_area, results_area = st.container(), st.container()
    intake.drop_zone(
        "Drag in a later batch of predictions, with or without labels",
        "batch",
        partial(state.attach, "batch"),
    )

    if (upload := state.upload("batch")) is None:
        with lead:
            draw(Answer("Add a later batch to apply this audit's map and threshold, and to test whether they hold."))
        st.stop()
    loaded = loading.load(upload, with_roles=False)
    if loaded.error:
        with lead:
            columns.explain(loaded.error, upload)
    if loaded.table is None:
        st.stop()

    shared = [name for name in study.data.other_columns if loaded.table.find(name)]
    choices, names = ["", LEARNT, *shared], {"": "Off", LEARNT: "Learn from the features"}
    with options_area, controls.bar():
        help = (
            "Makes the calibration rows that resemble the batch count for more. "
            "A column must hold each row's likelihood ratio."
        )
        weights = st.selectbox(
            "Reweight for the shift",
            choices,
            0,
            lambda each: names.get(each, each),
            help=help,
            width=230,
            disabled=not can_weight(study),
        )
        help = "Flags rows unlike any that were audited. A column must hold an anomaly score, higher for stranger rows."
        outliers = st.selectbox("Find outliers", choices, 0, lambda each: names.get(each, each), help=help, width=230)
        with controls.more():
            features = st.multiselect("Features", shared, placeholder="All shared columns")
            help = "The share of outlier flags that may be false, on average."
            fdr = st.number_input("False-discovery rate", 0.01, 0.5, BatchOptions.fdr, 0.01, help=help)
    options = BatchOptions((can_weight(study) and weights) or None, outliers or None, tuple(features), fdr)
    with results_area, st.spinner("Checking the batch"):
        render(batch_section(batch_of(study, loaded.table, options)), lead)
        draw(Note(" ".join([f"The batch is {upload.name}.", *loaded.table.notices])))


# The foot is filled first, because the page above it may stop early.
page, foot = st.container(), st.container()
with foot:
    applying.offer()
with page:
    check_batch()
