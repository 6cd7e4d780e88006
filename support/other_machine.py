"""Runs `medssl` as on another machine: under the host name in the first argument, and with a task for tests."""

import socket
import sys
import time

from medssl.cli import main
from medssl.jobs.client import Reply
from medssl.worker.tasks import TASKS


def hold(project, name):
    """Write down which machine took this task, and last until the test lets it end."""
    with (project.folder / f"{name}.taken").open("a") as file:
        print(socket.gethostname(), file=file)
    while not (project.folder / f"{name}.end").exists():
        time.sleep(0.05)
    return Reply(notes={"host": socket.gethostname()})


def fail(project):
    """Raise an error whose text must reach no log and no queue."""
    raise KeyError("_".join(["Doe", "Jane"]))


if __name__ == "__main__":
    host = sys.argv.pop(1)
    socket.gethostname = lambda: host
    TASKS.update(hold=hold, fail=fail)
    main()
