from types import SimpleNamespace

import numpy as np
import pytest
from plotly.colors import hex_to_rgb

from medssl.ui.charts.style import SEQUENCE, class_colours, report_colours

SCALE = list("12345")
# The weights of linear red, green and blue in luminance. A protanope sees red as far darker.
VISION = {"normal": (0.2126, 0.7152, 0.0722), "protanope": (0.11, 0.82, 0.07), "deuteranope": (0.29, 0.68, 0.03)}


def luminance(colour, vision="normal"):
    channels = np.array(hex_to_rgb(colour)) / 255
    return np.where(channels <= 0.04045, channels / 12.92, ((channels + 0.055) / 1.055) ** 2.4) @ VISION[vision]


@pytest.mark.parametrize("vision", VISION)
@pytest.mark.parametrize("n_classes", [2, 3, 5, 7])
def test_ordered_classes_darken_along_the_scale(n_classes, vision):
    scale = [str(k) for k in range(n_classes)]
    assert (np.diff([luminance(colour, vision) for colour in class_colours(scale, scale).values()]) < 0).all()


def test_the_scale_shows_on_a_white_and_on_a_dark_page():
    for colour in SEQUENCE:
        assert 1.05 / (luminance(colour) + 0.05) > 2.2
        assert (luminance(colour) + 0.05) / (luminance("#0e1117") + 0.05) > 3


def test_a_result_has_the_colours_that_readers_see():
    def colours(classes, merge=()):
        members = {name: [name] for name in classes} | dict(merge)
        return report_colours(SimpleNamespace(classes=classes, scale=SCALE, members=members))

    assert colours(SCALE[::-1]) == class_colours(SCALE, SCALE)
    merged = colours(["low", "4", "5"], {"low": ["1", "2", "3"]})
    assert merged == {
        "low": SEQUENCE[1],
        "4": SEQUENCE[3],
        "5": SEQUENCE[4],
    }
    apart = ["ends", "2", "3", "4"]
    assert colours(apart, {"ends": ["1", "5"]}) == class_colours(apart)
