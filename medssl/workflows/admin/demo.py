"""A ready project of phantom nodules, read by two simulated readers, of whom one favours the malignant ones.

Some have a synthetic outcome too, mostly those that are large or were read as suspicious.
"""

import shutil
import uuid
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.imaging.phantom.nodule import CLASSES, SPACING_MM, make_phantom
from medssl.store import log, outcomes
from medssl.store.consensus import SIMULATED_READER
from medssl.store.outcomes import Outcome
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
# A phantom's chance of proving malignant, by its class.
MALIGNANT = (0.0, 0.3, 1.0)
# The odds of verification are these for a nodule of TYPICAL_MM, by its read, and rise with the square of its diameter.
VERIFICATION_ODDS = {None: 0.3, "benign": 0.25, "indeterminate": 0.7, "malignant": 2.0}
TYPICAL_MM = 8.0
# A benign nodule under this size is followed up, and any other is biopsied.
BIOPSY_MM = 10.0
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
    diameters_mm = np.zeros(N_CASES)

    def case(number: int, stream: np.random.Generator) -> Incoming:
        phantom = make_phantom(truth[number], stream)
        diameters_mm[number] = phantom.diameter_mm
        voxels = phantom.voxels[..., None]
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
    reads = {event.case: event.label for event in events if event.label}
    with project.database.writing() as connection:
        log.append(connection, events)
        outcomes.add(connection, "simulation", simulated_outcomes(truth, diameters_mm.tolist(), reads, rng))


def simulated_outcomes(
    truth: Sequence[int], diameters_mm: Sequence[float], reads: Mapping[int, str], rng: np.random.Generator
) -> dict[int, Outcome]:
    """Verify phantoms by their size and their read. Those and the outcomes are by the cases' numbers, from 1."""
    found = {}
    for number, (label, diameter_mm) in enumerate(zip(truth, diameters_mm, strict=True), 1):
        is_malignant = rng.random() < MALIGNANT[label]
        odds = VERIFICATION_ODDS[reads.get(number)] * (diameter_mm / TYPICAL_MM) ** 2
        if rng.random() < odds / (1 + odds):
            source = "histology" if is_malignant or diameter_mm >= BIOPSY_MM else "follow-up"
            found[number] = Outcome("malignant" if is_malignant else "benign", f"synthetic {source}")
    return found
