"""The published model as a MONAI bundle, which runs where medssl is not installed.

Nothing is written a second time for it. The networks are traced, and the preprocessing is `inference.py` copied
along with every module of medssl that it imports.
"""

import inspect
import json
import re
import warnings
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from monai.data import save_net_with_metadata

from medssl.errors import MedsslError
from medssl.report.features import features_as_given
from medssl.report.schema import Report
from medssl.report.scores import require_network
from medssl.store import cases
from medssl.store.accounts.audit_log import record_export
from medssl.store.project import Project
from medssl.workflows.export.bundle.description import metadata, readme
from medssl.workflows.export.bundle.network import traced
from medssl.workflows.export.folders import filling
from medssl.workflows.runs.models import Model
from medssl.workflows.runs.reporting import require_published

_OWN_IMPORT = re.compile(r"^from (medssl[\w.]*) import", re.MULTILINE)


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
    network = traced(model, len(report.classes))
    spec = model.ensemble.spec
    described = metadata(report, spec, kind)
    for name in ("configs", "docs", "models", "scripts"):
        (folder / name).mkdir(parents=True)
    with (folder / "models" / "model.ts").open("wb") as file, warnings.catch_warnings(action="ignore"):
        save_net_with_metadata(network, file, include_config_vals=False, meta_values=described)
    with (folder / "models" / "model.pt").open("wb") as file:
        torch.save(network.state_dict(), file)
    (folder / "scripts" / "__init__.py").touch()
    _copy_module(f"{__name__}.inference", folder / "scripts", "inference")
    (folder / "docs" / "README.md").write_text(readme(described, kind), "utf-8")
    for name, content in (("metadata", described), ("inference", _config(kind, spec.image_shape[-1]))):
        (folder / "configs" / f"{name}.json").write_text(json.dumps(content, indent=2), "utf-8")


def _copy_module(module: str, scripts: Path, stem: str) -> None:
    """Copy a module and those of medssl that it imports. They keep their full names, so that no two collide."""
    path = scripts / f"{stem}.py"
    if not path.exists():
        source = inspect.getsource(import_module(module))
        path.write_text(_OWN_IMPORT.sub(lambda own: f"from .{own[1].replace('.', '__')} import", source), "utf-8")
        for imported in _OWN_IMPORT.findall(source):
            _copy_module(imported, scripts, imported.replace(".", "__"))


def _config(kind: str, side: int) -> dict[str, Any]:
    """Return the inference config. Class names stay out of it, since MONAI would run one that began with `$`."""

    def script(name: str, **arguments: object) -> dict[str, object]:
        return {"_target_": f"scripts.inference.{name}", "_requires_": "@importable", **arguments}

    return {
        "imports": ["$import sys", "$import torch"],
        "bundle_root": ".",
        "dataset_dir": "images",
        "output_dir": "predictions",
        "device": "$torch.device('cpu')",
        "importable": "$sys.path.insert(0, str(@bundle_root))",
        "network_def": "$torch.jit.load(str(@bundle_root) + '/models/model.ts', map_location=@device)",
        "network": "@network_def",
        "datalist": script("list_cases", folder="@dataset_dir"),
        "preprocessing": {"_target_": "Compose", "transforms": [script("LoadGrid", kind=kind, side=side)]},
        "dataset": {"_target_": "Dataset", "data": "@datalist", "transform": "@preprocessing"},
        "dataloader": {"_target_": "DataLoader", "dataset": "@dataset", "batch_size": 1},
        "inferer": {"_target_": "SimpleInferer"},
        "postprocessing": {"_target_": "Compose", "transforms": [{"_target_": "EnsureTyped", "keys": "pred"}]},
        "evaluator": script(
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
