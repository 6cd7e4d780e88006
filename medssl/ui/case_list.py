"""A page of cases with their predictions, beside a closer look at the one selected."""

import pandas as pd
import streamlit as st
from numpy.typing import NDArray

from medssl.errors import MedsslError
from medssl.ui import figures, model_figures
from medssl.ui.palette import GREY, class_colours
from medssl.ui.session import current_project
from medssl.ui.text import plain, png_url
from medssl.workflows import worklist
from medssl.workflows.reporting import Published

ROWS_PER_PAGE, ROW_HEIGHT = 8, 60


def case_list(result: Published, numbers: NDArray, name: str, key: str) -> list[worklist.Entry]:
    """Returns the cases on the page. `name` is the class whose probability is listed."""
    classes, k = result.report.classes, result.report.classes.index(name)
    left, right = st.columns([3, 2], gap="medium")
    table = left.container()
    # A new list starts on its first page, with nothing selected.
    key = f"{key}_{hash(numbers.tobytes())}"
    page = left.pagination(-(-len(numbers) // ROWS_PER_PAGE), key=f"{key}_page")
    entries = worklist.entries(
        current_project(), result, numbers[(page - 1) * ROWS_PER_PAGE :][:ROWS_PER_PAGE].tolist()
    )
    rows = [
        (
            png_url(each.thumbnail),
            each.case_id,
            each.label,
            classes[each.corrected.argmax()],
            100 * each.corrected[k],
            100 * each.uncorrected[k],
        )
        for each in entries
    ]
    bars = {
        title: st.column_config.ProgressColumn(format="%.0f%%", min_value=0, max_value=100, color=colour)
        for title, colour in (("Corrected", class_colours(classes)[name]), ("Uncorrected", GREY))
    }
    chosen = table.dataframe(
        pd.DataFrame(rows, columns=["Image", "Case", "Label", "Most likely", *bars]),
        column_config={"Image": st.column_config.ImageColumn(width=ROW_HEIGHT + 10), **bars},
        hide_index=True,
        row_height=ROW_HEIGHT,
        height="content",
        key=f"{key}_{page}",
        on_select="rerun",
        selection_mode="single-cell",
    )
    left.caption(
        f"{len(numbers):,} cases. If you read one of these later, the log will say that you had seen its prediction."
    )
    with right.container(border=True):
        if cells := chosen.selection.cells:
            _case_view(result, entries[cells[0][0]], name)
        else:
            st.write("Select a case to see its probabilities, how far the folds agree, and where the model looks.")
    return entries


def _case_view(result: Published, entry: worklist.Entry, name: str) -> None:
    classes, k = result.report.classes, result.report.classes.index(name)
    st.subheader(plain(f"{entry.case_id}: {entry.corrected[k]:.0%} {name}"), anchor=False)
    if result.report.provisional:
        st.info("The folds and the saliency map will be here when the run has finished.")
        return
    try:
        with st.spinner("Asking the model"):
            found = worklist.explain(current_project(), result, entry.case, name)
    except MedsslError as error:
        st.error(plain(error))
        return
    left, right = st.columns(2)
    left.image(png_url(found.picture), "The case", width="stretch")
    right.image(png_url(found.overlay), "Saliency: where a change would matter most", width="stretch")
    figures.show(model_figures.fold_spread(found.by_fold, found.held_out, classes), height=70 + 32 * len(classes))
    own = found.by_fold[:, k]
    which = (
        "The case came after the run, so its figure comes from all five."
        if found.held_out is None
        else "The filled point is the fold that never saw this patient, and gives the figure."
    )
    st.caption(
        f"The five folds give {own.min():.0%} to {own.max():.0%}. {which} Saliency is a hint, and no explanation."
    )
