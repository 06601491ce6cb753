"""One progress bar for each run of a page. It appears only once the work has been going for a moment."""

import time

import streamlit as st
from streamlit.runtime.scriptrunner import get_script_run_ctx

QUIET_SECONDS = 0.4


def reserve() -> None:
    st.session_state.progress_bar = st.container(key="progress").empty(), time.monotonic()


def report(share: float, text: str) -> None:
    # A download is built outside any run, and has nowhere to draw.
    if get_script_run_ctx(suppress_warning=True) is None or "progress_bar" not in st.session_state:
        return
    slot, started = st.session_state.progress_bar
    if time.monotonic() - started > QUIET_SECONDS:
        slot.progress(share, text)


def clear() -> None:
    st.session_state.progress_bar[0].empty()
