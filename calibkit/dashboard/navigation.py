"""The pages, and which of them apply to which data. A new page is one script in pages/ and one line here."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import streamlit as st

from calibkit.audit.options import CONFORMAL_TASKS, EXCLUSIVE_TASKS, PROBABILITY_TASKS
from calibkit.core.tasks import TASKS
from calibkit.dashboard import state


@dataclass(frozen=True)
class Entry:
    menu: str
    title: str
    icon: str
    tasks: tuple[str, ...] = TASKS


ENTRIES = {
    "upload": Entry("Data", "Upload", "upload_file"),
    "saved": Entry("Data", "Saved audits", "inventory_2"),
    "summary": Entry("Audit", "Summary", "fact_check"),
    "compare": Entry("Audit", "Compare models", "compare_arrows"),
    "report": Entry("Audit", "Report and export", "description"),
    "reliability": Entry("Calibration", "Reliability", "show_chart", PROBABILITY_TASKS),
    "subgroups": Entry("Calibration", "Subgroups", "groups", PROBABILITY_TASKS),
    "recalibrate": Entry("Calibration", "Recalibrate", "tune", PROBABILITY_TASKS),
    "sets": Entry("Conformal", "Prediction sets", "data_array", CONFORMAL_TASKS),
    "coverage": Entry("Conformal", "Coverage", "umbrella", CONFORMAL_TASKS),
    "risk": Entry("Conformal", "Risk control", "shield", (*EXCLUSIVE_TASKS, "multilabel")),
    "new_data": Entry("Conformal", "New data", "update"),
}


def title_of(name: str, task: str | None) -> str:
    return "Intervals" if (name, task) == ("sets", "regression") else ENTRIES[name].title


def page(name: str) -> Any:
    return st.session_state.pages[name]


class Menu:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def show(self) -> Any:
        """A page that does not apply stays reachable by its link, where it says why."""
        task = data.task if (data := state.data()) else None
        st.session_state.pages = self._pages(task)
        sections: dict[str, list[Any]] = {}
        for name, entry in ENTRIES.items():
            sections.setdefault(entry.menu, []).append(page(name))
        return st.navigation(sections, expanded=True)

    def hide(self) -> None:
        """Every link still resolves, so that it survives the sign-in, and none of them runs."""
        st.navigation(list(self._pages(None).values()), position="hidden")

    def _pages(self, task: str | None) -> dict[str, Any]:
        return {
            name: st.Page(
                self._folder / f"{name}.py",
                title=title_of(name, task),
                icon=f":material/{entry.icon}:",
                url_path=name,
                default=name == "upload",
                visibility="visible" if task is None or task in entry.tasks else "hidden",
            )
            for name, entry in ENTRIES.items()
        }
