import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
from pandas.testing import assert_frame_equal

from medssl.errors import MedsslError
from medssl.learning.settings import RunSettings
from medssl.report import comparison, prevalence, sentences
from medssl.store import log, queue, runs
from medssl.store.project import Project
from medssl.ui import html_report
from medssl.worker.periodic import keep_results_current
from medssl.workflows.admin import moving
from medssl.workflows.analysis import case_predictions, follow_up, rounds
from medssl.workflows.analysis.next_steps import next_step
from medssl.workflows.importing import label_import
from medssl.workflows.reading import reading
from medssl.workflows.runs import reporting, retraining, targets, training
from medssl.workflows.runs.snapshot import Snapshot, present_outcomes
from medssl.workflows.runs.verifying import Verifying
from support.bundles import predicted_both_ways
from support.commands import exported, medssl, rows_of, table
from support.reading import submit
from support.verified import BENIGN, MALIGNANT, TRUTH, VERIFIED, numbers_of, verify


def design_of(project):
    with project.database.reading() as connection:
        position = replace(runs.Position.now(connection), target="outcomes")
        snapshot = Snapshot.take(connection, targets.choose(connection, project, "outcomes").merge({}), position)
        return snapshot, Verifying.read(connection, project, snapshot)


def listed(project):
    path = project.folder.parent / "follow.csv"
    medssl("follow-up", project.folder, "--out", path)
    return rows_of(path)


@pytest.fixture(scope="module")
def _verified_folder(_trained_folder, tmp_path_factory):
    folder = shutil.copytree(_trained_folder, tmp_path_factory.mktemp("verified") / "project")
    verify(Project.open(folder), VERIFIED)
    medssl("train", folder, "--steps", 20)
    return folder


@pytest.fixture
def verified(_verified_folder, tmp_path, database):
    """Run 1 is on the reads, and run 2 on 20 outcomes of each class."""
    folder = shutil.copytree(_verified_folder, tmp_path / "verified")
    return moving.move(folder, database) if database else Project.open(folder)


def test_the_bundle_of_a_run_on_outcomes_gives_the_probabilities_of_medssl(verified, tmp_path):
    own, bundled = predicted_both_ways(verified.folder, tmp_path)
    assert list(own) == ["case_id", "p_benign", "p_malignant"]
    assert_frame_equal(bundled, own, rtol=0, atol=1e-4)


def test_the_default_takes_the_outcomes_once_each_class_has_enough(trained):
    assert targets.target_for(trained, "auto").reason == ""
    with pytest.raises(MedsslError, match="has no outcomes"):
        training.check_ready(trained, target="outcomes")
    verify(trained, VERIFIED[16:])
    few = targets.target_for(trained, "auto")
    assert (few.name, few.classes) == ("reads", trained.classes)
    assert "20 benign and 4 malignant" in few.reason
    with pytest.raises(MedsslError, match="'malignant' is known for 4 cases"):
        training.check_ready(trained, target="outcomes")
    verify(trained, VERIFIED[:16])
    enough = targets.target_for(trained, "auto")
    assert (enough.name, enough.classes, enough.meaning) == ("outcomes", ("benign", "malignant"), "confirmed")
    assert next_step(trained, reporting.published(trained).report).action == "Train on them"


def test_the_quick_pool_of_outcomes_is_the_snapshots(labelled):
    verify(labelled, VERIFIED)
    medssl("lock", labelled.folder, "--fraction", 0.2)
    snapshot, _ = design_of(labelled)
    quick = labelled.database.read(present_outcomes, snapshot.merge)
    assert 0 < quick.labelled.sum() < len(VERIFIED)
    assert quick.labels.tolist() == snapshot.pool.labels.tolist()
    assert quick.patients.tolist() == snapshot.pool.patients.tolist()


def test_a_project_with_no_reads_trains_on_its_few_outcomes(unread):
    verify(unread, MALIGNANT[:6] + BENIGN[:6])
    assert next_step(unread, None).why == "There are enough outcomes for a first run."
    assert training.begin_here(unread, RunSettings()).target == "outcomes"


def test_a_run_on_outcomes_speaks_of_no_labels_and_no_readers_choices(verified):
    result = reporting.published(verified)
    report = result.report
    assert (report.target, report.labelled) == ("outcomes", {"benign": 20, "malignant": 20})
    assert report.reads.are_covariates
    text = sentences.summary(report)
    assert "This run is on the outcomes: there are at least 20 of each class" in text
    page = re.sub(r"<script.*?</script>|<i>.*?</i>", "", html_report.render(verified, result).decode(), flags=re.DOTALL)
    assert re.findall(r"(?i).{20}(?:(?<!aria-)label|queue|skip|readers cho).{20}", text + page) == []
    rows = exported(verified, "predictions")
    assert {row["case_id"]: row["outcome"] for row in rows if row["r"] == "1"} == {c: TRUTH[c] for c in VERIFIED}
    assert "if_unverified_malignant" in rows[0]


def test_runs_on_different_targets_share_no_figure(verified):
    reports = [reporting.result_of(verified, reporting.finished_run(verified, run)).report for run in (1, 2)]
    figures = comparison.side_by_side(reports).set_index("Figure")
    assert comparison.why_unlike(reports) == comparison.OTHER_TARGETS
    assert figures.loc["Prevalence of malignant", "Run 2"] == ""
    assert "AUC" not in figures.index


def test_rates_and_statements_are_about_the_outcomes(verified):
    with pytest.raises(MedsslError, match=r"by a confirmed diagnosis.*dlcst"):
        medssl("train", verified.folder, "--rates", "lidc-binary")
    with pytest.raises(MedsslError, match="no class 'indeterminate'"):
        medssl("train", verified.folder, "--merge", "indeterminate+benign")
    stated = RunSettings(chosen_by=("reads",), all_labelled=("malignant",))
    assert training.begin_here(verified, stated).target == "outcomes"


