"""The default on real nodules under every way of choosing, beside the radiologists' diameter and no correction."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from medssl.learning.settings import RunSettings
from medssl.learning.tabular.inputs import SideInputs
from medssl.workflows.benchmark.datasets import load_dataset
from medssl.workflows.benchmark.draws import read_draws
from medssl.workflows.benchmark.scoring import Trial

# It leaves a region without labels, so its interval is wide by design and its figures are given apart.
NO_OVERLAP = "workup_only"
N_TUNING_DRAWS = 5
SMALL_MM = 6
LARGE_MM = 12


def by_diameter(trial: Trial, diameters_mm: NDArray) -> dict[str, float]:
    """Score a logistic regression on the log diameter, fitted to the labelled cases."""
    sizes = np.log(diameters_mm)[:, None]
    pool = trial.pool
    in_pool = sizes[trial.in_pool]
    model = LogisticRegression(C=100).fit(in_pool[pool.labelled], pool.labels[pool.labelled])
    figures = trial.quality_of(model.predict_proba(sizes[trial.in_test]), trial.in_test)
    shares = pool.filled_with(model.predict_proba(in_pool)).mean(axis=0)
    return {
        "diameter_auc": figures["auc"],
        "diameter_log_loss": figures["log_loss"],
        "diameter_share_error": trial.share_error(shares),
    }


def score(trial: Trial, diameters_mm: NDArray) -> dict[str, object]:
    """Train the default on one draw, and return its row of figures."""
    fit, seconds = trial.fit({}, RunSettings())
    sizes = diameters_mm[trial.in_pool]
    extrapolated = fit.findings.fit.extrapolated
    row = vars(trial.score("default", fit, seconds)) | by_diameter(trial, diameters_mm)
    row["small_extrapolated"] = extrapolated[sizes < SMALL_MM].mean()
    row["large_extrapolated"] = extrapolated[sizes > LARGE_MM].mean()
    for name in ("mm", "by-appearance"):
        low, high = fit.findings.estimates[name].prevalence_interval[1]
        row[f"{name}_covered"] = float(low <= trial.prevalence[1] <= high)
    return row


def summarise(scores: pd.DataFrame) -> pd.DataFrame:
    """Return the means of each scenario, of all, and of the draws that were and were not tuned on."""
    groups = dict(list(scores.groupby("scenario", sort=False)))
    tuned = scores.draw < N_TUNING_DRAWS
    for name, part in (("all", scores), ("tuned", scores[tuned]), ("not tuned", scores[~tuned])):
        groups[name] = part
        groups[f"{name}, with overlap"] = part[part.scenario != NO_OVERLAP]
    return pd.DataFrame({name: part.drop(columns="draw").mean(numeric_only=True) for name, part in groups.items()}).T


def main() -> None:
    """Score every draw in the folder, and print the means."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="The lidc2d or the cubes folder.")
    parser.add_argument("--out", type=Path, help="A CSV for every draw's scores.")
    parser.add_argument("--scenario", action="append", default=[], help="Only this one. It can be repeated.")
    parser.add_argument("--given-diameter", action="store_true", help="Give the model the radiologists' diameter.")
    options = parser.parse_args()
    data = load_dataset(options.folder)
    diameters_mm = pd.read_csv(options.folder / "truth.csv", index_col="case_id").diameter_mm[data.case_ids].to_numpy()
    side = SideInputs(len(diameters_mm), {"diameter_mm": diameters_mm.tolist()} if options.given_diameter else {})
    rows = []
    for draw in read_draws(sorted(options.folder.glob("draws*.csv")), data, options.scenario, None):
        rows.append(score(Trial.of(data, draw, side), diameters_mm))
        if options.out:
            pd.DataFrame(rows).to_csv(options.out, index=False)
    print(summarise(pd.DataFrame(rows)).round(3).to_string())


if __name__ == "__main__":
    main()
