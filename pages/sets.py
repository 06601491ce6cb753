"""What do I get at this α?"""

from calibkit.dashboard import controls
from calibkit.dashboard.explorer import explore_rows
from calibkit.dashboard.frame import open_page
from calibkit.dashboard.render import render
from calibkit.report.sections.sets import section

study, lead = open_page("sets")
controls.conformal(study)
render(section(study), lead)
explore_rows(study)
