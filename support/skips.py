"""A pytest plugin for CI, where a skip is a check that silently did not run, and so fails."""

from collections.abc import Generator

import pytest

# A skip whose reason begins with these words is for something that no installation step can provide.
BEYOND_CI = "CI cannot provide this: "

Report = pytest.TestReport | pytest.CollectReport


def _fail_if_skipped() -> Generator[None, Report, Report]:
    report = yield
    if report.skipped and isinstance(report.longrepr, tuple) and BEYOND_CI not in (reason := report.longrepr[2]):
        report.outcome = "failed"
        report.longrepr = f"{reason}\nIn CI a test may skip only for what CI cannot provide (see support/skips.py)."
    return report


pytest_runtest_makereport = pytest_make_collect_report = pytest.hookimpl(wrapper=True)(_fail_if_skipped)
