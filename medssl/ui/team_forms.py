"""The Team page's forms."""

from collections.abc import Callable
from typing import get_args

import streamlit as st

from medssl.errors import MedsslError
from medssl.stats.presets import LabelMeaning
from medssl.store.actors import ROLES
from medssl.store.project import Project
from medssl.store.settings import MAX_SIGN_IN_HOURS, ProjectSettings
from medssl.ui.session import change_settings, current_project, server_address
from medssl.ui.text import plain
from medssl.workflows import team

MEANINGS = {"suspicion": "A reader's suspicion", "confirmed": "A confirmed diagnosis"}
NAMES_LISTED = 20


def show_outcome() -> None:
    """What the last button did. An invitation is shown this once, since only its digest is kept."""
    match st.session_state.pop("team_outcome", None):
        case team.Link(person, path):
            days = team.INVITATION_LIFE.days
            st.success(
                plain(f"Give this link to {person.name}. It works once, for {days} days, and is not shown again.")
            )
            st.code(server_address() + path, language=None)
            if not current_project().settings.public_url:
                st.caption("It opens on this machine only, until the project has a `public_url`.")
        case MedsslError() as error:
            st.error(plain(error))
        case str(done):
            st.success(plain(done))


def invite_form(project: Project) -> None:
    def add() -> None:
        _attempt(team.add, "", st.session_state.new_name, st.session_state.new_role)

    with st.form("invite", clear_on_submit=True):
        st.subheader("Invite someone", anchor=False)
        with st.container(horizontal=True, vertical_alignment="bottom"):
            st.text_input("Name", key="new_name", max_chars=team.MAX_NAME)
            st.selectbox("As", ROLES, key="new_role", width=130)
            st.form_submit_button("Invite", type="primary", on_click=add)
        if names := team.readers_without_account(project):
            listed = ", ".join(names[:NAMES_LISTED]) + ("…" if len(names) > NAMES_LISTED else "")
            st.caption(plain(f"In the log with no account: {listed}. Whoever gets such a name gets its answers."))


def member_form(members: list[team.Member]) -> None:
    by_name = {member.name: member for member in members}
    with st.container(border=True):
        st.subheader("Change an account", anchor=False)
        with st.container(horizontal=True):
            if not (name := st.selectbox("Person", list(by_name), index=None, key="member")):
                return
            member, key = by_name[name], f"role of {name}"
            st.session_state[key] = member.role
            st.selectbox("Role", ROLES, key=key, width=130, on_change=_set_role, args=(name, key))
        buttons: dict[str, tuple] = {"Enable": (team.set_enabled, f"{name} is enabled.", name, True)}
        if member.enabled:
            buttons = {
                "New invitation": (team.invite, "", name),
                "Sign out everywhere": (team.revoke, f"{name} is signed out, and their links are void.", name),
                "Disable": (team.set_enabled, f"{name} is disabled. Their answers stay.", name, False),
            }
        with st.container(horizontal=True):
            for label, arguments in buttons.items():
                # Keyed by name, so that a late click cannot fall on the next person chosen.
                st.button(label, key=f"{label} {name}", on_click=_attempt, args=arguments)


def settings_form(now: ProjectSettings) -> None:
    meanings = get_args(LabelMeaning)
    with st.form("settings", width=560):
        wanted = {
            "double_read": st.number_input(
                "Share of cases that a second reader gets, blind", 0.0, 1.0, now.double_read, 0.05, format="%g"
            ),
            "show_predictions": st.toggle(
                "Show readers the model's prediction",
                now.show_predictions,
                help="It sways their answers, so the log marks each one given this way.",
            ),
            "labels_are": st.radio(
                "A label is", meanings, meanings.index(now.labels_are), format_func=MEANINGS.get, horizontal=True
            ),
            "sign_in_hours": st.number_input(
                "Hours that a new sign-in lasts", 0.0, float(MAX_SIGN_IN_HOURS), now.sign_in_hours, 1.0, format="%g"
            ),
        }
        if st.form_submit_button("Save", type="primary"):
            change_settings(**wanted)
            st.session_state.settings_saved = True
            st.rerun()
        if st.session_state.pop("settings_saved", False):
            st.success("Saved.")
    st.caption("The public address, single sign-on, database and import folders are set in `medssl.toml`.")


def _set_role(name: str, key: str) -> None:
    _attempt(team.set_role, f"{name} now has the role {st.session_state[key]}.", name, st.session_state[key])


def _attempt(workflow: Callable[..., object], done: str, *arguments: object) -> None:
    try:
        st.session_state.team_outcome = workflow(current_project(), *arguments) or done
    except MedsslError as error:
        st.session_state.team_outcome = error
