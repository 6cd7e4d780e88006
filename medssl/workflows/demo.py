"""A ready project of phantom nodules, read by a simulated reader who favours the malignant ones."""

import shutil
import uuid
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.imaging.phantoms import CLASSES, SPACING_MM, make_phantom
from medssl.store import log
from medssl.store.project import SETTINGS_FILE, Project
from medssl.workflows.answers import SKIP_REASONS
from medssl.workflows.importing import Incoming, add_cases

N_CASES = 480
SHARES = (0.55, 0.25, 0.2)
# The simulated reader opens this fraction of the cases, and answers each class with these chances.
SHOWN, ANSWERED = 0.8, (0.2, 0.45, 0.9)
READER = "simulated reader"
SEED = 0


def open_demo(folder: Path) -> Project:
    """Make the demo, or open the one that is there with whatever has been added to it."""
    if (folder / SETTINGS_FILE).exists():
        project = Project.open(folder)
        if not project.settings.synthetic:
            raise MedsslError(f"'{folder}' is a real project, not a demo. Choose another folder.")
        return project
    project = Project.create(folder, CLASSES, synthetic=True)
    try:
        _fill(project)
    except BaseException:
        # The folder was empty a moment ago, and half a demo would pass for a whole one next time.
        project.database.engine.dispose()
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return project


def _fill(project: Project) -> None:
    rng = np.random.default_rng(SEED)
    truth = rng.choice(len(CLASSES), N_CASES, p=SHARES).tolist()
    patients = np.cumsum(rng.random(N_CASES) < 0.75)

    def case(number: int, stream: np.random.Generator) -> Incoming:
        voxels = make_phantom(truth[number], stream).voxels[..., None]
        crop = replace(Crop.plain(voxels, SPACING_MM[::-1]), placed=True, thickness_mm=SPACING_MM[0])
        name = f"phantom-{number + 1:03}"
        return Incoming(name, f"synthetic-{patients[number]}", crop, synthetic_truth=CLASSES[truth[number]])

    with ThreadPoolExecutor(2) as threads:
        add_cases(project, threads.map(case, range(N_CASES), rng.spawn(N_CASES)))

    events = []
    for number in rng.permutation(N_CASES)[: round(SHOWN * N_CASES)].tolist():
        showing = uuid.uuid4().hex
        shown = log.Event(
            operation=showing,
            case=number + 1,
            action="shown",
            reader=READER,
            route="queue",
            prediction_visible=False,
        )
        skipped = replace(shown, operation=f"{showing}-answer", action="skipped", reason=SKIP_REASONS[0])
        labelled = replace(skipped, action="labelled", label=CLASSES[truth[number]], reason=None)
        events += [shown, labelled if rng.random() < ANSWERED[truth[number]] else skipped]
    with project.database.writing() as connection:
        log.append(connection, events)
