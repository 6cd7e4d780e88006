"""What the log knows: the queue's chances, imports, skips, and each reader's own choices."""

import numpy as np
import pytest

from medssl.report import sentences
from medssl.workflows.analysis import what_if
from support.simulated_readers import Simulated


@pytest.fixture
def world(tmp_path):
    return Simulated.create(tmp_path)


def assert_unbiased(world):
    report = world.publish().report
    assert sentences.verdict(report).startswith("Labelling was unbiased")
    assert not sentences.is_biased(report)
    ratio = report.phi_ratio["malignant"]["benign"]
    assert (ratio.low, ratio.estimate, ratio.high) == pytest.approx((1, 1, 1))
    assert world.holds_the_truth(report)
    return report


def test_a_reader_who_answers_the_whole_queue_is_unbiased_also_after_an_import_with_another_mix(world):
    world.add(400, (0.85, 0.15))
    world.read("ann", 120)
    assert assert_unbiased(world).leader == "queue"
    world.add(400, (0.3, 0.7))
    report = assert_unbiased(world)
    assert report.labelled_share["malignant"].high < world.share
    assert "Some imports have been read less" in sentences.explanation(report)
    world.read("ann", 40)
    assert_unbiased(world)


def test_such_a_reader_is_unbiased_where_a_fifth_of_the_pool_is_not_a_nodule(world):
    world.add(600, (0.55, 0.25, 0.2))
    world.read("ann", 150)
    assert assert_unbiased(world).excluded_share.estimate == pytest.approx(0.2, abs=0.06)


def test_a_table_of_labelled_cases_and_one_of_unlabelled_cases_are_still_compared(world):
    world.add(150, (0.3, 0.7))
    world.label("ann", (1, 1))
    world.add(500, (0.85, 0.15))
    assert sentences.verdict(world.publish().report).startswith("Malignant cases were")


def test_imported_labels_are_not_blamed_for_cases_that_came_later(world):
    world.add(600, (0.5, 0.5))
    world.label("ann", (0.3, 0.3))
    world.add(900, (0.9, 0.1))
    report = world.publish().report
    assert not sentences.is_biased(report)
    assert not report.pattern.readers[0].is_biased
    assert world.holds_the_truth(report)


def test_a_picky_reader_is_named_even_when_a_colleague_has_answered_all_their_skips(world):
    world.add(500, (0.6, 0.4))
    world.read("Ann", 150, (0.2, 0.9))
    world.read("Bo", 150)
    assert sentences.readers_sentence(assert_unbiased(world)).startswith("Ann labelled more of the malignant")


def test_labelling_rates_bin_numbers_of_any_size_and_show_what_is_missing(world):
    world.add(400, (0.6, 0.4), kept=lambda n: {"year": 2010.0 + n % 15, **({"site": "AB"[n % 2]} if n < 300 else {})})
    world.label("ann", (0.3, 0.3), among=np.arange(400) < 300)
    rates = world.publish().report.pattern.labelling_rates
    assert [level.name for level in rates["year"]][::4] == ["under 2012", "2021 and over"]
    assert [(level.name, level.n_cases) for level in rates["site"]] == [("A", 150), ("B", 150), ("not recorded", 100)]
    assert rates["site"][2].rate.estimate == 0 < rates["site"][0].rate.low


def test_the_reader_who_skips_benign_cases_is_named_and_the_other_is_not(world):
    world.add(700, (0.65, 0.35))
    for _ in range(3):
        world.read("Ann", 80, (0.15, 0.9))
        # Bo gets Ann's skips first, which are mostly benign.
        world.read("Bo", 80, (0.6, 0.6))
    report = world.publish().report
    sentence = sentences.readers_sentence(report)
    assert sentence.startswith("Ann labelled more of the malignant")
    assert "Bo" not in sentence
    ann, pattern = next(each for each in report.pattern.readers if each.name == "Ann"), report.pattern
    assert (ann.more, ann.n_answered + ann.n_skipped) == ("malignant", 240)
    assert ann.ratio.low < 0.9 / 0.15 < ann.ratio.high
    assert pattern.routes["queue"] + pattern.n_skipped + pattern.n_never_shown == 700
    assert pattern.skip_reasons == {"Not sure": sum(each.n_skipped for each in pattern.readers)}


@pytest.mark.parametrize("route", ["import", "browse"])
@pytest.mark.parametrize("order", [("Ann", "Bo"), ("Bo", "Ann")])
@pytest.mark.simulations
def test_a_fair_reader_is_not_blamed_for_what_a_picky_one_left_or_took(world, route, order):
    world.add(1500, (0.6, 0.4))
    chances = {"Ann": (0.05, 0.7), "Bo": (0.3, 0.3)}
    taken = world.label(order[0], chances[order[0]], route)
    world.label(order[1], chances[order[1]], route, among=~taken)
    assert [each.name for each in world.publish().report.pattern.readers if each.is_biased] == ["Ann"]


def test_a_change_of_habit_shows_over_time(world):
    world.add(500, (0.6, 0.4))
    world.read("ann", 180)
    world.read("ann", 180, (0.1, 0.95))
    periods = world.publish().report.pattern.periods
    assert [each.ratio.estimate for each in periods[:3]] == pytest.approx([1, 1, 1])
    assert all(each.more == "malignant" and each.ratio.low > 1 for each in periods[3:])


def test_an_assumed_rate_gives_the_result_itself_at_its_own_share_and_the_moment_formula_elsewhere(world):
    world.add(800, (0.7, 0.3))
    world.label("ann", (0.1, 0.5))
    result = world.publish()
    report = result.report
    same = what_if.assume(result, "malignant", report.prevalence["malignant"].estimate)
    assert same.phi == pytest.approx([each.estimate for each in report.phi.values()])
    assert same.even_odds == pytest.approx(0.5, abs=1e-4)
    lower = what_if.assume(result, "malignant", 0.2)
    assert lower.phi == pytest.approx([report.labelled["benign"] / 640, report.labelled["malignant"] / 160])
    assert lower.even_odds < 0.4
    assert lower.n_called[1] < same.n_called[1]
    assert what_if.prevalence_range(report, "malignant") == pytest.approx(
        (report.labelled["malignant"] / 800, 1 - report.labelled["benign"] / 800)
    )
