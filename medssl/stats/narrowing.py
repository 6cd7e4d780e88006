"""What would narrow a run's interval next, and by about how much."""

from typing import Literal

import numpy as np

from medssl.stats.design.rounds import WIDTH_IN_ERRORS, expected_widths
from medssl.stats.findings import IMAGES, RATES, ROUNDS, STATED, WORTHWHILE, Findings
from medssl.stats.mechanism import Mechanism

Remedy = Literal["audit", "regions", "statement", "rates"]
AUDIT_READS = 100


def expected_narrowing(findings: Findings) -> dict[Remedy, float]:
    """Return the width that the widest prevalence's interval should have after each remedy that would help."""
    pool = findings.fit.pool
    primary = findings.primary
    if not pool.n_unlabelled:
        return {}
    n_real = pool.n_cases * primary.pool_prevalence[: pool.n_real_classes].sum()
    is_audited = findings.best == ROUNDS and not findings.n_unsampled
    earlier = findings.estimates[ROUNDS].width if is_audited else None
    by_reads = expected_widths(findings.if_unlabelled()[~pool.labelled], n_real, pool.n_real_classes, earlier)
    widths: dict[Remedy, float] = {"audit": by_reads[min(AUDIT_READS, pool.n_unlabelled)]}
    extrapolated = (findings.fit.extrapolated & ~pool.labelled).sum() / n_real
    if extrapolated and findings.mechanism.determined and findings.primary_name in (IMAGES, STATED):
        widths["regions"] = _width_if_supported(findings.mechanism) / n_real
    if findings.primary_name == IMAGES and STATED not in findings.estimates:
        widths["statement"] = findings.mechanism.by_appearance.width + extrapolated
    if RATES not in findings.estimates:
        widths["rates"] = WIDTH_IN_ERRORS * np.sqrt((primary.prevalence * (1 - primary.prevalence)).max() / n_real)
    return {remedy: float(width) for remedy, width in widths.items() if width < WORTHWHILE * primary.width}


def _width_if_supported(mechanism: Mechanism) -> float:
    """Return the interval's width in cases, if the extrapolated ones were known as well as the other unlabelled."""
    pool = mechanism.evidence.pool
    supported = 1.0 * (~pool.labelled & ~mechanism.extrapolated)
    scenarios = mechanism.imputer.scenarios(supported, np.random.default_rng(0))
    ends = np.quantile(scenarios, [0.025, 0.975], axis=1)
    return float(np.ptp(ends, axis=(0, 1)).max() * pool.n_unlabelled / max(supported.sum(), 1))
