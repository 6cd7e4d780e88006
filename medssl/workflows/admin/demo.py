"""A ready project of phantom nodules, read by two simulated readers, of whom one favours the malignant ones."""

import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.imaging.phantom.nodule import CLASSES, SPACING_MM, make_phantom
from medssl.store import log
from medssl.store.consensus import SIMULATED_READER
from medssl.store.project import SETTINGS_FILE, Project
from medssl.workflows.importing.case_import import Incoming, add_cases
from medssl.workflows.reading.answers import SKIP_REASONS

N_CASES = 480
PREVALENCE = (0.55, 0.25, 0.2)
# The simulated readers open this fraction of the cases. Each takes a part of those, and answers each class with
# these chances.
SHOWN = 0.8
READERS = {f"{SIMULATED_READER} A": (0.7, (0.08, 0.35, 0.97)), f"{SIMULATED_READER} B": (0.3, (0.6, 0.6, 0.6))}
SKIP_REASON_CHANCES = (0.35, 0.3, 0.05, 0.1, 0.2)
SCANNERS = ("synthetic scanner 1", "synthetic scanner 2")
SEED = 0


def open_demo(folder: Path) -> Project:
    """Make the demo, or open the one that is there with whatever has been added to it."""
    if (folder / SETTINGS_FILE).exists():
        project = Project.open(folder)
        if not project.settings.synthetic:
            raise MedsslError(f"'{folder}' is a real project, not a demo. Choose another folder.")
        return project
    project = Project.create(folder, CLASSES, ordered=True, synthetic=True)
    try:
        _fill(project)
    except BaseException:
        # The folder was empty a moment ago, and half a demo would pass for a whole one next time.
        project.database.close()
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return project


def _fill(project: Project) -> None:
    rng = np.random.default_rng(SEED)
    truth = rng.choice(len(CLASSES), N_CASES, p=PREVALENCE).tolist()
    patients = np.cumsum(rng.random(N_CASES) < 0.75)

    def case(number: int, stream: np.random.Generator) -> Incoming:
        voxels = make_phantom(truth[number], stream).voxels[..., None]
        crop = replace(Crop.plain(voxels, SPACING_MM[::-1]), placed=True, thickness_mm=SPACING_MM[0])
        name = f"phantom-{number + 1:03}"
        kept = {"scanner": SCANNERS[patients[number] % len(SCANNERS)]}
        return Incoming(name, f"synthetic-{patients[number]}", crop, kept=kept, synthetic_truth=CLASSES[truth[number]])

    with ThreadPoolExecutor(2) as threads:
        add_cases(project, threads.map(case, range(N_CASES), rng.spawn(N_CASES)))

    events = []
    for number in rng.permutation(N_CASES)[: round(SHOWN * N_CASES)].tolist():
        showing = uuid.uuid4().hex
        reader = str(rng.choice(list(READERS), p=[part for part, _ in READERS.values()]))
        shown = log.Event(
            operation=showing,
            case=number + 1,
            action="shown",
            reader=reader,
            route="queue",
            prediction_visible=False,
            outline_visible=False,
        )
        skipped = replace(
            shown,
            operation=f"{showing}-answer",
            action="skipped",
            reason=str(rng.choice(SKIP_REASONS, p=SKIP_REASON_CHANCES)),
        )
        labelled = replace(skipped, action="labelled", label=CLASSES[truth[number]], reason=None)
        events += [shown, labelled if rng.random() < READERS[reader][1][truth[number]] else skipped]
    with project.database.writing() as connection:
        log.append(connection, events)
