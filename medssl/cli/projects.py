"""Commands that make a project and open it."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Option

from medssl.cli.runs import train_here
from medssl.cli.shared import Browser, Device, Folder, Port, open_project, require_named_gpu, say


def demo(
    folder: Folder = Path("medssl-demo"),
    serve: Annotated[bool, Option(help="Open the app; otherwise train here and stop.")] = True,
    port: Port = None,
    browser: Browser = True,
    device: Device = "auto",
) -> None:
    """Make a project of synthetic nodules with biased labels, train on it and open it."""
    from medssl.learning.devices.names import check_device_name
    from medssl.learning.settings import RunSettings
    from medssl.ui.server import serve_project
    from medssl.workflows.admin.demo import open_demo
    from medssl.workflows.runs import reporting, training

    check_device_name(device)
    # When serving, the device is the worker's.
    settings = RunSettings(target="reads", device="auto" if serve else device)
    require_named_gpu(settings.device)
    say(f"Preparing the synthetic demo in '{folder}'.")
    project = open_demo(folder)
    if not reporting.published(project, provisional=False):
        (training.launch if serve else train_here)(project, settings)
    if serve:
        serve_project(project, port=port, browser=browser, device=device)


def init(
    folder: Folder,
    template: Annotated[
        str | None,
        Option(metavar="NAME", help="Classes and instructions: suspicion, lidc, lung-rads or binary."),
    ] = None,
    classes: Annotated[
        str | None, Option(help="2 to 20 names, with commas between.", show_default="benign,indeterminate,malignant")
    ] = None,
    ordered: Annotated[
        bool | None, Option(help="Whether the classes are a scale. A template's and numbered ones are by default.")
    ] = None,
    title: Annotated[str | None, Option(help="What readers see the study called.")] = None,
    readers_per_case: Annotated[str, Option(metavar="N|all", help="How many readers get each case, blind.")] = "1",
    double_read: Annotated[float, Option(help="With one reader per case, the share that get a second.")] = 0.1,
    repeat_read: Annotated[float, Option(help="The share of each reader's cases that they get again.")] = 0.0,
    labels_are: Annotated[str, Option(help="suspicion (a reader's) or confirmed (a diagnosis).")] = "suspicion",
    show_predictions: Annotated[bool, Option(help="Show readers the model's prediction, and log it.")] = False,
    show_outlines: Annotated[bool, Option(help="Let readers ask for the automatic outline, and log it.")] = True,
    keep_scans: Annotated[bool, Option(help="Keep each imported scan whole, for readers to scroll.")] = True,
) -> None:
    """Start an empty project, which the app's Study page can change later."""
    from medssl.store.project import Project
    from medssl.workflows.admin.templates import starting_settings

    settings = starting_settings(template, None if classes is None else classes.split(","))
    settings |= {name: value for name, value in {"ordered": ordered, "title": title}.items() if value is not None}
    project = Project.create(
        folder,
        **settings,
        readers_per_case=readers_per_case,
        double_read=double_read,
        repeat_read=repeat_read,
        labels_are=labels_are,
        show_predictions=show_predictions,
        show_outlines=show_outlines,
        keep_scans=keep_scans,
    )
    order = "in that order" if project.settings.ordered else "in no order"
    print(f"Created '{folder}' with the classes {', '.join(project.classes)}, {order}.")
    print(f"Next: `medssl serve {shlex.quote(str(folder))}` to go on in the browser, or `medssl import`.")


def serve(
    folder: Folder,
    port: Port = None,
    reader: Annotated[list[str] | None, Option(help="Gets a link, and an account if new. Repeat for each.")] = None,
    browser: Browser = False,
    listen: Annotated[str, Option(help="The address to listen on, for a proxy on another machine.")] = "127.0.0.1",
    device: Device = "auto",
) -> None:
    """Run the app and its worker, and print a sign-in link."""
    from medssl.ui.server import serve_project

    serve_project(open_project(folder), port=port, readers=reader or (), browser=browser, listen=listen, device=device)
