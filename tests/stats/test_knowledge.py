"""Regions without labels, and the researcher's statement of how cases were chosen."""

from dataclasses import replace

import numpy as np
import pytest

from medssl import MedsslError
from medssl.stats.findings import weigh_evidence
from medssl.stats.pool import Pool
from medssl.stats.selection import sensitivity
from medssl.stats.selection.covariates import Covariate, Covariates
from medssl.stats.selection.statements import Statement
from support.simulation.worlds import World, simulate

BY_SIZE = Statement(chosen_by=["size"])


def weigh(sample, imports=None, **options):
    others = [Covariate(f"look {j}", sample.features[:, j]) for j in (1, 2, 3)]
    covariates = Covariates(len(sample.y), [Covariate("size", sample.features[:, 0], "size"), *others], imports)
    return weigh_evidence(sample.logits, Pool.of(sample.y, None, 2), covariates, **options)


def samples(world, count):
    rng = np.random.default_rng(3)
    return [simulate(world, rng) for _ in range(count)]


def holds(estimate, truth):
    return estimate.prevalence_interval[1, 0] <= truth.mean() <= estimate.prevalence_interval[1, 1]


def test_small_cases_that_nobody_labels_are_marked_and_may_be_of_any_class():
    for sample in samples(World(phi=(0.5, 0.5), looks="rising"), 5):
        small = sample.features[:, 0] < -0.3
        found = weigh(replace(sample, y=np.where(small, -1, sample.y)))
        assert found.fit.extrapolated[small].mean() > 0.85
        assert found.fit.extrapolated[sample.features[:, 0] > 0.3].mean() < 0.02
        assert found.fit.regions[0].description.startswith("size mostly up to")
        assert holds(found.primary, sample.truth)
        assert found.primary.prevalence_interval[1, 1] > sample.truth[~small].sum() / 900 + 0.8 * small.mean()


def test_an_unread_import_is_marked_if_it_looks_different_but_not_for_its_case_mix():
    sample = samples(World(phi=(0.2, 0.4)), 1)[0]
    later = np.random.default_rng(0).random(900) < np.where(sample.truth, 0.1, 0.02)
    unread = replace(sample, y=np.where(later, -1, sample.y))
    assert not weigh(unread, imports=1 + later).fit.regions
    noisier = replace(unread, features=sample.features + np.outer(later, [0, 2, 0, 0]))
    found = weigh(noisier, imports=1 + later).fit
    assert np.array_equal(found.extrapolated, later)
    assert "import 2" in found.regions[0].description


@pytest.mark.simulations
def test_a_true_statement_of_the_columns_halves_the_interval_and_still_covers():
    drawn = samples(World(phi=(0.25, 0.25), looks="rising"), 40)
    found = [weigh(sample, statement=BY_SIZE) for sample in drawn]
    assert np.mean([each.primary_name == "stated" for each in found]) >= 0.9
    assert np.mean([holds(each.primary, sample.truth) for each, sample in zip(found, drawn, strict=True)]) >= 0.85
    assert np.median([each.primary.width / each.mechanism.width for each in found]) < 0.6


def test_a_statement_that_the_cases_refute_is_not_used():
    for sample in samples(World(), 3):
        for statement in (BY_SIZE, Statement(all_labelled=[1])):
            found = weigh(sample, statement=statement)
            assert (found.primary_name, found.conflicts) == ("images", ("stated",))


def test_a_class_that_was_labelled_in_full_is_counted():
    sample = samples(World(phi=(0.1, 1)), 1)[0]
    found = weigh(sample, statement=Statement(all_labelled=[1]))
    assert found.primary_name == "stated"
    assert found.primary.prevalence_interval[1] == pytest.approx([sample.truth.mean()] * 2)
    assert found.if_unlabelled()[sample.y < 0, 1].mean() < 0.001


@pytest.mark.parametrize(("names", "message"), [(["cancer"], "no class 'cancer'"), (["a", "B"], "Leave a class out")])
def test_a_statement_about_the_wrong_classes_is_refused(names, message):
    with pytest.raises(MedsslError, match=message):
        Statement.of([], names, ["a", "b"])


def test_the_sensitivity_curve_holds_the_truth_at_the_true_odds_ratio():
    errors = []
    for sample in samples(World(n_cases=4000), 8):
        found = weigh(sample).mechanism
        curve = sensitivity.curves(found.fit.looks.probabilities, found.by_appearance.pool_prevalence, found.fit.pool)[
            1
        ]
        assert curve.at(0) == pytest.approx(found.by_appearance.prevalence[1], abs=0.001)
        assert curve.prevalence[[-1, 0]] == pytest.approx(sensitivity.worst_case_bounds(found.fit.pool)[1], abs=0.01)
        errors.append(curve.at(np.log((0.5 / 0.5) / (0.1 / 0.9))) - sample.truth.mean())
    assert abs(np.mean(errors)) < 0.015
