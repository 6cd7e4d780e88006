import re
import shutil
from pathlib import Path

import pytest

from sample_data.study import true_classes
from support.commands import CLASSES, ROOT, SAMPLES, medssl, report_of, rows_of
from support.manual import code_blocks, run_commands

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    """GitHub drops a heading's punctuation and joins its words with hyphens."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """The file and the anchor of each link that stays in the repository."""
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def broken_links(page):
    return [
        (target.name, anchor)
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]


@pytest.fixture
def _in_a_copy(tmp_path, monkeypatch):
    shutil.copytree(SAMPLES, tmp_path / "sample_data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_to_a_file_and_its_heading(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_a_broken_link(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A run's `φ`\n```sh\n# Remark\n```\n[a](#a-runs-φ) [b](page.md#remark) ![c](gone.png)", "utf-8")
    assert broken_links(page) == [("page.md", "remark"), ("gone.png", "")]


def test_the_readme_lists_every_page_and_every_picture_is_shown():
    assert set(PAGES[1:]) <= {target for target, _ in links(ROOT / "README.md")}
    shown = {target for page in PAGES for target, _ in links(page) if target.suffix == ".png"}
    assert shown == set((ROOT / "docs").rglob("*.png"))


def test_the_architecture_names_every_package_and_only_files_that_exist():
    tree = code_blocks("architecture.md", "text")[0]
    packages = {path.parent.name for path in (ROOT / "medssl").rglob("__init__.py")}
    assert packages <= set(re.findall(r"(\w+)/", tree))
    named = re.findall(r"`(medssl/[\w/.]+)`", prose(ROOT / "docs" / "architecture.md"))
    assert named
    assert [path for path in named if not (ROOT / path).exists()] == []


@pytest.mark.heavy
@pytest.mark.usefixtures("_in_a_copy")
def test_the_worked_study_runs_and_its_audit_narrows_the_interval():
    *first_steps, serve, train, audit, report = code_blocks("study.md", "sh")
    assert serve == "medssl serve lung\n"
    run_commands("".join([*first_steps, train]))
    before = report_of("lung")
    run_commands(audit + train + report)
    after = report_of("lung")

    truth = [CLASSES[label] for label in true_classes().values()]
    prevalence = truth.count("malignant") / len(truth)
    wide = before["prevalence"]["malignant"]
    narrow = after["prevalence"]["malignant"]
    assert before["labelled_share"]["malignant"]["estimate"] > prevalence + 0.2
    assert narrow["estimate"] == pytest.approx(prevalence, abs=0.08)
    assert narrow["high"] - narrow["low"] < wide["high"] - wide["low"]
    assert "malignant" in Path("report.html").read_text("utf-8")
    assert len(rows_of(Path("predictions.csv"))) == len(truth)


@pytest.mark.usefixtures("_in_a_copy")
def test_the_examples_of_importing_run():
    (block,) = code_blocks("data.md", "sh")
    run_commands(block)
    assert len(rows_of(Path("ids.csv"))) == 4


@pytest.mark.usefixtures("_in_a_copy")
def test_the_example_of_practice_cases_runs():
    run_commands(*code_blocks("practice.md", "sh"))
    assert re.findall(r"phantom-\d+", medssl("practice", "teaching").stdout) == ["phantom-00", "phantom-04"]


@pytest.mark.usefixtures("_in_a_copy")
def test_the_example_of_outcomes_runs():
    run_commands(*code_blocks("outcomes.md", "sh"))
    assert {row["outcome"] for row in rows_of(Path("outcomes.csv"))} == {"benign", "malignant"}


@pytest.mark.usefixtures("_in_a_copy")
def test_the_example_of_a_test_set_runs():
    run_commands(*code_blocks("test-set.md", "sh"))
    assert "a random 20% of the patients, with seed 1" in medssl("lock", "held").stdout


def test_the_example_of_reading_a_report_runs(trained, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("report.json").write_text(medssl("report", trained.folder, "--json").stdout, "utf-8")
    exec(*code_blocks("report-keys.md", "python"), {})
    estimate, low, high = map(float, capsys.readouterr().out.split())
    assert low < estimate < high


@pytest.mark.usefixtures("_in_a_copy")
def test_the_python_examples_run_and_the_loop_is_debiased():
    names = {}
    exec("\n".join(code_blocks("python.md", "python")), names)
    predicted = names["network"](names["inputs"]).softmax(1).mean(0).tolist()
    labels = names["y"][names["y"] >= 0]
    assert predicted[2] == pytest.approx(names["mechanism"].prevalence[2], abs=0.04)
    assert predicted[2] < (labels == 2).mean() - 0.1
