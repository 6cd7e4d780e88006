"""How a result would move if one class had another prevalence. It needs no retraining: only the offsets change."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from medssl.report.schema import Report
from medssl.stats.calibration import Calibration
from medssl.workflows.runs.reporting import Published

# The offsets are fitted on at most this many cases, so that a slider keeps up with any pool.
MAX_CASES = 5000


@dataclass(frozen=True)
class WhatIf:
    """A result under an assumed prevalence. Its arrays are by class.

    Attributes:
        n_called: The cases for which each class would be the most probable.
        even_odds: What a probability of 50% for the chosen class would become.
    """

    prevalence: NDArray
    phi: NDArray
    n_called: NDArray
    even_odds: float


def prevalence_range(report: Report, name: str) -> tuple[float, float]:
    """Return a class's prevalence if no unlabelled case is of it, and if all are."""
    known = _lowest_prevalence(report)
    own = float(known[report.classes.index(name)])
    return own, min(own + max(1 - float(known.sum()), 0), 1)


def assume(result: Published, name: str, rate: float) -> WhatIf:
    """Return the result at one class's given prevalence. The others divide the remaining cases as they do now."""
    report = result.report
    k = report.classes.index(name)
    known = _lowest_prevalence(report)
    now = np.array([each.estimate for each in report.prevalence.values()])
    rate = float(np.clip(rate, *prevalence_range(report, name)))
    is_other = np.arange(len(known)) != k
    rest = (np.maximum(now - known, 0) + 1e-9) * is_other
    prevalence = np.where(is_other, known + rest / rest.sum() * (1 - rate - known @ is_other), rate)
    logits = np.log(result.own["corrected"] + 1e-300)
    sample = logits[:: len(logits) // MAX_CASES + 1]
    present = Calibration(1.0, np.zeros(len(known)))
    shift = present.shifted_to(prevalence, sample).offsets - present.shifted_to(now, sample).offsets
    responses = zip(report.phi_response.values(), prevalence * report.real_fraction, strict=True)
    others = now * is_other / (now @ is_other)
    return WhatIf(
        prevalence=prevalence,
        phi=np.array([min(1 / (each.base + each.slope * of_pool), 1) for each, of_pool in responses]),
        n_called=np.bincount((logits + shift).argmax(axis=1), minlength=len(known)),
        even_odds=float(1 / (1 + others @ np.exp(shift - shift[k]))),
    )


def _lowest_prevalence(report: Report) -> NDArray:
    n_real = report.n_cases * report.real_fraction if report.excluded_share else report.n_cases - report.n_excluded
    return np.array(list(report.labelled.values())) / n_real
