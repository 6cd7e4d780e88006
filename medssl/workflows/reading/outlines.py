"""Gives a reader the automatic outline of the case that they have open, and records that they saw it."""

from medssl.errors import MedsslError
from medssl.imaging.measurement import Measurement
from medssl.store import cases, log, measurements, workers
from medssl.store.project import Project
from medssl.workflows.cases.measurements import measurement_of
from medssl.workflows.reading.reading import Showing
from medssl.workflows.reading.recording import require_role

# A worker takes the cases that readers have open first, so it need not be asked. It may fail, so nothing is promised.
WAITING = "This nodule is not measured yet. Its outline appears here once the worker has one."
NO_WORKER = "This nodule is not measured yet, and no worker is running to measure it. Ask an admin."
FAILED = "This nodule could not be measured automatically. You can measure it yourself with the callipers."


def is_offered(project: Project, showing: Showing) -> bool:
    """Return whether the reader may ask for this case's outline."""
    return project.settings.show_outlines and showing.crop.hounsfield


def reveal(project: Project, reader: str, showing: Showing) -> Measurement | str:
    """Return the case's measurement once the reader's sight of it is on record, or else say why there is none."""
    require_role(project, showing.route)
    if not is_offered(project, showing):
        raise MedsslError("This project does not show outlines.")
    number = showing.case.id
    measurement = measurement_of(project, number)
    with project.database.writing() if measurement else project.database.reading() as connection:
        cases.get_in_use(connection, number)
        if measurement:
            log.note_outline_seen(connection, reader, number)
            return measurement
        if measurements.has_failed(connection, number):
            return FAILED
        return WAITING if workers.alive(connection) else NO_WORKER
