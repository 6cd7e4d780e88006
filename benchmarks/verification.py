"""How close the corrected accuracy comes to the truth in simulated studies, and how often its intervals hold it."""

import argparse
import time

import numpy as np

from medssl.stats.verification.accuracy import assess, by_subgroup, roc
from medssl.stats.verification.cohort import Cohort
from medssl.stats.verification.comparison import compare
from medssl.stats.verification.odds_ratios import over_odds_ratios
from medssl.stats.verification.reliability import calibration_of
from medssl.stats.verification.variables import IndexTest
from support.simulation.verification import FIGURES, THRESHOLD, WORKUPS, measure_workup, simulate

IN_FULL = ("score, a step", "score and size, 4 nodules a patient", "score and size, 300 cases", "a step, 3% diseased")
N_FOR_TRUTH = 1_500_000
N_TIMED = 100_000


def main() -> None:
    """Print the tables of docs/verification.md."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=600)
    parser.add_argument("--seed", type=int, default=2000)
    options = parser.parse_args()

    print("| Verified by | Verified / diseased | Naive bias | Corrected bias | Held, % | Width |")
    found = {}
    for number, (name, workup) in enumerate(WORKUPS.items()):
        seed = options.seed + number
        means = measure_workup(workup, options.studies, seed, in_full=name in IN_FULL, n_for_truth=N_FOR_TRUTH)
        found[name] = means
        for prefix in ("", "tilted ") if workup.odds_ratio != 1 else ("",):
            figures = [prefix + figure for figure in FIGURES]
            _row(
                name + (", at that ratio" if prefix else ""),
                f"{means['verified']:,.0f} / {means['diseased']:,.0f}",
                _points(means, [f"naive {figure} bias" for figure in FIGURES], "+.1f"),
                _points(means, [f"{figure} bias" for figure in figures], "+.1f"),
                _points(means, [f"{figure} held" for figure in figures], ".1f"),
                _points(means, [f"{figure} width" for figure in figures], ".0f"),
            )

    print("\n| Verified by | PPV, NPV, prevalence | Slope, intercept | A third of the patients | Paired test rejects |")
    for name in IN_FULL:
        _row(
            name,
            _points(found[name], ["ppv held", "npv held", "prevalence held"], ".1f"),
            _points(found[name], ["slope held", "intercept held"], ".1f"),
            _points(found[name], [f"subgroup {figure} held" for figure in FIGURES], ".1f"),
            _points(found[name], [f"{figure} rejected" for figure in FIGURES], ".1f"),
        )
    print("\n| Verified by | Studies with extrapolated cases, % |")
    for name, means in found.items():
        _row(name, _points(means, ["extrapolated"], ".1f"))
    _time_a_large_study()


def _row(*cells: str) -> None:
    print("|", " | ".join(cells), "|", flush=True)


def _points(means: dict[str, float], names: list[str], style: str) -> str:
    return ", ".join(format(100 * means.get(name, np.nan), style) for name in names)


def _time_a_large_study() -> None:
    study = simulate(WORKUPS["score and size, 4 nodules a patient"], np.random.default_rng(0), N_TIMED)
    model = IndexTest(study.score, THRESHOLD)
    others = [IndexTest(study.rival, THRESHOLD), IndexTest(study.size, 8), IndexTest((study.rival * 4).round(), 2)]
    scores = {str(number): score for number, score in enumerate([model, *others])}
    start = time.process_time()
    cohort = Cohort.of(study.y, study.patients, scores, select=True)
    for score in scores.values():
        assess(cohort, score)
        roc(cohort, score)
    for other in others:
        compare(cohort, model, other)
    calibration_of(cohort, model)
    by_subgroup(cohort, model, {str(number): study.patients % 3 == number for number in range(3)})
    over_odds_ratios(cohort, model)
    print(f"\n{N_TIMED:,} cases and {len(scores)} scores: {time.process_time() - start:.2f} s of CPU time")


if __name__ == "__main__":
    main()
