import numpy as np
import pytest
import torch
from PIL import Image

from medssl import MedsslError
from medssl.imaging.crop import Crop
from medssl.imaging.grid import network_grids
from medssl.store.cases import in_use
from medssl.workflows.cases.crops import load_crops
from medssl.workflows.export.bundle.inference import LoadGrid
from medssl.workflows.importing import case_import
from support import bundles
from support.commands import ARRAYS, CLASSES, SAMPLES, medssl, rows_of


@pytest.mark.filterwarnings("ignore:`torch.jit:DeprecationWarning")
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
    with pytest.raises(torch.jit.Error, match="not on the model's grid"):
        torch.jit.load(tmp_path / "bundle" / "models" / "model.ts")(torch.zeros(1, 1, 71, 71))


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
