"""What an admin's home has beyond a researcher's: the checklist for setting a study up."""

import streamlit as st

from medssl.ui.text import plain
from medssl.workflows.admin.checklist import Checklist, SetUpStep


def show_checklist(checklist: Checklist, *, is_open: bool) -> None:
    """Draw each step with a link to its page, and say whether it is done."""
    with st.expander(f"Setting up: {checklist.n_done} of {checklist.n_needed} steps done", expanded=is_open):
        for step in checklist.steps:
            _show_step(step)


def _show_step(step: SetUpStep) -> None:
    state, link, detail = st.columns([1, 2, 6], vertical_alignment="center")
    if step.is_done:
        state.badge("Done", icon=":material/check:", color="green")
    elif step.is_optional:
        state.badge("Optional", color="gray")
    else:
        state.badge("To do", color="orange")
    link.page_link(f"pages/{step.page}.py", label=f"{step.action} →")
    detail.write(plain(step.detail))
