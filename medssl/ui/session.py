"""Which project this server shows, and who is reading."""

import getpass
import os
from functools import cache
from pathlib import Path

import streamlit as st

from medssl.errors import MedsslError
from medssl.store.project import Project
from medssl.ui.gate import Keys

PROJECT_VARIABLE, READERS_VARIABLE, BROWSER_VARIABLE = "MEDSSL_PROJECT", "MEDSSL_READERS", "MEDSSL_OPEN_BROWSER"
MAX_NAME = 60


@cache
def current_project() -> Project:
    if PROJECT_VARIABLE not in os.environ:
        raise MedsslError(f"Start the app with `medssl serve DIR`, or set {PROJECT_VARIABLE} to a project's folder.")
    return Project.open(Path(os.environ[PROJECT_VARIABLE]))


@cache
def reader_keys() -> tuple[Keys, ...]:
    names = filter(None, map(str.strip, os.environ.get(READERS_VARIABLE, "").split(",")))
    readers = list(dict.fromkeys(names)) or [getpass.getuser()]
    if not all(name.isprintable() and len(name) <= MAX_NAME for name in readers):
        raise MedsslError(f"A reader's name must be one line of at most {MAX_NAME} characters.")
    return tuple(map(Keys, readers))


def current_reader() -> str:
    """Whoever's cookie opened this socket, which the gate has checked."""
    reader = next(keys.reader for keys in reader_keys() if keys.cookie in st.context.cookies.values())
    # An old tab reconnects with its old state, and with the cookie of whoever signed in last.
    if st.session_state.setdefault("reader", reader) != reader:
        st.session_state.clear()
        st.rerun()
    return reader
