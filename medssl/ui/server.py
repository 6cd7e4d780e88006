"""Starts the app with its worker, and prints the sign-in link."""

import gc
import json
import os
import runpy
import sys
import threading
import tomllib
import webbrowser
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from pathlib import Path

import streamlit as st

from medssl.errors import MedsslError
from medssl.jobs.supervisor import running_worker
from medssl.learning.devices.names import check_device_name
from medssl.store.project import Project
from medssl.store.settings import LOOPBACK_NAMES
from medssl.ui import session
from medssl.ui.streamlit_internals import send_without_delay
from medssl.workflows.accounts import team
from medssl.workflows.admin import study
from medssl.workflows.reading import reading

READERS_VARIABLE = "MEDSSL_READERS"
BROWSER_VARIABLE = "MEDSSL_OPEN_BROWSER"
DEVICE_VARIABLE = "MEDSSL_DEVICE"
_PACKAGE = Path(__file__).parents[1]
# A wheel carries app.py and pages/ inside the package. In a checkout they lie beside it.
APP_FOLDER = _PACKAGE / "_app" if (_PACKAGE / "_app").is_dir() else _PACKAGE.parent


def _import_slow_libraries() -> None:
    for name in ("medssl.ui.panels.results", "medssl.ui.html_report", "scipy.sparse"):
        import_module(name)
    # They last as long as the server, and each full collection would stop every page to go through them.
    gc.freeze()


# Loads the pages' libraries while the first visitor's browser is still loading Streamlit.
_WARM_UP = threading.Thread(target=_import_slow_libraries, daemon=True)


def wait_until_warm() -> None:
    """Wait for the slow libraries, since a page that ran sooner could find pandas half imported."""
    if _WARM_UP.is_alive():
        _WARM_UP.join()


def serve_project(
    project: Project,
    *,
    port: int | None,
    browser: bool,
    readers: Sequence[str] = (),
    listen: str = "127.0.0.1",
    device: str = "auto",
) -> None:
    """Serve the app until it is stopped."""
    os.environ[session.PROJECT_VARIABLE] = str(project.folder)
    os.environ[BROWSER_VARIABLE] = "1" if browser else ""
    os.environ[DEVICE_VARIABLE] = device
    os.environ[READERS_VARIABLE] = json.dumps(list(readers))
    sections = tomllib.loads((APP_FOLDER / ".streamlit" / "config.toml").read_text("utf-8"))
    # Streamlit finds the theme in the file for itself, and a user's own may override it.
    del sections["theme"]
    flags = {f"{section}.{name}": value for section, values in sections.items() for name, value in values.items()}
    flags["server.address"] = listen
    if port:
        flags["server.port"] = port
    sys.argv = [str(APP_FOLDER / "app.py")]
    app = runpy.run_path(sys.argv[0], run_name="medssl_app")["app"]
    with suppress(KeyboardInterrupt):
        app.run(config=flags)


@asynccontextmanager
async def lifespan(_app: object) -> AsyncIterator[None]:
    """Print the sign-in links and keep a worker for as long as the server runs, however it was started."""
    try:
        project = session.served_project()
        device = os.environ.get(DEVICE_VARIABLE, "auto")
        check_device_name(device)
        if st.get_option("server.address") not in LOOPBACK_NAMES and not project.settings.public_url:
            raise MedsslError("To listen beyond this machine, set public_url in medssl.toml and use a TLS proxy.")
        links = team.links_to_print(project, json.loads(os.environ.get(READERS_VARIABLE, "[]")))
        reading.await_tabs(project)
        study.follow_file(project)
    except MedsslError as error:
        # Raised from here, it would come out as the web server's traceback.
        print(f"Error: {error}", file=sys.stderr, flush=True)
        os._exit(1)
    send_without_delay()
    address = session.server_address()
    _WARM_UP.start()
    with running_worker(project, device):
        where = f" at {address}" if project.settings.public_url else ""
        print(f"medssl is ready{where}. Sign in with your own link or account, and press Ctrl+C here to stop.\n")
        for link in links:
            sign_in = address + link.path if link.path else "no link, since the account is disabled or needs none"
            print(f"  {link.person.name} ({link.person.role}): {sign_in}")
        print(flush=True)
        if os.environ.get(BROWSER_VARIABLE):
            first = address + (links[0].path if links else "")
            threading.Thread(target=webbrowser.open, args=(first,), daemon=True).start()
        yield
