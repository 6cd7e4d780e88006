"""Which project this server shows, and for whom."""

import os
from dataclasses import replace
from pathlib import Path
from typing import cast
from urllib.parse import unquote

import streamlit as st

from medssl.errors import MedsslError
from medssl.store.accounts.actors import Actor, Role
from medssl.store.project import Project
from medssl.ui.streamlit_internals import user_info

PROJECT_VARIABLE = "MEDSSL_PROJECT"

_served: Project | None = None


def served_project() -> Project:
    """Return the project with all the rights of the server itself. Pages use `current_project`."""
    global _served
    if not _served:
        if PROJECT_VARIABLE not in os.environ:
            raise MedsslError(
                f"Start the app with `medssl serve DIR`, or set {PROJECT_VARIABLE} to a project's folder."
            )
        _served = Project.open(Path(os.environ[PROJECT_VARIABLE]))
    # Another session, or another server, may have changed the study.
    _served = _served.refreshed()
    return _served


def current_project() -> Project:
    """Return the project, open for whoever is signed in on this socket. The socket is closed if that changes."""
    return replace(served_project(), actor=_current_actor())


def current_reader() -> str:
    """Return the name under which this session's answers are logged."""
    return _current_actor().name


def server_address() -> str:
    """Return the address at which users open the app."""
    return served_project().settings.address(st.get_option("server.port"))


def _current_actor() -> Actor:
    user = user_info()
    return Actor(unquote(str(user["name"])), cast(Role, user["role"]))
