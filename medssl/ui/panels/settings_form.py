"""The Team page's settings. Another admin, or an edit of the file, may change them while the form is open."""

from typing import Any

import streamlit as st

from medssl.errors import MedsslError
from medssl.store.settings import MAX_SIGN_IN_HOURS, ProjectSettings
from medssl.ui.session import change_settings, current_project
from medssl.ui.text import plain
from medssl.workflows.accounts.team import ADMIN_SETTINGS

MEANINGS = {"suspicion": "A reader's suspicion", "confirmed": "A confirmed diagnosis"}
LABELS = {
    "double_read": "Fraction of cases that a second reader gets, blind",
    "show_predictions": "Show readers the model's prediction",
    "show_outlines": "Let readers ask for a nodule's automatic outline",
    "labels_are": "A label is",
    "sign_in_hours": "Hours that a new sign-in lasts",
}


def settings_form(now: ProjectSettings) -> None:
    """Draw the project's settings, and save those that the admin changes."""
    shown = _values_shown(now)
    with st.form("settings", width=560):
        entered = _fields(shown)
        if st.form_submit_button("Save", type="primary", key="save_settings"):
            _save(shown, entered)
        if (changed_elsewhere := st.session_state.pop("settings_saved", None)) is not None:
            st.success("Saved.")
            for name in changed_elsewhere:
                st.info(f'"{LABELS[name]}" was changed elsewhere meanwhile. The form now shows the value in use.')
    st.caption("The public address, single sign-on, database and import folders are set in `medssl.toml`.")


def _values_shown(now: ProjectSettings) -> dict[str, Any]:
    """Return the values that the form began with. They stay until it is saved or left, whatever changes elsewhere."""
    just_saved = "settings_saved" in st.session_state
    if just_saved or "settings_shown" not in st.session_state or "save_settings" not in st.session_state:
        st.session_state.settings_shown = {name: getattr(now, name) for name in ADMIN_SETTINGS}
    shown: dict[str, Any] = st.session_state.settings_shown
    if just_saved:
        st.session_state.update(shown)
    return shown


def _fields(shown: dict[str, Any]) -> dict[str, Any]:
    def number(name: str, step: float, limits: str) -> float:
        label = f"{LABELS[name]} ({limits})"
        # With limits of its own, the field would silently put the old value in place of one outside them.
        return st.number_input(label, value=float(shown[name]), step=step, format="%g", key=name)

    meanings = list(MEANINGS)
    return {
        "double_read": number("double_read", 0.05, "0 to 1"),
        "show_predictions": st.toggle(
            LABELS["show_predictions"],
            shown["show_predictions"],
            key="show_predictions",
            help="It sways their answers, so the log marks each one given this way.",
        ),
        "show_outlines": st.toggle(
            LABELS["show_outlines"],
            shown["show_outlines"],
            key="show_outlines",
            help="It is for CT only. It stays hidden until a reader presses O, and the log records who saw it.",
        ),
        "labels_are": st.radio(
            LABELS["labels_are"],
            meanings,
            meanings.index(shown["labels_are"]),
            format_func=MEANINGS.get,
            horizontal=True,
            key="labels_are",
        ),
        "sign_in_hours": number("sign_in_hours", 1.0, f"at most {MAX_SIGN_IN_HOURS}"),
    }


def _save(shown: dict[str, Any], entered: dict[str, Any]) -> None:
    """Save only what this admin changed, so that the rest of the form undoes nobody else's change."""
    try:
        change_settings(**{name: value for name, value in entered.items() if value != shown[name]})
    except MedsslError as error:
        st.error(plain(f"Nothing was saved. {error}"))
        return
    saved = current_project().settings
    st.session_state.settings_saved = [name for name, value in entered.items() if value != getattr(saved, name)]
    st.rerun()
