"""Bundles of seeded, untrained networks, and scoring with a bundle in a process that cannot import medssl."""

import csv
import json
import shlex
import subprocess
import sys
import warnings
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.metadata import distributions, packages_distributions
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from monai.bundle import create_workflow
from numpy.typing import NDArray
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from scipy.spatial.transform import Rotation

from medssl.imaging.crop import Crop
from medssl.imaging.grid import network_grids
from medssl.learning.augmentation import fixed_rotations
from medssl.learning.ensemble import Ensemble
from medssl.learning.measurement.features import features_of
from medssl.learning.networks.measured import MeasuredNetwork
from medssl.learning.networks.spec import NetworkSpec
from medssl.report.schema import Report
from medssl.stats.calibration import Calibration
from medssl.stats.pool import among_real
from medssl.store.project import Project
from medssl.workflows.export.bundle import save_bundle
from medssl.workflows.export.nifti import write_crops
from medssl.workflows.importing.case_import import Incoming, add_cases
from medssl.workflows.runs.models import Model
from support.commands import ARRAYS, medssl

SHAPES = {
    "CT slice": (1, 61, 70, 1),
    "CT volume": (19, 41, 50, 1),
    "colour picture": (1, 30, 44, 3),
    "grey picture": (1, 90, 70, 1),
    "grey volume": (28, 28, 28, 1),
}
N_CASES = 4
ALONE = """
import json, sys
for bundle, images, out, hidden in json.load(sys.stdin):
    for name in [name for name, module in sys.modules.items() if module is None]:
        del sys.modules[name]
    for name in hidden:
        sys.modules.setdefault(name, None)
    from monai.bundle import create_workflow
    places = {"bundle_root": bundle, "dataset_dir": images, "output_dir": out}
    workflow = create_workflow(config_file=f"{bundle}/configs/inference.json", workflow_type="inference", **places)
    assert not workflow.check_properties(), workflow.check_properties()
    workflow.run()
"""


def score_alone(jobs: Sequence[tuple[Path, Path]]) -> list[list[dict[str, str]]]:
    """The rows that each (bundle, folder of images) gives, with only what its README installs to import.

    What one bundle has imported stays for the next, so give those with a backbone last.
    """
    outs = [bundle.with_name(f"{bundle.name} out {count}") for count, (bundle, _) in enumerate(jobs)]
    owners = packages_distributions()
    work = [
        [str(bundle), str(images), str(out), ["medssl", *_beyond_readme(bundle, owners)]]
        for (bundle, images), out in zip(jobs, outs, strict=True)
    ]
    done = subprocess.run([sys.executable, "-I", "-c", ALONE], input=json.dumps(work), capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    return [list(csv.DictReader((out / "predictions.csv").read_text("utf-8").splitlines())) for out in outs]


def predicted_both_ways(project_folder, out):
    """The sample slices' rows from `medssl predict`, less `extrapolated`, and from the bundle, run in this process."""
    medssl("predict", project_folder, ARRAYS / "cases.csv", "--images", ARRAYS / "images.npz", "--out", out / "p.csv")
    medssl("export", project_folder, "--bundle", out / "bundle", "--crops", out / "crops")
    workflow_of(out / "bundle", dataset_dir=str(out / "crops"), output_dir=str(out)).run()
    return pd.read_csv(out / "p.csv").drop(columns="extrapolated"), pd.read_csv(out / "predictions.csv")


def workflow_of(bundle, **places):
    config = str(bundle / "configs" / "inference.json")
    # MONAI warns that any config can run code.
    with warnings.catch_warnings(action="ignore"):
        return create_workflow(config_file=config, workflow_type="inference", bundle_root=str(bundle), **places)


def _beyond_readme(bundle, owners):
    """The modules that are installed here, but not by the command in the bundle's README."""
    readme = (bundle / "docs" / "README.md").read_text("utf-8")
    waiting = [Requirement(each) for each in shlex.split(readme.split("pip install")[1].splitlines()[0])]
    seen = set()
    while waiting:
        if (wanted := waiting.pop()) not in seen:
            seen.add(wanted)
            extras = [{"extra": extra} for extra in {"", *wanted.extras}]
            needs = (Requirement(each) for found in distributions(name=wanted.name) for each in found.requires or ())
            waiting += [each for each in needs if not each.marker or any(map(each.marker.evaluate, extras))]
    installed = {canonicalize_name(each.name) for each in seen}
    return [module for module, names in owners.items() if installed.isdisjoint(map(canonicalize_name, names))]


def prepare(folder: Path, kind: str, network: str) -> NDArray:
    """Write `bundle` and `crops` in `folder`, and return medssl's probabilities. The third is the extra class's."""
    crops = [_crop(kind, np.random.default_rng(seed)) for seed in range(N_CASES)]
    project = Project.create(folder / "project", ["benign", "$malignant"])
    add_cases(project, [Incoming(f"case {count}", None, crop) for count, crop in enumerate(crops)])
    write_crops(project, folder / "crops")

    torch.manual_seed(0)
    grids = torch.from_numpy(network_grids(crops, N_CASES))
    spec = NetworkSpec.of(grids.numpy(), network, n_classes=3, hounsfield=crops[0].hounsfield)
    features = torch.from_numpy(features_of(grids)) if spec.uses_features else None
    ensemble = Ensemble(spec, [spec.build() for _ in range(1 if network == "densenet" else 2)])
    views = spec.inputs(grids.float(), features, spec.points(), fixed_rotations(spec.dims, 1)[0])
    for each in ensemble.networks:
        for module in each.modules():
            if isinstance(module, torch.nn.modules.batchnorm._BatchNorm):
                module.momentum = 1.0
        with torch.no_grad():
            each(*views)
        if isinstance(each, MeasuredNetwork):
            each.standardise_on(views[1])
            torch.nn.init.normal_(each.linear.weight, std=0.1)
    logits = ensemble.logits(grids)
    # Spread out, so that a crop turned or moved the wrong way would show.
    slope = float(1 / logits.std(axis=0).mean())
    calibration = Calibration(slope, -slope * logits.mean(axis=0))
    facts = {"classes": project.classes, "run": 1, "n_labelled": 0, "prevalence": {}, "finished_at": datetime.now(UTC)}
    save_bundle(folder / "bundle", Model(ensemble, calibration), Report.model_construct(None, **facts), kind)
    probabilities = calibration.probabilities(logits)
    probabilities[:, :2] = among_real(probabilities, 2)
    return probabilities


def _crop(kind: str, random: np.random.Generator) -> Crop:
    """CT is oblique, with unequal spacings and its finding off the middle."""
    values = random.random(SHAPES[kind]) * random.uniform(0.5, 1)
    if not kind.startswith("CT"):
        return Crop.plain((255 * values).astype(np.uint8))
    affine = np.eye(4)
    affine[:3, :3] = Rotation.from_rotvec(random.normal(0, 0.1, 3)).as_matrix() * [0.6, 0.9, 2.5]
    affine[:3, 3] = random.normal(0, 100, 3)
    centre = (np.array(values.shape[2::-1]) - 1) * random.uniform(0.3, 0.7, 3)
    return Crop((1600 * values - 1000).astype(np.int16), affine, centre)
