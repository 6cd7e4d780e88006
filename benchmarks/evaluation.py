"""The time to evaluate 100,000 cases, and on `lidc2d` how near the corrected accuracy comes to a simulated truth."""

import argparse
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from playwright.sync_api import sync_playwright
from scipy.special import expit
from sklearn.metrics import roc_auc_score

from medssl.report.text_tables import markdown_table
from medssl.store.project import Project
from support.commands import medssl
from support.evaluated import add_bare_cases, add_diameters, add_outcomes, add_reads, evaluated
from support.page_timing import visit
from support.processes import running

RATINGS = ("1", "2", "3", "4", "5")
FIGURES = ("sensitivity", "specificity", "auc")
N_DRAWS = 10
# The chance that a nodule is verified, for each rating of the read.
WORKUPS = {
    "Rated 4 or 5: 90%. Others: 10%": (0.1, 0.1, 0.1, 0.9, 0.9),
    "Rated 4 or 5: 90%. Others: none": (0, 0, 0, 0.9, 0.9),
}


def large_project(folder: Path, n_cases: int) -> Project:
    """Make a measured project in which each case is read, a tenth of them twice, and about a fifth are verified."""
    rng = np.random.default_rng(0)
    diseased = rng.random(n_cases) < 0.15
    project = Project.create(folder, RATINGS)
    columns = {
        "risk": expit(rng.normal(2 * diseased - 2)).tolist(),
        "age": rng.integers(50, 80, n_cases).tolist(),
        "scanner": rng.choice(list("ABC"), n_cases).tolist(),
    }
    add_bare_cases(project, columns, patients=np.arange(n_cases) * 2 // 3)
    ratings = np.clip(rng.normal(1.3 + 1.8 * diseased, 1, (3, n_cases)).round(), 0, 4).astype(int)
    first = rng.integers(3, size=n_cases)
    for k, own in enumerate(ratings):
        is_read = (first == k) | (rng.random(n_cases) < 0.05)
        add_reads(
            project,
            f"Simulated reader {k}",
            [RATINGS[r] if read else None for r, read in zip(own, is_read, strict=True)],
        )
    add_diameters(project, np.exp(rng.normal(1.8 + 0.5 * diseased, 0.4)))
    verified = rng.random(n_cases) < expit(ratings[first, np.arange(n_cases)] - 3.3)
    add_outcomes(project, np.where(verified, diseased, -1))
    return project


def time_commands(project: Project) -> None:
    """Print each command's time, with its start. Where the cores are shared, the CPU time is the steadier."""
    for options in ([], ["--json"], ["--score", "risk"], ["--reader", "Simulated reader 0"], ["--by", "size"]):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        started = time.perf_counter()
        subprocess.run(
            [sys.executable, "-m", "medssl", "evaluate", project.folder, *options],
            check=True,
            stdout=subprocess.DEVNULL,
        )
        seconds = time.perf_counter() - started
        cpu_s = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        print(f"medssl evaluate {' '.join(options)}: {seconds:.1f} s, {cpu_s:.1f} s of CPU", flush=True)


def time_page(project: Project) -> None:
    """Print the time from a click on the page's link until it is drawn, on the first visit and on three more."""
    with (
        sync_playwright() as playwright,
        running("medssl", "serve", project.folder, project=project.folder) as (_, link),
    ):
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.set_default_timeout(120_000)
        page.goto(link)
        seconds = []
        for _ in range(4):
            visit(page, "Export", "text=labels.csv")
            started = time.perf_counter()
            visit(page, "Evaluation", "[data-testid=stPlotlyChart] svg")
            seconds.append(f"{time.perf_counter() - started:.1f}")
    print(f"The Evaluation page: {', '.join(seconds)} s")


def split_ratings(ratings: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Take one rating of each nodule as its read. It is diseased if the median of the other ratings is above 3."""
    shuffled = ratings.iloc[rng.permutation(len(ratings))]
    is_read = ~shuffled.duplicated("case_id")
    medians = shuffled[~is_read].groupby("case_id")["label"].median()
    reads = shuffled[is_read].set_index("case_id")["label"]
    return pd.DataFrame({"label": reads[medians.index], "diseased": medians > 3})


def on_lidc(data: Path, scratch: Path) -> None:
    """Print the naive and the corrected accuracy of the read beside the truth, as means over seeded draws."""
    ratings = pd.read_csv(data / "ratings.csv")
    nodules = pd.read_csv(data / "cases.csv")
    ratings = ratings[ratings.duplicated("case_id", keep=False) & ratings["case_id"].isin(nodules["case_id"])]
    used = nodules["case_id"].isin(ratings["case_id"]).to_numpy()
    nodules[used].to_csv(scratch / "cases.csv", index=False)
    with np.load(data / "images.npz") as arrays:
        np.save(scratch / "images.npy", arrays["images"][used])
    base = scratch / "base"
    medssl("init", base, "--classes", ",".join(RATINGS))
    medssl("import", base, scratch / "cases.csv", "--images", scratch / "images.npy")
    medssl("export", base, "--measurements", scratch / "measurements.csv")

    found = defaultdict(list)
    for seed in range(N_DRAWS):
        rng = np.random.default_rng(seed)
        draw = split_ratings(ratings, rng).assign(reader="one rater")
        called = draw["label"] >= 4
        truth = (
            called[draw["diseased"]].mean(),
            1 - called[~draw["diseased"]].mean(),
            roc_auc_score(draw["diseased"], draw["label"]),
        )
        draw[["label", "reader"]].to_csv(scratch / "reads.csv")
        for k, (workup, chances) in enumerate(WORKUPS.items()):
            kept = draw[rng.random(len(draw)) < np.array(chances)[draw["label"] - 1]]
            kept["diseased"].map({True: "malignant", False: "benign"}).rename("outcome").to_csv(
                scratch / "outcomes.csv"
            )
            folder = shutil.copytree(base, scratch / f"{seed}-{k}")
            medssl("import-labels", folder, scratch / "reads.csv")
            medssl("import-outcomes", folder, scratch / "outcomes.csv")
            report = evaluated(Project.open(folder), "--reader", "one rater")
            for name, true in zip(FIGURES, truth, strict=True):
                pair = [
                    report[kind][name][end] for kind in ("naive", "corrected") for end in ("estimate", "low", "high")
                ]
                found[workup, name].append([true, *pair])

    def cells(truth: np.ndarray, figures: np.ndarray) -> list[str]:
        n_held = ((figures[:, 1] <= truth) & (truth <= figures[:, 2])).sum()
        return ["{:.3f} ({:.2f} to {:.2f})".format(*figures.mean(axis=0)), str(n_held)]

    rows = []
    for (workup, name), values in found.items():
        draws = np.array(values)
        rows.append(
            [
                workup,
                name,
                f"{draws[:, 0].mean():.3f}",
                *cells(draws[:, 0], draws[:, 1:4]),
                *cells(draws[:, 0], draws[:, 4:]),
            ]
        )
    print(f"{used.sum():,} nodules with at least two ratings, {N_DRAWS} draws")
    print(markdown_table(["Verified", "Figure", "Truth", "Naive", "Held", "Corrected", "Held"], rows))


def main() -> None:
    """Time a large project or, given the data, run the simulation on it."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lidc2d", type=Path, help="The folder of the data. With it, nothing is timed.")
    parser.add_argument("--cases", type=int, default=100_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        if options.lidc2d:
            on_lidc(options.lidc2d, Path(scratch))
            return
        project = large_project(Path(scratch) / "project", options.cases)
        time_commands(project)
        time_page(project)


if __name__ == "__main__":
    main()
