"""Time and peak memory of each command, Python call and page, on synthetic projects of growing size."""

import argparse
import shutil
import tempfile
from pathlib import Path

from benchmarks.scale.calls import time_agreement, time_calls
from benchmarks.scale.commands import time_commands
from benchmarks.scale.pages import time_pages
from benchmarks.scale.results import Results
from benchmarks.scale.simulation import Pool

# The usual size of a project, and ten times it.
SIZES = {"slices": (1_000, 10_000), "volumes": (200, 2_000)}


def main() -> None:
    """Print a table of commands, one of Python calls and one of pages, with a column for each size of project."""
    parser = argparse.ArgumentParser(description=__doc__)
    for kind in SIZES:
        parser.add_argument(f"--{kind}", type=int, nargs="+", metavar="N", help="In place of the usual sizes.")
    parser.add_argument("--rows", default="", metavar="REGEX", help="Time only these rows, and what they build on.")
    parser.add_argument("--skip", metavar="REGEX", help="Leave these rows out, unless others build on them.")
    parser.add_argument("--keep", type=Path, help="A folder in which to leave each project, with its input files.")
    options = parser.parse_args()
    sizes = {kind: vars(options)[kind] for kind in SIZES if vars(options)[kind]} or SIZES
    results = Results(options.rows, options.skip)
    try:
        for kind, counts in sizes.items():
            for n_cases in counts:
                results.column = f"{n_cases:,} {kind}"
                with tempfile.TemporaryDirectory() as name:
                    pool = Pool.draw(n_cases, is_3d=kind == "volumes")
                    project = time_commands(results, pool, Path(name))
                    if options.keep:
                        shutil.copytree(name, options.keep / f"{n_cases}-{kind}")
                    time_pages(results, project)
                    time_calls(results, pool)
        time_agreement(results)
    finally:
        print(results.as_markdown())


if __name__ == "__main__":
    main()
