"""A page of cases with their predictions, beside a closer look at the one selected."""

import numpy as np
import pandas as pd
import streamlit as st
from numpy.typing import NDArray

from medssl.imaging.display import png_url
from medssl.imaging.grid import FIELD_MM
from medssl.imaging.measurement import DOUBTS, Measurement
from medssl.report.phrases import as_adjective, as_noun, probability
from medssl.report.scores import no_network_sentence
from medssl.stats.calibration import tilted
from medssl.ui.charts.model import folds_chart
from medssl.ui.charts.style import GREY, NEUTRAL, report_colours, show_chart
from medssl.ui.session import current_project
from medssl.ui.text import plain, showing_errors
from medssl.wording import counted
from medssl.workflows.analysis import case_outcome, case_predictions
from medssl.workflows.runs.reporting import Published

ROWS_PER_PAGE = 8
ROW_HEIGHT = 60
# With a second bar of the default width, the table would not fit a screen of 1024 pixels.
BAR_WIDTHS = {"Uncorrected": 110}
# No prediction is a certainty.
SHOWN_RANGE = (0.01, 0.99)


def case_list(result: Published, numbers: NDArray, name: str | None, key: str) -> list[case_predictions.PredictedCase]:
    """Show one page of the cases with these numbers, and return the cases on it.

    Args:
        name: The class whose chance is listed, or None to list the class that the model prefers to each label.
    """
    words = result.report.words
    classes = result.report.classes
    left, right = st.columns([2, 1], gap="small")
    table = left.container()
    # A new list starts on its first page, with nothing selected.
    key = f"{key}_{hash(numbers.tobytes())}"
    page = left.pagination(-(-len(numbers) // ROWS_PER_PAGE), key=f"{key}_page")
    entries = case_predictions.predicted_cases(
        current_project(), result, numbers[(page - 1) * ROWS_PER_PAGE :][:ROWS_PER_PAGE].tolist()
    )
    columns: dict[str, list] = {
        "Image": [png_url(each.thumbnail) for each in entries],
        "Case": [each.case_id for each in entries],
        words.label.capitalize(): [each.label for each in entries],
    }
    if name:
        k = classes.index(name)
        columns["Most likely"] = [classes[each.corrected.argmax()] for each in entries]
        colour = report_colours(result.report)[name]
        bars = {
            f"Chance of {as_noun(name)}": ([each.corrected[k] for each in entries], colour),
            "Uncorrected": ([each.uncorrected[k] for each in entries], GREY),
        }
    else:
        columns["The model says"] = [classes[each.uncorrected.argmax()] for each in entries]
        bars = {"With a chance of": ([each.uncorrected.max() for each in entries], NEUTRAL)}
    if any(each.extrapolated for each in entries):
        columns["Extrapolated"] = ["Yes" * each.extrapolated for each in entries]
    config = {"Image": st.column_config.ImageColumn(width=ROW_HEIGHT + 10)}
    for title, (chances, colour) in bars.items():
        columns[title] = 100 * np.clip(chances, *SHOWN_RANGE)
        config[title] = st.column_config.ProgressColumn(
            format="%.0f%%", min_value=0, max_value=100, color=colour, width=BAR_WIDTHS.get(title)
        )
    chosen = table.dataframe(
        pd.DataFrame(columns),
        column_config=config,
        hide_index=True,
        row_height=ROW_HEIGHT,
        height="content",
        key=f"{key}_{page}",
        on_select="rerun",
        selection_mode="single-cell",
    )
    left.caption(
        f"{counted(len(numbers), 'case')}. An {words.unlabelled} case's chance allows for its having no "
        f"{words.label}, and none is shown below 1% or above 99%. "
        "If you read one of these later, the log will say that you had seen its prediction."
    )
    with right.container(border=True), showing_errors():
        if cells := chosen.selection.cells:
            entry = entries[cells[0][0]]
            _case_view(result, entry, name or classes[entry.uncorrected.argmax()])
        elif result.report.score_columns:
            st.write("Select a case to see it larger, with its probability.")
        else:
            st.write("Select a case to see its probabilities, how far the folds agree, and where the model looks.")
    return entries


def _case_view(result: Published, entry: case_predictions.PredictedCase, name: str) -> None:
    words = result.report.words
    classes = result.report.classes
    k = classes.index(name)
    st.subheader(plain(f"{entry.case_id}: {probability(entry.corrected[k])} {as_adjective(name)}"), anchor=False)
    if entry.extrapolated:
        st.warning(f"This is extrapolated: hardly any case like this one has {words.a_label}.")
    if entry.label != case_predictions.BLIND and (outcome := case_outcome.sentence(current_project(), entry.case)):
        st.write(plain(outcome))
    if entry.measurement:
        _measurement(entry.measurement)
    if result.report.score_columns:
        st.image(png_url(case_predictions.picture_of(current_project(), entry.case)), width="stretch")
        st.caption(plain(f"{no_network_sentence(result.report)} There are no folds and no saliency map."))
        return
    if result.report.provisional:
        st.info("The folds and the saliency map will be here when the run has finished.")
        return
    with st.spinner("Asking the model"):
        found = case_predictions.explain(current_project(), result, entry.case, name)
    left, right = st.columns(2)
    shown = f"The slice through the point, {FIELD_MM:g} mm across" if entry.measurement else "The case"
    left.image(png_url(found.picture), shown, width="stretch")
    right.image(png_url(found.overlay), "Saliency: where a change would matter most", width="stretch")
    by_fold = tilted(found.by_fold, entry.offsets)
    show_chart(folds_chart(by_fold, found.held_out, result.report))
    lowest = probability(by_fold[:, k].min())
    highest = probability(by_fold[:, k].max())
    spread = f"all give {lowest}" if lowest == highest else f"give {lowest} to {highest}"
    which = (
        "The case came after the run, so its figure comes from all five."
        if found.held_out is None
        else "The filled point is the fold that never saw this patient, and gives the figure."
    )
    partial = " It shows only the image's part, and this model also reads features." if result.report.features else ""
    st.caption(f"The five folds {spread}. {which} Saliency is a hint, and no explanation.{partial}")


def _measurement(found: Measurement) -> None:
    volume = "" if found.volume_mm3 is None else f"{found.volume_mm3:,.0f} mm³, "
    st.write(
        f"Measured automatically: {found.long_axis_mm:.1f} × {found.short_axis_mm:.1f} mm, {volume}"
        f"{round(found.core_hu)} HU inside the rim, "
        f"{found.solid_fraction:.0%} solid, {found.calcified_fraction:.0%} calcified."
    )
    if found.doubt:
        st.warning(f"The outline is unsure. {DOUBTS[found.doubt]}")
