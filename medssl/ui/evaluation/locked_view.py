"""The Evaluation page on the locked test set, where a figure takes a press of the button."""

import hashlib
import secrets
from dataclasses import replace
from typing import get_args

import streamlit as st

from medssl.report.evaluation import sentences
from medssl.report.evaluation.schema import EvaluationReport
from medssl.store.project import Project
from medssl.ui.downloads import offer_download
from medssl.ui.evaluation.choices import chosen_request
from medssl.ui.evaluation.tabs import SUBGROUPS, TABS, show_summary
from medssl.ui.panels.results import show_tabs
from medssl.ui.text import plain
from medssl.workflows.evaluation import locked_set
from medssl.workflows.evaluation.lineup import EvaluationRequest, Part
from medssl.workflows.evaluation.locked_set import LockedStudy


def show_locked_evaluation(project: Project) -> None:
    """Draw the fields and the button, and the result while the fields still ask for it."""
    locked = locked_set.read_locked(project)
    request = chosen_request(locked.study)
    by = st.selectbox("Divide by", locked.study.divisions, None, placeholder="No subgroups", key="locked_by", width=320)
    # One look holds every tab, so that moving between them is not another.
    request = replace(request, by=by, parts=get_args(Part))
    if not (report := _report(project, request, locked)):
        return
    show_summary(report)
    show_tabs({name: tab.show for name, tab in TABS.items() if by or name != SUBGROUPS}, report, key="locked_tab")
    st.caption(plain(sentences.assumption(report)))
    offer_download("evaluation.json", "evaluation.json", lambda: report.model_dump_json(indent=2).encode())


def _report(project: Project, request: EvaluationRequest, locked: LockedStudy) -> EvaluationReport | None:
    """Return the session's last look if it answers the request, and otherwise offer a new one."""
    study = locked.study
    question = (request, study.result and study.result.run.id, study.numbers.tobytes(), study.outcomes.tobytes())
    digest = hashlib.sha256(repr(question).encode()).hexdigest()
    answered, report, token = st.session_state.setdefault("locked_look", ("", None, secrets.token_hex(8)))
    if answered == digest:
        kept: EvaluationReport = report
        return kept
    if locked.no_model:
        st.warning(plain(locked.no_model))
    st.write("Settle the score and its threshold first. Each evaluation is logged, and reported with every later one.")
    if st.button("Evaluate on the test set", type="primary", key="locked_evaluate"):
        # A second click can stop the script after the look is logged. It then repeats the same operation.
        report = locked_set.evaluate(project, request, locked, operation=f"{token}-{digest}")
        st.session_state.locked_look = digest, report, secrets.token_hex(8)
        st.rerun()
    return None
