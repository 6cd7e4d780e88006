"""The Study page's practice cases: choosing them, what readers are told of them, and how readers did."""

from dataclasses import dataclass, field, replace
from html import escape

import numpy as np
import pandas as pd
import streamlit as st

from medssl.errors import MedsslError
from medssl.imaging.crop import Crop
from medssl.imaging.display import png_url, thumbnail
from medssl.imaging.grid import FIELD_MM
from medssl.store.project import Project
from medssl.store.reading.practice import PracticeCase
from medssl.ui import tab
from medssl.ui.session import current_project
from medssl.ui.text import plain
from medssl.wording import counted
from medssl.workflows.reading import practice, practice_scores
from medssl.workflows.reading.practice import Reference

PICTURE_PX = 288
MAX_DRAWN = 20


@dataclass
class _Panel:
    """What the panel shows. Callbacks change it in place, since a second click's rerun runs beside the first.

    Attributes:
        waiting: The numbers of the cases that the admin has yet to look at. The first is open.
        outcome: What the last button did, or why it did nothing.
    """

    waiting: list[int] = field(default_factory=list)
    outcome: str | MedsslError = ""

    def open(self, numbers: list[int]) -> None:
        self.waiting = numbers
        self.outcome = ""

    def close(self, number: int, outcome: str | MedsslError = "") -> None:
        self.waiting = [each for each in self.waiting if each != number]
        self.outcome = outcome


def show_practice_cases(project: Project) -> None:
    """Draw the practice cases, the forms that change them, and the readers' scores."""
    st.caption(
        "Each reader gets the practice cases first, and sees your reference answer after giving their own. "
        "They count in no result. Choose them before reading begins, and at random if you can: cases that are picked "
        "for their looks leave the study a little different from your sample."
    )
    panel = _panel()
    _show_ways_to_add()
    if isinstance(panel.outcome, MedsslError):
        st.error(plain(panel.outcome))
    elif panel.outcome:
        st.success(plain(panel.outcome))
    if panel.waiting:
        _show_open_case(project, panel)
    if listed := practice.listed(project):
        _show_list(listed)
        _show_scores(project, n_served=sum(not each.retired for each in listed))


