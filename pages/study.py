"""Setting the study up: what readers are asked, who reads each case, and the log of changes."""

import streamlit as st

from medssl.ui.session import current_project
from medssl.ui.streamlit_internals import HIDDEN_BAR_STYLE
from medssl.ui.study import study_fields
from medssl.ui.study.practice_cases import show_practice_cases
from medssl.ui.study.study_changes import show_changes
from medssl.ui.study.study_editor import open_editor, save_bar
from medssl.ui.text import showing_errors
from medssl.workflows.admin import study
from medssl.workflows.reading import browsing, progress

project = current_project()
editor = open_editor(project)

st.title("Study")
with st.container(horizontal=True, vertical_alignment="center"):
    if not progress.tally(project).n_cases:
        st.markdown("Choose a template, make it your own, and press **Save**. Then:", width="content")
        st.page_link("pages/import.py", label="Import cases", icon=":material/upload:")
        st.page_link("pages/team.py", label="Invite readers", icon=":material/group_add:")
question, form, readers, practice, changes = st.tabs(
    ["Main question", "Reading form", "Readers", "Practice cases", "Changes"]
)
with question:
    study_fields.main_question(editor.draft, editor.used)
with form:
    study_fields.reading_form(editor.draft, editor.used, browsing.kept_names(project))
with readers, st.container(width=560):
    study_fields.readers(editor.draft)
save_bar(project, editor)
# A practice case has its own button. Beside it, Save would say "Saved." and keep nothing of the case.
if not editor.draft.changes():
    st.html(HIDDEN_BAR_STYLE)
with practice, st.container(key="saves_itself"), showing_errors():
    show_practice_cases(project)
with changes:
    show_changes(study.changes(project))
