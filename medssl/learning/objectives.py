"""Each method as the loss that the training loop calls, with whatever state it keeps between steps."""

from dataclasses import dataclass

import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from medssl.learning import risks
from medssl.learning.settings import RunSettings

# A stage has hundreds of steps where the paper has thousands, so the online φ must forget its start sooner.
ONLINE_MOMENTUM = 0.9
CADR_MOMENTUM = 0.99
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
    """A loss of one batch's logits. It must not read a tensor's value, or a CUDA graph cannot hold it."""

    uses_unlabelled = True
    uses_strong_view = False
    # An operation that waits for the device from inside torch, where `first_use_of_host` cannot see it.
    obstacle_to_capture: str | None = None

    def phi(self) -> Tensor:
        """Return the chances of being labelled that the loss holds now, shape (n_classes,)."""
        raise NotImplementedError


class Risk(Objective):
    """The loss of `supervised`, `ssl`, `safe-ssl`, `ipw` or `debiased`, with φ fixed."""

    fixed_phi: Tensor

    def __init__(self, settings: RunSettings, phi: NDArray) -> None:
        super().__init__()
        self.settings = settings
        self.uses_unlabelled = settings.method not in ("supervised", "ipw")
        self.uses_strong_view = self.uses_unlabelled and settings.unsupervised == "fixmatch"
        self.register_buffer("fixed_phi", torch.tensor(phi, dtype=torch.float32))

    def phi(self) -> Tensor:
        """Return the fixed φ."""
        return self.fixed_phi

    def forward(self, batch: BatchLogits) -> Tensor:
        """Return the batch's risk."""
        return self.with_phi(batch, self.phi())

    def with_phi(self, batch: BatchLogits, phi: Tensor) -> Tensor:
        """Return the batch's risk at this φ, with pseudo-label thresholds of 0.95 (φ_k / max φ)^β."""
        threshold = risks.THRESHOLD * (phi / phi.max()).detach() ** self.settings.threshold_power
        supervised = risks.supervised_loss(batch.logits, batch.labels, batch.strong_logits)
        unsupervised = risks.unsupervised_loss(self.settings.unsupervised, batch.logits, batch.strong_logits, threshold)
        return risks.risk(
            self.settings.method, supervised, unsupervised, batch.labels, phi, batch.weights, drawn=batch.round_chances
        )


class OnlineMomentsRisk(Risk):
    """The loss of `mm-online`, whose φ follows a running mean of the network's own predictions.

    This is the online method of moments of Sportisse et al. (ICML 2023).
    """

    label_rates: Tensor
    running_prevalence: Tensor

    def __init__(self, settings: RunSettings, phi: NDArray, label_rates: NDArray) -> None:
        super().__init__(settings, phi)
        self.uses_unlabelled = True
        self.register_buffer("label_rates", torch.tensor(label_rates, dtype=torch.float32))
        self.register_buffer("running_prevalence", self.label_rates / self.fixed_phi)

    def phi(self) -> Tensor:
        """Return the moment formula's φ at the running prevalence."""
        return self._phi_from(self.running_prevalence)

    def _phi_from(self, prevalence: Tensor) -> Tensor:
        return (self.label_rates / prevalence).clamp(MIN_PHI, 1)

    def forward(self, batch: BatchLogits) -> Tensor:
        """Update the running prevalence, and return the batch's risk."""
        predicted = batch.weights @ batch.logits.softmax(dim=1) / batch.weights.sum()
        prevalence = self.running_prevalence.lerp(predicted, 1 - ONLINE_MOMENTUM)
        self.running_prevalence.copy_(prevalence.detach())
        # Detached unless asked, or the network lowers its loss by moving its own weights.
        phi = self._phi_from(prevalence if "gradient" in self.settings.phi else prevalence.detach())
        return self.with_phi(batch, phi)


class JointLikelihood(Objective):
    """The loss of `mle`, which fits the network and φ together (Sportisse et al., ICML 2023)."""

    def __init__(self, phi: NDArray, prior: tuple[float, float], n_cases: int) -> None:
        super().__init__()
        self.log_odds = nn.Parameter(torch.tensor(phi, dtype=torch.float32).logit(eps=MIN_PHI))
        self.prior = prior
        self.n_cases = n_cases

    def phi(self) -> Tensor:
        """Return the fitted φ."""
        return self.log_odds.sigmoid().clamp(MIN_PHI, 1 - MIN_PHI)

    def forward(self, batch: BatchLogits) -> Tensor:
        """Return minus the observed log-likelihood and the log of φ's Beta prior, per case."""
        phi = self.phi()
        alpha, beta = self.prior
        log_prior = ((alpha - 1) * phi.log() + (beta - 1) * (-phi).log1p()).sum()
        fit = risks.negative_log_likelihood(batch.logits, batch.labels, phi, batch.weights)
        return fit - log_prior / self.n_cases


class ClassAwareDoublyRobust(Risk):
    """The loss of `cadr` (Hu et al., ICLR 2022), which corrects for selection without estimating φ."""

    obstacle_to_capture = "pinverse"
    running_prevalence: Tensor

    def __init__(self, settings: RunSettings, phi: NDArray) -> None:
        super().__init__(settings, phi)
        self.register_buffer("running_prevalence", torch.full((len(phi),), 1 / len(phi)))
        self.n_steps = 0

    def forward(self, batch: BatchLogits) -> Tensor:
        """Update the running prevalence of the unlabelled cases, and return the batch's loss."""
        n = batch.n_labelled
        # Each group's rows stand for its own cases alone.
        own, other = (part / part.sum() for part in (batch.weights[:n], batch.weights[n:]))
        supervised = own @ risks.supervised_loss(batch.logits, batch.labels, batch.strong_logits)[:n]
        if n == len(batch.labels):
            return supervised
        predicted = batch.logits.softmax(dim=1)
        # A plain mean at first, so that the starting value leaves no trace.
        self.n_steps += 1
        self.running_prevalence.lerp_(predicted[n:].detach().mean(dim=0), max(1 - CADR_MOMENTUM, 1 / self.n_steps))
        threshold = risks.THRESHOLD * (self.running_prevalence / self.running_prevalence.max()).sqrt()
        prevalence = (self.running_prevalence @ predicted[n:].detach().pinverse()).clamp(0, 5) @ predicted[n:]

        def log_weight(classes: Tensor) -> Tensor:
            inverse = 1 / prevalence.clamp(min=MIN_PHI)[classes]
            return (inverse / (own @ inverse)).log()

        confidence, guess = predicted[:n].detach().max(dim=1)
        correction = (confidence >= threshold[guess]) * log_weight(guess) - log_weight(batch.labels[:n])
        pseudo = risks.unsupervised_loss(self.settings.unsupervised, batch.logits, batch.strong_logits, threshold)
        return supervised + own @ correction + other @ pseudo[n:]


def make_objective(settings: RunSettings, phi: NDArray, label_rates: NDArray) -> Objective:
    """Return the loss of `settings.method`.

    `label_rates` is n_k / n, and `phi` is fixed or the start of an online φ. Both have shape (n_classes,).
    """
    if settings.method == "cadr":
        return ClassAwareDoublyRobust(settings, phi)
    if settings.phi.startswith("mm-online"):
        return OnlineMomentsRisk(settings, phi, label_rates)
    return Risk(settings, phi)
