"""Measuring the CT cases that have no measurement yet. Torch is loaded only if there is such a case.

Each batch is measured outside any transaction and stored in a short one. So a process can be killed at any time, and
two can measure the same cases at once: the first to store a case wins.
"""

import json
import logging
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from medssl.errors import safe_message
from medssl.imaging.measurement import Measurement
from medssl.store import cases, measurements
from medssl.store.cases import Case
from medssl.store.database.transactions import DatabaseError, DatabaseUnavailableError
from medssl.store.measurements import StoredMeasurement
from medssl.store.project import Project
from medssl.workflows.cases.crops import load_crops
from medssl.workflows.cases.measurements import measurements_of, packed, unpacked

if TYPE_CHECKING:
    import torch

# Either takes about half a second, which is how long a cancelled run goes on.
BATCH_SIZES = {"CT slice": 256, "CT volume": 48}

# It is given the number of cases that are done, and the number that were missing. It may raise, to stop the work.
OnProgress = Callable[[int, int], None]


def measure_missing(
    project: Project,
    wanted: Sequence[Case],
    on_progress: OnProgress = lambda *_: None,
    device: str = "auto",
) -> list[StoredMeasurement]:
    """Measure and store those of some cases that have no measurement. A case that fails is left without one.

    The new measurements are returned too, since a database that takes no writes must not stop a run or an export.
    """
    with project.database.reading() as connection:
        kind = cases.kind(connection)
        unmeasured = set(measurements.unmeasured(connection))
    missing = [case for case in wanted if case.id in unmeasured]
    new: list[StoredMeasurement] = []
    size = BATCH_SIZES.get(kind or "", 1)
    for start in range(0, len(missing), size):
        on_progress(start, len(missing))
        batch = _measure_what_can_be(project, missing[start : start + size], _chosen(device))
        with suppress(DatabaseUnavailableError):
            _store(project, batch)
        new += batch
    return new


def measure_for_export(project: Project, wanted: Sequence[Case]) -> dict[int, Measurement]:
    """Return the measurement of each of these cases that can have one, by its number."""
    new = {each.case: unpacked(each) for each in measure_missing(project, wanted)}
    return new | measurements_of(project, [case.id for case in wanted])


class Backlog:
    """A worker's way through the unmeasured cases. One that fails is not tried again until a new worker starts."""

    def __init__(self, project: Project, device: str = "cpu") -> None:
        self.project = project
        self.device = device
        # Cases are only ever added, so with nothing to do a look costs the same in a project of any size.
        self.last_passed = 0
        self.failed: set[int] = set()

    def measure_batch(self) -> bool:
        """Measure and store the next few cases, and return whether there were any. Readers' open cases come first."""
        with self.project.database.reading() as connection:
            size = BATCH_SIZES.get(cases.kind(connection) or "", 1)
            in_turn = measurements.unmeasured(connection, after=self.last_passed, limit=size)
            if not in_turn:
                self.last_passed = cases.last_number(connection)
                return False
            awaited = set(measurements.unmeasured_and_open(connection)) - self.failed
            numbers = (awaited or set(in_turn)) - self.failed
            batch = [cases.get(connection, number) for number in sorted(numbers)]
        found = _measure_what_can_be(self.project, batch, _chosen(self.device)) if batch else []
        failed = numbers - {each.case for each in found}
        _store(self.project, found, failed)
        self.failed |= failed
        if not awaited:
            self.last_passed = in_turn[-1]
        return True


def _chosen(device: str) -> "torch.device":
    from medssl.learning.devices.choice import choose_device

    return choose_device(device).device


def _store(project: Project, batch: Sequence[StoredMeasurement], failed: Collection[int] = ()) -> None:
    with project.database.writing() as connection:
        measurements.add(connection, batch)
        measurements.note_failures(connection, failed)


def _measure_what_can_be(project: Project, batch: Sequence[Case], device: "torch.device") -> list[StoredMeasurement]:
    """Measure a batch. If that fails, its halves are tried, until the cases at fault are found."""
    try:
        return _measure(project, batch, device)
    # These are faults of the machine, which every other case would meet too.
    except (DatabaseError, ImportError, MemoryError, OSError):
        raise
    except Exception as error:
        if len(batch) == 1 and device.type == "cpu":
            cause = safe_message(error, "measuring")
            logging.getLogger(__name__).warning("Case number %s could not be measured. %s", batch[0].id, cause)
            return []
    if device.type != "cpu":
        # The fault may be the GPU's, and only the CPU can show that it is a case's.
        return _measure_what_can_be(project, batch, _chosen("cpu"))
    middle = len(batch) // 2
    halves = (batch[:middle], batch[middle:])
    return [each for half in halves for each in _measure_what_can_be(project, half, device)]


def _measure(project: Project, batch: Sequence[Case], device: "torch.device") -> list[StoredMeasurement]:
    from medssl.workflows.cases import outlining

    crops = list(load_crops(project, batch))
    numbers = [case.id for case in batch]
    found = list(
        map(packed, numbers, outlining.measure_crops(crops, device), outlining.features_of_crops(crops, device))
    )
    # For one NaN, PostgreSQL would refuse the whole batch.
    json.dumps([(each.figures, each.features) for each in found], allow_nan=False)
    return found
