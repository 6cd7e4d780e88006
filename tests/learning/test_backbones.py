import subprocess
import sys
from pathlib import Path
from urllib.error import URLError

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from torchvision import models

from medssl import MedsslError, MNARClassifier
from medssl.learning.ensemble import Ensemble
from medssl.learning.networks.spec import NetworkSpec
from medssl.learning.networks.weights import take_fitting
from support.pools import discs

SMALL = "shufflenet_v2_x0_5"


@pytest.fixture(autouse=True)
def _offline(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise URLError("offline")

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "download_url_to_file", refuse)


def spec_for(name, channels=3, n_classes=5):
    return NetworkSpec.of(np.ones((1, channels, 8, 8)), f"torchvision:{name}", n_classes=n_classes, hounsfield=False)


def place_of_download(name):
    folder = Path(torch.hub.get_dir(), "checkpoints")
    folder.mkdir(parents=True)
    return folder / Path(models.get_model_weights(name).DEFAULT.url).name


@pytest.mark.parametrize(
    ("name", "channels"),
    [
        (SMALL, 4),
        ("mnasnet0_5", 1),
        ("squeezenet1_1", 2),
        *(
            pytest.param(name, 3, marks=pytest.mark.heavy)
            for name in ("efficientnet_b0", "googlenet", "inception_v3", "swin_t", "maxvit_t")
        ),
    ],
)
def test_a_backbone_reads_any_channels_repeats_itself_in_training_and_survives_saving(name, channels):
    spec = spec_for(name, channels)
    network = spec.build().train()
    views = torch.rand(2, channels, *spec.points().shape[:-1], generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        assert network(views).equal(network(views))
    model = Ensemble(spec, [network])
    restored = Ensemble.from_arrays(*model.to_arrays(), torch.device("cpu"))
    with torch.no_grad():
        logits = network.eval()(views)
        assert logits.shape == (2, 5)
        assert torch.allclose(restored.networks[0].eval()(views), logits, atol=1e-5)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("from_file", [False, True])
def test_published_weights_give_their_own_features_under_a_new_head(tmp_path, channels, from_file):
    published = models.get_model(SMALL)
    if from_file:
        save_file(published.state_dict(), tmp_path / "w.safetensors")
    else:
        torch.save(published.state_dict(), place_of_download(SMALL))
    weights = str(tmp_path / "w.safetensors") if from_file else None
    network = spec_for(SMALL, channels).build(pretrained=True, weights=weights)
    assert network[-1].fc.out_features == 5
    published.fc = network[-1].fc = torch.nn.Identity()
    pictures = torch.rand(2, channels, 64, 64, generator=torch.Generator().manual_seed(0))
    expected = published(network[1](pictures.expand(-1, 3, -1, -1)))
    assert torch.allclose(network(pictures), expected, atol=1e-2)


@pytest.mark.parametrize("channels", [1, 2])
def test_a_first_layer_for_colour_answers_a_grey_picture_as_before(channels):
    """timm builds its first layer for the picture's own channels, where a file of its weights has three."""
    published, own = (torch.nn.Conv2d(n_channels, 4, 3) for n_channels in (3, channels))
    take_fitting(own, published.state_dict(), source="the file")
    grey = torch.rand(2, 1, 8, 8, generator=torch.Generator().manual_seed(0))
    assert torch.allclose(own(grey.expand(-1, channels, -1, -1)), published(grey.expand(-1, 3, -1, -1)), atol=1e-5)


@pytest.mark.parametrize("left_behind", [None, b"", b"half a download"])
def test_weights_that_cannot_be_had_are_asked_for_as_a_file(left_behind):
    if left_behind is not None:
        place_of_download(SMALL).write_bytes(left_behind)
    with pytest.raises(MedsslError, match=rf"ImageNet weights of '{SMALL}'.*download\.pytorch\.org.*--weights"):
        spec_for(SMALL).build(pretrained=True)


@pytest.mark.parametrize("name", ["nothing", "fcn_resnet50", "r3d_18"])
def test_a_name_that_is_no_classifier_of_pictures_is_refused(name):
    with pytest.raises(MedsslError, match=f"torchvision has no classifier '{name}'"):
        spec_for(name).build()


def test_the_classifier_takes_a_backbone_for_slices_only():
    classifier = MNARClassifier(network=f"torchvision:{SMALL}")
    for dims, message in ((2, "Cannot get the ImageNet weights"), (3, "backbones by name are 2D")):
        images, _, truth = discs(20, dims=dims)
        with pytest.raises(MedsslError, match=message):
            classifier.fit(images, truth)


@pytest.mark.processes
def test_the_list_of_networks_loads_neither_library_of_backbones():
    code = "import sys, medssl.learning.networks.backbones; print({'timm', 'torchvision'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
