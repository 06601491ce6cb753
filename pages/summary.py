"""Can this model ship?"""

from calibkit.dashboard import controls
from calibkit.dashboard.frame import open_page
from calibkit.dashboard.render import render
from calibkit.report.sections.summary import summary_section

study, lead = open_page("summary")
with controls.bar():
    if study.data.classes:
        controls.tolerance()
    if study.data.task != "top-label":
        controls.alpha()
render(summary_section(study), lead)
