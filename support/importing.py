"""What tests of imports, marking and withdrawal share."""

import io
import json
import shutil
from dataclasses import replace

import numpy as np

from medssl.jobs import client
from medssl.store import cases, log
from medssl.store.accounts.actors import Actor, owner
from medssl.store.cases import in_use
from medssl.workflows.cases.crops import load_crops
from medssl.workflows.importing import places, records, steps
from medssl.workflows.importing.case_import import import_cases
from medssl.workflows.importing.places import Upload
from support.commands import SAMPLES, table
from support.outputs import rows_by_table

READERS = "case_id;label;reader\r\nphantom-00;malignant;Čtenář 1\r\nphantom-01;benign;čtenář  1\r\n"
POINTS_MM = [(12.0, -30.0, -140.0), (20.5, -18.0, -136.0)]
OWN_HEADINGS = "Finding;Study subject;Series;Left (mm);Back (mm);Head (mm);Diagnosis\n"
HEADER = "case_id,patient_id,path,x_mm,y_mm,z_mm\n"
POINT = "12,-30,-140"


def acting(project, name, role="researcher"):
    """Return the project as that user sees it."""
    return replace(project, actor=Actor(name, role))


def with_root(project, root):
    """Return the project with `root` as the one folder that the app may import from."""
    return replace(project, settings=project.settings.model_copy(update={"import_roots": (str(root),)}))


def uploads(*paths):
    """Return files as a browser would have uploaded them."""
    return [Upload(path.name, path.stat().st_size, io.BytesIO(path.read_bytes())) for path in paths]


def zipped_scan(folder, name="Doe_Jane"):
    """Zip the sample DICOM scan, and return the archive."""
    return folder / shutil.make_archive(folder / name, "zip", SAMPLES / "dicom" / "scan")


def without_a_worker(monkeypatch):
    """Have tasks run at once in this process, and return the list that collects what would have been queued."""
    from medssl.worker.tasks import TASKS

    submitted = []

    def submit(project, task, key, *arguments):
        submitted.append((task, key, *arguments))
        TASKS[task](replace(project, actor=owner()), *arguments)

    monkeypatch.setattr(client, "submit", submit)
    monkeypatch.setattr(client, "call", lambda project, task, *arguments, **_: TASKS[task](project, *arguments))
    return submitted


def found_in(folder, secrets):
    """Return each (file, secret) where a file under `folder` has the secret in its bytes or in its name."""
    files = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return [
        (path.name, secret[:40])
        for path, content in files.items()
        for secret in (each.encode() if isinstance(each, str) else each for each in secrets)
        if secret in content or secret in bytes(path.relative_to(folder))
    ]


def stored(project):
    """Return every case of the project."""
    with project.database.reading() as connection:
        return cases.find(connection)


def everything_in(project):
    """Return the bytes of all the project's files and rows."""
    files = b"".join(path.read_bytes() for path in project.folder.rglob("*") if path.is_file())
    return files + repr([list(map(tuple, rows)) for rows in rows_by_table(project).values()]).encode()


def import_array(project, images, text, **options):
    """Import an array with a table that is given as text."""
    np.save(project.folder.parent / "images.npy", images)
    return import_cases(
        project, table(project.folder.parent, text), images=project.folder.parent / "images.npy", **options
    )


def uploaded_files(project):
    """Return the uploads that the project still holds."""
    return [path for path in (project.folder / places.UPLOADS).rglob("*") if path.is_file()]


def answer_in_app(project, reader, label, action="labelled"):
    """Log an answer to the first case, as the Read page does."""
    with project.database.writing() as connection:
        operation = f"app-{log.last_number(connection)}"
        route = "adjudication" if action == "adjudicated" else "queue"
        event = log.Event(operation=operation, case=1, action=action, reader=reader, route=route, label=label)
        log.append(connection, [event])


def consensus_by_case(project):
    """Return each case's consensus."""
    with project.database.reading() as connection:
        return log.consensus_of_cases(connection)


def points_of(project):
    """Return the middle of each case's crop, in patient coordinates."""
    centres = [(crop.affine @ [*crop.centre, 1])[:3] for crop in load_crops(project, stored(project))]
    return [tuple(centre.round(3).tolist()) for centre in centres]


def markups(system="LPS", **changes):
    """Return a 3D Slicer markups file with POINTS_MM and one undefined point."""
    sign = -1 if system == "RAS" else 1
    points = [{"label": "malignant", "position": [sign * x, sign * y, z]} for x, y, z in POINTS_MM]
    points.append({"label": "F-3", "position": [0, 0, 0], "positionStatus": "undefined"})
    return json.dumps(
        {"markups": [{"type": "Fiducial", "coordinateSystem": system, "controlPoints": points} | changes]}
    )


def own_table(folder, uid):
    """Write a table of points with a site's own headings, labels and title line."""
    lines = [f"n1;S1;{uid};12;-30;-140;primary lung  cancer\n", f"n2;S1;{uid};20,5;-18;-136;Lost\n"]
    return table(folder, f"Nodules, March\n\n{OWN_HEADINGS}{''.join(lines)}")


def send_to_mark(project, images):
    """Queue scans for marking, and return the outcome."""
    steps.confirm(project, job := steps.begin(project, "scans", images=images))
    return records.get(project, job).outcome


def remaining(project):
    """Return the voxels of every case that can still be exported, as bytes by case id."""
    with project.database.reading() as connection:
        rows = in_use(connection)
    return {row.case_id: each.voxels.tobytes() for row, each in zip(rows, load_crops(project, rows), strict=True)}
