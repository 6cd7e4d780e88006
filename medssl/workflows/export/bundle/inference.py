"""Runs inside an exported bundle: MONAI reads the files, and medssl's own functions put them on the model's grid."""

import csv
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.transforms import LoadImage, Transform
from numpy.typing import NDArray
from PIL import Image, ImageOps

from medssl.errors import MedsslError
from medssl.imaging.crop import (
    AXIAL_SLICE,
    CUBE,
    Crop,
    box_around,
    check_has_air,
    check_is_crop,
    check_not_raw,
    to_hounsfield,
)
from medssl.imaging.grid import network_grids
from medssl.tables.formulas import escape_formula

NIFTI = (".nii", ".nii.gz")
PICTURES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")
RAS_TO_LPS = np.diag([-1.0, -1, 1, 1])


def list_cases(folder: str) -> list[dict[str, Any]]:
    """Return the rows of the folder's `cases.csv` or, without one, its image files."""
    root = Path(folder)
    if not (root / "cases.csv").is_file():
        paths = (path for path in sorted(root.iterdir()) if path.name.lower().endswith(NIFTI + PICTURES))
        return [{"case_id": path.name, "image": str(path)} for path in paths]
    with (root / "cases.csv").open(newline="", encoding="utf-8-sig") as file:
        return [
            {"case_id": row["case_id"], "image": str(root / row["path"])}
            | ({"point_mm": [float(row[f"{axis}_mm"]) for axis in "xyz"]} if row.get("x_mm") else {})
            for row in csv.DictReader(file)
        ]


@dataclass
class LoadGrid(Transform):
    """This transform replaces the path under "image" with its grid. Any "point_mm" is the finding's place in LPS."""

    kind: str
    side: int

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        path = Path(data["image"])
        crop = self._nifti(path, data.get("point_mm")) if path.name.lower().endswith(NIFTI) else _picture(path)
        if crop.kind != self.kind:
            raise MedsslError(f"The image is a {crop.kind}, but this model reads a {self.kind}.")
        return data | {"image": torch.from_numpy(network_grids([crop], 1, self.side)[0]).float()}

    def _nifti(self, path: Path, point_mm: Iterable[float] | None) -> Crop:
        image = LoadImage("NibabelReader", image_only=True)(path)
        size = np.array([*image.shape, 1][:3])
        affine = RAS_TO_LPS @ image.affine.numpy()
        values: NDArray = image.numpy().reshape(*size, -1).transpose(2, 1, 0, 3)
        if not self.kind.startswith("CT"):
            if values.min() < 0 or values.max() > 255 or (values % 1).any():
                raise MedsslError("This model reads pictures with whole values from 0 to 255.")
            return Crop.plain(values.astype(np.uint8))
        check_not_raw(values[::2, ::4, ::4])
        if point_mm is None:
            check_is_crop(size, np.linalg.norm(affine[:3, :3], axis=0))
            check_has_air(values)
            return Crop(to_hounsfield(values), affine, (size - 1) / 2).upright()
        centre = np.linalg.solve(affine, [*point_mm, 1])[:3]
        start, stop = box_around(centre, size, affine, CUBE if self.kind == "CT volume" else AXIAL_SLICE)
        return Crop(to_hounsfield(values[tuple(map(slice, start, stop))[::-1]]), affine, centre - start).upright()


def _picture(path: Path) -> Crop:
    with Image.open(path) as picture:
        if picture.mode not in ("L", "RGB"):
            raise MedsslError("Save the picture as 8-bit grey or RGB, with no palette or transparency.")
        return Crop.plain(np.atleast_3d(np.array(ImageOps.exif_transpose(picture)))[None])


@dataclass
class Evaluator:
    """This writes `predictions.csv`. MONAI's own evaluators need Ignite, which MONAI does not install."""

    loader: Iterable[dict[str, Any]]
    network: torch.nn.Module
    inferer: Callable[..., torch.Tensor]
    postprocessing: Callable[[dict[str, Any]], dict[str, Any]]
    bundle_root: str
    output_dir: str

    @torch.no_grad()
    def run(self) -> None:
        """Score every case, and write the table."""
        described = json.loads(Path(self.bundle_root, "configs", "metadata.json").read_text("utf-8"))
        names = described["network_data_format"]["outputs"]["pred"]["channel_def"].values()
        rows = [["case_id", *(f"p_{name}" for name in names)]]
        device = next(self.network.parameters()).device
        for batch in self.loader:
            found = self.postprocessing({"pred": self.inferer(batch["image"].to(device), self.network)})["pred"]
            rows += [[case_id, *p] for case_id, p in zip(batch["case_id"], found.tolist(), strict=True)]
        Path(self.output_dir).mkdir(parents=True, exist_ok=True)
        with Path(self.output_dir, "predictions.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(map(escape_formula, row) for row in rows)