def test_a_retraining_keeps_the_target_that_its_merge_was_for(verified):
    with verified.database.writing() as connection:
        settings = RunSettings(merge={"other": ("benign", "indeterminate")}).to_json()
        run = runs.create(connection, settings, "running", runs.Position.now(connection))
        runs.update_if_active(connection, run.id, status="finished")
    assert retraining.retrain(verified).target == "reads"


def test_reads_and_outcomes_both_outdate_it_and_only_outcomes_retrain_it(verified):
    retraining.set_retrain_every(verified, 5)
    numbers = numbers_of(verified)
    waiting = set(verified.database.read(queue.unlabelled))
    unread = [case_id for case_id in TRUTH if numbers[case_id] in waiting and case_id not in VERIFIED][:6]
    answers = "".join(f"{case_id},not a nodule\n" for case_id in unread)
    label_import.import_labels(verified, table(verified.folder.parent, f"case_id,label\n{answers}"))
    retraining.retrain_if_due(verified)
    assert training.latest_run(verified).id == 2
    snapshot, _ = design_of(verified)
    assert (snapshot.pool.n_cases, snapshot.pool.n_classes, snapshot.reads.n_excluded) == (90, 2, 6)
    verify(verified, BENIGN[20:25])
    assert "5 outcomes have been added or changed and 6 answers" in sentences.out_of_date(
        reporting.published(verified).report
    )
    retraining.retrain_if_due(verified)
    assert training.latest_run(verified).position.last_outcome == 2


def test_a_reader_is_told_only_what_the_image_suggests(verified):
    scores = reporting.published(verified).scores
    assert not np.allclose(scores["corrected"], scores["if_unlabelled"], atol=0.02)
    for number, p in list(zip(scores["numbers"].tolist(), scores["corrected"][:, 1], strict=True))[::9]:
        told = reporting.prediction_of(verified, number)
        assert told.endswith(f"malignant {reporting.probability(p)} (the outcome that the image suggests)")


def test_a_researcher_who_reads_is_not_shown_which_unread_cases_have_an_outcome(verified):
    session = reading.ReaderSession(verified.actor.name, "tab")
    submit(verified, session, reading.begin(verified, session), "benign")
    reading.leave(verified, session)
    result = reporting.published(verified)
    unread = verified.database.read(queue.unlabelled)
    shown = case_predictions.predicted_cases(verified, result, unread)
    assert {each.label for each in shown} == {case_predictions.BLIND}
    assert not np.any([each.offsets for each in shown])


def test_doubts_and_learning_rounds_are_for_reads(verified):
    assert len(case_predictions.doubted(verified, reporting.published(verified))) == 0
    with pytest.raises(MedsslError, match="--target reads"):
        rounds.start(verified, "learning", 10)


def test_a_follow_up_audit_counts_its_own_draws_and_nothing_that_readers_were_shown(verified):
    follow_up.start(verified, 20, seed=0)
    assert rounds.current(verified) is None
    reading.begin(verified, reading.ReaderSession("ann", "tab"))
    assert verified.database.read(log.everything)[-1].route == "queue"
    rounds.start(verified, "audit", 10, seed=0)
    rows = listed(verified)
    drawn = [row["case_id"] for row in rows]
    assert list(rows[0]) == ["case_id", "outcome", "source", "date"]
    assert len(drawn) == 20
    assert not set(drawn) & set(VERIFIED)
    undrawn = [case_id for case_id in TRUTH if case_id not in drawn + VERIFIED]
    verify(verified, drawn[:17] + undrawn[:4])
    assert [row["case_id"] for row in listed(verified)] == drawn[17:]
    _, verifying = design_of(verified)
    (sample,) = verifying.design.rounds
    assert (sample.drawn.sum(), sample.frozen.sum(), verifying.design.from_round.sum()) == (20, 50, 17)
    assert sample.chances[sample.frozen] == pytest.approx(0.4)
    assert [(each.n_answered, each.n_unanswered) for each in verifying.rounds] == [(17, 3)]
    assert verifying.design.queue is None
    assert len(set(verifying.design.strata)) == 1

    verify(verified, drawn[17:])
    keep_results_current(verified)
    assert follow_up.current(verified) is None
    assert rounds.current(verified)
    assert training.latest_run(verified).id == 3


def test_a_follow_up_of_every_unverified_case_but_a_few_leads_the_report(verified):
    medssl("follow-up", verified.folder, "--cases", 50)
    found_out = TRUTH | {BENIGN[-1]: ""}
    rows = "".join(f"{row['case_id']},{found_out[row['case_id']]},,\n" for row in listed(verified))
    medssl("import-outcomes", verified.folder, table(verified.folder.parent, f"case_id,outcome,source,date\n{rows}"))
    text = medssl("train", verified.folder, "--steps", 5).stdout
    found = reporting.published(verified).report.estimates["rounds"].prevalence["malignant"]
    assert found.low - 1e-6 <= len(MALIGNANT) / 90 <= found.high + 1e-6
    assert "49 outcomes on cases drawn at random" in text
    assert "allows for 1 with no outcome" in text


def test_no_reader_is_asked_to_audit_confirmed_diagnoses(trained):
    report = reporting.published(trained).report.model_copy(update={"labels_are": "confirmed"})
    advice = " ".join([next_step(trained, report).why, *prevalence.narrowing_sentences(report)])
    assert "Following up" in advice
    assert "audit" not in advice
