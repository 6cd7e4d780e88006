"""The commands, in an order in which they build a project and then use it."""

import shlex
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil

from benchmarks.scale.results import Results
from benchmarks.scale.simulation import Pool
from medssl.store.project import Project

TABLE = "Command"
# Each row's name and its command, which runs in the folder of the input files.
BEFORE_READING = {
    "init": "init project --repeat-read 0.05",
    "import": "import project cases.csv --images images.npy --keep scanner",
    "practice": "practice project practice.csv",
}
AFTER_READING = {
    "import-labels": "import-labels project labels.csv",
    "import-columns": "import-columns project columns.csv --keep age,risk",
    "import-outcomes": "import-outcomes project outcomes.csv",
    "lock": "lock project --fraction 0.1",
    "train --score": "train project --target outcomes --score risk",
}
# Nothing builds on these, but that `predict` needs a network and `restore` a backup.
OPTIONAL = {
    "follow-up": "follow-up project --cases 20 --out follow-up.csv",
    # With so few steps, this is the cost of everything but the network.
    "train --features --embeddings --steps 10": (
        "train project --target outcomes --features age,scanner --embeddings embeddings.npz --steps 10"
    ),
    "train": "train project --target reads",
    "predict": "predict project cases.csv --images images.npy --out predicted.csv",
    "report --by size": "report project --by size",
    "report --html": "report project --html report.html",
    "evaluate": "evaluate project",
    "evaluate --reader": "evaluate project --reader consensus",
    "evaluate --score": "evaluate project --score risk",
    "evaluate --by size": "evaluate project --by size",
    "evaluate --test-set": "evaluate project --test-set",
    "agreement": "agreement project",
    "progress": "progress project",
    "export --log --predictions": "export project --log log.csv --predictions predictions.csv",
    "export --reads --outcomes": "export project --reads reads.csv --outcomes exported-outcomes.csv",
    "export --measurements": "export project --measurements measurements.csv",
    "export --masks": "export project --masks masks",
    "check": "check project",
    "backup": "backup project backup.zip",
    "restore": "restore backup.zip restored",
}
NEEDED_BY = {"train": "predict", "backup": "restore"}


def time_commands(results: Results, pool: Pool, folder: Path) -> Path:
    """Build a project with the commands, time those that are wanted, and return the project's folder."""

    def run(row: str, command: str) -> None:
        results.add(TABLE, f"`{row}`", _cost(shlex.split(command), folder))

    pool.write_files(folder)
    for row, command in BEFORE_READING.items():
        run(row, command)
    project = Project.open(folder / "project")
    pool.read_by_simulation(project)
    pool.copy_measurements(project)
    for row, command in AFTER_READING.items():
        run(row, command)
    for row, command in OPTIONAL.items():
        if any(results.wants(TABLE, each) for each in (row, NEEDED_BY.get(row, row))):
            run(row, command)
    return project.folder


def _cost(arguments: list[str], folder: Path) -> str:
    """Time a command in a process of its own, so that Python's start and every import count."""
    results = "project/runs/*/*/cases.*"
    earlier = set(folder.glob(results))
    arrivals: dict[Path, float] = {}
    peak = 0
    started = time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        command = [sys.executable, "-m", "medssl", *arguments]
        process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=errors)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children(True)]))
            for path in set(folder.glob(results)) - earlier:
                arrivals.setdefault(path.parent, time.perf_counter() - started)
            time.sleep(0.03)
        seconds = time.perf_counter() - started
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{shlex.join(arguments)} failed: {errors.read()}")
    provisional = f" ({min(arrivals.values()):.1f})" if len(arrivals) > 1 else ""
    return f"{seconds:.1f}{provisional} / {peak / 2**20:,.0f}"
