"""Runs each method on each draw, and tabulates the scores."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax
from scipy.stats import sem

from medssl.errors import MedsslError
from medssl.learning.crossfit import Fit, cross_fit
from medssl.learning.folds import check_trainable
from medssl.learning.settings import BACKBONES, ESTIMATORS, METHODS, NETWORKS, UNSUPERVISED, RunSettings
from medssl.learning.tabular.inputs import SideInputs
from medssl.report.text_tables import markdown_table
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
        share_error: Half the summed absolute error of the pool's prevalences, for the primary estimate.
        covered: The fraction of the classes whose interval holds the true prevalence.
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
    """Score each method on each draw.

    A method is `default`, `all`, or choices joined by `+`, such as `ssl+entropy` or `ipw+mle+cnn`.
    """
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


def _mean_and_error(values: list[float]) -> str:
    return f"{np.mean(values):.3f}" + (f" ± {sem(values):.3f}" if len(values) > 1 else "")


def _rejections(p_values: list[float]) -> str:
    return f"{sum(p < SIGNIFICANCE for p in p_values)} of {len(p_values)}"


# Under each heading: the field of `Score`, and how its values over the draws are shown.
COLUMNS: dict[str, tuple[str, Callable[[list[float]], str]]] = {
    "AUC": ("auc", _mean_and_error),
    "Accuracy": ("accuracy", _mean_and_error),
    "Log-loss": ("log_loss", _mean_and_error),
    "Share error": ("share_error", _mean_and_error),
    "Raw log-loss": ("raw_log_loss", _mean_and_error),
    "Raw share error": ("raw_share_error", _mean_and_error),
    "Covered": ("covered", lambda values: f"{np.mean(values):.0%}"),
    "Width": ("width", lambda values: f"{np.mean(values):.3f}"),
    "AUC covered": ("auc_covered", lambda values: f"{np.mean(values):.0%}"),
    "Informative": ("informative_p", _rejections),
    "Not self-masked": ("self_masked_p", _rejections),
}


def tabulate(scores: Sequence[Score], skipped: Sequence[Skipped] = ()) -> str:
    """Return a Markdown table of means over the draws, each ± its standard error."""
    if not scores:
        raise MedsslError("No draw has enough labels to train on. Raise the chances of a label, or draw more.")
    groups: dict[tuple[str, str], list[Score]] = defaultdict(list)
    for score in scores:
        groups[score.scenario, score.method].append(score)
    rows = []
    for key, group in groups.items():
        cells = [summarise([getattr(score, name) for score in group]) for name, summarise in COLUMNS.values()]
        rows.append([*key, str(len(group)), *cells])
    lines = [markdown_table(["Scenario", "Method", "Draws", *COLUMNS], rows)]
    left_out = Counter(each.scenario for each in skipped)
    lines += [f"\nDraws of {name} left out for too few labels: {count}." for name, count in left_out.items()]
    return "\n".join(lines)


def _choices(name: str) -> dict[str, str]:
    kinds = {"method": METHODS, "unsupervised": UNSUPERVISED, "phi": ESTIMATORS, "network": NETWORKS}
    known = {choice: kind for kind, choices in kinds.items() for choice in choices}
    parts = [part for part in name.split("+") if part != "default"]
    chosen = {"network" if part.startswith(BACKBONES) else known.get(part, ""): part for part in parts}
    if "" in chosen or len(chosen) < len(parts):
        raise MedsslError(
            f"Cannot read the method '{name}'. Join with + one choice of each kind from: {', '.join(known)}."
        )
    return chosen


@dataclass(frozen=True)
class Trial:
    """One draw as a pool to learn from and a test. `truth` and `side` cover every case of the data."""

    data: Dataset
    draw: Draw
    classes: list[str]
    truth: NDArray
    in_pool: NDArray
    in_test: NDArray
    pool: Pool
    side: SideInputs

    @classmethod
    def of(cls, data: Dataset, draw: Draw, side: SideInputs | None = None) -> "Trial":
        """Split the data as the draw says, and refuse a test that lacks a class."""
        classes = np.unique(data.labels[draw.roles != UNUSED])
        truth = np.searchsorted(classes, data.labels)
        in_pool = np.isin(draw.roles, (LABELLED, HIDDEN))
        in_test = draw.roles == TEST
        if len(np.unique(truth[in_test])) < max(len(classes), 2):
            raise MedsslError(
                f"The test cases of draw {draw.number} of {draw.scenario} must include every class, and at least two."
            )
        labels = np.where(draw.roles == LABELLED, truth, UNLABELLED)
        pool = Pool.of(labels[in_pool], data.patients[in_pool], len(classes))
        return cls(data, draw, classes.tolist(), truth, in_pool, in_test, pool, side or SideInputs(len(truth)))

    @property
    def prevalence(self) -> NDArray:
        """Return each class's true prevalence in the pool."""
        return np.bincount(self.truth[self.in_pool], minlength=len(self.classes)) / self.pool.n_cases

    def fit(self, chosen: dict, base: RunSettings) -> tuple[Fit, float]:
        """Train one method, and return its fit and the seconds that it took."""
        # `rates` is told the pool's true prevalences, which makes it the ceiling for the other estimators.
        rates = Rates.exactly(self.prevalence) if chosen.get("phi") == "rates" else None
        settings = replace(base, rates=rates, **chosen)
        images = self.data.images[self.in_pool]
        started = time.perf_counter()
        fit = cross_fit(
            images,
            self.pool,
            settings,
            classes=self.classes,
            hounsfield=self.data.hounsfield,
            measured=self.data.measured_at(self.in_pool),
            side=self.side.take(self.in_pool),
        )
        return fit, time.perf_counter() - started

    def quality_of(self, probabilities: NDArray, rows: NDArray) -> dict[str, float]:
        """Return the true quality figures of the probabilities of the marked cases."""
        figures = metrics.scores(probabilities, np.eye(len(self.classes))[None, self.truth[rows]])
        return {name: float(values[0]) for name, values in figures.items()}

    def share_error(self, prevalence: NDArray) -> float:
        """Return half the summed absolute error of these prevalences."""
        return float(np.abs(prevalence - self.prevalence).sum() / 2)

    def score(self, method: str, fit: Fit, seconds: float) -> Score:
        """Judge a method's fit against the truth."""
        findings = fit.findings
        primary = findings.primary
        test = self.data.images[self.in_test]
        measured = self.data.measured_at(self.in_test)
        features = measured.features if measured else None
        logits = fit.published.new_logits(test, self.side.take(self.in_test), features)
        final = self.quality_of(primary.calibration.probabilities(logits), self.in_test)
        uncorrected = self.quality_of(findings.uncorrected.probabilities(logits), self.in_test)
        raw = self.quality_of(softmax(fit.trained.new_logits(test, features=features), axis=1), self.in_test)
        out_of_fold = primary.calibration.probabilities(fit.published.logits)
        shown_auc = metrics.Evaluation(findings.completion, primary.prevalence_interval).quality(out_of_fold)["auc"]
        low, high = primary.prevalence_interval.T
        return Score(
            self.draw.scenario,
            self.draw.number,
            method,
            auc=final["auc"],
            accuracy=final["accuracy"],
            log_loss=final["log_loss"],
            share_error=self.share_error(primary.prevalence),
            raw_log_loss=raw["log_loss"],
            raw_share_error=self.share_error(softmax(fit.trained.logits, axis=1).mean(axis=0)),
            covered=float(np.mean((low - 1e-9 <= self.prevalence) & (self.prevalence <= high + 1e-9))),
            informative_p=findings.mechanism.informative_p,
            self_masked_p=findings.mechanism.self_masked_p,
            seconds=round(seconds, 2),
            width=float(np.mean(high - low)),
            auc_covered=float(shown_auc[1] <= self.quality_of(out_of_fold, self.in_pool)["auc"] <= shown_auc[2]),
            extrapolated=float(findings.fit.extrapolated.mean()),
            uncorrected_log_loss=uncorrected["log_loss"],
            uncorrected_share_error=self.share_error(self.pool.counts / self.pool.counts.sum()),
        )
