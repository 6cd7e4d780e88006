"""Keeps the Study page's draft through reruns, reloads and restarts, and saves it."""

from contextlib import suppress
from dataclasses import dataclass

import streamlit as st
from pydantic import ValidationError

from medssl.errors import MedsslError
from medssl.store.database.transactions import DatabaseUnavailableError
from medssl.store.project import Project
from medssl.store.study.study_log import InUse
from medssl.ui import tab
from medssl.ui.study.study_draft import Draft
from medssl.ui.study.study_fields import LABELS
from medssl.ui.text import plain
from medssl.wording import counted
from medssl.workflows.admin import study


@dataclass
class Editor:
    """One tab's visit to the Study page.

    Attributes:
        kept: The draft as the database was last given it.
        saved, refusal, conflict: What came of the last Save. Each is shown until the draft changes.
    """

    draft: Draft
    used: InUse
    kept: str
    saved: str = ""
    refusal: str = ""
    conflict: study.ConflictError | None = None

    def keep(self, project: Project) -> None:
        """Give the draft to the database, if it has changed."""
        if (text := self.draft.model_dump_json()) != self.kept:
            self.refusal = ""
            if self.draft.changes():
                self.saved = ""
            # Typing can go on while the database is away, and Save says what is wrong.
            with suppress(DatabaseUnavailableError):
                study.keep_draft(project, text)
            self.kept = text

    def start_again(self, project: Project) -> None:
        """Replace the draft with the saved settings."""
        self.draft = Draft.of(project.refreshed().settings.live_values(), self.draft.n_keys)
        self.conflict = None
        self.keep(project)

    def save(self, project: Project, *, over: study.ConflictError | None = None) -> None:
        """Save what the draft changes. That may replace the changes of a conflict that the admin was shown."""
        wanted = self.draft.changes()
        self.conflict = None
        self.refusal = ""
        try:
            n_relabelled = study.change_settings(project, over.found if over else self.draft.seen, **wanted)
        except study.ConflictError as conflict:
            self.conflict = conflict
        except MedsslError as error:
            name, _, cause = str(error).partition(": ")
            setting, comma, place = name.partition(",")
            self.refusal = f"{LABELS[setting]}{comma}{place}: {cause}" if setting in LABELS else str(error)
        else:
            # The second of a double click finds nothing left to save.
            self.saved = "Saved." if wanted else self.saved or "Nothing has changed."
            if n_relabelled:
                self.saved += f" The new order changed {counted(n_relabelled, 'label')}, and no reader's answer."
            self.start_again(project)
        with suppress(DatabaseUnavailableError):
            self.used = study.in_use(project)


def open_editor(project: Project) -> Editor:
    """Return this tab's editor. A new one takes up the admin's last draft."""
    state = tab.page_state()
    if "editor" not in state:
        draft = Draft.of(project.settings.live_values())
        # Another version of medssl may have kept a draft of another shape.
        with suppress(ValidationError):
            draft = Draft.model_validate_json(study.kept_draft(project) or "")
        state["editor"] = Editor(draft, study.in_use(project), draft.model_dump_json())
    editor: Editor = state["editor"]
    return editor


def save_bar(project: Project, editor: Editor) -> None:
    """Draw Save at the foot of the window. This comes after the fields, which have then filled the draft."""
    editor.keep(project)
    changes = editor.draft.changes()
    is_behind = editor.draft.seen != project.refreshed().settings.live_values()
    if is_behind and not changes:
        editor.start_again(project)
        st.rerun()
    with st.bottom:
        # The buttons come last, so a message that appears during a click does not move them.
        with st.container():
            _show_problem(editor)
        with st.container(horizontal=True, vertical_alignment="center"):
            # It is never disabled, since text that is still being typed has not reached the draft.
            is_saving = st.button("Save", type="primary")
            is_discarding = st.button("Discard changes")
            is_replacing = bool(editor.conflict) and st.button("Replace theirs with mine")
            unsaved = "You have unsaved changes." + " Others were saved meanwhile: see Changes." * is_behind
            st.markdown(unsaved if changes else plain(editor.saved), width="content")
    if is_discarding:
        editor.saved = ""
        editor.start_again(project)
    elif is_saving or is_replacing:
        editor.save(project, over=editor.conflict if is_replacing else None)
    else:
        return
    st.rerun()


def _show_problem(editor: Editor) -> None:
    if editor.conflict:
        labels = ", ".join(f"“{LABELS[name]}”" for name in editor.conflict.names)
        text = f"Nothing was saved. Someone else changed {labels} while you were editing. Changes shows how."
        st.warning(plain(text))
    elif editor.refusal:
        st.error(plain(f"Nothing was saved. {editor.refusal}"))
