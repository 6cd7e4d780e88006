"""The Study page's fields. Each is drawn from the draft, and puts what it holds back into the draft."""

from collections.abc import Sequence
from typing import TypeVar

import streamlit as st

from medssl.stats.rates.presets import LabelMeaning
from medssl.store.settings import MAX_CLASSES, MAX_READERS_PER_CASE
from medssl.store.study.questions import MAX_QUESTIONS, Question, QuestionKind
from medssl.store.study.study_log import InUse
from medssl.store.study.typed_text import folded
from medssl.ui.study.study_draft import ClassRow, Draft, QuestionRow
from medssl.ui.text import plain
from medssl.workflows.admin.templates import QUESTIONS, TEMPLATES

Row = TypeVar("Row", ClassRow, QuestionRow)

LABELS = {
    "title": "Title",
    "instructions": "Instructions",
    "classes": "Classes",
    "definitions": "Definitions",
    "ordered": "The classes are a scale, from low to high",
    "questions": "Questions",
    "shown_metadata": "Metadata that readers see with a case",
    "readers_per_case": "Readers per case",
    "double_read": "Fraction of cases that a second reader gets, blind",
    "repeat_read": "Fraction of each reader's cases that they get again",
    "show_predictions": "Show readers the model's prediction",
    "show_outlines": "Let readers ask for a nodule's automatic outline",
    "labels_are": "A label is",
    "sign_in_hours": "Hours that a new sign-in lasts",
}
MEANINGS: dict[LabelMeaning, str] = {"suspicion": "A reader's suspicion", "confirmed": "A confirmed diagnosis"}
KINDS: dict[QuestionKind, str] = {"choice": "Choice", "number": "Number", "text": "Text"}


def main_question(draft: Draft, used: InUse) -> None:
    """Draw the templates, the title, the instructions and the classes."""
    _templates(draft, used)
    draft.title = st.text_input(LABELS["title"], draft.title, key=f"{draft.wording_key}_title")
    draft.instructions = st.text_area(
        LABELS["instructions"], draft.instructions, height="content", key=f"{draft.wording_key}_instructions"
    )
    st.caption(
        "Readers see these before their first case. Say nothing of measuring which cases they skip, since that would "
        "change how they read. Put no patient's details here."
    )
    st.subheader(LABELS["classes"], anchor=False)
    if used.has_runs:
        st.caption("A model has been trained on these classes, so only their definitions can change.")
    elif used.classes & set(draft.seen["classes"]):
        st.caption("A class that has been given as an answer or an outcome cannot be renamed or removed.")
    for number, row in enumerate(draft.class_rows, 1):
        _class(draft, row, number, used)
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        is_full = len(draft.class_rows) >= MAX_CLASSES
        st.button("Add a class", on_click=draft.add_class, disabled=used.has_runs or is_full)
        draft.ordered = st.checkbox(
            LABELS["ordered"],
            draft.ordered,
            key=f"{draft.wording_key}_ordered",
            help="On a scale, a case's label is its readers' median. Otherwise it is their commonest answer.",
        )
    st.caption('Readers can always answer "not a nodule" or "unreadable" too.')


def reading_form(draft: Draft, used: InUse, columns: Sequence[str]) -> None:
    """Draw the further questions, and the choice among the cases' metadata `columns`."""
    st.caption(
        "Readers answer these beside the class. A question that you remove keeps its answers in the log and the export."
    )
    for number, row in enumerate(draft.question_rows, 1):
        with st.container(border=True, key=row.key):
            _question(draft, row, number, used)
    names = {folded(row.name) for row in draft.question_rows}
    is_full = len(draft.question_rows) >= MAX_QUESTIONS
    with st.container(horizontal=True):
        for question in QUESTIONS:
            st.button(
                f"+ {plain(question.name)}",
                on_click=_add_once,
                args=(draft, question),
                disabled=is_full or folded(question.name) in names,
            )
        st.button("Add your own question", on_click=draft.add_question, disabled=is_full)
    draft.shown_metadata = st.multiselect(
        LABELS["shown_metadata"],
        sorted({*columns, *draft.seen["shown_metadata"], *draft.shown_metadata}),
        draft.shown_metadata,
        key=f"{draft.key}_metadata",
        placeholder="None" if columns else "The cases have none yet. Keep columns, such as age, when you import them.",
        help="Show nothing that gives the answer away, such as a biopsy's result.",
    )


def readers(draft: Draft) -> None:
    """Draw who reads each case, and with what aids."""
    counts: list[int | str] = [1, "all", *range(2, MAX_READERS_PER_CASE + 1)]
    count = st.selectbox(
        LABELS["readers_per_case"],
        counts,
        counts.index(draft.readers_per_case),
        format_func=lambda count: "All readers" if count == "all" else str(count),
        key=f"{draft.key}_readers",
        help="Each reads the case blind to the others' answers.",
    )
    draft.readers_per_case = count if isinstance(count, int) else "all"
    draft.double_read = _fraction(
        draft, "double_read", "It applies with one reader per case.", disabled=draft.readers_per_case != 1
    )
    draft.repeat_read = _fraction(draft, "repeat_read", "It measures agreement with oneself, and changes no label.")
    draft.show_predictions = st.toggle(
        LABELS["show_predictions"],
        draft.show_predictions,
        key=f"{draft.key}_predictions",
        help="It sways their answers, so the log marks each one given this way.",
    )
    draft.show_outlines = st.toggle(
        LABELS["show_outlines"],
        draft.show_outlines,
        key=f"{draft.key}_outlines",
        help="It is for CT only. It stays hidden until a reader presses O, and the log records who saw it.",
    )
    draft.labels_are = st.radio(
        LABELS["labels_are"],
        list(MEANINGS),
        list(MEANINGS).index(draft.labels_are),
        format_func=MEANINGS.__getitem__,
        horizontal=True,
        key=f"{draft.key}_meaning",
    )


