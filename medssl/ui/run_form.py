"""The Train page's choices. The default needs none."""

from dataclasses import replace

import streamlit as st

from medssl.learning.settings import ESTIMATORS, MAX_STEPS, METHODS, NETWORKS, TIMM, UNSUPERVISED, RunSettings
from medssl.stats.presets import PRESETS, presets_for, read_rates
from medssl.stats.rates import Rates
from medssl.store.project import Project
from medssl.ui.text import plain
from medssl.workflows import training
from medssl.workflows.verdicts import ESTIMATOR_NAMES

NO_RATES, OWN_RATES, BACKBONE = "None: estimate them from the images", "Our own rates", "pretrained backbone"


def choose_settings(project: Project) -> RunSettings:
    """Draws every field before it checks any, so that an error never hides the field that would mend it."""
    classes, meaning = project.classes, project.settings.labels_are
    source = st.selectbox(
        "Population rates",
        [NO_RATES, OWN_RATES, *presets_for(classes, meaning)],
        format_func=lambda key: PRESETS[key].population if key in PRESETS else key,
        help="How common each class is among patients like yours. Rates lead only if these cases agree with them.",
    )
    text, origin = "", ""
    if source == OWN_RATES:
        st.caption("Per cent of all cases, or a range such as 5-15. One class may be left empty to take the rest.")
        columns = st.columns(min(len(classes), 4))
        typed = {
            name: columns[k % len(columns)].text_input(f"{plain(name)} (%)", max_chars=20)
            for k, name in enumerate(classes)
        }
        origin = st.text_input("Where they come from (optional)", max_chars=200)
        text = ",".join(
            f"{name}={rate.replace(',', '.').rstrip('% ')}%" for name, rate in typed.items() if rate.strip()
        )
    elif source in PRESETS:
        preset, total = PRESETS[source], sum(PRESETS[source].counts.values())
        rates = ", ".join(f"{name} {count / total:.1%}" for name, count in preset.counts.items())
        st.caption(plain(f"{rates}, per {preset.unit}. {preset.source}."))

    with st.expander("Advanced"):
        left, right = st.columns(2)
        method = left.selectbox("Objective", METHODS)
        unsupervised = right.selectbox(
            "Loss on unlabelled cases", UNSUPERVISED, disabled=method in ("ipw", "supervised")
        )
        phi = st.selectbox("Estimator of φ", ESTIMATORS, format_func=lambda key: f"{key}: {ESTIMATOR_NAMES[key]}")
        left, right = st.columns(2)
        prior = (1.0, 1.0)
        if phi == "mle":
            prior = (
                left.number_input("Beta prior on φ: a", 1.0, value=1.0),
                right.number_input("b", 1.0, value=1.0),
            )
        network = left.selectbox("Network", [*NETWORKS, BACKBONE])
        files = {path.name: str(path) for path in training.weight_files(project)}
        weights = right.selectbox(
            "Starting weights",
            files,
            index=None,
            placeholder="None",
            help="Files in the project's weights folder.",
        )
        if network == BACKBONE:
            hint = "Without starting weights, the worker downloads this model from huggingface.co."
            network = TIMM + st.text_input("timm model", "resnet18.a1_in1k", max_chars=100, help=hint).strip()
        left, right = st.columns(2)
        steps = left.number_input("Steps per fold and stage", 5, MAX_STEPS, value=None, placeholder="From the data")
        power = right.number_input(
            "Threshold power β", 0.0, 5.0, 0.0, 0.25, help="τ = 0.95 (φ / max φ)^β for each class."
        )
        seed = left.number_input("Seed", 0, 2**32 - 1, 0)
        device = right.selectbox("Device", ["auto", "cpu", "cuda"])

    chosen = None
    if source == OWN_RATES:
        chosen = Rates.parse(text, classes)
        chosen = replace(chosen, source=origin or chosen.source)
    elif source in PRESETS:
        chosen = read_rates(source, classes, meaning)
    return RunSettings(
        method=method,
        unsupervised=unsupervised,
        phi=phi,
        rates=chosen,
        threshold_power=power,
        phi_prior=prior,
        network=network,
        weights=files.get(weights or ""),
        steps=steps,
        seed=seed,
        device=device,
    )
