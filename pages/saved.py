"""What has the team reviewed?"""

import streamlit as st

from calibkit.dashboard import loading, saved
from calibkit.dashboard.render import draw
from calibkit.report.blocks import Answer

audit_id = st.query_params.get("audit")
if audit_id and (audit := loading.audits().open(audit_id)):
    saved.show_audit(audit)
else:
    st.title("Saved audits")
    if audit_id:
        draw(Answer("No saved audit has this link. It may have been deleted.", "warn"))
    saved.show_list()
