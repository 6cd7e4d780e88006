"""The Study page's log of changes."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from medssl.store.study.questions import Question
from medssl.ui.study.study_fields import LABELS, MEANINGS
from medssl.workflows.admin.study import FILE_EDITOR, Change
from medssl.workflows.reading.forms import number_wanted


def show_changes(changes: Sequence[Change]) -> None:
    """List the changes, and show one of them in full."""
    if not changes:
        st.caption("Nothing has been changed yet.")
        return
    change = st.selectbox("Change", changes, format_func=_summary)
    settings = change.version.settings
    st.caption(
        f"These settings applied from after event {change.version.after_event:,} of the reading log, until the next "
        f"change. An edit of the file is put down to `{FILE_EDITOR.name}`."
    )
    for name, before in change.before.items():
        st.markdown(f"**{LABELS[name]}**")
        for column, heading, value in zip(st.columns(2), ("Before", "After"), (before, settings[name]), strict=True):
            column.caption(heading)
            column.text(_in_words(name, value))
    with st.expander("Every setting at that time", expanded=not change.before):
        for name, value in settings.items():
            st.markdown(f"**{LABELS[name]}**")
            st.text(_in_words(name, value))


def _summary(change: Change) -> str:
    version = change.version
    what = f"{version.actor} changed {', '.join(change.before)}" if change.before else "the first settings"
    return f"{version.id}. {version.at:%Y-%m-%d %H:%M:%S} UTC: {what}"


def _in_words(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if name == "labels_are":
        return MEANINGS[value]
    if name == "questions":
        value = [_question_in_words(Question(**values)) for values in value]
    if isinstance(value, dict):
        value = [f"{key}: {text}" for key, text in value.items()]
    return ("\n".join(value) if isinstance(value, list) else str(value)) or "None"


def _question_in_words(question: Question) -> str:
    takes = {"choice": " | ".join(question.options), "number": number_wanted(question), "text": "text"}
    return f"{question.name} ({'required' if question.required else 'optional'}): {takes[question.kind]}"
