"""An errand that writes down which machine took it, and lasts until the test lets it end."""

import socket
import time

from medssl.jobs.client import Reply


def answer(project, name):
    with (project.folder / f"{name}.taken").open("a") as file:
        print(socket.gethostname(), file=file)
    while not (project.folder / f"{name}.end").exists():
        time.sleep(0.05)
    return Reply(notes={"host": socket.gethostname()})
