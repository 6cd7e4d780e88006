"""Quick synthetic cases for the benchmarks of faults. A case's id says which class it is."""

from pathlib import Path

import numpy as np

from medssl.store.project import Project
from medssl.workflows.importing import case_import

CLASSES = ("benign", "malignant")
BATCH = 500
N_LABELLED = 60
SIDE = 32


def class_of(case_id: str) -> str:
    """Return the true class of a case."""
    return CLASSES[int(case_id.rpartition("-")[2]) % 2]


def write_batch(folder: Path, batch: int) -> tuple[Path, Path]:
    """Write a table and its images. Only the first batch has labels."""
    rng = np.random.default_rng(batch)
    radius = np.hypot(*(np.indices((SIDE, SIDE)) - SIDE // 2))
    sizes = rng.normal(4 + 4 * (np.arange(BATCH) % 2))[:, None, None]
    images = np.where(radius < sizes, 0, -800) + rng.normal(0, 30, (BATCH, SIDE, SIDE))
    ids = [f"batch{batch}-{n}" for n in range(BATCH)]
    rows = (f"{each},1,{class_of(each) * (batch == 0 and n < N_LABELLED)}\n" for n, each in enumerate(ids))
    table = folder / f"batch{batch}.csv"
    array = folder / f"batch{batch}.npy"
    table.write_text(f"case_id,pixel_spacing_mm,label\n{''.join(rows)}")
    np.save(array, images.astype(np.int16))
    return table, array


def make_project(scratch: Path, database: str = "") -> Project:
    """Return a project with one batch in it. The app may import further ones from `scratch / "incoming"`."""
    (incoming := scratch / "incoming").mkdir()
    options = {"double_read": 0, "synthetic": True, "database": database, "import_roots": [str(incoming)]}
    project = Project.create(scratch / "project", CLASSES, **options)
    table, images = write_batch(incoming, 0)
    case_import.import_cases(project, table, images=images)
    return project
