"""Runs each method on each draw, and tabulates the scores."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from scipy.special import softmax

from medssl.errors import MedsslError
from medssl.learning.crossfit import cross_fit
from medssl.learning.settings import ESTIMATORS, METHODS, NETWORKS, TIMM, UNSUPERVISED, RunSettings
from medssl.stats import quality
from medssl.stats.mechanism import SIGNIFICANCE
from medssl.stats.pool import UNLABELLED, Pool
from medssl.stats.rates import Rates
from medssl.workflows.benchmark.datasets import Dataset
from medssl.workflows.benchmark.draws import HIDDEN, LABELLED, TEST, UNUSED, Draw

EVERY_METHOD = (
    *("default", "debiased+pseudo-label", "debiased+entropy", "ipw", "supervised"),
    *(f"{method}+{loss}" for method in ("ssl", "safe-ssl", "cadr") for loss in UNSUPERVISED),
    *(estimator for estimator in ESTIMATORS if estimator != "mm"),
)


@dataclass(frozen=True)
class Score:
    """One method on one draw. The `raw` figures are the method's own networks, with no refit or blend.

    Attributes:
        share_error: Half the summed absolute error of the pool's class shares, for the figure shown first.
        covered: The fraction of the classes whose interval holds the true share.
    """

    scenario: str
    draw: int
    method: str
    auc: float
    accuracy: float
    log_loss: float
    share_error: float
    raw_log_loss: float
    raw_share_error: float
    covered: float
    informative_p: float
    self_masked_p: float
    seconds: float


def run_benchmark(data: Dataset, draws: Sequence[Draw], methods: Sequence[str], base: RunSettings) -> Iterator[Score]:
    """A method is `default`, `all`, or choices joined by `+`, such as `ssl+entropy` or `ipw+mle+cnn`."""
    names = [each for name in methods or ["default"] for each in (EVERY_METHOD if name == "all" else [name])]
    choices = {name: _choices(name) for name in names}
    for draw in draws:
        for name, chosen in choices.items():
            try:
                yield _score(data, draw, name, chosen, base)
            except MedsslError as error:
                raise MedsslError(f"{name}, on draw {draw.number} of {draw.scenario}: {error}") from error


def tabulate(scores: Sequence[Score]) -> str:
    """A Markdown table of means over the draws, each ± its standard error."""
    groups: dict[tuple[str, str], list[Score]] = defaultdict(list)
    for score in scores:
        groups[score.scenario, score.method].append(score)
    figures = ("auc", "accuracy", "log_loss", "share_error", "raw_log_loss", "raw_share_error")
    rows = [
        [
            *("Scenario", "Method", "Draws", "AUC", "Accuracy", "Log-loss", "Share error", "Raw log-loss"),
            *("Raw share error", "Covered", "Informative", "Not self-masked"),
        ]
    ]
    for key, group in groups.items():
        cells = [*key, str(len(group))]
        for values in ([getattr(score, name) for score in group] for name in figures):
            error = f" ± {np.std(values, ddof=1) / len(values) ** 0.5:.3f}" if len(values) > 1 else ""
            cells.append(f"{np.mean(values):.3f}{error}")
        cells.append(f"{np.mean([score.covered for score in group]):.0%}")
        for test in ("informative_p", "self_masked_p"):
            cells.append(f"{sum(getattr(score, test) < SIGNIFICANCE for score in group)} of {len(group)}")
        rows.append(cells)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows)


def _choices(name: str) -> dict[str, str]:
    kinds = {"method": METHODS, "unsupervised": UNSUPERVISED, "phi": ESTIMATORS, "network": NETWORKS}
    known = {choice: kind for kind, choices in kinds.items() for choice in choices}
    parts = [part for part in name.split("+") if part != "default"]
    chosen = {"network" if part.startswith(TIMM) else known.get(part, ""): part for part in parts}
    if "" in chosen or len(chosen) < len(parts):
        raise MedsslError(
            f"Cannot read the method '{name}'. Join with + one choice of each kind from: {', '.join(known)}."
        )
    return chosen


def _score(data: Dataset, draw: Draw, name: str, chosen: dict, base: RunSettings) -> Score:
    classes = np.unique(data.labels[draw.roles != UNUSED])
    truth = np.searchsorted(classes, data.labels)
    in_pool, in_test = np.isin(draw.roles, (LABELLED, HIDDEN)), draw.roles == TEST
    if len(np.unique(truth[in_test])) < max(len(classes), 2):
        raise MedsslError("The test cases must include every class, and at least two.")
    pool = Pool.of(np.where(draw.roles == LABELLED, truth, UNLABELLED)[in_pool], data.patients[in_pool], len(classes))
    shares = np.bincount(truth[in_pool], minlength=len(classes)) / pool.n_cases
    # `rates` is told the pool's true shares, which makes it the ceiling for the other estimators.
    rates = Rates(tuple(shares), tuple(shares)) if chosen.get("phi") == "rates" else None
    settings = replace(base, rates=rates, **chosen)
    started = time.perf_counter()
    fit = cross_fit(data.images[in_pool], pool, settings, classes=classes.tolist(), hounsfield=data.hounsfield)
    seconds = time.perf_counter() - started

    test, equal = data.images[in_test], np.ones((1, in_test.sum()))
    final = quality.scores(fit.predict(test), truth[in_test], equal)
    raw = quality.scores(softmax(fit.trained.ensemble.logits(torch.from_numpy(test)), axis=1), truth[in_test], equal)
    lead, mechanism = fit.findings.lead, fit.findings.mechanism
    low, high = lead.prevalence_interval.T
    return Score(
        draw.scenario,
        draw.number,
        name,
        auc=float(final["auc"][0]),
        accuracy=float(final["accuracy"][0]),
        log_loss=float(final["log_loss"][0]),
        share_error=float(np.abs(lead.prevalence - shares).sum() / 2),
        raw_log_loss=float(raw["log_loss"][0]),
        raw_share_error=float(np.abs(softmax(fit.trained.logits, axis=1).mean(axis=0) - shares).sum() / 2),
        covered=float(np.mean((low - 1e-9 <= shares) & (shares <= high + 1e-9))),
        informative_p=mechanism.informative_p,
        self_masked_p=mechanism.self_masked_p,
        seconds=round(seconds, 2),
    )
