import json
import sys

import nibabel
import numpy as np
import pytest
import torch
from PIL import Image

from medssl import MedsslError
from medssl.imaging.crop import Crop
from medssl.imaging.grid import network_grids
from medssl.store.cases import in_use
from medssl.workflows.cases.crops import load_crops
from medssl.workflows.export.bundle.copying import SOURCE
from medssl.workflows.export.bundle.inference import LoadGrid, list_cases
from medssl.workflows.importing import case_import
from support import bundles
from support.commands import ARRAYS, CLASSES, SAMPLES, medssl, rows_of


@pytest.mark.heavy
def test_monai_alone_gives_the_probabilities_of_medssl(trained, tmp_path):
    medssl("export", trained.folder, "--bundle", tmp_path / "bundle", "--crops", tmp_path / "crops")
    medssl(
        "predict", trained.folder, ARRAYS / "cases.csv", "--images", ARRAYS / "images.npz", "--out", tmp_path / "p.csv"
    )
    own = rows_of(tmp_path / "p.csv")
    others = {
        "3D": ("CT volume", "measured"),
        "colour": ("colour picture", "cnn"),
        "backbone": ("grey picture", "torchvision:resnet18"),
    }
    expected = [bundles.prepare(tmp_path / name, *pair) for name, pair in others.items()]
    folders = [tmp_path, *(tmp_path / name for name in others)]
    real, *found = bundles.score_alone([(each / "bundle", each / "crops") for each in folders])

    assert [row["case_id"] for row in real] == [row["case_id"] for row in own]
    for column in (f"p_{name}" for name in CLASSES):
        assert [float(row[column]) for row in real] == pytest.approx([float(row[column]) for row in own], abs=1e-4)
    for rows, probabilities in zip(found, expected, strict=True):
        assert list(rows[0]) == ["case_id", "p_benign", "p_$malignant", "p_excluded"]
        assert np.ptp(probabilities[:, 0]) > 0.2
        assert np.array([list(row.values())[1:] for row in rows], float) == pytest.approx(probabilities, abs=1e-3)


def test_a_bundle_runs_its_own_unchanged_copies_beside_an_imported_medssl(trained, tmp_path):
    root = tmp_path / "bundle"
    medssl("export", trained.folder, "--bundle", root)
    (package,) = (root / "scripts").iterdir()
    copies = [path for path in package.glob("*/**/*.py") if path.stat().st_size]
    assert package / "imaging" / "nifti.py" in copies
    assert all(path.read_bytes() == (SOURCE / path.relative_to(package)).read_bytes() for path in copies)
    assert "nibabel" in json.loads((root / "configs" / "metadata.json").read_text())["required_packages_version"]

    bundle = bundles.workflow_of(root)
    assert bundle.network_def(torch.zeros(2, 1, 64, 64)).sum(dim=1).tolist() == pytest.approx([1, 1])
    with pytest.raises(ValueError, match="not on the model's grid") as refusal:
        bundle.network_def(torch.zeros(1, 1, 71, 71))
    assert refusal.type.__module__ == f"{package.name}.errors"
    assert sys.modules["medssl.errors"].MedsslError is MedsslError


def test_a_bundle_reads_files_as_an_import_does(empty, tmp_path):
    case_import.import_cases(empty, SAMPLES / "nifti" / "cases.csv")
    with empty.database.reading() as connection:
        grids = network_grids(load_crops(empty, in_use(connection)), 3)
    for row, grid in zip(rows_of(SAMPLES / "nifti" / "cases.csv"), grids, strict=True):
        found = LoadGrid("CT volume", 40)({"image": SAMPLES / "nifti" / row["path"]})["image"]
        assert found.numpy() == pytest.approx(grid, abs=1)

    pixels = np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8)
    Image.fromarray(pixels).save(tmp_path / "picture.png")
    found = LoadGrid("colour picture", 30)({"image": tmp_path / "picture.png"})["image"]
    assert np.array_equal(found, network_grids([Crop.plain(pixels[None])], 1)[0])
    with pytest.raises(MedsslError, match="is a colour picture, but this model reads a CT slice"):
        LoadGrid("CT slice", 64)({"image": tmp_path / "picture.png"})
    Image.fromarray(pixels[..., 0].astype(np.uint16)).save(tmp_path / "deep.png")
    with pytest.raises(MedsslError, match="more than 8 bits"):
        LoadGrid("grey picture", 30)({"image": tmp_path / "deep.png"})


def test_a_bundle_refuses_a_nifti_file_that_it_could_misread(tmp_path):
    values = np.random.default_rng(0).integers(-1000, 100, (20, 20, 20)).astype(np.int16)
    image = nibabel.Nifti1Image(values, np.eye(4))
    image.to_filename(tmp_path / "sound.nii")
    (tmp_path / "cut.nii").write_bytes((tmp_path / "sound.nii").read_bytes()[:-100])
    nibabel.Nifti1Image(values, None).to_filename(tmp_path / "unplaced.nii")
    image.set_qform(np.diag([-1, 1, 1, 1]), code=1)
    image.to_filename(tmp_path / "two places.nii")

    def grid(name, kind="CT volume"):
        return LoadGrid(kind, 40)({"image": tmp_path / name, "point_mm": [-9, -9, 9], "place": "Row 2"})["image"]

    assert grid("sound.nii").shape == (1, 40, 40, 40)
    causes = {"cut": "is damaged", "unplaced": "does not say how it lies", "two places": "disagree", "gone": "exist"}
    for name, cause in causes.items():
        with pytest.raises(MedsslError, match=f"^Row 2 cannot be used: .*{cause}"):
            grid(f"{name}.nii")
    with pytest.raises(MedsslError, match="whole values from 0 to 255"):
        grid("sound.nii", "grey volume")


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("case_id,path", "has no cases"),
        ("case_id,file\na,a.nii", "Row 2 of cases.csv cannot be used: it needs a case_id and a path"),
        ("case_id,path,x_mm,y_mm,z_mm\na,a.nii\nb,b.nii,,2,3", "Row 3 .* three numbers"),
        ("case_id,path,x_mm,y_mm,z_mm\na,a.nii,nan,2,3", "Row 2 .* three numbers"),
        ("case_id,path,x_mm,y_mm,z_mm,coordinates\na,a.nii,1,2,3,RAS", "only in LPS"),
    ],
)
def test_a_bundle_refuses_a_table_that_it_could_misread(tmp_path, table, cause):
    (tmp_path / "cases.csv").write_text(table)
    with pytest.raises(MedsslError, match=cause):
        list_cases(tmp_path)
