"""The shipped segmenters, on nodules that the phantoms of their training do not include, and on real ones."""

from dataclasses import replace

import numpy as np
import pytest
import scipy

from medssl.imaging.crop import Crop
from medssl.learning.measurement.features import FIELD_MM, diameters_of
from medssl.workflows.benchmark.datasets import load_dataset
from medssl.workflows.cases.outlining import features_of_crops, measure_crops

THIN = (0.7, 0.7, 1.0)


def ball(diameter_mm, spacing_mm=THIN, *, hu=30, off_mm=(0, 0, 0), volume=True):
    """Return a blurred, noisy ball in lung, whose centre lies `off_mm`, as (x, y, z), from the crop's point."""
    shape = np.ceil(60 / np.array(spacing_mm[::-1])).astype(int) | 1
    middle = (shape - 1) / 2 + np.divide(off_mm, spacing_mm)[::-1]
    distance = np.linalg.norm((np.moveaxis(np.indices(shape), 0, -1) - middle) * spacing_mm[::-1], axis=-1)
    image = -850 + (hu + 850) * scipy.special.ndtr((diameter_mm / 2 - distance) / 0.6)
    image += np.random.default_rng(0).normal(0, 20, shape)
    slices = slice(None) if volume else slice(shape[0] // 2, shape[0] // 2 + 1)
    return Crop.plain(image[slices, ..., None].astype(np.int16), spacing_mm)


@pytest.mark.parametrize("volume", [True, False], ids=["volume", "slice"])
def test_balls_of_any_size_and_spacing_are_measured_to_a_tenth_and_a_millimetre(volume):
    cases = [(5, THIN), (8, (0.55, 0.55, 0.6)), (12, (0.9, 0.9, 2.5)), (20, THIN), (28, (0.6, 0.8, 2.0))]
    crops = [ball(diameter, spacing, volume=volume) for diameter, spacing in cases]
    for (diameter, _), found in zip(cases, measure_crops(crops), strict=True):
        assert found.mean_diameter_mm == pytest.approx(diameter, abs=1 + 0.05 * diameter)
        assert found.solid_fraction > 0.9
        assert found.doubt is None
    assert diameters_of(features_of_crops(crops)) == pytest.approx([each for each, _ in cases], rel=0.2)


def test_a_point_off_the_middle_finds_the_same_nodule_and_its_centre():
    off_mm = np.array([3.0, -2.0, 1.5])
    crop = ball(14, off_mm=off_mm)
    centred, found = measure_crops([ball(14), crop])
    assert (found.centre - crop.centre) * crop.spacing_mm == pytest.approx(off_mm, abs=0.5)
    assert found.volume_mm3 == pytest.approx(centred.volume_mm3, rel=0.1)
    assert features_of_crops([crop])[0, :3] * FIELD_MM / 2 == pytest.approx(off_mm, abs=1)


def test_ground_glass_and_calcium_are_told_from_soft_tissue():
    faint, calcified = measure_crops([ball(12, hu=-600), ball(8, hu=900)])
    assert faint.mean_diameter_mm == pytest.approx(12, abs=2)
    assert faint.solid_fraction == 0
    assert calcified.calcified_fraction > 0.9


@pytest.mark.parametrize("hu", [-850, 40, -1000], ids=["lung", "soft tissue", "air"])
@pytest.mark.parametrize("volume", [True, False], ids=["volume", "slice"])
def test_a_point_on_nothing_is_flagged(hu, volume):
    lung = ball(10, hu=-850, volume=volume)
    (found,) = measure_crops([replace(lung, voxels=lung.voxels + np.int16(hu + 850))])
    assert found.doubt == "no_nodule"


@pytest.mark.parametrize("shape", [(1, 4, 4, 1), (2, 4, 4, 1), (3, 200, 200, 1)])
def test_a_flat_or_tiny_crop_with_its_point_in_a_corner_still_gets_finite_numbers(shape):
    crop = replace(Crop.plain(np.full(shape, -1024, np.int16), (0.5, 0.5, 20)), centre=np.zeros(3))
    (found,) = measure_crops([crop])
    assert found.doubt
    assert np.isfinite([found.long_axis_mm, found.short_axis_mm, found.mean_hu, found.solid_fraction]).all()
    assert np.isfinite(features_of_crops([crop])).all()


def test_a_measurement_does_not_depend_on_the_other_crops_of_its_batch():
    narrow = ball(14)
    narrow = replace(narrow, voxels=narrow.voxels[:, :-9, :-5])
    crops = [ball(20, (0.9, 0.9, 2.5)), narrow, ball(9), replace(ball(6), affine=np.diag([0.5, 0.6, 1.5, 1]))]
    for crop, among in zip(crops, measure_crops(crops), strict=True):
        (alone,) = measure_crops([crop])
        assert among.long_axis == pytest.approx(alone.long_axis, abs=1e-3)
        assert np.array_equal(among.mask, alone.mask)


def test_real_nodules_are_outlined_as_radiologists_outline_them(real_data):
    crops = load_dataset(real_data / "cubes").crops[::8]
    masks = np.load(real_data / "cubes" / "masks.npz")["masks"][::8]
    ours = np.array([each.whole_mask(masks.shape[1:]) for each in measure_crops(crops)])
    volumes = [each.sum(axis=(1, 2, 3)) for each in (ours, masks)]
    assert np.mean(2 * (ours & masks).sum(axis=(1, 2, 3)) / sum(volumes)) > 0.68
    assert np.corrcoef(np.log1p(volumes))[0, 1] > 0.88
