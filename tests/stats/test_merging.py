import numpy as np
import pytest

from medssl.errors import MedsslError
from medssl.stats.design.rounds import draw, draw_chances, regrouped
from medssl.stats.design.samples import Sample, count_classes
from medssl.stats.merging import Merge, as_option
from medssl.stats.pool import UNLABELLED, Pool, among_real
from medssl.stats.rates.presets import presets_for

RATINGS = ("1", "2", "3", "4", "5")
LUNG_RADS = ("1", "2", "3", "4A", "4B", "4X")


@pytest.mark.parametrize(
    ("texts", "classes", "members"),
    [
        ("4+5=suspicious,rest=other", RATINGS, {"other": ("1", "2", "3"), "suspicious": ("4", "5")}),
        (["REST", " 5 + 4 "], RATINGS, {"1+2+3": ("1", "2", "3"), "4+5": ("4", "5")}),
        ("4x+4a+4b=4,1+2+3=3", LUNG_RADS, {"3": ("1", "2", "3"), "4": ("4A", "4B", "4X")}),
        ("5,rest", RATINGS, {"1+2+3+4": ("1", "2", "3", "4"), "5": ("5",)}),
        ("Part solid+solid=x", ("GGO", "part solid", "solid"), {"GGO": ("GGO",), "x": ("part solid", "solid")}),
        ("2++3+=high", ("1+", "2+", "3+"), {"1+": ("1+",), "high": ("2+", "3+")}),
        ("rest+a", ("a", "b", "rest"), {"a+rest": ("a", "rest"), "b": ("b",)}),
    ],
)
def test_a_merge_is_read_as_one_would_guess_and_can_be_written_back(texts, classes, members):
    merge = Merge.parse(texts, classes)
    assert list(merge.members.items()) == list(members.items())
    assert Merge.parse(as_option(merge.groups), classes) == merge == Merge.of(merge.groups, classes)


def test_no_text_merges_nothing():
    merge = Merge.parse([], RATINGS)
    assert not merge
    assert merge.classes == RATINGS


def test_classes_that_are_not_neighbours_stand_at_the_first_and_are_no_scale():
    merge = Merge.parse("5+2", RATINGS)
    assert merge.classes == ("1", "2+5", "3", "4")
    assert not merge.keeps_order


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("4+6", "no class '6' to merge. The classes are 1, 2, 3, 4, 5"),
        ("3+4,4+5", "'4' is named twice"),
        ("4+4", "'4' is named twice"),
        ("1+2+3+4+5", "At least two classes must remain"),
        ("rest=all", "At least two classes must remain"),
        ("4+5=3", "Two classes would be called '3'"),
        ("4+5=a,1+2=A", "Two classes would be called 'a'"),
        ("4,5", "merges nothing"),
        ("4+", "needs a class on either side"),
        ("4+5=", "Write it as 4\\+5=NAME"),
        ("=high", "Cannot read"),
        ("4+5=a=b", "no comma or '='"),
        ("4+5=" + "n" * 41, "at most 40 characters"),
        ("4+5=Unreadable", "an answer in every project"),
        ("4+rest", "stands alone"),
        ("4+5,rest=a,rest=b", "only once"),
        ("1+2+3,4+5,rest", "holds no class"),
        ("1+" * 600, "at most 1,000 characters"),
    ],
)
def test_a_wrong_merge_is_refused_with_its_cause(text, cause):
    with pytest.raises(MedsslError, match=cause):
        Merge.parse(text, RATINGS, reserved=["unreadable"])


def test_a_merge_with_two_readings_is_refused():
    with pytest.raises(MedsslError, match="two ways"):
        Merge.parse("a+b=x", ("a", "b", "a+b"))


def test_a_preset_is_merged_as_the_classes_are_and_none_is_matched_by_a_misleading_name():
    found = presets_for(Merge.parse("4+5=malignant,rest=benign", RATINGS), "suspicion")
    assert list(found) == ["lidc-ratings"]
    assert found["lidc-ratings"].low == pytest.approx((5206 / 6859, 1653 / 6859))


def test_a_round_frozen_for_merged_classes_counts_the_unmerged_without_bias():
    rng = np.random.default_rng(0)
    n_cases, n_rounds = 600, 150
    high = rng.beta(1, 3, n_cases)
    # The members of a merged class are far from equally common, so dividing its chance equally predicts badly.
    truth = np.where(rng.random(n_cases) < high, 2, rng.random(n_cases) < 0.1)
    frozen = np.column_stack([1 - high, high, np.zeros(n_cases)])
    predictions = among_real(regrouped(frozen, ["ab", "c"], ["a", "b", "c"]), 3)
    everyone = np.ones(n_cases, bool)
    chances = draw_chances("learning", frozen, everyone, 80)
    errors = []
    covered = []
    for _ in range(n_rounds):
        drawn = np.isin(np.arange(n_cases), draw(chances, frozen, everyone, rng))
        pool = Pool.of(np.where(drawn, truth, UNLABELLED), None, 3)
        sample = Sample(everyone, everyone, chances, drawn, predictions)
        counted = count_classes([sample], pool, pool.filled_with(predictions), rng)
        errors.append(counted.known - np.bincount(truth))
        low, up = np.quantile(errors[-1] + counted.errors, [0.025, 0.975], axis=0)
        covered.append((low <= 0) & (up >= 0))
    assert (np.abs(np.mean(errors, axis=0)) < 3 * np.std(errors, axis=0) / n_rounds**0.5).all()
    assert np.mean(covered, axis=0).min() >= 0.93