def _templates(draft: Draft, used: InUse) -> None:
    """Offer the templates that would keep every class in use."""
    saved = tuple(draft.seen["classes"])
    kept = used.classes & set(saved)
    fitting = [each for each in TEMPLATES if (each.classes == saved if used.has_runs else kept <= set(each.classes))]
    if fitting:
        with st.container(horizontal=True, vertical_alignment="center"):
            st.markdown("Start from a template:", width="content")
            for template in fitting:
                st.button(plain(template.caption), on_click=draft.apply, args=(template,))


def _class(draft: Draft, row: ClassRow, number: int, used: InUse) -> None:
    is_fixed = used.has_runs or _is_answered(row, draft.class_rows, used.classes & set(draft.seen["classes"]))
    with st.container(horizontal=True, key=row.key):
        row.name = st.text_input(
            f"Class {number}",
            row.name,
            key=f"{row.key}_name",
            placeholder="Name",
            disabled=is_fixed,
            label_visibility="collapsed",
            width=150,
        )
        row.definition = st.text_area(
            f"Definition of class {number}",
            row.definition,
            height="content",
            key=f"{row.key}_definition",
            placeholder="What it means",
            label_visibility="collapsed",
        )
        _row_buttons(draft.class_rows, row, can_move=not used.has_runs, can_remove=not is_fixed)


def _question(draft: Draft, row: QuestionRow, number: int, used: InUse) -> None:
    saved = {question["name"] for question in draft.seen["questions"] if question["name"] in used.answers}
    is_fixed = _is_answered(row, draft.question_rows, saved)
    with st.container(horizontal=True, vertical_alignment="bottom"):
        row.name = st.text_input(f"Question {number}", row.name, key=f"{row.key}_name", disabled=is_fixed)
        row.kind = st.selectbox(
            "Kind",
            list(KINDS),
            list(KINDS).index(row.kind),
            format_func=KINDS.__getitem__,
            key=f"{row.key}_kind",
            disabled=is_fixed,
            width=130,
        )
        row.required = st.checkbox("Required", row.required, key=f"{row.key}_required")
        _row_buttons(draft.question_rows, row)
    if row.kind == "choice":
        row.options = st.text_area("Options, one on each line", row.options, height="content", key=f"{row.key}_options")
    elif row.kind == "number":
        unit, low, high = st.columns(3)
        row.unit = unit.text_input("Unit", row.unit, key=f"{row.key}_unit", disabled=is_fixed)
        # A number field that began with a value could not be emptied.
        row.minimum = low.text_input("Minimum", row.minimum, key=f"{row.key}_minimum", placeholder="None")
        row.maximum = high.text_input("Maximum", row.maximum, key=f"{row.key}_maximum", placeholder="None")
    if is_fixed:
        st.caption("It has answers, so its name, its kind, its unit and any option that was chosen must stay.")


def _fraction(draft: Draft, name: str, hint: str, *, disabled: bool = False) -> float:
    # With limits of its own, the field would silently put the old value in place of one outside them.
    return st.number_input(
        f"{LABELS[name]} (0 to 1)",
        value=float(getattr(draft, name)),
        step=0.05,
        format="%g",
        key=f"{draft.key}_{name}",
        help=hint,
        disabled=disabled,
    )


def _is_answered(row: Row, rows: list[Row], answered: set[str]) -> bool:
    """Return whether a row must keep its name. While another row repeats that name, either can be mended."""
    return row.name in answered and sum(each.name == row.name for each in rows) == 1


def _row_buttons(rows: list[Row], row: Row, *, can_move: bool = True, can_remove: bool = True) -> None:
    for label, step, end in (("Up", -1, rows[0]), ("Down", 1, rows[-1])):
        is_stuck = row is end or not can_move
        st.button(label, key=f"{row.key}_{label}", on_click=_move, args=(rows, row, step), disabled=is_stuck)
    st.button("Remove", key=f"{row.key}_remove", on_click=_remove, args=(rows, row), disabled=not can_remove)


# A second click can come before the page is drawn again, so these allow for being called twice.
def _move(rows: list[Row], row: Row, step: int) -> None:
    if row in rows:
        place = rows.index(row)
        rows.insert(max(place + step, 0), rows.pop(place))


def _remove(rows: list[Row], row: Row) -> None:
    if row in rows:
        rows.remove(row)


def _add_once(draft: Draft, question: Question) -> None:
    if all(row.name != question.name for row in draft.question_rows):
        draft.add_question(question)
