"""Wall time and peak memory of each command on real images, at one draw's size and at twenty times that."""

import argparse
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import IO

import numpy as np
import pandas as pd
import psutil


def timed(title: str, *arguments: object) -> None:
    """Runs a command in a process of its own, so the time includes Python's start and every import."""
    started, peak = time.perf_counter(), 0

    def provisional(lines: IO[str]) -> str:
        times = [time.perf_counter() - started for line in lines if line.startswith("Provisional")]
        return f" (provisional {times[0]:.1f} s)" if times else ""

    command = [sys.executable, "-m", "medssl", *map(str, arguments)]
    process = psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    with ThreadPoolExecutor(1) as thread:
        note = thread.submit(provisional, process.stderr)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    if process.returncode:
        sys.exit(f"{title} failed")
    print(f"{title:32}{time.perf_counter() - started:6.1f} s{peak / 2**20:6.0f} MB{note.result()}", flush=True)


def slices(data: Path, scratch: Path, copies: int) -> None:
    cases = pd.read_csv(data / "cases.csv").merge(pd.read_csv(data / "truth.csv")[["case_id", "label"]])
    role = cases.merge(pd.read_csv(data / "draws.csv"), how="left")["favour_malignant.9"]
    cases["label"] = cases.label.where(role == "L")
    pool = cases[role.isin(["L", "U"])]
    pool = pd.concat(pool.assign(case_id=pool.case_id + f"-{copy}") for copy in range(copies))
    pool.to_csv(table := scratch / "cases.csv")
    np.savez(images := scratch / "images.npz", np.load(data / "images.npz")["images"][pool.index])
    project, size = scratch / f"slices-{copies}", f"{len(pool):,} slices"
    timed("init", "init", project, "--classes", "benign,malignant")
    timed(f"import, {size}", "import", project, table, "--images", images)
    timed(f"train, {size}", "train", project)
    timed("report", "report", project, "--json")
    timed(f"predict, {size}", "predict", project, table, "--images", images, "--out", scratch / "p.csv")
    timed("export", "export", project, *(f"--{each}={scratch / each}.csv" for each in ("labels", "log", "predictions")))


def volumes(data: Path, scratch: Path) -> None:
    project = scratch / "volumes"
    pd.read_csv(data / "truth.csv")[::3].to_csv(scratch / "labels.csv")
    timed("init", "init", project, "--classes", "benign,malignant")
    timed("import, 514 NIfTI crops", "import", project, data / "cases.csv")
    timed("import-labels", "import-labels", project, scratch / "labels.csv")
    timed("train, 514 volumes", "train", project)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="A folder with lidc2d and lidc3d.")
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as name:
        timed("--help", "--help")
        for copies in (1, 20):
            slices(data / "lidc2d", Path(name), copies)
        volumes(data / "lidc3d", Path(name))


if __name__ == "__main__":
    main()
