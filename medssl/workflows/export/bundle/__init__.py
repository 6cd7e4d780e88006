"""The published model as a MONAI bundle, which runs where medssl is not installed.

It holds a state dictionary, and unchanged copies of `inference.py`, `network.py` and the modules that they import.
So nothing is written a second time for it. Nor is the model traced: TorchScript is deprecated, and a later torch may
not read what `torch.export` saves.
"""

import json
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from medssl.errors import MedsslError
from medssl.learning.ensemble import Ensemble
from medssl.report.features import features_as_given
from medssl.report.schema import Report
from medssl.report.scores import require_network
from medssl.store import cases
from medssl.store.accounts.audit_log import record_export
from medssl.store.project import Project
from medssl.workflows.export.bundle import inference, network
from medssl.workflows.export.bundle.copying import copy_package
from medssl.workflows.export.bundle.description import metadata, readme
from medssl.workflows.export.folders import filling
from medssl.workflows.runs.models import Model
from medssl.workflows.runs.reporting import require_published

BATCH_SIZE = 32


def write_bundle(project: Project, folder: Path) -> int:
    """Write the published model as a bundle, and return the number of its run."""
    with filling(project, folder):
        result = require_published(project)
        require_network(result.report)
        if features := features_as_given(result.run.settings):
            raise MedsslError(
                f"A bundle reads images alone, and the model of run {result.run.id} also needs {features}. "
                "Score new cases with `medssl predict`, or publish a run that has no features."
            )
        with project.database.reading() as connection:
            kind = str(cases.kind(connection))
        save_bundle(folder, Model.load(result.folder, "cpu"), result.report, kind)
        record_export(project, f"bundle: run {result.report.run}")
    return result.report.run


def save_bundle(folder: Path, model: Model, report: Report, kind: str) -> None:
    """Write a model's bundle into an empty folder. `kind` is that of the images it reads."""
    spec = model.ensemble.spec
    n_classes = len(report.classes)
    for name in ("configs", "docs", "models"):
        (folder / name).mkdir(parents=True)
    with (folder / network.WEIGHTS).open("wb") as file:
        torch.save(network.Calibrated(model.ensemble, model.calibration, n_classes).state_dict(), file)
    package = copy_package(folder / "scripts", [inference.__name__, network.__name__])
    described = metadata(report, spec, kind)
    (folder / "docs" / "README.md").write_text(readme(described, spec, kind), "utf-8")
    for name, content in (("metadata", described), ("inference", _config(package, model.ensemble, n_classes, kind))):
        (folder / "configs" / f"{name}.json").write_text(json.dumps(content, indent=2), "utf-8")


def _config(package: str, ensemble: Ensemble, n_classes: int, kind: str) -> dict[str, Any]:
    """Return the inference config. Class names stay out of it, since MONAI would run one that began with `$`."""

    def copied(module: ModuleType, name: str, **arguments: object) -> dict[str, object]:
        target = f"{package}{module.__name__.removeprefix('medssl')}.{name}"
        return {"_target_": target, "_requires_": "@importable", **arguments}

    load_grid = copied(inference, "LoadGrid", kind=kind, side=ensemble.spec.image_shape[-1])
    return {
        "imports": ["$import os", "$import sys", "$import torch"],
        "bundle_root": ".",
        "dataset_dir": "images",
        "output_dir": "predictions",
        "device": "$torch.device('cpu')",
        "importable": "$sys.path.append(os.path.abspath(os.path.join(@bundle_root, 'scripts')))",
        "network_def": copied(
            network,
            "load_network",
            bundle_root="@bundle_root",
            notes=ensemble.to_arrays()[1],
            n_classes=n_classes,
            device="@device",
        ),
        "network": "@network_def",
        "datalist": copied(inference, "list_cases", folder="@dataset_dir"),
        "preprocessing": {"_target_": "Compose", "transforms": [load_grid]},
        "dataset": {"_target_": "Dataset", "data": "@datalist", "transform": "@preprocessing"},
        "dataloader": {"_target_": "DataLoader", "dataset": "@dataset", "batch_size": BATCH_SIZE},
        "inferer": {"_target_": "SimpleInferer"},
        "postprocessing": {"_target_": "Compose", "transforms": [{"_target_": "EnsureTyped", "keys": "pred"}]},
        "evaluator": copied(
            inference,
            "Evaluator",
            loader="@dataloader",
            network="@network",
            inferer="@inferer",
            postprocessing="@postprocessing",
            bundle_root="@bundle_root",
            output_dir="@output_dir",
        ),
        "run": ["$@evaluator.run()"],
    }
