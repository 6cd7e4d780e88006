import numpy as np
import pytest

from medssl.errors import MedsslError
from medssl.learning.settings import RunSettings
from medssl.report import prevalence, sentences
from medssl.stats.rates.population import Rates
from medssl.store import runs
from medssl.store.schema import runs as run_table
from medssl.worker import periodic
from medssl.workflows.analysis import rounds
from medssl.workflows.analysis.next_steps import next_step
from medssl.workflows.reading import reading
from medssl.workflows.reading.answers import Answer, Undo
from medssl.workflows.runs import retraining, training
from support.commands import exported, medssl, rows_of, table
from support.simulated_readers import ANSWERS, Simulated


@pytest.fixture
def world(tmp_path):
    world = Simulated.create(tmp_path)
    world.add(700, (0.68, 0.32))
    world.picked = world.label("ann", (0.05, 0.3))
    world.before = world.publish()
    return world


def width(report):
    return report.prevalence["malignant"].high - report.prevalence["malignant"].low


def test_an_audit_comes_first_in_the_queue_and_takes_over_the_headline_and_the_calibration(world):
    plan = rounds.plan(world.project, world.before)
    n_reads = plan.reads_for(0.1)
    rounds.start(world.project, "audit", n_reads, seed=0)
    shown = world.read("bo", n_reads + 1)
    assert [each.route for each in shown] == ["round"] * n_reads + ["queue"]
    assert not world.picked[[each.case.id - 1 for each in shown]].any()
    result = world.publish()
    report = result.report
    assert report.leader == "rounds"
    assert world.holds_the_truth(report)
    assert width(report) == pytest.approx(0.1, rel=0.25)
    assert result.own["corrected"][:, 1].mean() == pytest.approx(report.prevalence["malignant"].estimate, abs=1e-4)
    assert f"{n_reads} answers on cases drawn at random" in sentences.summary(report)
    # The round's labels are nobody's choice.
    assert report.estimates["mm"].phi["benign"].estimate == pytest.approx(
        world.before.report.estimates["mm"].phi["benign"].estimate, abs=0.005
    )
    assert report.effective_size > world.before.report.effective_size + n_reads / 2


def test_a_round_overrules_the_images_when_readers_chose_by_appearance(tmp_path):
    world = Simulated.create(tmp_path)
    world.add(900, (0.6, 0.4))
    world.label("ann", (0.15, 0.6), among=(world.truth == 0) | (world.logits[:, 1] - world.logits[:, 0] > 1.8))
    assert not world.holds_the_truth(world.publish().report)
    rounds.start(world.project, "audit", 150, seed=0)
    world.read("bo", 150)
    report = world.publish().report
    assert (report.leader, report.conflicts) == ("rounds", ["images"])
    assert world.holds_the_truth(report)
    assert sentences.cautions(report)[0].startswith("An assumption has failed")


def test_skipped_draws_are_bounded_by_the_worst_case_and_unreached_ones_are_dropped(world):
    going = rounds.start(world.project, "audit", 200, seed=0)
    shown = world.read("bo", 99, (1, 0.2))
    assert rounds.close(world.project, going.round.id)
    assert world.read("cy", 1, (0, 0))[0].route == "queue"
    report = world.publish().report
    (read,), found = report.rounds, report.estimates["rounds"].prevalence["malignant"]
    # The hundredth was on screen when the reader left.
    assert (read.n_drawn, read.n_answered + read.n_unanswered) == (200, len(shown) + 1)
    assert found.low < world.share < found.high
    assert found.high - found.low > read.n_unanswered / 100 * (~world.picked).mean()


@pytest.mark.simulations
def test_a_learning_round_favours_uncertain_cases_and_still_holds_the_truth(world):
    rounds.start(world.project, "learning", 120, seed=0)
    drawn = [each.case.id - 1 for each in world.read("bo", 120)]
    doubt = 1 - world.before.own["if_unlabelled"].max(axis=1)
    assert doubt[drawn].mean() > 1.3 * doubt[~world.picked].mean()
    result = world.publish()
    assert world.holds_the_truth(result.report)
    assert np.corrcoef(doubt[drawn], result.own["weights"][drawn])[0, 1] < -0.5


@pytest.mark.simulations
def test_cases_imported_after_a_round_are_not_taken_to_be_like_its_sample(world):
    rounds.start(world.project, "audit", 120, seed=0)
    world.read("bo", 120)
    audited = world.publish().report
    world.add(700, (0.25, 0.75))
    report = world.publish().report
    found = report.estimates["rounds"].prevalence["malignant"]
    assert found.low < world.share < found.high
    assert (report.leader, report.n_unsampled) == ("rounds", 700)
    assert width(report) > width(audited)
    assert "except for 700 cases" in prevalence.basis_sentence(report)
    assert "For the other 700 cases, it is assumed" in prevalence.assumption_sentence(report)
    assert "assumed" not in prevalence.assumption_sentence(audited)


@pytest.mark.simulations
def test_a_round_shows_the_bias_that_useless_images_cannot(tmp_path):
    world = Simulated.create(tmp_path)
    world.add(900, (0.68, 0.32))
    world.logits = world.rng.normal(size=world.logits.shape)
    world.label("ann", (0.08, 0.4))
    assert "could be anything" in prevalence.headline(world.publish().report)
    rounds.start(world.project, "audit", 120, seed=0)
    world.read("bo", 120)
    report = world.publish().report
    assert (report.basis, report.leader) == ("undetermined", "rounds")
    assert sentences.verdict(report).startswith("Malignant cases were")
    assert world.holds_the_truth(report)


