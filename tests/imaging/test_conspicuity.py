"""The quick look at whether something lies at a point in the lung."""

import numpy as np
import pytest

from medssl.imaging.conspicuity import stands_out
from medssl.imaging.crop import Crop

Y, X = np.mgrid[-30:31, -30:31]
BALL = np.hypot(X, Y) < 4


@pytest.mark.parametrize(
    ("dense", "hu", "expected"),
    [
        pytest.param(BALL, 30, True, id="solid nodule"),
        pytest.param(BALL, -550, True, id="ground glass"),
        pytest.param(BALL | (X > 3), 30, True, id="nodule on the pleura"),
        pytest.param(BALL, -850, False, id="clear lung"),
        pytest.param(X > -2, 30, False, id="chest wall"),
        pytest.param(X > -99, 30, False, id="soft tissue"),
    ],
)
def test_only_what_is_denser_than_lung_on_most_sides_stands_out(dense, hu, expected):
    values = np.where(dense, hu, -850) + np.random.default_rng(0).normal(0, 40, dense.shape)
    assert stands_out(Crop.plain(values.astype(np.int16)[None, ..., None])) is expected
