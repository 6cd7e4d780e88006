from dataclasses import replace

from streamlit.testing.v1 import AppTest

from medssl.ui.panels.merge_field import OWN

RATINGS = ("1", "2", "3", "4", "5")


def field(project, usual):
    import streamlit as st

    from medssl.ui.panels.merge_field import merge_field
    from medssl.workflows.runs.targets import target_for

    st.session_state.classes = merge_field(project, target_for(project, "auto"), usual).classes


def shown(project, classes, usual=None, *, ordered=True):
    project = replace(project, settings=project.settings.model_copy(update={"classes": classes, "ordered": ordered}))
    return AppTest.from_function(field, args=(project, usual or {}), default_timeout=60).run()


def test_two_classes_have_no_control(empty):
    assert not shown(empty, ("benign", "malignant")).selectbox


def test_a_scale_is_cut_at_a_point_and_other_classes_are_set_against_the_rest(empty):
    page = shown(empty, RATINGS)
    assert page.session_state.classes == RATINGS
    assert page.selectbox[0].set_value("4 and 5 against 1 to 3").run().session_state.classes == ("1+2+3", "4+5")
    page = shown(empty, ("a", "b", "c"), ordered=False)
    assert page.selectbox[0].set_value("b against the rest").run().session_state.classes == ("a+c", "b")


def test_the_control_starts_at_the_published_merge(empty):
    page = shown(empty, RATINGS, {"high": ["4", "5"]})
    assert (page.selectbox[0].value, page.text_input[0].value) == (OWN, "4+5=high")
    assert page.session_state.classes == ("1", "2", "3", "high")
