"""CI must not pass because its tests did not run."""

import os
import subprocess
import sys

import pytest

from support.commands import ROOT
from support.skips import BEYOND_CI


def run_pytest(*arguments, **environment):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *arguments]
    return subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True).stdout


@pytest.mark.processes
def test_in_ci_a_skip_fails_unless_ci_cannot_help_it(tmp_path):
    (tmp_path / "test_module.py").write_text("import pytest\npytest.importorskip('not_installed')\n")
    (tmp_path / "test_functions.py").write_text(
        "import pytest\n"
        "def test_called(): pytest.skip('No program')\n"
        "@pytest.mark.skipif(True, reason='No program')\n"
        "def test_marked(): pass\n"
        f"def test_excused(): pytest.skip('{BEYOND_CI}a GPU')\n"
    )
    printed = run_pytest("-p", "support.skips", "--continue-on-collection-errors", tmp_path)
    assert "1 failed, 1 skipped, 2 errors" in printed


@pytest.mark.processes
def test_real_data_that_is_named_but_absent_fails_its_tests(tmp_path):
    printed = run_pytest(
        "tests/workflows/analysis/test_agreement.py", "-m", "real_data", MEDSSL_TEST_DATA=str(tmp_path)
    )
    assert "MEDSSL_TEST_DATA has no lidc2d" in printed
    assert "skipped" not in printed
