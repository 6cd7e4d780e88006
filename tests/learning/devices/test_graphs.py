import numpy as np
import pytest
import torch

from medssl.learning.devices.graphs import WARM_UP_STEPS, StreamedFold
from medssl.learning.devices.host_use import first_use_of_host
from medssl.learning.ensemble import Ensemble
from medssl.learning.folds import N_FOLDS
from medssl.learning.loop import EAGER, GRAPHS, train_folds
from medssl.learning.networks.spec import NetworkSpec
from medssl.learning.objectives import JointLikelihood, make_objective
from medssl.learning.settings import RunSettings
from medssl.learning.stages import StageTrainer
from support.pools import discs
from support.pretended_gpus import pretend_graphs

IMAGES, POOL, TRUTH = discs(40)
PHI = np.array([0.3, 0.8])
N_STEPS = 6
# Tensors there have shapes and no values, and are as foreign to the host's as a GPU's are.
META = torch.device("meta")


def trainers_of(network="rays", device="cpu", steps=N_STEPS, **options):
    settings = RunSettings(network="cnn" if network == "colour" else network, device=device, steps=steps, **options)
    images = IMAGES.repeat(3, axis=1) if network == "colour" else IMAGES
    stage = StageTrainer(images, POOL, settings, hounsfield=network != "colour", on_progress=lambda *_: None)
    if settings.phi == "mle":
        return stage.fold_trainers(JointLikelihood(PHI, (2, 2), POOL.n_cases))
    return stage.fold_trainers(make_objective(settings, PHI, POOL.counts / POOL.n_cases))


def streamed(trainer):
    fold = StreamedFold(trainer, graphs=True)
    for _ in range(N_STEPS):
        fold.step()
    return fold


@pytest.mark.parametrize(
    ("network", "phi"),
    [("measured", "mm"), ("measured", "mle"), ("rays", "mm-online-gradient"), ("cnn", "mm"), ("colour", "mm")],
)
def test_replaying_a_steps_kernels_trains_exactly_as_the_step_does(network, phi, monkeypatch):
    default = pretend_graphs(monkeypatch)
    eager, graphed = (trainers_of(network, phi=phi)[0] for _ in range(2))
    for _ in range(N_STEPS):
        eager.step()
    fold = streamed(graphed)
    assert (fold.obstacle, fold.graph.n_replays) == (None, N_STEPS - WARM_UP_STEPS)
    assert (fold.graph.generator, default.state) == (graphed.random.generator, "its own")
    assert graphed.losses.equal(eager.losses)
    assert graphed.objective.phi().equal(eager.objective.phi())
    torch.testing.assert_close(graphed.network.state_dict(), eager.network.state_dict(), rtol=0, atol=0)


def test_a_step_that_needs_the_host_is_never_captured_and_still_trains(monkeypatch):
    pretend_graphs(monkeypatch)
    reading = trainers_of()[0]
    reading.network.register_forward_hook(lambda _network, _inputs, logits: logits / max(1.0, logits.max().item()))
    for trainer, obstacle in ((reading, "_local_scalar_dense"), (trainers_of(method="cadr")[0], "pinverse")):
        fold = streamed(trainer)
        assert (fold.graph, fold.obstacle, trainer.clock.item()) == (None, obstacle, N_STEPS)


@pytest.mark.parametrize(
    ("network", "needs_host"),
    [
        ("timm:edgenext_xx_small", True),
        ("timm:vit_small_patch16_dinov3", True),
        ("timm:vit_tiny_patch16_224", False),
        ("timm:resnet18", False),
        ("torchvision:resnet18", False),
        ("resnet", False),
        ("cnn", False),
        ("rays", False),
    ],
)
def test_a_network_that_copies_from_the_host_is_found_out(network, needs_host):
    if network.startswith("timm") and not pytest.importorskip("timm").is_model(network.removeprefix("timm:")):
        pytest.skip("this timm lacks the network")
    spec = NetworkSpec.of(IMAGES, network, n_classes=2, hounsfield=True)
    model = spec.build().to(META)
    views = torch.zeros(2, 1, *spec.points().shape[:-1], device=META)
    assert bool(first_use_of_host(lambda: model(views).sum().backward(), META)) == needs_host


@pytest.mark.parametrize(
    ("work", "found"),
    [
        (lambda x: x + torch.tensor(2.0), None),
        (lambda x: x[x.argmax()[None]], None),
        (lambda x: torch.ones(3).sum().item(), None),
        (lambda x: x + torch.ones(3).to(META), "_to_copy"),
        (lambda x: x[0].copy_(torch.tensor(2.0)), "copy_"),
        (lambda x: x[torch.tensor([0, 1])], "index"),
    ],
)
def test_only_work_that_crosses_to_the_device_counts(work, found):
    x = torch.zeros(3, device=META)
    assert first_use_of_host(lambda: work(x), META) == found


def test_a_step_on_the_cpu_asks_nothing_of_a_gpu(monkeypatch):
    """Asking for its current stream, as torch's optimiser classes do, would open a context on it."""
    trainer = trainers_of()[0]
    asked = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_current_stream_capturing", lambda: asked.append("capturing"))
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: asked.append("accelerator"))
    trainer.step()
    assert (asked, trainer.clock.item()) == ([], 1)


@pytest.mark.gpu
@pytest.mark.parametrize("network", ["measured", "rays", "cnn"])
def test_graphs_learn_as_well_as_eager_steps(network):
    losses = []
    for graphs, path in ((True, GRAPHS), (False, EAGER)):
        trainers = trainers_of(network, "cuda", steps=100)
        assert train_folds(trainers, losses.append if graphs else lambda _: None, graphs=graphs) == path
        assert [trainer.clock.item() for trainer in trainers] == [100] * N_FOLDS
        logits = Ensemble(trainers[0].data.spec, [trainers[0].network]).logits(torch.from_numpy(IMAGES))
        assert (logits.argmax(1) == TRUTH).mean() > 0.9
    assert len(np.unique(losses[-1])) > 90


@pytest.mark.gpu
@pytest.mark.parametrize("network", ["timm:edgenext_xx_small", "timm:vit_small_patch16_dinov3"])
def test_a_backbone_that_copies_from_the_host_trains_eagerly(network, monkeypatch):
    monkeypatch.setattr(NetworkSpec, "build_seeded", lambda spec, seed, weights: spec.build())
    assert train_folds(trainers_of(network, "cuda"), lambda _: None, graphs=True).startswith(f"{EAGER} (")
