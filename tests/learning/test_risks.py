from itertools import product

import numpy as np
import pytest
import torch
from torch.nn.functional import cross_entropy

from medssl import MedsslError, debiased_risk
from medssl.learning import risks
from medssl.learning.device_data import DeviceData
from medssl.learning.networks.spec import NetworkSpec
from medssl.learning.objectives import BatchLogits, JointLikelihood, make_objective
from medssl.learning.seeding import RandomSource
from medssl.learning.settings import UNSUPERVISED, RunSettings
from medssl.learning.step import Sampler

N = 8
PHI = torch.tensor([0.2, 0.5, 0.9], dtype=torch.float64)
TRUTH = torch.tensor([0, 1, 2, 0, 1, 2, 0, 1])
WEAK, STRONG = 6 * torch.randn(2, N, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
EQUAL = torch.full((N,), 1 / N, dtype=torch.float64)
HALF_LABELLED = torch.where(torch.arange(N) < N // 2, TRUTH, -1)


def value(method, y, kind="entropy", phi=PHI, lam=0.5):
    loss = risks.supervised_loss(WEAK, y)
    unsupervised = risks.unsupervised_loss(kind, WEAK, STRONG)
    return risks.risk(method, loss, unsupervised, y, phi, EQUAL, lam).item()


def expectation(method, kind):
    """Exact, over all 256 ways in which the eight cases could be labelled."""
    total = 0
    for r in map(torch.tensor, product([False, True], repeat=N)):
        total += torch.where(r, PHI[TRUTH], 1 - PHI[TRUTH]).prod().item() * value(
            method, torch.where(r, TRUTH, -1), kind
        )
    return total


@pytest.mark.parametrize(("method", "kind"), [("ipw", "entropy"), *(("debiased", kind) for kind in UNSUPERVISED)])
def test_ipw_and_debiased_risks_are_unbiased(method, kind):
    assert risks.unsupervised_loss(kind, WEAK, STRONG).sum() > 0
    assert expectation(method, kind) == pytest.approx(cross_entropy(WEAK, TRUTH).item())


@pytest.mark.parametrize("method", ["supervised", "ssl", "safe-ssl"])
def test_the_uncorrected_risks_are_biased(method):
    assert expectation(method, "entropy") != pytest.approx(cross_entropy(WEAK, TRUTH).item(), rel=0.02)


def test_each_method_reduces_to_its_simpler_one():
    y = HALF_LABELLED
    at_random = torch.full((3,), 0.5, dtype=torch.float64)
    supervised = value("supervised", y)
    assert supervised == pytest.approx(cross_entropy(WEAK[:4], TRUTH[:4]).item())
    assert value("ssl", y, lam=0) == value("safe-ssl", y, lam=0) == pytest.approx(supervised)
    assert value("ipw", y, phi=at_random) == pytest.approx(supervised)
    assert value("debiased", y, lam=0) == pytest.approx(value("ipw", y))
    # With one φ, the debiased risk is safe-ssl with λ scaled by the unlabelled fraction.
    assert value("debiased", y, phi=at_random, lam=1) == pytest.approx(value("safe-ssl", y, lam=0.5))
    entropy = risks.unsupervised_loss("entropy", WEAK)
    assert value("ssl", y) == pytest.approx(supervised + 0.5 * entropy[4:].mean().item())
    assert value("safe-ssl", y) == pytest.approx(value("ssl", y) - 0.5 * entropy[:4].mean().item())


def test_fixmatch_with_equal_views_is_pseudo_labelling():
    assert risks.unsupervised_loss("fixmatch", WEAK, WEAK).equal(risks.unsupervised_loss("pseudo-label", WEAK))


def test_pseudo_labels_need_their_own_classs_threshold_and_are_capped():
    weak = torch.tensor([[0.8, 0.2], [0.2, 0.8]]).log()
    strong = torch.tensor([[-50.0, 50], [50, -50]])
    assert risks.unsupervised_loss("fixmatch", weak, strong, torch.tensor([0.7, 0.95])).tolist() == [5, 0]


def test_the_public_risk_is_the_trainers():
    assert debiased_risk(WEAK, HALF_LABELLED, PHI, unsupervised="entropy").item() == pytest.approx(
        value("debiased", HALF_LABELLED)
    )
    assert debiased_risk(WEAK, TRUTH, [1, 1, 1]).item() == pytest.approx(cross_entropy(WEAK, TRUTH).item())


@pytest.mark.parametrize(("phi", "message"), [([0.5, 0.5], "must have shapes"), ([0, 0.5, 1], "above 0")])
def test_the_public_risk_refuses_a_bad_phi(phi, message):
    with pytest.raises(MedsslError, match=message):
        debiased_risk(WEAK, TRUTH, phi)


def test_batches_weigh_every_case_of_the_fold_equally_and_no_other():
    labels = np.array([0] * 3 + [1] * 12 + [-1] * 10 + [0, -1])
    images = np.zeros((27, 1, 4, 4))
    spec = NetworkSpec.of(images, "cnn", n_classes=2, hounsfield=False)
    data = DeviceData.load(images, labels, spec, torch.device("cpu"), np.random.default_rng(0))
    sampler = Sampler(data, np.arange(25), 100_000, 50_000)
    cases, drawn, weights = sampler.draw(RandomSource.seeded(0, torch.device("cpu")))
    assert torch.zeros(27).index_add(0, cases, weights).tolist() == pytest.approx([1 / 25] * 25 + [0, 0], rel=0.05)
    assert drawn.tolist() == labels[cases].tolist()
    assert (drawn[:100_000] >= 0).all()


def batch(logits, y=HALF_LABELLED):
    return BatchLogits(logits.float(), None, y, torch.full((len(y),), 1 / len(y)), int((y >= 0).sum()))


def test_online_phi_settles_on_the_moment_formula_and_passes_a_gradient_only_if_asked():
    label_rates = np.array([2, 1, 1]) / 80
    gradients = []
    for phi in ("mm-online", "mm-online-gradient"):
        objective = make_objective(RunSettings(method="ipw", phi=phi), np.full(3, 0.05), label_rates)
        for _ in range(900):
            objective(batch(WEAK))
        assert objective.phi().numpy() == pytest.approx(label_rates / WEAK.softmax(1).mean(0).numpy(), rel=1e-3)
        logits = WEAK.clone().requires_grad_()
        gradients.append(torch.autograd.grad(objective(batch(logits)), logits)[0][4:].abs().sum())
    assert gradients[0] == 0 < gradients[1]


@pytest.mark.parametrize(("prior", "expected"), [((1, 1), [2 / 3, 1 / 3, 1 / 2]), ((3, 1), [4 / 5, 3 / 5, 3 / 4])])
def test_the_joint_likelihood_finds_phi_when_the_classes_are_plain(prior, expected):
    objective = JointLikelihood(np.full(3, 0.5), prior, N)
    optimiser = torch.optim.SGD(objective.parameters(), lr=5)
    for _ in range(200):
        optimiser.zero_grad()
        objective(batch(40 * torch.eye(3)[TRUTH])).backward()
        optimiser.step()
    assert objective.phi().tolist() == pytest.approx(expected, abs=1e-3)


def test_cadr_is_ssl_when_the_classes_are_balanced_and_carries_a_gradient_through_its_prevalences():
    y = torch.tensor([0, 1, 2, -1, -1, -1])
    logits = (4 * torch.eye(3)).repeat(2, 1)
    settings = RunSettings(method="cadr", unsupervised="pseudo-label")
    pseudo = risks.unsupervised_loss("pseudo-label", logits)[3:].mean()
    found = make_objective(settings, np.ones(3), np.ones(3))(batch(logits, y))
    assert found.item() == pytest.approx((cross_entropy(logits[:3], y[:3]) + pseudo).item(), abs=1e-5)
    # No case is confident here, so only the prevalences connect the loss to the unlabelled rows.
    unsure = (WEAK / 10).requires_grad_()
    loss = make_objective(settings, np.ones(3), np.ones(3))(batch(unsure))
    assert torch.autograd.grad(loss, unsure)[0][4:].abs().sum() > 0
