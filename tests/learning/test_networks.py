import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from medssl import MedsslError
from medssl.learning.augmentation import Strength, fixed_rotations, orthogonal, random_intensity, sample
from medssl.learning.device_data import DeviceData
from medssl.learning.ensemble import Ensemble
from medssl.learning.measurement.features import features_of
from medssl.learning.networks.spec import NetworkSpec
from medssl.learning.objectives import Risk
from medssl.learning.schedule import Schedule, plan
from medssl.learning.seeding import RandomSource
from medssl.learning.settings import RunSettings
from medssl.learning.step import FoldTrainer
from support.pools import discs
from support.skips import BEYOND_CI


def spec_for(network, dims=2, n_classes=2):
    return NetworkSpec.of(discs(4, dims=dims)[0], network, n_classes=n_classes, hounsfield=True)


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("network", "dims"),
    [
        *((name, dims) for name in ("measured", "rays", "cnn", "resnet", "densenet") for dims in (2, 3)),
        ("timm:resnet18", 2),
        ("torchvision:resnet18", 2),
    ],
)
def test_each_network_takes_a_step_and_survives_saving(network, dims):
    if network.startswith("timm"):
        pytest.importorskip("timm")
    images, pool, _ = discs(12, dims=dims)
    spec = spec_for(network, dims)
    features = features_of(images) if spec.uses_features else None
    data = DeviceData.load(images, pool.labels, spec, torch.device("cpu"), np.random.default_rng(0), features=features)
    objective = Risk(RunSettings(), np.ones(2))
    trainer = FoldTrainer(
        spec.build(),
        objective,
        data,
        np.arange(12),
        Schedule(2, 2, 1, 1e-3),
        RandomSource.seeded(0, torch.device("cpu")),
    )
    stem = next(trainer.network.parameters())
    before = stem.clone()
    trainer.step()
    assert not stem.equal(before)
    model = Ensemble(spec, [trainer.network])
    restored = Ensemble.from_arrays(*model.to_arrays(), torch.device("cpu"))
    assert restored.logits(data.images[:1]) == pytest.approx(model.logits(data.images[:1]), abs=1e-5)


def test_weights_from_a_file_are_loaded_apart_from_a_head_for_other_classes(tmp_path):
    source = spec_for("resnet", n_classes=7).build()[-1]
    save_file({name: value.contiguous() for name, value in source.state_dict().items()}, tmp_path / "w.safetensors")
    loaded = spec_for("resnet").build(weights=str(tmp_path / "w.safetensors"))[-1]
    assert loaded.conv1.weight.equal(source.conv1.weight)
    with pytest.raises(MedsslError, match="Choose the network that the file was saved from"):
        spec_for("cnn").build(weights=str(tmp_path / "w.safetensors"))
    with pytest.raises(MedsslError, match="Cannot read the weights 'absent'"):
        spec_for("cnn").build(weights="absent")


@pytest.mark.heavy
def test_a_backbone_by_name_has_its_published_weights():
    pytest.importorskip("timm")
    hub = pytest.importorskip("huggingface_hub")
    try:
        hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    except hub.errors.LocalEntryNotFoundError:
        pytest.skip(f"{BEYOND_CI}the model hub cannot be reached")
    spec = spec_for("timm:resnet18.a1_in1k")
    first, second = (spec.build(pretrained=True)[-1].conv1.weight for _ in range(2))
    assert first.equal(second)
    assert not first.equal(spec.build()[-1].conv1.weight)


def test_an_unknown_backbone_is_named():
    pytest.importorskip("timm")
    with pytest.raises(MedsslError, match="timm has no model 'nothing'"):
        spec_for("timm:nothing").build()


@pytest.mark.parametrize("dims", [2, 3])
def test_rotations_keep_lengths_and_include_mirrorings(dims):
    random = orthogonal(torch.randn(50, dims, dims, generator=torch.Generator().manual_seed(0)))
    for rotations in (random, fixed_rotations(dims, 6)):
        assert torch.allclose(rotations @ rotations.mT, torch.eye(dims), atol=1e-4)
        assert set(rotations.det().round().tolist()) == {-1, 1}


@pytest.mark.parametrize("shape", [(2, 3, 28, 28), (2, 1, 20, 20, 20)])
def test_an_unmoved_view_is_the_image_itself(shape):
    images = torch.rand(shape, generator=torch.Generator().manual_seed(0))
    points = NetworkSpec.of(images.numpy(), "cnn", n_classes=2, hounsfield=False).points()
    assert torch.allclose(sample(images, points, torch.eye(len(shape) - 2)), images, atol=1e-5)


def test_each_colour_picture_gets_its_own_saturation_and_keeps_its_grey():
    pictures = torch.rand(1, 3, 5, 7, generator=torch.Generator().manual_seed(0)).repeat(50, 1, 1, 1)
    views = random_intensity(pictures, Strength(saturation=0.3), RandomSource.seeded(0, torch.device("cpu")))
    luma = torch.tensor([0.299, 0.587, 0.114])
    assert torch.allclose(views.movedim(1, -1) @ luma, pictures.movedim(1, -1) @ luma, atol=1e-3)
    factors = views.std(dim=1).mean(dim=(1, 2)) / pictures.std(dim=1).mean()
    assert 0.7 <= factors.min() < 0.8
    assert 1.2 < factors.max() <= 1.3


def test_training_lengthens_with_labels_classes_and_for_pictures_a_gpu():
    def steps(n_labels=200, n_classes=2, on_gpu=False):
        spec = NetworkSpec.of(np.ones((1, 3, 8, 8)), "auto", n_classes=n_classes, hounsfield=False)
        return plan(spec, RunSettings(), n_labels=n_labels, on_gpu=on_gpu).corrected.steps

    assert steps() < min(steps(n_labels=800), steps(n_classes=8), steps(on_gpu=True))
