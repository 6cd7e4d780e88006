import hashlib
from itertools import islice

import numpy as np
import pytest
import torch

from medssl.learning.ensemble import Ensemble
from medssl.learning.measurement import fovea
from medssl.learning.measurement.features import FeatureExtractor, features_of
from medssl.learning.measurement.segmenter import WEIGHTS_FOLDER, Segmenter, pretrained, weights_name
from medssl.learning.networks.spec import NetworkSpec
from medssl.learning.saliency import saliency
from pretraining import training
from pretraining.examples import examples
from support.monai_scoring import MonaiScorer, monai_segmenter
from support.pools import discs

# Saved models and stored features rest on these very weights. New ones need a migration.
DIGESTS = {2: "3d00aea5ca53a52e", 3: "8a705843e14a9b8c"}


def test_the_shipped_weights_are_those_that_saved_models_were_trained_on_and_are_small():
    contents = {dims: (WEIGHTS_FOLDER / weights_name(dims)).read_bytes() for dims in DIGESTS}
    assert {dims: hashlib.sha256(content).hexdigest()[:16] for dims, content in contents.items()} == DIGESTS
    assert sum(map(len, contents.values())) < 5e6


@pytest.mark.parametrize("dims", [2, 3])
def test_the_fovea_samples_each_axis_at_its_own_spacing(dims):
    spacing_mm = torch.tensor([2.0, 0.9, 0.7][-dims:])
    centre = torch.tensor([[20.0, 41.3, 50.6][-dims:]])
    indices = torch.tensor(np.indices((41, 81, 101)[-dims:]), dtype=torch.float32)
    for axis, ramp in enumerate(indices):
        seen = fovea.foveate((ramp[None] - centre[0, axis]) * spacing_mm[axis], spacing_mm, centre)[0]
        assert seen == pytest.approx(fovea.points_mm(dims)[..., axis], abs=0.2)
    assert fovea.index_of(fovea.offsets_mm(dims), dims) == pytest.approx(torch.arange(fovea.SIDE[dims]), abs=1e-4)


@pytest.mark.parametrize("dims", [2, 3])
def test_the_folded_segmenter_equals_the_monai_network_that_was_trained(dims):
    hu = 500 * torch.randn(2, *[fovea.SIDE[dims]] * dims, generator=torch.Generator().manual_seed(0)) - 400
    with torch.no_grad():
        torch.testing.assert_close(pretrained(dims)(hu), monai_segmenter(dims)(hu), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("dims", [2, 3])
def test_an_ensemble_gives_the_mean_of_its_networks_own_logits(dims):
    images = discs(5, dims=dims)[0]
    spec = NetworkSpec.of(images, "measured", n_classes=3, hounsfield=True)
    ensemble = Ensemble(spec, [spec.build_seeded(seed) for seed in range(2)])
    generator = torch.Generator().manual_seed(0)
    # New batch norms and trait weights do next to nothing, and so would hide a fault.
    for network in ensemble.networks:
        for tensor in filter(torch.is_floating_point, network.state_dict().values()):
            tensor += 0.1 * torch.rand(tensor.shape, generator=generator)
    expected = MonaiScorer(ensemble).logits_of_grids(images[:, 0])
    assert ensemble.logits(torch.from_numpy(images)) == pytest.approx(expected, rel=1e-4, abs=1e-4)


def test_loading_the_segmenter_leaves_the_random_generator_alone():
    pretrained.cache_clear()
    before = torch.get_rng_state()
    pretrained(2)
    assert torch.get_rng_state().equal(before)


def test_a_saliency_map_changes_no_later_measurement_or_prediction():
    images = discs(6)[0]
    spec = NetworkSpec.of(images, "measured", n_classes=2, hounsfield=True)
    ensemble = Ensemble(spec, [spec.build()])
    grids = torch.from_numpy(images)
    features = features_of(images)
    logits = ensemble.logits(grids)
    assert np.isfinite(saliency(ensemble, grids[0], 1)).all()
    FeatureExtractor(2).train()
    assert np.array_equal(features_of(images), features)
    assert np.array_equal(ensemble.logits(grids), logits)


@pytest.mark.heavy
def test_one_seed_gives_the_same_weights_and_another_does_not(monkeypatch):
    monkeypatch.setattr(training, "NEW_PER_STEP", 1)
    monkeypatch.setattr(training, "BATCH", {2: 2, 3: 2})

    def trained(seed):
        torch.manual_seed(0)
        networks = {dims: Segmenter(dims) for dims in (2, 3)}
        list(islice(training.train(networks, 100, seed), 2))
        return torch.cat([network.outline.weight for network in networks.values()])

    first = trained(0)
    assert first.equal(trained(0))
    assert not first.equal(trained(1))


@pytest.mark.heavy
def test_the_shipped_weights_fit_new_phantoms_of_todays_generator():
    stream = list(islice(examples(np.random.default_rng(1)), 200))
    for dims in (2, 3):
        batch = [each for each in stream if each.hu.ndim == dims]
        assert training.batch_loss(pretrained(dims), batch) < 0.6 * training.batch_loss(Segmenter(dims).eval(), batch)
