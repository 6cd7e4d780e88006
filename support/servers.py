"""A real medssl server in a process of its own, and the settings that it reads."""

import re
import sqlite3
import subprocess
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from itertools import islice

import psutil
import tomlkit

from medssl.store.project import SETTINGS_FILE
from support.processes import PATIENCE_S, free_port, wait_until, worker_of


@dataclass(frozen=True)
class Server:
    """A running server, with the sign-in links that it printed."""

    process: subprocess.Popen
    port: int
    links: list[str]

    @property
    def link(self):
        """Return the first reader's link."""
        return self.links[0]

    @property
    def url(self):
        """Return the server's address."""
        return f"http://127.0.0.1:{self.port}"

    def worker(self):
        """Return the server's worker process, once it has started."""
        return worker_of(psutil.Process(self.process.pid))

    def suspend_worker(self, project):
        """Freeze the worker and return it. SQLite's write locks are taken meanwhile, so that it is left with none."""
        worker = self.worker()
        with ExitStack() as locks:
            for path in sorted(project.folder.glob("*.db")):
                locks.enter_context(closing(sqlite3.connect(path, timeout=PATIENCE_S))).execute("BEGIN IMMEDIATE")
            worker.suspend()
            wait_until(lambda: worker.status() == psutil.STATUS_STOPPED)
        return worker


@contextmanager
def started(command, port=0, **options):
    """Run a server on `port` or a free one. `command` ends with the option that takes the port."""
    port = port or free_port()
    with subprocess.Popen([*map(str, command), str(port)], stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            links = (found[0] for line in process.stdout if (found := re.search(r"https?://\S+token=\S+", line)))
            yield Server(process, port, list(islice(links, max(1, command.count("--reader")))))
        finally:
            process.terminate()


def configure(project, **settings):
    """Change settings in the project's file, as an administrator would."""
    path = project.folder / SETTINGS_FILE
    path.write_text(tomlkit.dumps(tomlkit.parse(path.read_text("utf-8")).unwrap() | settings), "utf-8")
