"""The home page, which tells each role what to do next."""

import streamlit as st

from medssl.store.project import Project
from medssl.ui.charts.preloading import preload_charts
from medssl.ui.homes.admin import show_checklist
from medssl.ui.homes.reader import show_reader_home
from medssl.ui.homes.researcher import show_researcher_home
from medssl.ui.panels.results import newest_result
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.workflows.admin.checklist import set_up_checklist
from medssl.workflows.reading import progress


def show_study(project: Project) -> None:
    """Draw a researcher's home, below the checklist if an admin still has a use for it."""
    tally = progress.tally(project)
    result = newest_result(project)
    if project.actor.may_act_as("admin") and not (checklist := set_up_checklist(project)).is_over:
        # A project that has a result is under way, whatever it has done without.
        show_checklist(checklist, is_open=not (result and tally.n_cases))
        if not tally.n_cases:
            return
    show_researcher_home(project, tally, result.report if result else None)


project = current_project()
st.title(plain(project.settings.title or "Reading study"), anchor=False)
if project.actor.may_act_as("researcher"):
    show_study(project)
else:
    show_reader_home(project)
st.caption("Research software, not a medical device.")
if project.actor.may_act_as("researcher"):
    preload_charts()
