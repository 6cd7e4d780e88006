"""A study of blank cases, and four readers who go through its queue."""

import numpy as np

from medssl.imaging.crop import Crop
from medssl.store import queue
from medssl.store.reading import practice
from medssl.workflows.importing import case_import
from medssl.workflows.reading import reading
from medssl.workflows.reading.empty_queue import why_empty
from medssl.workflows.reading.reading import ReaderSession
from support.importing import acting
from support.reading import submit, with_settings

ANN, BOB, CY, DEE = (ReaderSession(name, f"{name}'s tab") for name in ("ann", "bob", "cy", "dee"))


def study(project, n_cases, first=1, **settings):
    """Add blank cases, and return the project with these settings."""
    crop = Crop.plain(np.zeros((1, 4, 4, 1), np.uint8))
    new = [case_import.Incoming(f"c{number}", None, crop) for number in range(first, first + n_cases)]
    case_import.add_cases(project, new)
    return with_settings(project, **settings)


def read(project, session, n_cases=None, label="benign"):
    """Answer or skip that many cases, or all, then leave the page and return the showings."""
    shown = []
    turn = reading.begin(project, session)
    while turn.showing and len(shown) != n_cases:
        shown.append(turn.showing)
        turn = submit(project, session, turn, label)
    reading.leave(project, session)
    return shown


def numbers(showings):
    """Return the numbers of the cases that were shown."""
    return [showing.case.id for showing in showings]


def in_order(project):
    """Return the cases' numbers in the queue's order."""
    places = project.database.read(queue.places)
    return sorted(places, key=places.get)


def make_practice(project, *cases):
    """Make practice cases of these."""
    with project.database.writing() as connection:
        for case in cases:
            practice.add(connection, case, "malignant", "It is spiculated.")


def why(project, session):
    """Return what the reader is told when the queue has no case for them."""
    return why_empty(acting(project, session.reader))
