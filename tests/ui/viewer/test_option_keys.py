import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from medssl.ui.viewer.option_keys import answer_keys, option_keys


def spelled(keys):
    return " ".join(each.key + (each.then or "") for each in keys)


@pytest.mark.parametrize(
    ("classes", "keys"),
    [
        ("benign,indeterminate,malignant", "1 2 3 n x"),
        ("1,2,3,4A,4B,4X", "1 2 3 4a 4b 4x n z"),
        ("2,3,4A,4B", "2 3 4a 4b n x"),
        ("0,1,2", "0 1 2 n x"),
        ("other,Grade 1,Grade 3", "2 1 3 n x"),
        ("1,9,10,0.5,-1", "1 9 q w r n x"),
        ("4 low,4 high,N", "4 4 3 v x"),
        ("a,b,c,d,e,f,g,h,i,j,k", "1 2 3 4 5 6 7 8 9 0 q n x"),
    ],
)
def test_classes_get_the_keys_that_their_names_suggest(classes, keys):
    assert spelled(answer_keys(classes.split(","))) == keys


@given(st.lists(st.from_regex(r"[0-9]{0,2}[A-Z]?", fullmatch=True).filter(bool), min_size=2, max_size=20, unique=True))
def test_every_option_has_a_key_and_no_digit_contradicts_a_name(labels):
    keys = option_keys(labels)
    assert [each.label for each in keys] == labels
    for each in keys:
        if number := re.match(r"\d+", each.label):
            assert each.key == number[0] if len(number[0]) == 1 else each.key.isalpha()
