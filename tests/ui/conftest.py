import os
import re
import shutil
import socket
import subprocess
import sys
import tomllib
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice

import psutil
import pytest
import tomli_w
from playwright.sync_api import expect, sync_playwright

from medssl.store.project import SETTINGS_FILE
from medssl.workflows.accounts import team
from support.commands import ROOT
from support.processes import worker_of

expect.set_options(timeout=60_000)

OWN_ADDRESSES = ("http://127.0.0.1:", "blob:")


@dataclass(frozen=True)
class Server:
    process: subprocess.Popen
    port: int
    links: list[str]

    @property
    def link(self):
        return self.links[0]

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    def worker(self):
        return worker_of(psutil.Process(self.process.pid))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def configure(project, **settings):
    path = project.folder / SETTINGS_FILE
    path.write_text(tomli_w.dumps(tomllib.loads(path.read_text("utf-8")) | settings), "utf-8")


@contextmanager
def started(command, port=0, **options):
    """A real server on a free port. `command` ends with the option that takes the port."""
    port = port or free_port()
    with subprocess.Popen([*map(str, command), str(port)], stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            links = (found[0] for line in process.stdout if (found := re.search(r"https?://\S+token=\S+", line)))
            yield Server(process, port, list(islice(links, max(1, command.count("--reader")))))
        finally:
            process.terminate()


@pytest.fixture
def serve():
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
            "-m",
            "medssl",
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
        path = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
        if not path and not shutil.which(playwright.chromium.executable_path):
            (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is needed: playwright install chromium")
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
