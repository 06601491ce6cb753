"""What each page says. The dashboard, the report and the terminal all render these, so they cannot disagree."""

from importlib import import_module

from calibkit.audit.study import Study
from calibkit.report.blocks import Section


def section_of(page: str, study: Study) -> Section:
    """A topic's section is the function `section` of the module that is named after its page."""
    return import_module(f"{__name__}.{page}").section(study)
