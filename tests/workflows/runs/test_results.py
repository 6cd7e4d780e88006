"""What is done with a finished run: publishing it, listing its cases, and writing it up."""

import numpy as np
import pytest
from bs4 import BeautifulSoup

from medssl.errors import MedsslError
from medssl.learning.settings import RunSettings
from medssl.report import prevalence, sentences
from medssl.report.phrases import probability
from medssl.stats.rates.population import Rates
from medssl.store import runs
from medssl.worker.tasks import TASKS
from medssl.workflows.analysis import case_predictions
from medssl.workflows.analysis.agreement import team_agreement
from medssl.workflows.export import exporting
from medssl.workflows.importing import label_import
from medssl.workflows.runs import reporting, run_history, training
from medssl.workflows.runs.runner import execute
from support.commands import ARRAYS, exported, medssl, report_of, rows_of, table
from support.simulated_readers import ANSWERS, Simulated


@pytest.fixture
def world(tmp_path):
    world = Simulated.create(tmp_path)
    world.add(400, (0.68, 0.32))
    world.label("<b>ann</b>", (0.2, 0.6))
    return world


def test_a_chosen_run_stays_published_and_says_that_it_is_out_of_date(world):
    first, project = world.publish(), world.project
    assert not sentences.out_of_date(first.report)
    world.read("bo", 3)
    reporting.publish(project, 1)
    world.publish()
    assert sentences.out_of_date(reporting.published(project).report) == (
        "This result is out of date: 3 answers have been added or changed since. Run 2 is newer."
    )
    assert report_of(project.folder)["run"] == 1
    reporting.publish(project, None)
    assert report_of(project.folder)["run"] == 2
    with pytest.raises(MedsslError, match="no finished run 7"):
        reporting.publish(project, 7)


@pytest.mark.heavy
def test_a_rerun_repeats_its_snapshot_and_does_not_displace_a_run_on_later_labels(labelled, tmp_path):
    def train():
        run = training.begin_here(labelled, RunSettings(steps=20, device="cpu"))
        execute(labelled, run.id)
        return reporting.result_of(labelled, reporting.finished_run(labelled, run.id))

    first = train()
    unlabelled = first.predictions().query("r == 0").case_id.iloc[0]
    label_import.import_labels(labelled, table(tmp_path, f"case_id,label\n{unlabelled},benign\n"))
    second = train()
    again = run_history.rerun(labelled, first.run)
    with labelled.database.writing() as connection:
        runs.claim(connection, again.id, None)
    execute(labelled, again.id)
    found = run_history.history(labelled)
    assert found.published == second.run.id
    assert found.reports[again.id].prevalence == first.report.prevalence != second.report.prevalence


def test_cases_imported_after_a_run_get_the_probabilities_that_predict_gives(trained, tmp_path):
    lines = (ARRAYS / "cases.csv").read_text().splitlines()
    images = np.load(ARRAYS / "images.npz")["images"]
    for part in (0, 1):
        new = table(tmp_path, "\n".join([lines[0], *(f"new{part}-{line}" for line in lines[1:4])]))
        np.savez(tmp_path / "new.npz", images[:3] + part)
        medssl("import", trained.folder, new, "--images", tmp_path / "new.npz")
        rows = exported(trained, "predictions")
    medssl("predict", trained.folder, new, "--images", tmp_path / "new.npz", "--out", tmp_path / "p.csv")
    assert len(rows) == 96
    expected = {row["case_id"]: float(row["p_malignant"]) for row in rows_of(tmp_path / "p.csv")}
    assert {row["case_id"]: float(row["p_malignant"]) for row in rows[-3:]} == pytest.approx(expected, abs=1e-5)
    assert f"malignant {probability(float(rows[-1]['p_malignant']))}" in reporting.prediction_of(trained, 96)
    later = case_predictions.matching(
        trained, reporting.published(trained), case_predictions.CaseFilter("malignant", subset="new")
    )
    assert sorted(later) == list(range(91, 97))


def test_the_held_out_fold_gives_a_cases_figure_and_the_saliency_lies_on_the_nodule(trained):
    result = reporting.published(trained)
    reply = TASKS["explain"](trained, result.run.id, 5, 2).arrays
    assert reply["by_fold"][result.own["folds"][4]] == pytest.approx(result.own["corrected"][4], abs=1e-4)
    assert reply["saliency"][16:48, 16:48].mean() > 3 * reply["saliency"][:8].mean()


def test_the_worklist_sorts_and_filters(world):
    result = world.publish()

    def listed(**wanted):
        return case_predictions.matching(world.project, result, case_predictions.CaseFilter("malignant", **wanted)) - 1

    p = np.where(result.own["labels"] < 0, result.own["if_unlabelled"][:, 1], result.own["corrected"][:, 1])
    assert (np.diff(p[listed()]) <= 0).all()
    assert (np.diff(abs(p[listed(order="uncertain")] - 0.5)) >= -1e-12).all()
    assert set(listed(subset="unlabelled", between=(0.5, 1))) == set(
        np.flatnonzero((result.own["labels"] < 0) & (p >= 0.5))
    )
    assert set(listed(search="C39")) == {39, *range(390, 400)}


def test_the_list_of_unlabelled_cases_gives_their_own_chance(world):
    result = world.publish()
    numbers = case_predictions.matching(
        world.project, result, case_predictions.CaseFilter("malignant", subset="unlabelled")
    )
    listed = np.mean(
        [each.corrected[1] for each in case_predictions.predicted_cases(world.project, result, numbers.tolist())]
    )
    true, for_any_case = world.truth[numbers - 1].mean(), result.own["corrected"][numbers - 1, 1].mean()
    assert abs(listed - true) < 0.04 < for_any_case - listed


