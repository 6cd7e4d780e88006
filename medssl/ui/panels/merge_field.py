"""The Train page's choice of which classes to merge."""

import streamlit as st

from medssl.stats.merging import MAX_TEXT, Groups, Merge, as_option, default_name, listed
from medssl.store.project import Project
from medssl.ui.text import plain
from medssl.workflows.runs.targets import Target

OWN = "Another merge…"


def merge_field(project: Project, target: Target, usual: Groups) -> Merge:
    """Offer the likely merges, starting at `usual`, and return the chosen one. A mistyped one raises its cause."""
    classes = target.classes
    unmerged = target.merge({})
    if len(classes) < 3:
        return unmerged
    offers = _cut_points(classes) if project.settings.ordered else _each_against_the_rest(classes)
    offers = {f"All {len(classes)} classes": unmerged} | offers
    saved = {name: tuple(members) for name, members in usual.items()}
    start = next((title for title, merge in offers.items() if merge.groups == saved), OWN)
    titles = [*offers, OWN]
    chosen = st.selectbox(
        "Classes to analyse",
        titles,
        titles.index(start),
        key="merge_choice" if target.name == "reads" else "outcome_merge_choice",
        help="Merged classes count as one in this run. Readers go on answering with every class, and no label changes.",
    )
    if chosen != OWN:
        return offers[chosen]
    text = st.text_input(
        "Classes to merge",
        as_option(usual),
        MAX_TEXT,
        key="merge_text",
        placeholder=f"{default_name(classes[-2:])}=suspicious, rest=other",
        help="Join classes with +, and name them after = if you like. Commas separate merges. `rest` is all others.",
    )
    merge = target.parse_merge(text)
    st.caption(plain(f"The run will have the classes {listed(merge.classes)}."))
    return merge


def _cut_points(classes: tuple[str, ...]) -> dict[str, Merge]:
    offers = {}
    for cut in range(1, len(classes)):
        low, high = classes[:cut], classes[cut:]
        offers[f"{_span(high)} against {_span(low)}"] = Merge.named([("", low), ("", high)], classes)
    return offers


def _span(classes: tuple[str, ...]) -> str:
    return f"{classes[0]} to {classes[-1]}" if len(classes) > 2 else listed(classes)


def _each_against_the_rest(classes: tuple[str, ...]) -> dict[str, Merge]:
    return {
        f"{name} against the rest": Merge.named([("", [each for each in classes if each != name])], classes)
        for name in classes
    }
