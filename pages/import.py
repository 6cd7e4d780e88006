"""Bring in cases, whole scans, labels or outcomes, and follow the imports that you began."""

import streamlit as st

from medssl.store.import_jobs import ENDED
from medssl.ui.panels.import_form import import_form
from medssl.ui.panels.import_jobs import job_title, reveal, show_job
from medssl.ui.session import current_project
from medssl.ui.viewer.scan_marker import show_problems
from medssl.workflows.importing import steps
from medssl.workflows.reading import marking

project = current_project()
jobs = steps.own_jobs(project)
st.title("Import")
if jobs:
    with st.container(border=True, key="newest_import"):
        st.markdown(job_title(jobs[0]))
        show_job(project, jobs[0])
if n_waiting := marking.own_waiting(project):
    with st.container(horizontal=True, vertical_alignment="center"):
        st.page_link("pages/mark.py", label=f"Scans of yours that wait to be marked: {n_waiting:,} →")
        with st.popover("Remove them", type="tertiary"):
            st.write("Their uploaded files are deleted. Cases already marked stay.")
            st.button("Remove the waiting scans", on_click=marking.remove_own_waiting, args=(project,))
show_problems()
if jobs:
    st.subheader("Another import", anchor=False)
import_form(project)
if jobs[1:]:
    st.subheader("Earlier imports", anchor=False)
for job in jobs[1:]:
    with st.expander(job_title(job), expanded=job.status not in ENDED):
        show_job(project, job)
if jobs:
    reveal(jobs[0])
