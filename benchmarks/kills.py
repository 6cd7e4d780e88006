"""Kills a real server and its worker at random moments, and checks after each that nothing was lost."""

import argparse
import logging
import shutil
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from playwright.sync_api import sync_playwright

from support.kills import KillTrial
from support.postgres import running_postgres


def main() -> None:
    """Run the kills, and print what they met."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("n_kills", type=int, nargs="?", default=50)
    parser.add_argument("--postgres", action="store_true")
    # DBOS would take Playwright's event loop for one that it blocks.
    logging.getLogger("dbos").setLevel(logging.ERROR)
    options = parser.parse_args()
    started = time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright, ExitStack() as stack:
        database = stack.enter_context(running_postgres()).new_database() if options.postgres else ""
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        tally = KillTrial(Path(scratch), page, database, seed=0).run(options.n_kills)
    print(f"Kills: {tally.pop('server')} of the server and {tally.pop('worker')} of the worker, all during reading.")
    print(*(f"  {name}: {count:,}" for name, count in tally.items()), sep="\n")
    print(f"No label was lost or doubled, and nothing half written showed. {time.perf_counter() - started:.0f} s")


if __name__ == "__main__":
    main()