def test_exported_predictions_have_todays_labels_and_say_that_the_run_is_older(world, tmp_path):
    before = world.publish().predictions().set_index("case_id")
    new, changed = before.query("r == 0").index[0], before.query("label == 'benign'").index[0]
    lines = f"case_id,label,reader\n{new},benign,<b>ann</b>\n{changed},malignant,<b>ann</b>\n"
    medssl("import-labels", world.project.folder, table(tmp_path, lines))
    rows = {row["case_id"]: row for row in exported(world.project, "predictions")}
    assert [(rows[each]["r"], rows[each]["label"]) for each in (new, changed)] == [("1", "benign"), ("1", "malignant")]
    assert "probabilities are those of run 1" in exporting.predictions_notice(reporting.published(world.project).report)


def test_rates_are_shown_as_they_were_typed_with_what_was_done_with_them(world, tmp_path):
    report = world.publish(rates=Rates.parse("malignant=5-33%", world.project.classes)).report
    medssl("report", world.project.folder, "--html", tmp_path / "report.html")
    assert report.leader == "combined"
    for text in (sentences.summary(report), (tmp_path / "report.html").read_text("utf-8")):
        assert "malignant 5% to 33%" in text
        assert "the primary estimate combines the two" in text


def test_an_unread_scanner_is_counted_marked_everywhere_and_widens_the_interval(tmp_path):
    world = Simulated.create(tmp_path)
    world.add(700, (0.68, 0.32), kept=lambda n: {"scanner": "old" if n < 500 else "new"})
    world.label("ann", (0.3, 0.3), among=np.arange(700) < 500)
    result = world.publish()
    report = result.report
    assert "200 cases with scanner new, of which none has a label" in prevalence.regions_sentence(report)
    assert report.prevalence["malignant"].high - report.prevalence["malignant"].low > 200 / 700
    assert [row["extrapolated"] for row in exported(world.project, "predictions")] == ["0"] * 500 + ["1"] * 200
    listed = case_predictions.matching(
        world.project, result, case_predictions.CaseFilter("malignant", subset="extrapolated")
    )
    assert sorted(listed) == list(range(501, 701))
    assert ["extrapolated" in reporting.prediction_of(world.project, case) for case in (1, 700)] == [False, True]
    assert 0.1 < report.narrowing["regions"] < 0.3


def test_a_statement_reaches_the_report_and_a_wrong_column_is_refused(tmp_path):
    world = Simulated.create(tmp_path)
    sizes = world.rng.normal(10, 3, 600)
    world.add(600, (0.68, 0.32), kept=lambda n: {"size": sizes[n]})
    world.label("ann", (0.5, 0.5), among=(sizes > 10) | (np.arange(600) % 2 == 0))
    report = world.publish(chosen_by=("size",)).report
    assert report.leader == "stated"
    assert prevalence.headline(report).startswith("If the statement holds, between")
    assert "stated that cases were chosen by size alone" in sentences.summary(report)
    with pytest.raises(MedsslError, match=r"chosen by 'age'.*These can be used: size"):
        medssl("train", world.project.folder, "--chosen-by", "Age")


def test_the_sensitivity_analysis_passes_through_the_named_estimates(world):
    report = world.publish().report
    found = report.sensitivity["malignant"]
    assert found.implied["by-appearance"] == pytest.approx(1, abs=0.01)
    assert found.tipping_point < 1 < found.implied["mm"]
    at_one = found.prevalence[found.odds_ratios.index(1)]
    assert vars(at_one) == pytest.approx(vars(report.estimates["by-appearance"].prevalence["malignant"]), abs=0.002)
    assert found.bounds[0] == report.labelled["malignant"] / 400
    assert prevalence.tipping_sentence(report, "malignant").startswith("The labels overstate")


def test_a_doubted_label_goes_to_another_reader_first_and_stays_out_of_the_agreement(world):
    wrong = int(np.argmax((world.logits[:, 0] - world.logits[:, 1]) * (world.truth == 0)))
    world.truth[wrong] = 1
    label_import.import_labels(
        world.project, table(world.project.folder, f"case_id,label,reader\nc{wrong},{ANSWERS[1]},<b>ann</b>\n")
    )
    result = world.publish()
    assert case_predictions.doubted(world.project, result)[0] == wrong + 1
    case_predictions.send_for_second_read(world.project, [wrong + 1])
    assert wrong + 1 not in case_predictions.doubted(world.project, result)
    assert case_predictions.predicted_cases(world.project, result, [wrong + 1])[0].label == case_predictions.BLIND
    assert world.read("<b>ann</b>", 1)[0].route == "queue"
    shown = world.read("bo", 2)
    assert [(each.route, each.case.id == wrong + 1) for each in shown] == [("second-read", True), ("queue", False)]
    assert team_agreement(world.project) is None


def test_the_html_report_is_whole_in_itself_and_keeps_text_as_text(world, tmp_path):
    report = world.publish().report
    medssl("report", world.project.folder, "--html", tmp_path / "report.html")
    page = BeautifulSoup((tmp_path / "report.html").read_text("utf-8"), "html.parser")
    assert not page.select("[src], [href]")
    for script in page.select("script"):
        script.decompose()
    sections = ["Data", "Labelling pattern", "Results", "Method", "Assumptions", "Limits", "Settings and versions"]
    sections += ["Reproducing this run", "Reporting checklists"]
    assert [each.text for each in page.select("h2")] == sections
    for text in (sentences.verdict(report), "not a medical device", "<b>ann</b>", f"torch {report.versions['torch']}"):
        assert text in page.text
    assert "c399" not in page.text
