"""Writes a small synthetic project of the present format, with its outputs, for later versions to open.

Run `python -m tests.formats.write` once for each released format, and commit the zip.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from medssl.store import log
from medssl.store.project import Project
from medssl.store.schema import REVISION
from medssl.workflows.accounts import team
from medssl.workflows.admin import withdrawal
from medssl.workflows.analysis import rounds
from medssl.workflows.cases import removal
from medssl.workflows.reading import reading
from medssl.workflows.reading.answers import Answer, Calliper, Undo
from support.commands import medssl
from support.outputs import write_outputs

CLASSES = ("benign", "malignant")
N_CASES, N_NEW, SIDE = 48, 8, 20


def write_discs(folder, name, numbers, rng):
    """Odd cases are the large discs, which stand for the malignant nodules."""
    radius = np.hypot(*(np.indices((SIDE, SIDE)) - SIDE // 2))
    images = [
        np.where(radius < rng.normal(3 + 3 * (n % 2)), 0, -800) + rng.integers(-8, 8, radius.shape) for n in numbers
    ]
    np.save(folder / f"{name}.npy", np.array(images, np.int16))
    rows = "".join(f"disc-{n},p{n // 2},1.5,{CLASSES[n % 2] * (n < 24)},{50 + n % 7}\n" for n in numbers)
    (folder / f"{name}.csv").write_text(f"case_id,patient_id,pixel_spacing_mm,label,age\n{rows}")
    return folder / f"{name}.csv", "--images", folder / f"{name}.npy"


def read(project):
    """Simulated readers do one of everything."""

    def answer(reader, case, route="browse", **given):
        desk = reading.ReaderSession(reader, "tab", route)
        shown = reading.begin(project, desk, case=case).showing
        reading.submit(project, desk, Answer(operation=shown.id, case=case, seconds=2.5, **given))
        return desk, f"{shown.id}-answer"

    with project.database.writing() as connection:
        log.note_outline_seen(connection, "simulated 1", 26)
    line = Calliper(plane="axial", start=(4, 10, 0), end=(16, 10, 0))
    answer("simulated 1", 26, label="malignant", confidence="high", note="Spiculé, 6 mm²", callipers=[line])
    answer("simulated 2", 26, label="benign")
    answer("simulated 3", 26, "adjudication", label="malignant")
    answer("simulated 1", 27, reason="Not sure")
    answer("simulated 1", 28, label="unreadable")
    desk, operation = answer("simulated 2", 29, label="malignant")
    reading.undo(project, desk, Undo(operation="undo", target=operation))
    reading.leave(project, desk)


def write_fixture(target):
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as scratch:
        inputs, kept = Path(scratch), Path(scratch, "kept")
        folder = kept / "project"
        project = Project.create(folder, CLASSES, synthetic=True)
        medssl("import", folder, *write_discs(inputs, "cases", range(N_CASES), rng), "--keep", "age")
        read(project)
        medssl("train", folder, "--steps", 30)
        team.add(project, "simulated 1", "researcher")
        rounds.start(project, "audit", 20, seed=0)
        withdrawal.withdraw(project, withdrawal.look_up(project, "p23").patient)
        removal.remove(project, removal.look_up(project, "disc-45").number)
        write_discs(kept, "new", range(N_CASES, N_CASES + N_NEW), rng)
        write_outputs(folder, kept / "outputs", kept / "new.csv", kept / "new.npy")
        medssl("export", folder, "--measurements", kept / "outputs" / "measurements.csv")
        # A copy of the file alone is whole only if nothing waits in its write-ahead log.
        with project.database.engine.connect() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")
        shutil.copytree(kept, inputs / "copy", ignore=shutil.ignore_patterns("*-wal", "*-shm"))
        return Path(shutil.make_archive(str(target), "zip", inputs / "copy"))


if __name__ == "__main__":
    path = write_fixture(Path(__file__).with_name(f"format-{REVISION}"))
    print(f"Wrote {path.name}, {path.stat().st_size / 1000:.0f} kB.")
