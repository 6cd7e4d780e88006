"""Cases that are not a nodule, or are unreadable."""

from dataclasses import replace

import numpy as np
import pytest

from medssl.stats.findings import weigh_evidence
from medssl.stats.mechanism import mechanism_of
from medssl.stats.pool import Pool
from medssl.stats.rates.population import Rates
from medssl.stats.selection.covariates import Covariates
from support.simulation.worlds import World, simulate

# A fifth of the pool is junk, which readers flag eagerly. They favour neither real class.
JUNK = World(shares=(0.544, 0.256, 0.2), phi=(0.2, 0.2, 0.6), separation=2.4)


def with_extra_class(sample):
    pool = replace(Pool.of(sample.y, None, 3), has_extra_class=True)
    return pool, mechanism_of(sample.logits, pool, Covariates(900), seed=0)


@pytest.mark.simulations
def test_prevalences_are_among_real_cases_and_flagging_junk_is_not_bias():
    rng = np.random.default_rng(0)
    rows = []
    for sample in (simulate(JUNK, rng) for _ in range(80)):
        found = with_extra_class(sample)[1]
        truth = sample.truth[sample.truth < 2].mean()
        low, high = found.prevalence_interval[1]
        rows.append((found.prevalence[1] - truth, low <= truth <= high, found.informative_p < 0.05))
    error, coverage, false_alarms = np.mean(rows, axis=0)
    assert abs(error) < 0.015
    assert coverage >= 0.9
    assert false_alarms <= 0.1


def test_bias_between_real_classes_is_still_found_and_rates_are_of_real_cases():
    sample = simulate(replace(JUNK, phi=(0.1, 0.5, 0.6)), np.random.default_rng(0))
    pool, found = with_extra_class(sample)
    assert found.informative_p < 0.001
    findings = weigh_evidence(sample.logits, pool, Covariates(900), rates=Rates((0.68, 0.32), (0.68, 0.32)))
    assert findings.primary.prevalence == pytest.approx([0.68, 0.32])
    assert (findings.primary_name, findings.primary.pool_prevalence[2]) == (
        "rates",
        pytest.approx(found.pool_prevalence[2]),
    )


@pytest.mark.simulations
def test_junk_too_rare_to_learn_widens_the_interval_enough():
    rng = np.random.default_rng(0)
    held = []
    for _ in range(80):
        # Forty cases of junk look malignant, and four of them were seen.
        sample = simulate(World(phi=(0.1, 0.15), separation=3.5), rng)
        logits = np.vstack([sample.logits, rng.choice(sample.logits[sample.truth == 1], 36)])
        pool = Pool.of(np.r_[sample.y, [-1] * 36], None, 2)
        found = [mechanism_of(logits, replace(pool, n_set_aside=n), Covariates(936), seed=0) for n in (0, 4)]
        intervals = [each.self_masked.prevalence_interval[1] for each in found]
        held.append([low <= sample.truth.mean() <= high for low, high in intervals])
    ignoring, allowing = np.mean(held, axis=0)
    assert ignoring < 0.8 < 0.9 < allowing
