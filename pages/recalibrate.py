"""Which map helps, on rows it never saw?"""

from calibkit.dashboard import controls
from calibkit.dashboard.frame import open_page
from calibkit.dashboard.render import render
from calibkit.report.sections.recalibrate import section

study, lead = open_page("recalibrate")
with controls.bar():
    controls.calibration_map(study)
    controls.recommended_map(study)
    with controls.more():
        controls.reduction(study.data)
        controls.bins()
        controls.seed()
render(section(study), lead)
