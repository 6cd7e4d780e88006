"""The Team page's forms."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field

import streamlit as st

from medssl.errors import MedsslError
from medssl.store.accounts.actors import ROLES, Actor
from medssl.store.project import Project
from medssl.ui import tab
from medssl.ui.session import current_project, server_address
from medssl.ui.text import plain
from medssl.workflows.accounts import team

NAMES_LISTED = 20


@dataclass
class _LastAction:
    """What the last button did.

    A second click starts a rerun beside the first, which may then no longer write to the session's state. So both
    change this object in place, under its lock.
    """

    outcome: object = None
    lock: threading.RLock = field(default_factory=threading.RLock)


def show_outcome() -> None:
    """Say what the last button did. Only an invitation's digest is stored, so its link goes when the page is left."""
    last = _last_action()
    with last.lock:
        outcome = last.outcome
    match outcome:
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
    """Draw the form that adds an account and shows its invitation."""

    def add() -> None:
        wanted = Actor(st.session_state.new_name.strip(), st.session_state.new_role)
        last = _last_action()
        with last.lock:
            # A second click sends the same person again, or else the form that the first has just emptied.
            is_repeat = isinstance(last.outcome, team.Link) and (last.outcome.person == wanted or not wanted.name)
            if not is_repeat:
                _attempt(team.add, "", wanted.name, wanted.role)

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
    """Draw the choices that change one person's role or access."""
    by_name = {member.name: member for member in members}
    with st.container(border=True):
        st.subheader("Change an account", anchor=False)
        with st.container(horizontal=True):
            if not (name := st.selectbox("Person", list(by_name), index=None, key="member")):
                return
            member = by_name[name]
            key = f"role of {name}"
            st.session_state[key] = member.role
            st.selectbox("Role", ROLES, key=key, width=130, on_change=_set_role, args=(name, key))
        with st.container(horizontal=True):
            # Keyed by name, so that a late click cannot fall on the next person chosen.
            if member.enabled:
                revoke = (team.revoke, f"{name} is signed out, and their links are void.", name)
                disable = (team.set_enabled, f"{name} is disabled. Their answers stay.", name, False)
                st.button("New invitation", f"invite {name}", on_click=_attempt, args=(team.invite, "", name))
                st.button("Sign out everywhere", f"revoke {name}", on_click=_attempt, args=revoke)
                st.button("Disable", f"disable {name}", on_click=_attempt, args=disable)
            else:
                enable = (team.set_enabled, f"{name} is enabled.", name, True)
                st.button("Enable", f"enable {name}", on_click=_attempt, args=enable)


def _set_role(name: str, key: str) -> None:
    _attempt(team.set_role, f"{name} now has the role {st.session_state[key]}.", name, st.session_state[key])


def _attempt(workflow: Callable[..., object], done: str, *arguments: object) -> None:
    last = _last_action()
    with last.lock:
        try:
            last.outcome = workflow(current_project(), *arguments) or done
        except MedsslError as error:
            last.outcome = error


def _last_action() -> _LastAction:
    return tab.page_state().setdefault("last action", _LastAction())
