import pytest
from streamlit.testing.v1 import AppTest


def form(project):
    import streamlit as st

    from medssl.ui.panels.run_form import run_form
    from medssl.workflows.runs.targets import target_for

    st.session_state.network = run_form(project, target_for(project, "auto"), project.parse_merge(""))().network


@pytest.mark.parametrize(("library", "default"), [("torchvision:", "resnet18"), ("timm:", "resnet18.a1_in1k")])
def test_a_backbone_is_chosen_by_its_library_and_then_its_name(labelled, library, default):
    page = AppTest.from_function(form, args=(labelled,), default_timeout=60).run()
    next(box for box in page.selectbox if box.label == "Network").set_value(library).run()
    assert page.session_state.network == library + default
    page.text_input[-1].set_value(" resnet50 ").run()
    assert page.session_state.network == f"{library}resnet50"
