"""The geometry of a measurement, on outlines whose shape is known exactly."""

import numpy as np
import pytest
import scipy
from hypothesis import given
from hypothesis import strategies as st

from medssl.imaging.crop import Crop
from medssl.imaging.measurement import measure

SPACING_MM = (0.6, 0.8, 1.5)
SHAPE = (21, 45, 61)
CENTRE = np.array([33.3, 20.6, 9.0])


def ellipsoid(radii_mm, angle=0.0, centre=CENTRE):
    """Return a probability that falls through one half at the surface of an ellipsoid, turned in the axial plane."""
    z, y, x = (np.indices(SHAPE) - centre[::-1, None, None, None]) * np.reshape(SPACING_MM[::-1], (3, 1, 1, 1))
    along = x * np.cos(angle) + y * np.sin(angle)
    across = y * np.cos(angle) - x * np.sin(angle)
    distance = np.sqrt((along / radii_mm[0]) ** 2 + (across / radii_mm[1]) ** 2 + (z / radii_mm[2]) ** 2)
    return np.clip(0.5 + (1 - distance) * radii_mm[1] / 1.6, 0, 1)


def image_of(probability):
    """Return HU that have a quarter of their contrast, and so their visible edge, where the outline is."""
    return -850 + 890 * probability**2


def measured(probability, hu=None, **judged):
    crop = Crop.plain((image_of(probability) if hu is None else hu).astype(np.int16)[..., None], SPACING_MM)
    return measure(crop, probability, np.zeros(3, int), **{"nodule_probability": 1, "agreement": 1, **judged})


@given(st.floats(0, np.pi), st.floats(3, 7), st.floats(1.3, 1.8))
def test_an_ellipsoid_has_its_own_axes_and_volume(angle, short_radius, elongation):
    radii = (short_radius * elongation, short_radius, 6)
    found = measured(ellipsoid(radii, angle))
    assert found.long_axis_mm == pytest.approx(2 * radii[0], abs=0.25)
    assert found.short_axis_mm == pytest.approx(2 * radii[1], abs=0.3)
    assert found.volume_mm3 == pytest.approx(4 / 3 * np.pi * np.prod(radii), rel=0.05)
    assert found.centre == pytest.approx(CENTRE, abs=0.2)
    assert found.doubt is None

    long, short = (np.diff(ends, axis=0)[0] * SPACING_MM for ends in (found.long_axis, found.short_axis))
    assert np.linalg.norm(long) == pytest.approx(found.long_axis_mm)
    assert long @ short == pytest.approx(0, abs=1e-6)
    assert found.long_axis.mean(axis=0) == pytest.approx(CENTRE, abs=1)
    assert found.short_axis[:, 2].tolist() == [CENTRE[2]] * 2


def test_the_part_of_the_crop_that_was_seen_keeps_its_place():
    probability = ellipsoid((6, 4, 5))
    whole = measured(probability)
    crop = Crop.plain(image_of(probability).astype(np.int16)[..., None], SPACING_MM)
    part = measure(crop, probability[2:, 5:, 9:], np.array([2, 5, 9]), nodule_probability=1, agreement=1)
    assert np.array_equal(part.whole_mask(SHAPE), probability >= 0.5)
    assert part.long_axis == pytest.approx(whole.long_axis)
    assert part.mean_hu == whole.mean_hu


def test_the_axes_follow_the_image_where_the_outline_is_vague():
    vague = scipy.ndimage.gaussian_filter(ellipsoid((9, 9, 9)), 2.5 / np.array(SPACING_MM[::-1]))
    smaller, larger = (measured(vague, image_of(ellipsoid((radius,) * 3))) for radius in (8, 10))
    assert smaller.mean_diameter_mm == pytest.approx(16, abs=0.5)
    assert larger.mean_diameter_mm == pytest.approx(20, abs=0.5)


def test_a_separate_speck_is_no_part_of_the_nodule():
    nodule = ellipsoid((5, 5, 5))
    found = measured(np.maximum(nodule, ellipsoid((2, 2, 2), centre=np.array([8, 8, 9.0]))))
    assert found.long_axis_mm == pytest.approx(10, abs=0.3)
    assert np.array_equal(found.whole_mask(SHAPE), nodule >= 0.5)


@pytest.mark.parametrize(
    ("core_hu", "rest_hu", "solid", "calcified"),
    [(40, 40, 1, 0), (-600, -600, 0, 0), (40, -600, 0.25, 0), (700, 40, 1, 0.25)],
    ids=["solid", "ground glass", "part-solid", "central calcium"],
)
def test_fractions_leave_out_the_rim_that_is_partly_lung(core_hu, rest_hu, solid, calcified):
    probability = ellipsoid((10, 10, 10))
    hu = np.select([ellipsoid((5, 5, 5)) >= 0.5, ellipsoid((9, 9, 9)) >= 0.5], [core_hu, rest_hu], -700)
    found = measured(probability, hu)
    assert found.core_hu == pytest.approx(0.25 * core_hu + 0.75 * rest_hu, abs=20)
    assert found.solid_fraction == pytest.approx(solid, abs=0.03)
    assert found.calcified_fraction == pytest.approx(calcified, abs=0.03)


def test_a_single_slice_has_axes_but_no_volume():
    found = measured(ellipsoid((6, 4, 5))[9:10])
    assert found.mean_diameter_mm == pytest.approx(10, abs=0.3)
    assert found.volume_mm3 is None
    assert found.doubt is None


@pytest.mark.parametrize(
    ("probability", "judged", "doubt"),
    [
        (ellipsoid((5, 5, 5)), {"nodule_probability": 0.1}, "no_nodule"),
        (ellipsoid((5, 5, 5)), {"agreement": 0.5}, "unstable"),
        (0.2 * ellipsoid((5, 5, 5)), {}, "unstable"),
        (ellipsoid((5, 5, 20)), {}, "cut_off"),
        (np.zeros(SHAPE), {}, "cut_off"),
    ],
)
def test_a_doubtful_outline_is_measured_and_says_why(probability, judged, doubt):
    found = measured(probability, **judged)
    assert found.doubt == doubt
    assert 0 < found.short_axis_mm <= found.long_axis_mm + 0.1
