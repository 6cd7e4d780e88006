import os
import shutil
import sys
from contextlib import ExitStack

import pytest
from playwright.sync_api import expect, sync_playwright

from medssl.workflows.accounts import team
from support.commands import ROOT
from support.servers import started

expect.set_options(timeout=60_000)

OWN_ADDRESSES = ("http://127.0.0.1:", "blob:")
# The headless shell has no window of its own to draw, which saves a sixth of these tests' time.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
# The server's own command, but its worker's turn does not come for an hour.
WITHOUT_A_WORKER = """
from medssl.cli import main
from medssl.jobs import supervisor

supervisor.HEAD_START_S = 3600
main()
"""


@pytest.fixture
def serve(request):
    program = ["-c", WITHOUT_A_WORKER] if request.node.get_closest_marker("no_worker") else ["-m", "medssl"]

    def start(project, *, streamlit_run=False, readers=("tester",), role="admin", port=0):
        """Those of `readers` who have no account yet get one with `role`."""
        for name in set(readers) - {member.name for member in team.members(project)}:
            team.add(project, name, role)
        if streamlit_run:
            command = [sys.executable, "-m", "streamlit", "run", ROOT / "app.py", "--server.port"]
            environment = os.environ | {"MEDSSL_PROJECT": str(project.folder)}
            return servers.enter_context(started(command, env=environment, cwd=project.folder))
        command = [
            sys.executable,
            *program,
            "serve",
            project.folder,
            *(word for name in readers for word in ("--reader", name)),
            "--port",
        ]
        return servers.enter_context(started(command, port))

    with ExitStack() as servers:
        yield start


@pytest.fixture(scope="package")
def browser():
    with sync_playwright() as playwright:
        path = next(filter(None, map(shutil.which, BROWSERS)), None)
        if not path and not shutil.which(playwright.chromium.executable_path):
            pytest.skip("Chromium is needed: playwright install chromium")
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def new_context(browser):
    """Opens one person's browser. It fails the test if a script throws, or if anything asks for another address."""
    faults = []

    def open_context():
        context = contexts.enter_context(browser.new_context(viewport={"width": 1366, "height": 768}))
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("request", lambda sent: sent.url.startswith(OWN_ADDRESSES) or faults.append(sent.url))
        context.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        return context

    with ExitStack() as contexts:
        yield open_context
    assert not faults


@pytest.fixture
def page(new_context):
    return new_context().new_page()
