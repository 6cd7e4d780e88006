"""Projects with reads, columns and outcomes, written straight to the store. Their cases have no images."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from medssl.store import cases, log, measurements, outcomes
from medssl.store.bulk.new_cases import new_cases
from medssl.store.bulk.staging import staged
from medssl.store.measurements import StoredMeasurement
from medssl.store.outcomes import Outcome
from medssl.store.project import Project
from medssl.workflows.cases.measurements import MEAN_DIAMETER
from support.commands import medssl


def add_bare_cases(
    project: Project, columns: Mapping[str, Sequence[Any]], *, patients: NDArray | None = None, kind: str = "CT slice"
) -> None:
    """Add a case for each row of the columns, in which None is an empty cell."""
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    new = [
        cases.NewCase(
            case_id=f"case-{number}",
            patient=f"patient-{number if patients is None else patients[number]}",
            crop_file="none",
            crop_digest=f"digest-{number}",
            geometry={},
            kept={name: value for name, value in row.items() if value is not None},
            scan=None,
            synthetic_truth=None,
        )
        for number, row in enumerate(rows)
    ]
    with staged(project) as stage, new_cases(project.folder, project.database.read(cases.last_number)) as waiting:
        for case in new:
            waiting.add(case)
        waiting.stage(stage, kind, {})
        with stage.publishing() as connection:
            waiting.publish(connection)


def add_reads(project: Project, reader: str, labels: Sequence[str | None]) -> None:
    """Log a reader's answer to each case that has one in `labels`."""
    with project.database.writing() as connection:
        after = log.last_number(connection)
        events = [
            log.Event(
                operation=f"{after} {number}",
                case=number,
                action=log.action_for(label),
                reader=reader,
                route="import",
                label=label,
            )
            for number, label in enumerate(labels, 1)
            if label
        ]
        log.append(connection, events)


def add_outcomes(project: Project, y: Sequence[int] | NDArray, names: Sequence[str] = ("benign", "malignant")) -> None:
    """Give each case the outcome at its place in `names`, or none where that is -1."""
    with project.database.writing() as connection:
        outcomes.add(
            connection, "tester", {n: Outcome(names[k]) for n, k in enumerate(np.array(y).tolist(), 1) if k >= 0}
        )


def add_diameters(project: Project, diameters_mm: NDArray) -> None:
    """Store the first cases as measured, with their diameters, and padding that makes a row as long as a real one."""
    stored = [
        StoredMeasurement(number, {"padding": [np.pi] * 30, MEAN_DIAMETER: mm}, [np.pi] * 9, bytes(180))
        for number, mm in enumerate(diameters_mm.tolist(), 1)
    ]
    with project.database.writing() as connection:
        for start in range(0, len(stored), cases.ROWS_AT_A_TIME):
            measurements.add(connection, stored[start : start + cases.ROWS_AT_A_TIME])


def evaluated(project: Project, *options: object) -> Any:
    """Return what `medssl evaluate --json` prints, parsed."""
    return json.loads(medssl("evaluate", project.folder, "--json", *options).stdout)
