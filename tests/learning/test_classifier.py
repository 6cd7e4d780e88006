import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

from medssl import MedsslError, MNARClassifier
from support.pools import discs

IMAGES, POOL, TRUTH = discs()


def test_it_follows_scikit_learns_conventions_with_named_classes():
    names = ["small", "wide"]
    model = clone(MNARClassifier(steps=20, rates=pd.Series({"wide": (0.4, 0.6)})))
    with pytest.raises(NotFittedError):
        model.predict(IMAGES[:, 0])
    assert model.fit(IMAGES[:, 0], [names[k] if k >= 0 else -1 for k in POOL.labels], POOL.patients) is model
    assert model.classes_.tolist() == names
    assert model.score(IMAGES[:, 0], np.array(names)[TRUTH]) > 0.95
    assert model.oof_proba_.mean(0) == pytest.approx(model.prevalence_, abs=1e-4)
    assert model.prevalence_[1] == pytest.approx(TRUTH.mean(), abs=0.04)
    assert model.mechanism_.informative_p < 0.01
    with pytest.raises(MedsslError, match=r"must have shape \(24, 24\)"):
        model.predict(IMAGES[:, 0, 1:])


@pytest.mark.heavy
def test_large_colour_pictures_are_learnt():
    colours = np.array([[200, 40, 40], [40, 40, 200]], np.uint8)[TRUTH]
    pictures = colours[:, None, None] + np.random.default_rng(0).integers(9, size=(160, 100, 100, 3), dtype=np.uint8)
    model = MNARClassifier("ipw", steps=20).fit(pictures, POOL.labels)
    assert model.predict(pictures).tolist() == TRUTH.tolist()
    assert model.score(pictures, POOL.labels) == 1


def test_copies_of_an_image_share_a_fold_and_count_as_one_patient():
    once = MNARClassifier(steps=5).fit(IMAGES, POOL.labels)
    copied = MNARClassifier(steps=5).fit(np.tile(IMAGES, (4, 1, 1, 1)), np.tile(POOL.labels, 4), np.arange(640))
    assert np.allclose(copied.oof_proba_[:160], copied.oof_proba_[480:], atol=1e-4)
    assert np.ptp(copied.phi_interval_[1]) > 0.8 * np.ptp(once.phi_interval_[1])


def test_a_new_image_unlike_any_in_training_is_marked_as_extrapolated():
    model = MNARClassifier(steps=5).fit(IMAGES, POOL.labels)
    noisy = IMAGES + np.random.default_rng(0).normal(60, 300, IMAGES.shape)
    assert not model.extrapolated_.any()
    assert model.is_extrapolated(IMAGES).mean() <= 0.01
    assert model.is_extrapolated(noisy).all()


@pytest.mark.parametrize(
    ("images", "y", "options", "message"),
    [
        (IMAGES.reshape(160, -1), TRUTH, {}, "must be numbers of shape"),
        (IMAGES, TRUTH[1:], {}, "there are 160 images"),
        (IMAGES * np.nan, TRUTH, {}, "Image 0 holds a value that is not finite"),
        (IMAGES, TRUTH * np.nan, {}, "Mark an unlabelled case with -1"),
        (IMAGES, POOL.labels.astype(np.uint8), {}, "255 in an unsigned type"),
        (IMAGES, np.where(TRUTH, "a", ""), {}, "empty values"),
        (IMAGES, TRUTH - 1, {}, "needs at least two"),
        (IMAGES, TRUTH, {"method": "magic"}, "There is no method 'magic'"),
        (IMAGES, TRUTH, {"phi": "rates"}, "needs population rates"),
        (IMAGES, POOL.labels, {"rates": [0.99, 0.01]}, "lowest feasible rate"),
        (IMAGES, TRUTH, {"network": "rays", "hounsfield": False}, "reads CT"),
    ],
)
def test_bad_input_is_named(images, y, options, message):
    with pytest.raises(MedsslError, match=message):
        MNARClassifier(**options).fit(images, y)


@pytest.mark.processes
@pytest.mark.parametrize(
    "code",
    ["import medssl.cli", "import app, medssl.ui.panels.run_form, medssl.ui.viewer", "medssl.estimate_mechanism"],
)
def test_the_command_line_the_app_and_the_statistics_do_not_load_torch(code):
    check = f"import sys, medssl; {code}; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
