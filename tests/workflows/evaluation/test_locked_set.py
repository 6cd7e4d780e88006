import numpy as np
import pytest
from scipy.special import logit

from medssl.errors import MedsslError
from medssl.store.locking import locks, looks
from medssl.workflows.cases import removal
from medssl.workflows.evaluation import locked_set, locking
from medssl.workflows.evaluation.lineup import EvaluationRequest
from medssl.workflows.runs import reporting
from support.commands import ARRAYS, medssl, table
from support.evaluated import add_outcomes, evaluated
from support.importing import stored
from support.scores import TWO_CLASSES, add_scores


def test_the_two_evaluations_part_the_cases_and_only_those_on_the_test_set_are_logged(screening):
    project = screening.project
    with pytest.raises(MedsslError, match="No case is locked"):
        evaluated(project, "--test-set")
    locking.lock(project, locking.RandomPatients(0.3))
    rows = np.array(project.database.read(locks.numbers)) - 1
    rest = evaluated(project, "--score", "risk")
    assert (rest["n_cases"], rest["n_locked_left_out"], rest["test_set"]) == (2100, 900, None)
    with pytest.raises(MedsslError, match="is a probability"):
        evaluated(project, "--test-set", "--score", "risk", "--threshold", "high")
    assert project.database.read(looks.every) == []

    found = evaluated(project, "--test-set", "--score", "risk", "--threshold", "0.3")
    sick = rows[(screening.verified & screening.diseased)[rows]]
    assert (found["n_cases"], found["n_diseased"], found["test_set"]["n_evaluations"]) == (900, len(sick), 1)
    assert found["naive"]["sensitivity"]["estimate"] == pytest.approx((screening.risk[sick] >= 0.3).mean(), abs=1e-4)
    assert "Its log has 2 evaluations." in medssl("evaluate", project.folder, "--locked", "--reader", "Ann").stdout
    assert "column risk at 30% or above, for malignant" in medssl("lock", project.folder).stdout


def test_a_look_that_is_sent_twice_is_logged_once(screening):
    locking.lock(screening.project, locking.RandomPatients(0.1))
    request = EvaluationRequest(score="risk", parts=())
    reports = [locked_set.evaluate(screening.project, request, operation=name) for name in ("a", "a", "b")]
    assert [report.test_set.n_evaluations for report in reports] == [1, 1, 2]


def test_a_run_is_tested_only_on_cases_that_it_never_saw(trained):
    add_outcomes(trained, np.arange(90) % 2)
    n_locked = locking.lock(trained, locking.RandomPatients(0.25)).n_cases
    with pytest.raises(MedsslError, match=f"Run 1 used the patients or images of {n_locked} locked cases"):
        evaluated(trained, "--test-set")
    readers = evaluated(trained, "--test-set", "--reader", "consensus")
    assert readers["run"] is None
    assert "Run 1 used" in readers["test_set"]["no_model"]

    medssl("train", trained.folder, "--steps", 5)
    assert "has not scored the locked cases" in locked_set.read_locked(trained).no_model
    found = evaluated(trained, "--test-set")
    assert (found["run"], found["predictors"][0]["n_cases"], found["test_set"]["n_seen"]) == (2, n_locked, n_locked)
    assert [look.run for look in trained.database.read(looks.every)] == [None, 2]


def test_a_run_on_a_column_gives_locked_cases_that_columns_calibration(labelled):
    add_scores(labelled)
    locking.lock(labelled, locking.RandomPatients(0.2))
    medssl("train", labelled.folder, "--merge", TWO_CLASSES, "--score", "risk")
    result = reporting.published(labelled)
    risks = np.array([case.kept["risk"] for case in stored(labelled)]) / 100
    own, locked = (
        (logit(risks[each["numbers"] - 1]), logit(each["corrected"][:, 1]))
        for each in (result.own, result.locked_scores)
    )
    assert result.locked_scores["numbers"].tolist() == labelled.database.read(locks.numbers)
    assert locked[1] == pytest.approx(np.polyval(np.polyfit(*own, 1), locked[0]), abs=1e-3)
    add_outcomes(labelled, np.arange(90) % 2)
    assert evaluated(labelled, "--test-set")["predictors"][0]["n_cases"] == len(locked[0])

    medssl("drop-columns", labelled.folder, "risk")
    with pytest.raises(MedsslError, match="from the column risk, and no locked case has those"):
        evaluated(labelled, "--test-set")
    with pytest.raises(MedsslError, match="No locked case has a value of 'risk'"):
        evaluated(labelled, "--test-set", "--score", "risk")
    assert len(labelled.database.read(looks.every)) == 1


def test_a_run_has_seen_a_patient_even_if_the_cases_that_it_used_were_removed(trained, tmp_path):
    for number in (1, 2):
        removal.remove(trained, number)
    np.savez(tmp_path / "again.npz", images=np.load(ARRAYS / "images.npz")["images"][:1] + 1)
    again = table(tmp_path, "case_id,patient_id,pixel_spacing_mm\nagain,synthetic-00,0.75\n")
    medssl("import", trained.folder, again, "--images", tmp_path / "again.npz", "--lock")
    add_outcomes(trained, [-1] * 90 + [1])
    assert "of 1 locked case," in locked_set.read_locked(trained).no_model
