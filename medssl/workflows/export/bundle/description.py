"""What a bundle says about itself, to programs and to people."""

from importlib.metadata import version
from typing import Any

from medssl.imaging.grid import FIELD_MM
from medssl.learning.networks.spec import NetworkSpec
from medssl.learning.settings import BACKBONES
from medssl.report.schema import Report
from medssl.store.consensus import EXCLUDED

SCHEMA = "https://github.com/Project-MONAI/MONAI-extra-test-data/releases/download/0.8.1/meta_schema_20240725.json"
# What a bundle needs besides MONAI, torch and NumPy.
PACKAGES = ("nibabel", "pillow", "scipy")


def metadata(report: Report, spec: NetworkSpec, kind: str) -> dict[str, Any]:
    """Return the contents of the bundle's `metadata.json`."""
    channels, *space = spec.image_shape
    outputs = [*report.classes, EXCLUDED][: spec.n_classes]
    image = {
        "type": "image",
        "format": "hounsfield" if spec.hounsfield else "magnitude",
        "modality": "CT" if spec.hounsfield else "n/a",
        "num_channels": channels,
        "spatial_shape": space,
        "dtype": "float32",
        "value_range": [-1024, 32767] if spec.hounsfield else [0, 255],
        "is_patch_data": True,
        "channel_def": dict(enumerate(["red", "green", "blue"] if channels == 3 else ["image"])),
    }
    pred = {
        "type": "probabilities",
        "format": "classification",
        "num_channels": len(outputs),
        "spatial_shape": [],
        "dtype": "float32",
        "value_range": [0, 1],
        "is_patch_data": False,
        "channel_def": dict(enumerate(outputs)),
    }
    labelled = report.words.labelled
    rates = ", ".join(f"{report.full_name(name)} {each.estimate:.1%}" for name, each in report.prevalence.items())
    return {
        "schema": SCHEMA,
        "version": f"{report.run}.0.0",
        "changelog": {f"{report.run}.0.0": f"Run {report.run}, finished on {report.finished_at:%Y-%m-%d}"},
        "monai_version": version("monai"),
        "pytorch_version": version("torch").partition("+")[0],
        "numpy_version": version("numpy"),
        "required_packages_version": {name: version(name) for name in [*PACKAGES, *_backbone_library(spec)]},
        "name": f"medssl run {report.run}",
        "task": f"Classify a {kind}",
        "description": (
            f"An ensemble of '{spec.network}' networks, trained on {report.n_labelled:,} {labelled} cases. Its "
            f"probabilities are corrected for which cases were {labelled}, and calibrated to this prevalence: {rates}."
        ),
        "authors": f"Exported by medssl {version('medssl')}",
        "copyright": "The owners of the project that it was trained in",
        "intended_use": "Research. It is not a medical device.",
        "network_data_format": {"inputs": {"image": image}, "outputs": {"pred": pred}},
    }


def readme(described: dict[str, Any], spec: NetworkSpec, kind: str) -> str:
    """Return the bundle's README, from its metadata."""
    inputs = (
        f"NIfTI files in Hounsfield units. The model sees {FIELD_MM:g} mm around the finding, which must be in the\n"
        "middle of the file unless `cases.csv` gives its `x_mm`, `y_mm` and `z_mm` (LPS)."
        if kind.startswith("CT")
        else "8-bit pictures or NIfTI files."
    )
    monai = f'"monai[{",".join(PACKAGES)},fire]"'
    # MONAI sets no upper bound of its own, and cannot always be imported with the newest torch.
    torch = f'"torch<={described["pytorch_version"]}"'
    return f"""# {described["name"]}

{described["description"]} {described["intended_use"]}

```sh
pip install {" ".join([monai, torch, *_backbone_library(spec)])}
python -m monai.bundle run --config_file configs/inference.json --dataset_dir IMAGES --output_dir OUT
```

It needs Python 3.11 or newer. Run it in this folder, or add `--bundle_root`. It writes `OUT/predictions.csv`.

`IMAGES` is a folder of {inputs}
If it has a `cases.csv` with `case_id` and `path`, as `medssl export --crops` writes, those cases are scored.

In your own code, `preprocessing` takes `{{"image": path}}`, with an optional `"point_mm"`, and `network_def` takes a
batch of its results. The output is already probabilities, in the order of `channel_def` in `configs/metadata.json`.
"""


def _backbone_library(spec: NetworkSpec) -> list[str]:
    """Return the library that builds the network, if that is not MONAI or medssl."""
    return [spec.network.partition(":")[0]] if spec.network.startswith(BACKBONES) else []
