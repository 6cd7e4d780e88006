"""Each CT case's measurements as a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from medssl.errors import MedsslError
from medssl.imaging.measurement import DOUBTS, Measurement
from medssl.store import cases, measurements
from medssl.store.accounts.audit_log import record_export
from medssl.store.cases import Case
from medssl.store.project import Project
from medssl.tables import csv_bytes, write_table
from medssl.workflows.cases.crops import point_of
from medssl.workflows.cases.measurements import measurements_of
from medssl.workflows.cases.measuring import measure_for_export
from medssl.workflows.export.locked_rows import with_locked_column

# The fields of a `Measurement` that are exported, with the decimals that each keeps.
DECIMALS = {
    "long_axis_mm": 2,
    "short_axis_mm": 2,
    "mean_diameter_mm": 2,
    "volume_mm3": 1,
    "mean_hu": 1,
    "core_hu": 1,
    "solid_fraction": 3,
    "calcified_fraction": 3,
}
CENTRE_COLUMNS = ("centre_x_mm", "centre_y_mm", "centre_z_mm")
COLUMNS = ("case_id", *DECIMALS, *CENTRE_COLUMNS, "unsure", "unsure_reason")
NOT_MEASURED = "The case has not been measured."


@dataclass(frozen=True)
class Written:
    """How many cases an export lists, and how many of those have no measurement."""

    n_cases: int
    n_unmeasured: int


def refusal(project: Project) -> str:
    """Say why the project has nothing to measure, or nothing if it has CT cases."""
    project.require("researcher")
    kind = project.database.read(cases.kind)
    if not kind:
        return "The project has no cases to measure yet."
    if kind not in measurements.MEASURED_KINDS:
        return f"Only CT is measured. This project's cases are {kind}s, which have no size in millimetres."
    return ""


def write_measurements(project: Project, path: Path) -> Written:
    """Write a row for each case, after measuring any that still needs it."""
    in_study, found = measure_all(project)
    write_table(path, *with_locked_column(project, COLUMNS, _rows(in_study, found)))
    record_export(project, f"measurements: {len(in_study):,} rows")
    return Written(len(in_study), len(in_study) - len(found))


def download_measurements(project: Project) -> bytes:
    """Return the table for the app, which cannot measure. A case that the worker has yet to reach has an empty row."""
    in_study = _ct_cases(project)
    rows = _rows(in_study, measurements_of(project, [case.id for case in in_study]))
    record_export(project, f"measurements: {len(rows):,} rows")
    return csv_bytes(*with_locked_column(project, COLUMNS, rows))


def measure_all(project: Project) -> tuple[list[Case], dict[int, Measurement]]:
    """Return the study's cases and their measurements. A case that leaves it during the measuring is in neither."""
    before = _ct_cases(project)
    found = measure_for_export(project, before)
    gone = set(project.database.read(cases.numbers_out_of_study))
    in_study = [case for case in before if case.id not in gone]
    return in_study, {number: each for number, each in found.items() if number not in gone}


def figures_of(measurement: Measurement) -> dict[str, float]:
    """Return the rounded figures by their columns. A single slice has no volume."""
    figures = {name: getattr(measurement, name) for name in DECIMALS}
    return {name: round(value, DECIMALS[name]) for name, value in figures.items() if value is not None}


def row_of(case: Case, measurement: Measurement | None) -> list[object]:
    """Return a case's cells under `COLUMNS`."""
    cells: dict[str, object] = {"case_id": case.case_id, "unsure": 1, "unsure_reason": NOT_MEASURED}
    if measurement:
        centre_mm = np.round(point_of(case.geometry | {"centre": measurement.centre}), 2).tolist()
        cells |= figures_of(measurement)
        cells |= zip(CENTRE_COLUMNS, centre_mm, strict=True)
        cells["unsure"] = int(measurement.doubt is not None)
        cells["unsure_reason"] = measurement.doubt and DOUBTS[measurement.doubt]
    return list(map(cells.get, COLUMNS))


def _rows(in_study: Sequence[Case], found: Mapping[int, Measurement]) -> list[list[object]]:
    return [row_of(case, found.get(case.id)) for case in in_study]


def _ct_cases(project: Project) -> list[Case]:
    if cause := refusal(project):
        raise MedsslError(cause)
    return project.database.read(cases.in_study)
