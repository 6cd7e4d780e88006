"""Each method as the loss that the training loop calls, with whatever state it keeps between steps."""

from dataclasses import dataclass

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from medssl.learning import risks
from medssl.learning.settings import RunSettings

# A stage has hundreds of steps where the paper has thousands, so the online φ must forget its start sooner.
ONLINE_MOMENTUM, CADR_MOMENTUM = 0.9, 0.99
MIN_PHI = 1e-4


@dataclass(frozen=True)
class BatchLogits:
    """One batch after the network. Its first `n_labelled` rows are the labelled ones."""

    logits: Tensor
    strong_logits: Tensor | None
    labels: Tensor
    weights: Tensor
    n_labelled: int
    round_chances: Tensor | float = 0.0


class Objective(nn.Module):
    """A loss of a `Scored` batch. It must not read a tensor's value, or a CUDA graph cannot hold it."""

    uses_unlabelled = True
    uses_strong_view = False
    capturable = True

    def phi(self) -> Tensor:
        """The chances of being labelled that the loss holds now."""
        raise NotImplementedError


class Risk(Objective):
    """`supervised`, `ssl`, `safe-ssl`, `ipw` and `debiased`, with φ fixed."""

    fixed_phi: Tensor

    def __init__(self, settings: RunSettings, phi: NDArray) -> None:
        super().__init__()
        self.settings = settings
        self.uses_unlabelled = settings.method not in ("supervised", "ipw")
        self.uses_strong_view = self.uses_unlabelled and settings.unsupervised == "fixmatch"
        self.register_buffer("fixed_phi", torch.tensor(phi, dtype=torch.float32))

    def phi(self) -> Tensor:
        return self.fixed_phi

    def forward(self, batch: BatchLogits) -> Tensor:
        return self.with_phi(batch, self.phi())

    def with_phi(self, batch: BatchLogits, phi: Tensor) -> Tensor:
        threshold = risks.THRESHOLD * (phi / phi.max()).detach() ** self.settings.threshold_power
        return risks.risk(
            self.settings.method,
            risks.supervised_loss(batch.logits, batch.labels, batch.strong_logits),
            risks.unsupervised_loss(self.settings.unsupervised, batch.logits, batch.strong_logits, threshold),
            batch.labels,
            phi,
            batch.weights,
            risks.UNSUPERVISED_WEIGHT,
            batch.round_chances,
        )


class OnlineMomentsRisk(Risk):
    """`mm-online`: φ follows a running mean of the network's own predictions."""

    labelled_share: Tensor
    running_share: Tensor

    def __init__(self, settings: RunSettings, phi: NDArray, labelled_share: NDArray) -> None:
        super().__init__(settings, phi)
        self.uses_unlabelled = True
        self.register_buffer("labelled_share", torch.tensor(labelled_share, dtype=torch.float32))
        self.register_buffer("running_share", self.labelled_share / self.fixed_phi)

    def phi(self) -> Tensor:
        return self._phi_from(self.running_share)

    def _phi_from(self, share: Tensor) -> Tensor:
        return (self.labelled_share / share).clamp(MIN_PHI, 1)

    def forward(self, batch: BatchLogits) -> Tensor:
        predicted = batch.weights @ batch.logits.softmax(dim=1) / batch.weights.sum()
        share = self.running_share.lerp(predicted, 1 - ONLINE_MOMENTUM)
        self.running_share.copy_(share.detach())
        # Detached unless asked, or the network lowers its loss by moving its own weights.
        return self.with_phi(batch, self._phi_from(share if "gradient" in self.settings.phi else share.detach()))


class JointLikelihood(Objective):
    """`mle`: the network and φ are fitted together on the observed likelihood."""

    def __init__(self, phi: NDArray, prior: tuple[float, float], n_cases: int) -> None:
        super().__init__()
        self.log_odds = nn.Parameter(torch.tensor(phi, dtype=torch.float32).logit(eps=MIN_PHI))
        self.prior, self.n_cases = prior, n_cases

    def phi(self) -> Tensor:
        return self.log_odds.sigmoid().clamp(MIN_PHI, 1 - MIN_PHI)

    def forward(self, batch: BatchLogits) -> Tensor:
        phi, (alpha, beta) = self.phi(), self.prior
        log_prior = ((alpha - 1) * phi.log() + (beta - 1) * (-phi).log1p()).sum()
        fit = risks.negative_log_likelihood(batch.logits, batch.labels, phi, batch.weights)
        return fit - log_prior / self.n_cases


class ClassAwareDoublyRobust(Risk):
    """`cadr` (Hu et al., ICLR 2022), which corrects for the selection without estimating φ."""

    # The pseudo-inverse reads its own result back from the device.
    capturable = False
    running_share: Tensor

    def __init__(self, settings: RunSettings, phi: NDArray) -> None:
        super().__init__(settings, phi)
        self.register_buffer("running_share", torch.full((len(phi),), 1 / len(phi)))
        self.n_steps = 0

    def forward(self, batch: BatchLogits) -> Tensor:
        n = batch.n_labelled
        # Each group's rows stand for its own cases alone.
        own, other = (part / part.sum() for part in (batch.weights[:n], batch.weights[n:]))
        supervised = own @ risks.supervised_loss(batch.logits, batch.labels, batch.strong_logits)[:n]
        if n == len(batch.labels):
            return supervised
        predicted = batch.logits.softmax(dim=1)
        # A plain mean at first, so that the starting value leaves no trace.
        self.n_steps += 1
        self.running_share.lerp_(predicted[n:].detach().mean(dim=0), max(1 - CADR_MOMENTUM, 1 / self.n_steps))
        threshold = risks.THRESHOLD * (self.running_share / self.running_share.max()).sqrt()
        share = (self.running_share @ predicted[n:].detach().pinverse()).clamp(0, 5) @ predicted[n:]

        def log_weight(classes: Tensor) -> Tensor:
            inverse = 1 / share.clamp(min=MIN_PHI)[classes]
            return (inverse / (own @ inverse)).log()

        confidence, guess = predicted[:n].detach().max(dim=1)
        correction = (confidence >= threshold[guess]) * log_weight(guess) - log_weight(batch.labels[:n])
        pseudo = risks.unsupervised_loss(self.settings.unsupervised, batch.logits, batch.strong_logits, threshold)
        return supervised + own @ correction + other @ pseudo[n:]


def make_objective(settings: RunSettings, phi: NDArray, labelled_share: NDArray) -> Objective:
    """The loss of `settings.method`. `labelled_share` is n_k / n; `phi` is fixed, or the start of an online φ."""
    if settings.method == "cadr":
        return ClassAwareDoublyRobust(settings, phi)
    if settings.phi.startswith("mm-online"):
        return OnlineMomentsRisk(settings, phi, labelled_share)
    return Risk(settings, phi)
