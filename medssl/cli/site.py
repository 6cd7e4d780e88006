"""Commands for whoever runs the server."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from medssl.cli.shared import Folder, open_project

if TYPE_CHECKING:
    pass


def worker(folder: Folder, attached: Annotated[bool, Option(hidden=True)] = False) -> None:
    """Train the runs that the app queues. `serve` starts one itself."""
    from medssl.workflows.worker import work

    work(open_project(folder), attached=attached)
