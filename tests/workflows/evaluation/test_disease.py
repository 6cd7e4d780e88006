import pytest

from medssl.errors import MedsslError
from medssl.workflows.evaluation.disease import positive_outcomes, ranking_of


@pytest.mark.parametrize(
    ("classes", "positive", "is_ordered", "called"),
    [
        ("1 2 3 4A 4B 4X", "malignant", True, "4A 4B 4X"),
        ("1 2 3 4 5", "malignant", True, "4 5"),
        ("1 2 3 4 5", "3 4 5", True, "3 4 5"),
        ("1 2 3 4 5", "benign", True, "1 2"),
        ("malignant benign indeterminate", "malignant", False, "malignant"),
        ("benign indeterminate malignant", "benign", True, "benign"),
        ("positive negative", "malignant", False, "positive"),
        ("cyst tumour scar", "tumour", False, "tumour"),
    ],
)
def test_the_usual_threshold_calls_the_suspicious_classes_positive(classes, positive, is_ordered, called):
    ranking = ranking_of(classes.split(), positive.split(), is_ordered=is_ordered)
    assert {name for name, rank in ranking.ranks.items() if rank >= ranking.usual_step} == set(called.split())
    assert not ranking.is_assumed


def test_an_order_that_nothing_states_is_marked_as_assumed():
    assert ranking_of(["low", "middle", "high"], ["malignant"], is_ordered=False).is_assumed


@pytest.mark.parametrize(
    ("wanted", "cause"),
    [
        ([], "Say which of the outcomes count as disease"),
        (["growth"], "No case has the outcome 'growth'. The outcomes are cyst, tumour, scar."),
        (["cyst", "Tumour", "scar"], "every outcome a disease"),
    ],
)
def test_a_disease_is_never_guessed_among_unordered_classes(wanted, cause):
    classes = ["cyst", "tumour", "scar"]
    with pytest.raises(MedsslError, match=cause):
        positive_outcomes(wanted, classes, classes, is_ordered=False)
