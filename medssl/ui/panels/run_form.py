"""The Train page's choices. The default needs none."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import streamlit as st

from medssl.learning.settings import (
    ESTIMATORS,
    MAX_STEPS,
    METHODS,
    NETWORKS,
    TARGETS,
    TIMM,
    TORCHVISION,
    UNSUPERVISED,
    RunSettings,
)
from medssl.report.phrases import as_noun
from medssl.report.prevalence import ESTIMATOR_NAMES
from medssl.report.words import WORDS
from medssl.stats.merging import Merge
from medssl.stats.rates.population import Rates
from medssl.stats.rates.presets import PRESETS, presets_for
from medssl.store.project import Project
from medssl.ui.text import plain
from medssl.workflows.reading import browsing
from medssl.workflows.runs import training
from medssl.workflows.runs.inputs import side_inputs
from medssl.workflows.runs.inputs.embedding_files import SUFFIXES
from medssl.workflows.runs.reads import READS
from medssl.workflows.runs.targets import Target, target_for

RATE_SOURCES = {"none": "None: estimate them from the images", "own": "Our own rates"}
# For each library: the label of the field for a model's name, its default, and where the weights come from.
BACKBONE_FIELDS = {
    TORCHVISION: ("torchvision model", "resnet18", "download.pytorch.org"),
    TIMM: ("timm model", "resnet18.a1_in1k", "huggingface.co"),
}


def target_field(project: Project, usual: str) -> str:
    """Offer the choice of reads or outcomes, where the project has both, and return it as a run's setting."""
    automatic = target_for(project, "auto")
    if not automatic.reason:
        return "auto"
    names = {"auto": "Automatic", "reads": "Reads", "outcomes": "Outcomes"}
    meaning = "Reads are what readers answered. Outcomes are diagnoses, and only verified cases have one."
    chosen = st.radio("Train on", TARGETS, TARGETS.index(usual), names.__getitem__, help=meaning, horizontal=True)
    if chosen == "auto":
        st.caption(plain(f"That is the {automatic.name} now: {automatic.reason}."))
    return chosen


def run_form(project: Project, target: Target, merge: Merge) -> Callable[[], RunSettings]:
    """Draw the fields, and return a function that checks them, so that a half-filled form raises no complaint."""
    with st.container():
        rates = _rates_fields(target, merge)
    with st.expander("If you know how the cases were chosen"):
        stated = _statement_fields(project, target, merge)
    with st.expander("Use your own model's scores"):
        scores = _score_fields(project, merge)
    if any(scores):
        return lambda: RunSettings(merge=merge.groups, rates=rates(), scores=tuple(filter(None, scores)), **stated)
    with st.expander("Features beside the image"):
        features = _feature_fields(project)
    with st.expander("Advanced"):
        advanced = _advanced_fields(project)
        with st.expander("For comparing methods"):
            method = _method_fields()
    return lambda: RunSettings(merge=merge.groups, rates=rates(), **features(), **stated, **advanced, **method)


def _rates_fields(target: Target, merge: Merge) -> Callable[[], Rates | None]:
    classes = merge.classes
    presets = presets_for(merge, target.meaning)
    source = st.selectbox(
        "Population rates",
        [*RATE_SOURCES, *presets],
        format_func=lambda key: PRESETS[key].population if key in PRESETS else RATE_SOURCES[key],
        help="The prevalence of each class among patients like yours. It is used only if these cases agree with it.",
    )
    if source == "none":
        return lambda: None
    if preset := presets.get(source):
        listed = ", ".join(f"{name} {rate:.1%}" for name, rate in zip(classes, preset.low, strict=True))
        st.caption(plain(f"{listed}, per {preset.unit}. {preset.source}."))
        return lambda: preset
    st.caption("Per cent of all cases, or a range such as 5-15. One class may be left empty to take the rest.")
    columns = st.columns(min(len(classes), 4))
    parts = []
    for k, name in enumerate(classes):
        if rate := columns[k % len(columns)].text_input(f"{plain(name)} (%)", max_chars=20).strip("% "):
            parts.append(f"{name}={rate.replace(',', '.')}%")
    origin = st.text_input("Where they come from (optional)", max_chars=200)
    return lambda: replace(Rates.parse(",".join(parts), classes), source=origin or Rates.source)


