"""Starts the app with its worker, and prints the sign-in link."""

import os
import sys
import threading
import tomllib
import webbrowser
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import streamlit as st

from medssl.errors import MedsslError
from medssl.store.project import Project
from medssl.ui import session
from medssl.ui.gate import SIGN_IN_PATH
from medssl.workflows.supervisor import running_worker

_PACKAGE = Path(__file__).parents[1]
# A wheel carries app.py and pages/ inside the package. In a checkout they lie beside it.
APP_FOLDER = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent


def serve_project(project: Project, *, port: int | None, browser: bool, readers: Sequence[str] = ()) -> None:
    """Blocks until the server is stopped."""
    os.environ[session.PROJECT_VARIABLE] = str(project.folder)
    os.environ[session.BROWSER_VARIABLE] = "1" if browser else ""
    os.environ[session.READERS_VARIABLE] = ",".join(readers)
    session.reader_keys()
    sections = tomllib.loads((APP_FOLDER / ".streamlit" / "config.toml").read_text("utf-8"))
    # Streamlit finds the theme in the file for itself, and a user's own may override it.
    del sections["theme"]
    flags = {f"{section}.{name}": value for section, values in sections.items() for name, value in values.items()}
    if port:
        flags["server.port"] = port
    sys.argv = [str(APP_FOLDER / "app.py")]
    spec = spec_from_file_location("medssl_app", sys.argv[0])
    assert spec is not None
    assert spec.loader is not None
    spec.loader.exec_module(entry := module_from_spec(spec))
    with suppress(KeyboardInterrupt):
        entry.app.run(config=flags)


@asynccontextmanager
async def lifespan(_app: object) -> AsyncIterator[None]:
    """What runs for as long as the server does, however it was started."""
    try:
        project = session.current_project()
    except MedsslError as error:
        # Raised from here, it would come out as the web server's traceback.
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(1)
    address = f"http://127.0.0.1:{st.get_option('server.port')}{SIGN_IN_PATH}?token="
    keys = session.reader_keys()
    with running_worker(project):
        print("medssl is ready. Sign in with your own link, and press Ctrl+C here to stop.\n")
        print(*(f"  {each.reader}: {address}{each.link}" for each in keys), sep="\n", end="\n\n", flush=True)
        if os.environ.get(session.BROWSER_VARIABLE):
            threading.Thread(target=webbrowser.open, args=(address + keys[0].link,), daemon=True).start()
        yield
