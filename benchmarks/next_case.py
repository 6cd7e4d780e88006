"""The server's processor time from an answer to the next case, for a reader who is far into a long queue."""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from medssl.imaging.crop import Crop
from medssl.store import log, queue
from medssl.store.project import Project
from medssl.workflows.importing import case_import
from medssl.workflows.reading import progress, reading
from medssl.workflows.reading.answers import Answer

READER = "reader"
ALREADY_READ = 0.9
N_ANSWERS = 30
STUDIES: dict[str, dict[str, Any]] = {
    "One reader": {},
    "Three readers": {"readers_per_case": 3},
    "All readers": {"readers_per_case": "all"},
    "All readers, 10% repeated": {"readers_per_case": "all", "repeat_read": 0.1},
}


def build(folder: Path, n_cases: int) -> Project:
    """Make a project of blank cases, most of which one simulated reader has answered in the queue's order."""
    project = Project.create(folder, ["benign", "malignant"])
    crop = Crop.plain(np.zeros((1, 4, 4, 1), np.uint8))
    case_import.add_cases(project, [case_import.Incoming(str(number), None, crop) for number in range(n_cases)])
    with project.database.writing() as connection:
        places = queue.places(connection)
        events = []
        for case in sorted(places, key=places.__getitem__)[: round(ALREADY_READ * n_cases)]:
            whose: dict[str, Any] = {"case": case, "reader": READER, "route": "queue"}
            events.append(log.Event(operation=f"{case}", action="shown", **whose))
            events.append(log.Event(operation=f"{case}!", action="labelled", label="benign", seconds=9, **whose))
        log.append(connection, events)
    return project


def time_answers(project: Project) -> tuple[float, float]:
    """Return the milliseconds to the first case, and the median from an answer to the next."""
    session = reading.ReaderSession(READER, "tab")
    marks = [time.process_time()]
    showing = reading.begin(project, session).showing
    marks.append(time.process_time())
    while showing and len(marks) < N_ANSWERS + 2:
        answer = Answer(operation=showing.id, case=showing.case.id, label="benign", seconds=9)
        showing = reading.submit(project, session, answer).showing
        marks.append(time.process_time())
    first, *later = (1000 * np.diff(marks)).tolist()
    return first, median(later)


def main() -> None:
    """Print a line for each kind of study."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    with tempfile.TemporaryDirectory() as scratch:
        built = build(Path(scratch) / "project", parser.parse_args().cases)
        for name, settings in STUDIES.items():
            project = replace(built, settings=built.settings.model_copy(update=settings))
            first, later = time_answers(project)
            started = time.process_time()
            progress.own_progress(project, READER)
            counting = 1000 * (time.process_time() - started)
            print(f"{name:28}first case {first:4.0f} ms, each answer {later:3.0f} ms, progress {counting:5,.0f} ms")


if __name__ == "__main__":
    main()
