"""The Python calls, in the benchmark's own process and with their imports done."""

import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.scale.results import Results
from benchmarks.scale.simulation import ANSWERED, SHOWN, Pool
from medssl import MNARClassifier, corrected_accuracy, ct_grids
from medssl.imaging.phantom.nodule import SPACING_MM
from medssl.store.project import Project
from medssl.workflows.analysis.agreement import team_agreement
from support.evaluated import add_bare_cases, add_reads
from support.simulation.worlds import World, simulate

TABLE = "Python"
AGREEMENT_CASES = 2_000
READS_OF_EACH_CASE = (3, 30)
RATINGS = ("1", "2", "3", "4", "5")


def time_calls(results: Results, pool: Pool) -> None:
    """Time the calls that are wanted."""
    estimates: dict[str, Callable[[], object]] = {
        "estimate_mechanism": simulate(World(n_cases=len(pool.truth)), pool.rng).estimate,
        "corrected_accuracy": partial(
            corrected_accuracy, pool.columns["risk"], pool.outcomes, pool.columns[["age", "scanner"]], pool.patients
        ),
    }
    for row, call in estimates.items():
        if results.wants(TABLE, row):
            peak = _peak_megabytes(call)
            results.add(TABLE, f"`{row}`", f"{_seconds(call):.2f} / {peak:,.0f}")
    if any(results.wants(TABLE, row) for row in ("ct_grids", "MNARClassifier.fit", "predict_proba")):
        _time_classifier(results, pool)


def time_agreement(results: Results) -> None:
    """Time the work of `medssl agreement` on a project in which every reader has read every case."""
    table = f"Agreement on {AGREEMENT_CASES:,} cases"
    if not results.wants(table, "Seconds"):
        return
    rng = np.random.default_rng(0)
    truth = rng.normal(2, 1, AGREEMENT_CASES)
    for n_reads in READS_OF_EACH_CASE:
        results.column = f"{n_reads} reads of each"
        with tempfile.TemporaryDirectory() as folder:
            project = Project.create(Path(folder), RATINGS, readers_per_case="all")
            add_bare_cases(project, {"age": [60] * AGREEMENT_CASES}, patients=np.arange(AGREEMENT_CASES) * 2 // 3)
            for reader in range(n_reads):
                ratings = np.clip(rng.normal(truth, 0.7).round(), 0, len(RATINGS) - 1).astype(int)
                add_reads(project, f"Reader {reader}", [RATINGS[rating] for rating in ratings])
            seconds = np.median([_seconds(partial(team_agreement, project)) for _ in range(3)])
            results.add(table, "Seconds", f"{seconds:.2f}")


def _time_classifier(results: Results, pool: Pool) -> None:
    """Time the calls that use torch, whose memory Python cannot trace."""
    y = np.where(pool.rng.random(len(pool.truth)) < SHOWN * ANSWERED[pool.truth], pool.truth, -1)
    started = time.perf_counter()
    grids = ct_grids(pool.images, SPACING_MM[1], SPACING_MM[0])
    results.add(TABLE, "`ct_grids`", f"{time.perf_counter() - started:.1f}")
    model = MNARClassifier()
    results.add(TABLE, "`MNARClassifier.fit`", f"{_seconds(partial(model.fit, grids, y)):.1f}")
    results.add(TABLE, "`predict_proba`", f"{_seconds(partial(model.predict_proba, grids)):.1f}")


def _seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def _peak_megabytes(call: Callable[[], object]) -> float:
    """Return the most that Python and NumPy allocate at once. Tracing slows a call, so it is timed separately."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20
