"""Which of these models is better?"""

from calibkit.dashboard.frame import open_page
from calibkit.dashboard.models import choose_models
from calibkit.dashboard.render import draw, render
from calibkit.report.blocks import Answer
from calibkit.report.sections.compare import compare_section

study, lead = open_page("compare")
studies = choose_models(study)
if len(studies) > 1:
    render(compare_section(studies), lead)
else:
    with lead:
        draw(Answer("Add a second model that predicted the same rows, in the same order, to see which is better."))
