import re
import shlex
import shutil

import pytest

from support.commands import ROOT, SAMPLES, medssl, rows_of


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text("utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def _in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)


def test_the_commands_for_your_own_data_run(tmp_path):
    for line in filter(None, blocks("data.md", "sh")[0].splitlines()):
        medssl(*shlex.split(line)[1:])
    assert len(rows_of(tmp_path / "new.csv")) == len(rows_of(tmp_path / "predictions.csv")) == 90


def test_the_python_examples_run_and_the_loop_is_debiased():
    names = {}
    exec("\n".join(blocks("python.md", "python")), names)
    predicted, labels = names["network"](names["inputs"]).softmax(1).mean(0).tolist(), names["y"][names["y"] >= 0]
    assert predicted[2] == pytest.approx(names["mechanism"].prevalence[2], abs=0.04)
    assert predicted[2] < (labels == 2).mean() - 0.1
