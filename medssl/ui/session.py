"""Which project this server shows, and who is reading."""

import getpass
import os
from functools import cache
from pathlib import Path

from medssl.errors import MedsslError
from medssl.store.project import Project

PROJECT_VARIABLE, READER_VARIABLE, BROWSER_VARIABLE = "MEDSSL_PROJECT", "MEDSSL_READER", "MEDSSL_OPEN_BROWSER"


@cache
def current_project() -> Project:
    if PROJECT_VARIABLE not in os.environ:
        raise MedsslError(f"Start the app with `medssl serve DIR`, or set {PROJECT_VARIABLE} to a project's folder.")
    return Project.open(Path(os.environ[PROJECT_VARIABLE]))


def current_reader() -> str:
    return os.environ.get(READER_VARIABLE) or getpass.getuser()
