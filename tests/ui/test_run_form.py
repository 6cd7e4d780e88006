import pytest
from streamlit.testing.v1 import AppTest

from support.scores import add_scores


def form(project):
    import streamlit as st

    from medssl.ui.panels.run_form import run_form
    from medssl.workflows.runs.targets import target_for

    st.session_state.settings = run_form(project, target_for(project, "auto"), project.parse_merge(""))()


@pytest.mark.parametrize(("library", "default"), [("torchvision:", "resnet18"), ("timm:", "resnet18.a1_in1k")])
def test_a_backbone_is_chosen_by_its_library_and_then_its_name(labelled, library, default):
    page = AppTest.from_function(form, args=(labelled,), default_timeout=60).run()
    next(box for box in page.selectbox if box.label == "Network").set_value(library).run()
    assert page.session_state.settings.network == library + default
    page.text_input[-1].set_value(" resnet50 ").run()
    assert page.session_state.settings.network == f"{library}resnet50"


def test_a_column_of_scores_takes_the_place_of_the_networks_choices(labelled):
    add_scores(labelled)
    page = AppTest.from_function(form, args=(labelled,), default_timeout=60).run()
    page.selectbox(key="score_malignant").set_value("risk").run()
    assert page.session_state.settings.scores == ("risk",)
    assert "Network" not in [box.label for box in page.selectbox]
