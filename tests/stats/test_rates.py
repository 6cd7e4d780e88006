import numpy as np
import pytest

from medssl import MedsslError
from medssl.stats.findings import weigh_evidence
from medssl.stats.merging import Merge
from medssl.stats.pool import Pool
from medssl.stats.rates.population import Rates
from medssl.stats.rates.presets import read_rates
from medssl.stats.selection.covariates import Covariates
from support.simulation.worlds import World, simulate

TWO = ("benign", "malignant")


@pytest.fixture(scope="module")
def weigh():
    sample = simulate(World(phi=(0.1, 0.25)), np.random.default_rng(0))
    pool = Pool.of(sample.y, None, 2)

    def findings(text=None, **options):
        rates = text and Rates.parse(text, TWO).feasible_for(pool, TWO)
        return weigh_evidence(sample.logits, pool, Covariates(pool.n_cases), rates=rates, **options), sample

    return findings


@pytest.mark.parametrize("text", ["benign=0.9,malignant=0.1", " Malignant = 10% ", "benign=.9,", "malignant=5-15%"])
def test_rates_are_read_however_they_are_written(text):
    assert Rates.parse(text, TWO).middle == pytest.approx([0.9, 0.1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("benign=0.9,malignant=0.3", "add up to 120.0%"),
        ("benign=90,malignant=10", "between 0 and 1"),
        ("malignant=0,1", "decimal point"),
        ("cancer=0.1", "the classes are benign, malignant"),
        ("malignant=0.2-0.1", "low end first"),
        ("malignant=0.1,malignant=0.2", "twice"),
        ("nlst", "by a confirmed diagnosis, but this project's labels are benign, malignant by a reader's"),
        ("nowhere", "There is no preset 'nowhere'.*lidc-binary"),
    ],
)
def test_bad_rates_are_refused_with_the_cause(text, message):
    with pytest.raises(MedsslError, match=message):
        read_rates(text, Merge.of({}, TWO), "suspicion")


def test_a_preset_carries_its_source_in_the_projects_class_order():
    rates = read_rates("DLCST", Merge.of({}, TWO[::-1]), "confirmed")
    assert rates.middle == pytest.approx([65 / 883, 818 / 883])
    assert (rates.sample_size, rates.unit) == (883, "nodule")
    assert "Venkadesh" in rates.source


def test_impossible_rates_name_the_lowest_feasible_one():
    pool = Pool.of([1] * 15 + [0] * 10 + [-1] * 75, None, 2)
    with pytest.raises(MedsslError, match=r"10.0% for 'malignant' is impossible.*lowest feasible rate is 15.0%"):
        Rates.parse("malignant=0.1", TWO).feasible_for(pool, TWO)


def test_rates_that_agree_with_the_data_are_primary_and_set_the_calibration(weigh):
    findings, sample = weigh("malignant=0.33")
    assert (findings.primary_name, findings.conflicts) == ("rates", ())
    assert findings.primary.calibration.probabilities(sample.logits).mean(0) == pytest.approx([0.67, 0.33], abs=1e-5)
    assert findings.primary.phi[1] == pytest.approx((sample.y == 1).mean() / 0.33)


def test_a_range_widens_the_interval(weigh):
    single, ranged = (weigh(text)[0].primary.prevalence_interval[1] for text in ("malignant=0.33", "malignant=29-37%"))
    assert 0.04 < np.ptp(single) < np.ptp(ranged) - 0.03


def test_a_range_keeps_its_own_figure_and_is_combined_with_the_data_once(weigh):
    findings, _ = weigh("malignant=5-36%")
    own, data, both = (findings.estimates[name].prevalence_interval[1] for name in ("rates", "images", "combined"))
    assert findings.primary_name == "combined"
    assert own[0] < 0.1 < data[0] < 0.36 < own[1] < data[1]
    assert both[0] == pytest.approx(data[0], abs=0.03)
    assert both[1] == pytest.approx(0.37, abs=0.02)


def test_a_range_that_rules_nothing_out_changes_nothing(weigh):
    assert weigh("malignant=1-99%")[0].primary_name == "images"


def test_the_papers_estimate_can_be_chosen_and_is_not_widened(weigh):
    findings, _ = weigh(chosen=("mm", None))
    assert findings.primary_name == "mm"
    assert findings.primary.width == findings.mechanism.self_masked.width < findings.mechanism.width


def test_rates_that_conflict_are_shown_but_are_not_primary(weigh):
    findings, _ = weigh("malignant=0.1")
    assert (findings.primary_name, findings.conflicts) == ("images", ("rates",))
    assert findings.estimates["rates"].prevalence == pytest.approx([0.9, 0.1])


def test_a_chosen_assumption_is_primary_but_claims_no_more_than_the_data(weigh):
    findings, sample = weigh(chosen=("balanced", np.array([0.5, 0.5])))
    assert (findings.primary_name, findings.conflicts) == ("balanced", ("balanced",))
    assert findings.primary.prevalence_interval[1, 0] < sample.truth.mean()
