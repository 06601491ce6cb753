"""Can this model ship?"""

from calibkit.dashboard import controls
from calibkit.dashboard.frame import open_page
from calibkit.dashboard.render import render
from calibkit.report.sections.summary import section

study, lead = open_page("summary")
with controls.bar():
    if study.task.has_probabilities:
        controls.tolerance()
    if study.task.conformal:
        controls.alpha()
render(section(study), lead)
