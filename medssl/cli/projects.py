"""Commands that make a project and open it."""

from pathlib import Path
from typing import Annotated

from typer import Option

from medssl.cli.runs import train_here
from medssl.cli.shared import Browser, Folder, Port, open_project, say


def demo(
    folder: Folder = Path("medssl-demo"),
    serve: Annotated[bool, Option(help="Open the app; otherwise train here and stop.")] = True,
    port: Port = None,
    browser: Browser = True,
) -> None:
    """Make a project of synthetic nodules with biased labels, train on it and open it."""
    from medssl.learning.settings import RunSettings
    from medssl.ui.server import serve_project
    from medssl.workflows.admin.demo import open_demo
    from medssl.workflows.runs import reporting, training

    say(f"Preparing the synthetic demo in '{folder}'.")
    project = open_demo(folder)
    if not reporting.published(project, provisional=False):
        (training.launch if serve else train_here)(project, RunSettings())
    if serve:
        serve_project(project, port=port, browser=browser)


def init(
    folder: Folder,
    classes: Annotated[str, Option(help="2 to 20 names.")] = "benign,indeterminate,malignant",
    labels_are: Annotated[str, Option(help="suspicion (a reader's) or confirmed (a diagnosis).")] = "suspicion",
    double_read: Annotated[float, Option(help="The share of cases that a second reader gets, blind.")] = 0.1,
    show_predictions: Annotated[bool, Option(help="Show readers the model's prediction, and log it.")] = False,
    show_outlines: Annotated[bool, Option(help="Let readers ask for the automatic outline, and log it.")] = True,
) -> None:
    """Start an empty project."""
    from medssl.store.project import Project

    project = Project.create(
        folder,
        classes.split(","),
        labels_are=labels_are,
        double_read=double_read,
        show_predictions=show_predictions,
        show_outlines=show_outlines,
    )
    print(f"Created '{folder}' with the classes {', '.join(project.classes)}. Next: medssl import")


def serve(
    folder: Folder,
    port: Port = None,
    reader: Annotated[list[str] | None, Option(help="Gets a link, and an account if new. Repeat for each.")] = None,
    browser: Browser = False,
    listen: Annotated[str, Option(help="The address to listen on, for a proxy on another machine.")] = "127.0.0.1",
) -> None:
    """Run the app and its worker, and print a sign-in link."""
    from medssl.ui.server import serve_project

    serve_project(open_project(folder), port=port, readers=reader or (), browser=browser, listen=listen)
