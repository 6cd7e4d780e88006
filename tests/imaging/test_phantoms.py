import numpy as np
import pytest
from scipy import ndimage

from medssl.imaging.phantom.anatomy import Tubes, fill_tubes, texture
from medssl.imaging.phantom.nodule import CLASSES, SPACING_MM, Phantom, make_phantom

CENTRE = (16, 32, 32)
VOXEL_MM3 = float(np.prod(SPACING_MM))


@pytest.fixture(scope="module")
def by_class() -> list[list[Phantom]]:
    rng = np.random.default_rng(0)
    return [[make_phantom(label, rng) for _ in range(20)] for label in range(len(CLASSES))]


@pytest.fixture(scope="module")
def crops(by_class: list[list[Phantom]]) -> np.ndarray:
    return np.stack([phantom.voxels for group in by_class for phantom in group])


def test_same_seed_gives_the_same_phantom() -> None:
    first, again, other = (make_phantom(2, np.random.default_rng(seed)) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first.voxels, again.voxels)
    assert first.diameter_mm == again.diameter_mm
    assert not np.array_equal(first.voxels, other.voxels)


def test_crops_hold_plausible_hounsfield_units(crops: np.ndarray) -> None:
    assert crops.shape[1:] == (33, 65, 65)
    assert crops.dtype == np.int16
    assert crops.min() >= -1024
    assert crops.max() < 1600
    parenchyma_hu = [np.median(crop[crop < -600]) for crop in crops]
    assert -950 < min(parenchyma_hu) < max(parenchyma_hu) < -750


def test_nodule_is_at_the_centre(crops: np.ndarray) -> None:
    centre_hu = crops[:, 16, 31:34, 31:34].mean(axis=(1, 2))
    assert centre_hu.min() > -720  # Even ground glass is denser than lung.
    assert np.median(centre_hu) > -50


def test_sizes_order_by_class_yet_overlap(by_class: list[list[Phantom]]) -> None:
    sizes = np.array([[phantom.diameter_mm for phantom in group] for group in by_class])
    np.testing.assert_allclose(np.median(sizes, axis=1), (5.5, 9.5, 16), rtol=0.2)
    assert (sizes.max(axis=1)[:-1] > sizes.min(axis=1)[1:]).all()
    assert 3.5 <= sizes.min() < sizes.max() <= 28


def test_reported_diameter_matches_the_voxels(by_class: list[list[Phantom]]) -> None:
    ratios = []
    for phantom in by_class[1] + by_class[2]:
        # Opening detaches the vessels and spicules.
        parts, _ = ndimage.label(ndimage.binary_opening(phantom.voxels > -400))
        if parts[CENTRE]:
            volume_mm3 = (parts == parts[CENTRE]).sum() * VOXEL_MM3
            ratios.append(np.cbrt(6 * volume_mm3 / np.pi) / phantom.diameter_mm)
    assert np.median(ratios) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_only_the_nodule_depends_on_the_label(seed: int) -> None:
    benign, malignant = (make_phantom(label, np.random.default_rng(seed)) for label in (0, 2))
    changed_mm = (np.argwhere(benign.voxels != malignant.voxels) - CENTRE) * SPACING_MM
    strands_mm = 17  # The furthest that a spicule or a pleural tag reaches, blur included.
    assert 0 < np.linalg.norm(changed_mm, axis=1).max() < malignant.diameter_mm / 2 + strands_mm


@pytest.mark.parametrize("label", [-1, 3])
def test_unknown_label_is_refused(label: int) -> None:
    with pytest.raises(ValueError, match=f"The label is {label}. Use 0, 1 or 2"):
        make_phantom(label, np.random.default_rng(0))


@pytest.mark.parametrize("radius_mm", [0.3, 1.0, 2.0])
def test_a_tube_fills_its_own_volume(radius_mm: float) -> None:
    end, radius = np.array([[4.0, 8.0, 8.0]]), np.array([radius_mm])
    share = fill_tubes(Tubes(-end, end, radius, radius, bow=np.array([[0.1, 0.0, 0.0]])))
    assert share.sum() * VOXEL_MM3 == pytest.approx(np.pi * radius_mm**2 * 24, rel=0.05)


def test_texture_has_unit_variance() -> None:
    assert texture(np.random.default_rng(0), 2.0).std() == pytest.approx(1, abs=0.05)