def _show_ways_to_add() -> None:
    at_random, by_id = st.columns(2)
    with at_random.form("draw_practice", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        st.selectbox("How many", range(1, MAX_DRAWN + 1), index=4, key="practice_count", width=110)
        st.form_submit_button("Draw at random", on_click=_draw)
    with by_id.form("find_practice", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        st.text_input("Or a case's id", key="practice_id", max_chars=200, autocomplete="off")
        st.form_submit_button("Find", on_click=_find)


def _show_open_case(project: Project, panel: _Panel) -> None:
    number = panel.waiting[0]
    with st.container(border=True):
        try:
            opened = practice.open_case(project, number)
        except MedsslError as error:
            st.error(plain(error))
            st.button("Close", key=f"practice_close_{number}", on_click=panel.close, args=(number,))
            return
        stored = opened.practice
        more = f" ({len(panel.waiting) - 1} more drawn)" if len(panel.waiting) > 1 else ""
        st.markdown(f"**{plain(opened.case_id)}**{more}")
        picture, fields = st.columns([2, 3])
        with picture:
            _show_picture(opened.crop, opened.case_id, key=f"practice_slice_{number}")
        # The keys hold what is stored, so a form that is opened again starts from that.
        key = f"{number}_{hash(stored and (stored.reference, stored.explanation))}"
        with fields.form(f"practice_{key}", border=False):
            answers = list(project.answers)
            chosen = answers.index(stored.reference) if stored and stored.reference in answers else None
            st.radio("Reference answer", answers, chosen, plain, key=f"reference_{key}", horizontal=True)
            st.text_area(
                "Explanation (optional)",
                stored.explanation if stored else "",
                max_chars=practice.MAX_EXPLANATION,
                key=f"explanation_{key}",
                placeholder="Readers see this. Leave out anything that identifies the patient.",
            )
            with st.container(horizontal=True):
                verb = (
                    "Make it a practice case" if not stored else "Use it again" if stored.retired else "Save this case"
                )
                st.form_submit_button(verb, type="primary", on_click=_save, args=(number, opened.case_id, key))
                st.form_submit_button(
                    "Close" if stored else "Leave it in the study", on_click=panel.close, args=(number,)
                )


def _show_picture(crop: Crop, case_id: str, key: str) -> None:
    """Draw one axial slice, with a slider for the others. The picture is in the page, so no reader can fetch it."""
    place = st.empty()
    if crop.hounsfield:
        st.caption(f"The picture is {FIELD_MM:g} mm across, in the lung window.")
    if (n_slices := len(crop.voxels)) > 1:
        middle = int(np.clip(round(crop.centre[2]), 0, n_slices - 1))
        index = st.slider("Slice", 1, n_slices, middle + 1, key=key, width=PICTURE_PX) - 1
        crop = replace(crop, centre=np.array([*crop.centre[:2], index]))
    url = png_url(thumbnail(crop, PICTURE_PX))
    place.html(f'<img src="{url}" alt="Case {escape(case_id)}" style="max-width: 100%">')


def _show_list(listed: list[PracticeCase]) -> None:
    rows = [
        ("retired" if each.retired else str(each.position), each.case_id, each.reference, each.explanation)
        for each in listed
    ]
    st.dataframe(pd.DataFrame(rows, columns=["Order", "Case", "Reference answer", "Explanation"]), hide_index=True)
    by_id = {each.case_id: each for each in listed}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        case_id = st.selectbox("Change a practice case", list(by_id), index=None, key="practice_chosen", width=320)
        if chosen := by_id.get(case_id or ""):
            # Keyed by case, so that a late click cannot fall on the next one chosen.
            st.button("Edit", f"practice_edit_{chosen.case}", on_click=_panel().open, args=([chosen.case],))
            if not chosen.retired:
                st.button(
                    "Remove from practice", f"practice_remove_{chosen.case}", on_click=_remove, args=(chosen.case,)
                )


def _show_scores(project: Project, *, n_served: int) -> None:
    st.subheader("Readers' scores", anchor=False)
    if not (scores := practice_scores.scores(project)):
        st.caption("No reader has answered a practice case yet.")
        return
    rows = [
        (
            score.reader,
            f"{len(score.answers)} of {n_served}",
            f"{score.n_matching} of {len(score.answers)}",
            "; ".join(f"{case.case_id}: {answer}" for case, answer in score.misses.items()),
        )
        for score in scores
    ]
    columns = ["Reader", "Answered", "Matched the reference", "Other answers"]
    st.dataframe(pd.DataFrame(rows, columns=columns), hide_index=True)
    st.caption(f"Scores on {counted(n_served, 'practice case')}. Only a reader's first answer to each counts.")


def _draw() -> None:
    try:
        _panel().open(practice.draw(current_project(), st.session_state.practice_count))
    except MedsslError as error:
        _panel().outcome = error


def _find() -> None:
    try:
        _panel().open([practice.look_up(current_project(), st.session_state.practice_id)])
    except MedsslError as error:
        _panel().outcome = error


def _save(number: int, case_id: str, key: str) -> None:
    state = st.session_state
    # After a double click the form may have gone, its first click having been saved.
    if f"reference_{key}" not in state:
        return
    reference = Reference(number, state[f"reference_{key}"], state[f"explanation_{key}"])
    try:
        practice.save(current_project(), reference)
    except MedsslError as error:
        _panel().outcome = error
    else:
        _panel().close(number, f"{case_id} is a practice case, with the reference answer “{reference.answer}”.")


def _remove(number: int) -> None:
    try:
        _panel().close(number, practice.remove(current_project(), number))
    except MedsslError as error:
        _panel().outcome = error


def _panel() -> _Panel:
    panel: _Panel = tab.page_state().setdefault("practice cases", _Panel())
    return panel
