"""Runs each method on each draw, and tabulates the scores."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.special import softmax

from medssl.errors import MedsslError
from medssl.learning.crossfit import Fit, cross_fit
from medssl.learning.folds import check_trainable
from medssl.learning.settings import ESTIMATORS, METHODS, NETWORKS, TIMM, UNSUPERVISED, RunSettings
from medssl.stats import metrics
from medssl.stats.mechanism import SIGNIFICANCE
from medssl.stats.pool import UNLABELLED, Pool
from medssl.stats.rates.population import Rates
from medssl.workflows.benchmark.datasets import Dataset
from medssl.workflows.benchmark.draws import HIDDEN, LABELLED, TEST, UNUSED, Draw

EVERY_METHOD = (
    *("default", "debiased+pseudo-label", "debiased+entropy", "ipw", "supervised"),
    *(f"{method}+{loss}" for method in ("ssl", "safe-ssl", "cadr") for loss in UNSUPERVISED),
    *(estimator for estimator in ESTIMATORS if estimator != "auto"),
)


@dataclass(frozen=True)
class Score:
    """One method on one draw. The `raw` figures are the method's own networks, with no refit or blend.

    Attributes:
        share_error: Half the summed absolute error of the pool's class shares, for the figure shown first.
        covered: The fraction of the classes whose interval holds the true share.
        width: Of those intervals, on average.
        auc_covered: Whether the interval of the out-of-fold AUC holds its true value in the pool.
        extrapolated: The fraction of the pool that is marked so.
        uncorrected_log_loss, uncorrected_share_error: Of taking the labelled cases for a random sample.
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
    width: float
    auc_covered: float
    extrapolated: float
    uncorrected_log_loss: float
    uncorrected_share_error: float


@dataclass(frozen=True)
class Skipped:
    """A draw that has too few labels to train on."""

    scenario: str
    draw: int
    cause: str


def run_benchmark(
    data: Dataset, draws: Sequence[Draw], methods: Sequence[str], base: RunSettings
) -> Iterator[Score | Skipped]:
    """A method is `default`, `all`, or choices joined by `+`, such as `ssl+entropy` or `ipw+mle+cnn`."""
    names = [each for name in methods or ["default"] for each in (EVERY_METHOD if name == "all" else [name])]
    choices = {name: _choices(name) for name in names}
    for draw in draws:
        trial = Trial.of(data, draw)
        try:
            check_trainable(trial.pool, trial.classes)
        except MedsslError as error:
            yield Skipped(draw.scenario, draw.number, str(error))
            continue
        for name, chosen in choices.items():
            try:
                yield trial.score(name, *trial.fit(chosen, base))
            except MedsslError as error:
                raise MedsslError(f"{name}, on draw {draw.number} of {draw.scenario}: {error}") from error


def tabulate(scores: Sequence[Score], skipped: Sequence[Skipped] = ()) -> str:
    """A Markdown table of means over the draws, each ± its standard error."""
    if not scores:
        raise MedsslError("No draw has enough labels to train on. Raise the chances of a label, or draw more.")
    groups: dict[tuple[str, str], list[Score]] = defaultdict(list)
    for score in scores:
        groups[score.scenario, score.method].append(score)
    figures = ("auc", "accuracy", "log_loss", "share_error", "raw_log_loss", "raw_share_error")
    rows = [
        [
            *("Scenario", "Method", "Draws", "AUC", "Accuracy", "Log-loss", "Share error", "Raw log-loss"),
            *("Raw share error", "Covered", "Width", "AUC covered", "Informative", "Not self-masked"),
        ]
    ]
    for key, group in groups.items():
        cells = [*key, str(len(group))]
        for values in ([getattr(score, name) for score in group] for name in figures):
            error = f" ± {np.std(values, ddof=1) / len(values) ** 0.5:.3f}" if len(values) > 1 else ""
            cells.append(f"{np.mean(values):.3f}{error}")
        cells.append(f"{np.mean([score.covered for score in group]):.0%}")
        cells.append(f"{np.mean([score.width for score in group]):.3f}")
        cells.append(f"{np.mean([score.auc_covered for score in group]):.0%}")
        for test in ("informative_p", "self_masked_p"):
            cells.append(f"{sum(getattr(score, test) < SIGNIFICANCE for score in group)} of {len(group)}")
        rows.append(cells)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * width for width in widths])
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in rows]
    left_out = Counter(each.scenario for each in skipped)
    lines += [f"\nDraws of {name} left out for too few labels: {count}." for name, count in left_out.items()]
    return "\n".join(lines)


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