def _score_fields(project: Project, merge: Merge) -> list[str | None]:
    st.caption(
        "Choose a metadata column, and no network is trained. The scores must be out of fold: none may come from a "
        "model that saw its patient's label. Add them on the Import page."
    )
    columns = browsing.kept_names(project)
    classes = merge.classes[1:] if len(merge.classes) == 2 else merge.classes
    return [
        st.selectbox(plain(f"Higher means {as_noun(name)}"), columns, None, placeholder="None", key=f"score_{name}")
        for name in classes
    ]


def _feature_fields(project: Project) -> Callable[[], dict[str, Any]]:
    st.caption("Choose only what is known of every case before its answer is. New cases will need the same features.")
    columns = st.multiselect("Metadata columns for the model to read", browsing.kept_names(project))
    upload = st.file_uploader(
        "Embeddings",
        list(SUFFIXES),
        help="A vector for each case_id, from a model that never saw these labels. It is copied into the project.",
    )
    stored = {
        each.name: f"{each.name}: {each.n_cases:,} cases, {each.n_dimensions:,} dimensions"
        for each in side_inputs.stored_embeddings(project)
    }
    earlier = None
    if stored and not upload:
        earlier = st.selectbox("Or embeddings in the project", stored, None, stored.__getitem__, placeholder="None")
    return lambda: {
        "features": tuple(columns),
        "embeddings": side_inputs.add_embeddings(project, upload) if upload else earlier,
    }


def _statement_fields(project: Project, target: Target, merge: Merge) -> dict[str, Any]:
    st.caption("A true statement narrows the interval. The cases can seldom show that one is false, so be sure of it.")
    labelled = WORDS[target.name].labelled
    reads = [READS] * (target.name == "outcomes")
    columns = st.multiselect(
        f"These {'' if reads else 'metadata '}columns alone decided what was {labelled}",
        list(dict.fromkeys([*reads, *browsing.kept_names(project)])),
        help="For example a protocol that sends every nodule over 8 mm for review, and a random few of the rest.",
    )
    classes = st.multiselect(f"Every case of these classes was {labelled}", merge.classes)
    return {"chosen_by": tuple(columns), "all_labelled": tuple(classes)}


def _advanced_fields(project: Project) -> dict[str, Any]:
    chosen: dict[str, Any] = {}
    left, right = st.columns(2)
    networks = {name: name for name in NETWORKS} | {prefix: f"a {prefix[:-1]} backbone" for prefix in BACKBONE_FIELDS}
    chosen["network"] = left.selectbox("Network", networks, format_func=networks.__getitem__)
    files = {str(path): path.name for path in training.weight_files(project)}
    where = "The .safetensors files in the project's weights folder."
    chosen["weights"] = right.selectbox(
        "Starting weights", files, None, files.__getitem__, help=where, placeholder="None"
    )
    if chosen["network"] in BACKBONE_FIELDS:
        label, example, host = BACKBONE_FIELDS[chosen["network"]]
        download = f"Without starting weights, the worker downloads this model from {host}."
        chosen["network"] += st.text_input(label, example, max_chars=100, help=download).strip()
    chosen["steps"] = st.number_input("Steps per fold and stage", 5, MAX_STEPS, None, placeholder="From the data")
    left, right = st.columns(2)
    chosen["seed"] = left.number_input("Seed", 0, 2**32 - 1, 0)
    chosen["device"] = right.selectbox("Device", ["auto", "cpu", "cuda"])
    return chosen


def _method_fields() -> dict[str, Any]:
    st.caption("These reproduce the methods that `medssl benchmark` compares. A study can leave them as they are.")
    chosen: dict[str, Any] = {}
    left, right = st.columns(2)
    chosen["method"] = left.selectbox("Objective", METHODS)
    labels_only = chosen["method"] in ("ipw", "supervised")
    chosen["unsupervised"] = right.selectbox("Loss on unlabelled cases", UNSUPERVISED, disabled=labels_only)
    chosen["phi"] = st.selectbox("Estimator of φ", ESTIMATORS, format_func=lambda key: f"{key}: {ESTIMATOR_NAMES[key]}")
    if chosen["phi"] == "mle":
        fields = zip(st.columns(2), "ab", strict=True)
        chosen["phi_prior"] = tuple(column.number_input(f"Beta prior on φ: {name}", 1.0) for column, name in fields)
    threshold = "A pseudo-label needs a probability of 0.95 (φ / max φ)^β."
    chosen["threshold_power"] = st.number_input("Threshold power β", 0.0, 5.0, 0.0, 0.25, help=threshold)
    return chosen
