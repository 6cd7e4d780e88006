"""Each case's probabilities with and without the correction, and how well they hold."""

import pandas as pd
import streamlit as st

from medssl.ui import figures
from medssl.ui.palette import GREY, class_colours
from medssl.ui.results import result_or_stop, show_cautions
from medssl.ui.session import current_project, current_reader
from medssl.ui.text import plain
from medssl.workflows import reading, reporting, verdicts

ROWS_PER_PAGE = 10
FIGURES = {
    "auc": "AUC",
    "log_loss": "Log-loss (lower is better)",
    "brier": "Brier score (lower is better)",
    "accuracy": "Accuracy",
    "sensitivity": "Sensitivity",
    "ppv": "Positive predictive value",
}

st.title("Predictions")
result = result_or_stop(current_project())
report, classes = result.report, result.report.classes
show_cautions(report)
if report.basis == "undetermined":
    st.warning(plain(verdicts.verdict(report)))

with st.container(horizontal=True, vertical_alignment="bottom"):
    name = st.selectbox("Chance of", classes, index=len(classes) - 1, width=240)
    only_unlabelled = st.toggle("Only unlabelled cases")
cases = result.predictions()
st.write(
    plain(
        f"On average the corrected model gives {cases[f'p_{name}'].mean():.0%} {name}; taking the labels at face "
        f"value gives {cases[f'uncorrected_{name}'].mean():.0%}. Each case is scored by networks that never saw its "
        "patient."
    )
)

left, right = st.columns(2, gap="large")
with left:
    listed = (cases[cases.r == 0] if only_unlabelled else cases).sort_values(f"p_{name}", ascending=False)
    colours = {
        f"p_{name}": ("Corrected", class_colours(classes)[name]),
        f"uncorrected_{name}": ("Uncorrected", GREY),
    }
    bars = {
        column: st.column_config.ProgressColumn(title, format="%.0f%%", min_value=0, max_value=100, color=colour)
        for column, (title, colour) in colours.items()
    }
    table = st.container()
    start = (st.pagination(max(1, -(-len(listed) // ROWS_PER_PAGE))) - 1) * ROWS_PER_PAGE
    shown = listed.iloc[start : start + ROWS_PER_PAGE][["case_id", "label", *bars]]
    shown[list(bars)] *= 100
    awaiting = reading.awaiting(current_project(), current_reader())
    blind = shown.index.isin(awaiting.free | awaiting.open_elsewhere) & (shown.label != "")
    shown.loc[blind, "label"] = "(to be read blind)"
    reporting.note_seen(current_project(), current_reader(), shown.index.tolist())
    table.dataframe(shown, column_config={"case_id": "Case", "label": "Label", **bars}, hide_index=True)
    st.caption("If you read one of these cases later, the log will say that you had seen its prediction.")
with right:
    figures.show(figures.reliability(report, name), height=380)
    st.caption(
        "Reliability: points on the dotted line mean what they say. Labelled cases are weighted by 1/φ, "
        "so this checks the model and not φ itself."
    )

st.subheader("Quality on all cases", anchor=False)
quality = {
    kind.title(): [
        f"{found.estimate:.3f} ({found.low:.3f} to {found.high:.3f})"
        for found in map(judged.figures.__getitem__, FIGURES)
    ]
    for kind, judged in report.quality.items()
}
st.table(pd.DataFrame({"Figure": FIGURES.values(), **quality}), hide_index=True)
whose = f"are for {classes[1]}" if len(classes) == 2 else "are averaged over the classes"
st.caption(plain(f"AUC, sensitivity and predictive value {whose}. {verdicts.provenance(report)}"))
