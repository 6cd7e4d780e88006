"""Runs inside an exported bundle: the importer's readers put each file on the model's grid, and it is scored."""

import csv
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from monai.transforms import Transform
from numpy.typing import ArrayLike

from medssl.errors import MedsslError, about
from medssl.imaging.crop import CUBE, SQUARE, Crop
from medssl.imaging.files import Files, entry_at
from medssl.imaging.grid import network_grids
from medssl.imaging.nifti import read_nifti, read_nifti_picture
from medssl.imaging.pictures import decode_picture, scaled_picture
from medssl.imaging.suffixes import NIFTI, PICTURES
from medssl.tables.formulas import escape_formula, unescape_formula

POINT_COLUMNS = ("x_mm", "y_mm", "z_mm")


def list_cases(folder: str) -> list[dict[str, Any]]:
    """Return the rows of the folder's `cases.csv` or, without one, its image files.

    Errors give a case's "place", since its id or its file's name may identify the patient.
    """
    root = Path(folder)
    if (root / "cases.csv").is_file():
        with (root / "cases.csv").open(newline="", encoding="utf-8-sig") as file:
            rows = enumerate(csv.DictReader(file, restval=""), start=2)
            cases = [_case_in(row, root, f"Row {number} of cases.csv") for number, row in rows]
    else:
        paths = (path for path in sorted(root.iterdir()) if path.name.lower().endswith(NIFTI + PICTURES))
        cases = [
            {"case_id": path.name, "image": str(path), "place": f"Image {number}, in the order of their names,"}
            for number, path in enumerate(paths, start=1)
        ]
    if not cases:
        raise MedsslError("The folder has no cases. Give one of NIfTI files or pictures, or with a cases.csv.")
    return cases


def _case_in(row: dict[str, str], root: Path, place: str) -> dict[str, Any]:
    with about(place):
        if not (row.get("case_id") and row.get("path")):
            raise MedsslError("it needs a case_id and a path")
        if (row.get("coordinates") or "LPS").upper() != "LPS":
            raise MedsslError("a bundle reads points only in LPS millimetres")
        path = root / unescape_formula(row["path"])
        case: dict[str, Any] = {"case_id": unescape_formula(row["case_id"]), "image": str(path), "place": place}
        if any(point := [row.get(column, "") for column in POINT_COLUMNS]):
            try:
                case["point_mm"] = np.asarray_chkfinite(point, float).tolist()
            except ValueError:
                raise MedsslError("x_mm, y_mm and z_mm must be three numbers, or all be empty") from None
        return case


@dataclass
class LoadGrid(Transform):
    """This transform replaces the path under "image" with its grid. Any "point_mm" is the finding's place in LPS."""

    kind: str
    side: int

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        data = dict(data)
        # Cases with a point and cases without one could not share a batch.
        point_mm = data.pop("point_mm", None)
        entry = entry_at(data["image"])
        with about(data.get("place", "The image")), Files() as files, files.open(entry) as file:
            is_nifti = entry.name.lower().endswith(NIFTI)
            if is_nifti and self.kind.startswith("CT"):
                crop = self._ct(file, point_mm)
            else:
                values = read_nifti_picture(file) if is_nifti else decode_picture(file.read())
                # A deeper picture is scaled by the brightest of a whole project, which a bundle does not know.
                if values.dtype != np.uint8:
                    raise MedsslError("the picture has more than 8 bits. Save it as 8-bit grey or RGB")
                crop = scaled_picture(values, 1, self.kind)
            if crop.kind != self.kind:
                raise MedsslError(f"it is a {crop.kind}, but this model reads a {self.kind}")
        return data | {"image": torch.from_numpy(network_grids([crop], 1, self.side)[0]).float()}

    def _ct(self, file: IO[bytes], point_mm: ArrayLike | None) -> Crop:
        volume = read_nifti(file)
        if point_mm is None:
            return volume.uncut()
        if not volume.placed:
            raise MedsslError("the file does not say how it lies in the patient, so its point cannot be found")
        return volume.crop(np.asarray(point_mm, float), CUBE if self.kind == "CT volume" else SQUARE)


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
        for batch in self.loader:
            found = self.postprocessing({"pred": self.inferer(batch["image"], self.network)})["pred"]
            rows += [[case_id, *p] for case_id, p in zip(batch["case_id"], found.tolist(), strict=True)]
        Path(self.output_dir).mkdir(parents=True, exist_ok=True)
        with Path(self.output_dir, "predictions.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(map(escape_formula, row) for row in rows)
