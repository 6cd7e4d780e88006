"""The peer in `benchmarks.pages`: the same cases and the same commit, drawn with Streamlit's own widgets."""

import numpy as np
import streamlit as st

from medssl.ui.session import served_project
from medssl.workflows.reading import reading
from medssl.workflows.reading.answers import Answer

project = served_project()
desk = reading.ReaderSession("stock widgets", "tab")
if "turn" not in st.session_state:
    st.session_state.turn = reading.begin(project, desk)


def label() -> None:
    """Answer the case on show, and take the next."""
    shown = st.session_state.turn.showing
    answer = Answer(operation=shown.id, case=shown.case.id, label="benign", seconds=0)
    st.session_state.turn = reading.submit(project, desk, answer)


@st.fragment
def room() -> None:
    """Draw the case in three planes, with a slider and a button."""
    showing = st.session_state.turn.showing
    volume = np.interp(showing.crop.voxels[..., 0], (-1350, 150), (0, 255)).astype(np.uint8)
    st.write(showing.case.case_id)
    index = st.slider("Slice", 0, len(volume) - 1, len(volume) // 2)
    planes = volume[index], volume[::-1, volume.shape[1] // 2], volume[::-1, :, volume.shape[2] // 2]
    for column, plane in zip(st.columns(3), planes, strict=True):
        column.image(plane, width="stretch")
    st.button("benign", on_click=label)


st.set_page_config(layout="wide")
room()
