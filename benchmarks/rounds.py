"""Rounds on real nodules, answered by a simulated reader from the published ratings."""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from medssl.learning.crossfit import Fit, cross_fit
from medssl.learning.settings import RunSettings
from medssl.stats import metrics
from medssl.stats.design.rounds import Kind
from medssl.stats.findings import ROUNDS, Findings
from medssl.stats.selection.appearance import SIZE, appearance
from medssl.stats.selection.covariates import Covariates
from medssl.workflows.benchmark.datasets import Dataset, load_dataset
from medssl.workflows.benchmark.draws import HIDDEN, LABELLED, TEST, Draw, read_draws
from support.simulation.histories import Reading

N_READS = 100
CLASSES = ("benign", "malignant")


@dataclass
class Study:
    """One draw of one scenario, as a project that has been trained once."""

    data: Dataset
    draw: Draw

    def __post_init__(self) -> None:
        roles = self.draw.roles
        truth = (self.data.labels == CLASSES[1]).astype(int)
        pool = np.isin(roles, (LABELLED, HIDDEN))
        test = roles == TEST
        self.images = self.data.images[pool]
        self.test = (self.data.images[test], truth[test])
        self.measured = self.data.measured_at(pool)
        assert self.measured
        looks = {SIZE: self.measured.diameters_mm} | appearance(self.images, hounsfield=True)
        covariates = Covariates(len(self.images)).with_measured(looks)
        rng = np.random.default_rng(self.draw.number)
        self.reading = Reading(np.zeros((pool.sum(), 2)), truth[pool], self.data.patients[pool], covariates, rng)
        self.reading.import_labels(roles[pool] == LABELLED)
        self.first = self.train(self.reading)

    def train(self, reading: Reading) -> Fit:
        """Train on the labels so far, and give the reading that run's logits."""
        fit = cross_fit(
            self.images,
            reading.pool,
            RunSettings(),
            classes=CLASSES,
            hounsfield=True,
            measured=self.measured,
            design=reading.design,
        )
        reading.logits = fit.published.logits
        return fit

    def copy(self, seed: int) -> Reading:
        """Return the reading as it was after the first run, with a generator of its own."""
        reading = deepcopy(self.reading)
        reading.rng = np.random.default_rng([self.draw.number, seed])
        return reading

    def audits(self, habit: NDArray, n_repeats: int) -> Iterator[tuple[str, Findings]]:
        """Yield fresh audits of this project. Nothing is retrained, since an audit needs no network.

        Args:
            habit: Each case's chance of a label from free labelling during a round.
        """
        for repeat in range(n_repeats):
            quiet = self.copy(2 * repeat)
            busy = self.copy(2 * repeat + 1)
            quiet.answer(quiet.start_round("audit", N_READS, self.first.findings))
            yield "one audit", quiet.findings()
            findings = self.first.findings
            for name in ("amid free labelling", "and a second round"):
                order = busy.start_round("audit", N_READS, findings)
                busy.answer(order[: N_READS // 2])
                busy.import_labels(habit)
                busy.answer(order[N_READS // 2 :])
                yield name, (findings := busy.findings())

    def after_rounds(self, kind: Kind, n_rounds: int) -> Fit:
        """Return the fit after N_READS labels, split over rounds with a run after each."""
        reading = self.copy(0)
        fit = self.first
        for _ in range(n_rounds):
            reading.answer(reading.start_round(kind, N_READS // n_rounds, fit.findings))
            fit = self.train(reading)
        return fit


def free_labelling(data: Dataset, draws: list[Draw], study: Study) -> NDArray:
    """Return half of each case's chance of a label in its scenario, as the scenario's draws show it."""
    roles = np.stack([draw.roles for draw in draws if draw.scenario == study.draw.scenario])
    roles = roles[:, np.isin(study.draw.roles, (LABELLED, HIDDEN))]
    return np.asarray((roles == LABELLED).sum(axis=0) / np.isin(roles, (LABELLED, HIDDEN)).sum(axis=0) / 2)


def audit(data: Dataset, draws: list[Draw], n_repeats: int) -> dict[tuple[str, str], dict[str, float]]:
    """Return the errors and the coverage of repeated audits, by scenario and kind of audit."""
    rows = defaultdict(list)
    for draw in draws:
        study = Study(data, draw)
        share = study.reading.shares()[1]
        for name, found in study.audits(free_labelling(data, draws, study), n_repeats):
            row = {
                "images' error": (found.mechanism.prevalence[1] - share) ** 2,
                "round leads": found.primary_name == ROUNDS,
            }
            for whose, estimate in (("round", found.estimates[ROUNDS]), ("headline", found.primary)):
                low, high = estimate.prevalence_interval[1]
                row |= {
                    f"{whose} error": (estimate.prevalence[1] - share) ** 2,
                    f"{whose} covers": low <= share <= high,
                }
            rows[draw.scenario, name].append(row | {"width": found.primary.width})
    return {
        key: {name: float(np.mean([row[name] for row in own]) ** (0.5 if "error" in name else 1)) for name in own[0]}
        for key, own in rows.items()
    }


def compare(data: Dataset, draws: list[Draw]) -> None:
    """Compare 100 labels from two learning rounds with 100 random ones, on the test patients."""
    rows = defaultdict(list)
    for draw in draws:
        study = Study(data, draw)
        fits = {
            "before": study.first,
            "random": study.after_rounds("audit", 1),
            "learning": study.after_rounds("learning", 2),
        }
        for name, fit in fits.items():
            scores = metrics.scores(fit.predict(study.test[0]), np.eye(2)[None, study.test[1]])
            error = abs(fit.findings.primary.prevalence[1] - study.reading.shares()[1])
            rows[name].append([scores["auc"][0], scores["log_loss"][0], error])
    table = {name: np.array(own) for name, own in rows.items()}
    for name, values in (table | {"learning - random": table["learning"] - table["random"]}).items():
        errors = values.std(axis=0, ddof=1) / len(values) ** 0.5
        cells = zip(("AUC", "log-loss", "share error"), values.mean(axis=0), errors, strict=True)
        print(f"{name:18}", *(f"{key} {mean:.3f} ± {error:.3f}" for key, mean, error in cells), sep="  ")


def main() -> None:
    """Print the figures of audits or of learning rounds."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("audit", "learning"))
    parser.add_argument("folder", type=Path, help="The lidc2d folder.")
    parser.add_argument("--scenario", action="append", default=[])
    parser.add_argument("--repeats", type=int, default=50, help="Audits of each draw.")
    options = parser.parse_args()
    data = load_dataset(options.folder)
    draws = read_draws(sorted(options.folder.glob("draws*.csv")), data, options.scenario, None)
    if options.what == "learning":
        return compare(data, draws)
    for (scenario, name), figures in audit(data, draws, options.repeats).items():
        print(f"{scenario:17} {name:20}", *(f"{key} {value:.3f}" for key, value in figures.items()), sep="  ")


if __name__ == "__main__":
    main()