@dataclass(frozen=True)
class Trial:
    """One draw as a pool to learn from and a test. `truth` has the class of every case of the data."""

    data: Dataset
    draw: Draw
    classes: list[str]
    truth: NDArray
    in_pool: NDArray
    in_test: NDArray
    pool: Pool

    @classmethod
    def of(cls, data: Dataset, draw: Draw) -> "Trial":
        classes = np.unique(data.labels[draw.roles != UNUSED])
        truth = np.searchsorted(classes, data.labels)
        in_pool, in_test = np.isin(draw.roles, (LABELLED, HIDDEN)), draw.roles == TEST
        if len(np.unique(truth[in_test])) < max(len(classes), 2):
            raise MedsslError(
                f"The test cases of draw {draw.number} of {draw.scenario} must include every class, and at least two."
            )
        labels = np.where(draw.roles == LABELLED, truth, UNLABELLED)
        pool = Pool.of(labels[in_pool], data.patients[in_pool], len(classes))
        return cls(data, draw, classes.tolist(), truth, in_pool, in_test, pool)

    @property
    def shares(self) -> NDArray:
        return np.bincount(self.truth[self.in_pool], minlength=len(self.classes)) / self.pool.n_cases

    def fit(self, chosen: dict, base: RunSettings) -> tuple[Fit, float]:
        """Train one method, and return its fit and the seconds that it took."""
        # `rates` is told the pool's true shares, which makes it the ceiling for the other estimators.
        rates = Rates(tuple(self.shares), tuple(self.shares)) if chosen.get("phi") == "rates" else None
        settings = replace(base, rates=rates, **chosen)
        images = self.data.images[self.in_pool]
        started = time.perf_counter()
        fit = cross_fit(images, self.pool, settings, classes=self.classes, hounsfield=self.data.hounsfield)
        return fit, time.perf_counter() - started

    def quality_of(self, probabilities: NDArray, rows: NDArray) -> dict[str, float]:
        """Return the true quality figures of the probabilities of the marked cases."""
        figures = metrics.scores(probabilities, np.eye(len(self.classes))[None, self.truth[rows]])
        return {name: float(values[0]) for name, values in figures.items()}

    def share_error(self, shares: NDArray) -> float:
        return float(np.abs(shares - self.shares).sum() / 2)

    def score(self, method: str, fit: Fit, seconds: float) -> Score:
        findings = fit.findings
        lead = findings.primary
        test = torch.from_numpy(self.data.images[self.in_test])
        logits = fit.published.ensemble.logits(test)
        final = self.quality_of(lead.calibration.probabilities(logits), self.in_test)
        uncorrected = self.quality_of(findings.uncorrected.probabilities(logits), self.in_test)
        raw = self.quality_of(softmax(fit.trained.ensemble.logits(test), axis=1), self.in_test)
        out_of_fold = lead.calibration.probabilities(fit.published.logits)
        shown_auc = metrics.Evaluation(findings.completion, lead.prevalence_interval).quality(out_of_fold)["auc"]
        low, high = lead.prevalence_interval.T
        return Score(
            self.draw.scenario,
            self.draw.number,
            method,
            auc=final["auc"],
            accuracy=final["accuracy"],
            log_loss=final["log_loss"],
            share_error=self.share_error(lead.prevalence),
            raw_log_loss=raw["log_loss"],
            raw_share_error=self.share_error(softmax(fit.trained.logits, axis=1).mean(axis=0)),
            covered=float(np.mean((low - 1e-9 <= self.shares) & (self.shares <= high + 1e-9))),
            informative_p=findings.mechanism.informative_p,
            self_masked_p=findings.mechanism.self_masked_p,
            seconds=round(seconds, 2),
            width=float(np.mean(high - low)),
            auc_covered=float(shown_auc[1] <= self.quality_of(out_of_fold, self.in_pool)["auc"] <= shown_auc[2]),
            extrapolated=float(findings.fit.extrapolated.mean()),
            uncorrected_log_loss=uncorrected["log_loss"],
            uncorrected_share_error=self.share_error(self.pool.counts / self.pool.counts.sum()),
        )
