"""The objectives of Sportisse et al. (ICML 2023), as functions of one batch's logits.

Every objective is Σ w (a L + b H): they differ only in the coefficients a and b.
"""

import torch
from numpy.typing import ArrayLike
from torch import Tensor
from torch.nn.functional import cross_entropy

from medssl.errors import MedsslError
from medssl.learning.settings import UNSUPERVISED
from medssl.stats.pool import UNLABELLED

THRESHOLD = 0.95
UNSUPERVISED_WEIGHT = 0.5
# H has a negative weight on labelled cases. Uncapped, one wrong pseudo-label could lower the risk without end.
UNSUPERVISED_CAP = 5.0


def supervised_loss(logits: Tensor, y: Tensor, strong_logits: Tensor | None = None) -> Tensor:
    """Return the cross-entropy L of each case, shape (batch,), and zero where it is unlabelled.

    With two views it is their mean.
    """
    views = [logits] if strong_logits is None else [logits, strong_logits]
    losses = [cross_entropy(view, y, ignore_index=UNLABELLED, reduction="none") for view in views]
    return torch.stack(losses).mean(dim=0)


def unsupervised_loss(
    kind: str, logits: Tensor, strong_logits: Tensor | None = None, threshold: Tensor | float = THRESHOLD
) -> Tensor:
    """Return the loss H of each case, shape (batch,). `threshold` is one number, or one for each class."""
    if kind == "entropy":
        return -(logits.softmax(dim=1) * logits.log_softmax(dim=1)).sum(dim=1)
    probabilities = logits.detach().softmax(dim=1)
    guess = probabilities.argmax(dim=1)
    confident = (probabilities >= threshold).gather(1, guess[:, None])[:, 0]
    scored = strong_logits if kind == "fixmatch" and strong_logits is not None else logits
    return confident * cross_entropy(scored, guess, reduction="none").clamp(max=UNSUPERVISED_CAP)


def risk(
    method: str,
    loss: Tensor,
    unsupervised: Tensor,
    y: Tensor,
    phi: Tensor,
    weights: Tensor,
    lam: float = UNSUPERVISED_WEIGHT,
    drawn: Tensor | float = 0.0,
) -> Tensor:
    """Combine each case's L and H, both of shape (batch,), into the method's risk.

    `safe-ssl` is from Schmutz et al. (2022), and `ipw` and `debiased` from Sportisse et al. (ICML 2023).

    Args:
        phi: Each class's chance of being labelled, shape (n_classes,).
        weights: The fraction of the pool that each row stands for; 1/n each where the batch is the pool.
        drawn: Each row's chance of getting its label from a round, if no reader chose it.
    """
    r = (y != UNLABELLED).to(loss.dtype)
    if method in ("ipw", "debiased"):
        a = r / (drawn + (1 - drawn) * phi.index_select(0, y.clamp(min=0)))
        b = (1 - a) * (method == "debiased")
    else:
        a, unlabelled = (side / (weights * side).sum().clamp(min=1e-12) for side in (r, 1 - r))
        b = unlabelled * (method != "supervised") - a * (method == "safe-ssl")
    return (weights * (a * loss + lam * b * unsupervised)).sum()


def negative_log_likelihood(logits: Tensor, y: Tensor, phi: Tensor, weights: Tensor) -> Tensor:
    """Return minus the observed log-likelihood per case of the pool (Sportisse et al., ICML 2023).

    A labelled case adds log p(y|x) φ_y, and any other log Σ_k p(k|x)(1 − φ_k). Shapes are as in `debiased_risk`.
    """
    log_p = logits.log_softmax(dim=1)
    labelled = (log_p + phi.log()).gather(1, y.clamp(min=0)[:, None])[:, 0]
    unlabelled = (log_p + (-phi).log1p()).logsumexp(dim=1)
    return -(weights * torch.where(y != UNLABELLED, labelled, unlabelled)).sum()


def debiased_risk(
    logits: Tensor,
    y: Tensor,
    phi: Tensor | ArrayLike,
    *,
    strong_logits: Tensor | None = None,
    unsupervised: str | Tensor = "fixmatch",
    lam: float = UNSUPERVISED_WEIGHT,
    weights: Tensor | None = None,
) -> Tensor:
    """Return the mean of r L / φ_y + λ (1 − r / φ_y) H (Sportisse et al., ICML 2023).

    It is unbiased for the risk with every label known.

    Args:
        logits: Shape (batch, n_classes), of a batch drawn from labelled and unlabelled cases alike.
        y: Classes from 0, or -1 where a case is unlabelled.
        phi: Each class's chance of being labelled, such as `estimate_mechanism(...).phi`.
        strong_logits: Of a more strongly augmented view. Without them, `fixmatch` is `pseudo-label`.
        unsupervised: `fixmatch`, `pseudo-label`, `entropy`, or your own H for each case, shape (batch,).
        lam: The weight of H. Zero gives inverse probability weighting.
        weights: The fraction of the pool that each row stands for. Needed only where labelled and unlabelled
            cases are batched apart: n_l / n over the labelled rows, and n_u / n over the others.

    >>> logits, y = torch.zeros(4, 2), torch.tensor([0, -1, 1, -1])
    >>> round(debiased_risk(logits, y, [0.5, 0.5]).item(), 3)
    0.693
    """
    logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
    y = y.long()
    chances = torch.as_tensor(phi, dtype=logits.dtype, device=logits.device)
    if logits.ndim != 2 or chances.shape != logits.shape[1:] or y.shape != logits.shape[:1]:
        shapes = ", ".join(str(tuple(each.shape)) for each in (logits, y, chances))
        raise MedsslError(f"logits, y and phi must have shapes (n, K), (n,) and (K,), not {shapes}.")
    # Reading values back from a GPU would stall the caller's loop, so only φ held on the host is checked.
    on_host = torch.as_tensor(phi)
    if on_host.is_cpu and not ((on_host > 0) & (on_host <= 1)).all():
        raise MedsslError(f"Each φ must be above 0 and at most 1, not {on_host.tolist()}.")
    if isinstance(unsupervised, str):
        if unsupervised not in UNSUPERVISED:
            raise MedsslError(f"There is no loss '{unsupervised}'. Choose from {', '.join(UNSUPERVISED)}.")
        unsupervised = unsupervised_loss(unsupervised, logits, strong_logits)
    if weights is None:
        weights = logits.new_full(y.shape, 1 / len(y))
    if unsupervised.shape != y.shape or weights.shape != y.shape:
        raise MedsslError(f"unsupervised and weights must each have one value for a case, shape {tuple(y.shape)}.")
    return risk("debiased", supervised_loss(logits, y, strong_logits), unsupervised, y, chances, weights, lam)