def test_junk_that_only_a_round_has_found_enough_of_does_not_make_a_fair_reader_biased(tmp_path):
    world = Simulated.create(tmp_path)
    world.add(500, (0.6, 0.35, 0.05))
    world.read("ann", 40)
    assert world.publish().report.n_excluded < 5
    rounds.start(world.project, "audit", 200, seed=0)
    world.read("ann", 200)
    report = world.publish().report
    assert report.excluded_share
    assert sentences.verdict(report).startswith("Labelling was unbiased")
    world.read("ann", 500)
    assert world.publish().report.basis == "fully-labelled"


def test_an_undone_answer_is_given_again_as_part_of_the_round(world):
    rounds.start(world.project, "audit", 10)
    desk = reading.ReaderSession("bo", "tab")
    first = reading.begin(world.project, desk).showing
    turn = reading.submit(
        world.project, desk, Answer(operation=first.id, case=first.case.id, label="benign", seconds=1)
    )
    again = reading.undo(world.project, desk, Undo(operation="u", target=turn.last.operation)).showing
    assert (again.case.id, again.route) == (first.case.id, "round")
    assert rounds.current(world.project).n_answered == 0


def test_a_finished_round_closes_and_queues_one_run(world):
    rounds.start(world.project, "audit", 10)
    world.read("bo", 9)
    periodic.keep_results_current(world.project)
    assert training.latest_run(world.project).id == 1
    world.read("bo", 1)
    periodic.keep_results_current(world.project)
    periodic.keep_results_current(world.project)
    assert not rounds.current(world.project)
    assert (training.latest_run(world.project).id, training.latest_run(world.project).status) == (2, "queued")


def test_a_skipped_draw_does_not_keep_a_round_open(world):
    rounds.start(world.project, "audit", 12)
    world.read("bo", 11)
    world.read("bo", 1, (0, 0))
    assert "come first" not in next_step(world.project, None).why
    periodic.keep_results_current(world.project)
    assert not rounds.current(world.project)
    assert training.latest_run(world.project).status == "queued"


def test_an_audit_is_reported_though_it_has_made_the_rates_impossible(world):
    lowest = world.before.report.labelled["malignant"] / 700
    world.publish(rates=Rates.of({"malignant": lowest + 0.002}, world.project.classes), phi="rates")
    rounds.start(world.project, "audit", 60, seed=0)
    world.read("bo", 60)
    periodic.keep_results_current(world.project)
    run = training.latest_run(world.project)
    assert (run.id, run.status, run.settings["rates"]) == (3, "queued", None)
    report = world.publish(**vars(RunSettings.from_json(run.settings))).report
    assert "leaves out the rates" in sentences.cautions(report)[0]
    assert "60 answers on cases drawn at random" in sentences.rounds_sentence(report)


def test_an_audit_is_reported_with_the_default_settings_if_its_runs_own_have_become_unusable(world):
    with world.project.database.writing() as connection:
        connection.execute(run_table.update().values(settings=RunSettings(chosen_by=("age",)).to_json()))
    rounds.start(world.project, "audit", 10)
    world.read("bo", 10)
    periodic.keep_results_current(world.project)
    run = training.latest_run(world.project)
    assert (run.id, run.status, run.settings["chosen_by"]) == (2, "queued", [])
    assert "cannot have been chosen by 'age'" in run.settings["left_out"]


def test_an_automatic_run_that_cannot_start_says_why_once(tmp_path):
    world = Simulated.create(tmp_path)
    world.add(50, (1, 0))
    retraining.set_retrain_every(world.project, 5)
    world.read("bo", 6)
    periodic.keep_results_current(world.project)
    periodic.keep_results_current(world.project)
    run = training.latest_run(world.project)
    assert (run.id, run.status) == (1, "failed")
    assert run.error.startswith("It could not start. No case is labelled 'malignant' yet.")


def test_an_audit_that_is_answered_by_a_table_is_nobodys_choice(world, tmp_path):
    medssl("round", world.project.folder, "--reads", 200, "--out", tmp_path / "audit.csv")
    drawn = [row["case_id"] for row in rows_of(tmp_path / "audit.csv")]
    lines = [f"{case_id},{ANSWERS[world.truth[int(case_id[1:])]]},bo" for case_id in drawn[:2] + drawn[4:]]
    medssl("import-labels", world.project.folder, table(tmp_path, "\n".join(["case_id,label,reader", *lines])))
    report = world.publish().report
    assert (report.leader, report.rounds[0].n_answered, report.rounds[0].n_unanswered) == ("rounds", 198, 2)
    before, after = (each.estimates["mm"].phi_ratio["malignant"]["benign"] for each in (world.before.report, report))
    assert after.estimate == pytest.approx(before.estimate, rel=0.05)


def test_retraining_waits_for_n_new_labels_and_for_the_run_in_hand(world):
    retraining.set_retrain_every(world.project, 5)
    for n_more, n_runs in ((4, 1), (1, 2), (6, 2)):
        world.read("bo", n_more)
        periodic.keep_results_current(world.project)
        with world.project.database.reading() as connection:
            assert len(runs.recent(connection, 9)) == n_runs


def test_the_command_starts_shows_and_closes_a_round_and_refuses_what_cannot_be_drawn(world):
    folder = world.project.folder
    with pytest.raises(MedsslError, match=rf"10 to {(~world.picked).sum()} reads, not 5,000"):
        medssl("round", folder, "--reads", 5000)
    assert "Learning round 1: 0 of 20" in medssl("round", folder, "--reads", 20, "--learning").stdout
    with pytest.raises(MedsslError, match="Learning round 1 is still open"):
        medssl("round", folder, "--reads", 20)
    world.read("bo", 3)
    assert "3 of 20" in medssl("round", folder).stdout
    assert "No round is open" in medssl("round", folder, "--close").stdout
    assert exported(world.project, "log")[-1]["route"] == "round"
