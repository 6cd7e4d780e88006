"""One nodule is one case, however it comes, and a saved scan can be put right."""

from datetime import timedelta

import pytest

from medssl import MedsslError
from medssl.jobs import client
from medssl.worker.tasks import TASKS
from medssl.workflows.cases import removal
from medssl.workflows.importing import case_import, records
from medssl.workflows.importing.case_import import import_cases
from medssl.workflows.importing.label_import import import_labels
from medssl.workflows.importing.outcomes.outcome_import import import_outcomes
from medssl.workflows.importing.scan_queue import NOT_CHOSEN
from medssl.workflows.reading import marking, saved_scans
from support import scans
from support.commands import exported, medssl, table
from support.importing import acting, found_in, send_to_mark, stored, uploads, with_root, without_a_worker, zipped_scan

NODULE, BESIDE, FAR = [12, -30, -140], [12, -25, -140], [12, -30, -165]
HEADER = "case_id,path,x_mm,y_mm,z_mm,label\n"


@pytest.fixture
def project(empty, tmp_path, monkeypatch):
    without_a_worker(monkeypatch)
    return with_root(empty, tmp_path / "in")


@pytest.fixture
def bob(project, tmp_path):
    """A reader who has saved one mark on scan 1."""
    scans.write_noisy(tmp_path / "in/scan", 0, "MRN1")
    send_to_mark(project, tmp_path / "in")
    reader = acting(project, "bob", "reader")
    marking.save(reader, marking.take_next(reader).id, [NODULE])
    return reader


def in_use(project):
    return [case.case_id for case in stored(project) if not case.withdrawn_at]


def test_a_table_of_a_marked_scan_labels_its_cases_and_flags_a_near_point(project, bob, tmp_path):
    points = table(tmp_path, f"{HEADER}same,in/scan,12.5,-30,-142,benign\nnear,in/scan,12,-25,-140,\n")
    result = medssl("import", project.folder, points)
    assert "line 3" in result.output
    assert "5.0 mm from that of case marked-1-1" in result.output
    assert in_use(project) == ["marked-1-1", "near"]
    assert import_cases(project, points).n_added == 0
    import_labels(project, table(tmp_path, "case_id,label\nsame,malignant\n"))
    assert [(row["case_id"], row["label"]) for row in exported(project, "labels")] == [("marked-1-1", "malignant")]
    elsewhere = import_cases(project, table(tmp_path, f"{HEADER}same,in/scan,12,-30,-165,\n"))
    assert [each.cause for each in elsewhere.left_out] == ["the project has another image under this case_id"]


def test_a_near_point_in_a_converted_copy_of_the_scan_is_flagged(project, bob, tmp_path):
    scans.write_itk(tmp_path / "copy.nii.gz", *scans.write_noisy(tmp_path / "again", 0, "MRN1"))
    result = medssl("import", project.folder, table(tmp_path, f"{HEADER}a,copy.nii.gz,12.5,-30,-140,\n"))
    assert "0.5 mm from that of case marked-1-1" in result.output
    assert [case.near.case_id for case in saved_scans.cases_of(bob, 1)] == ["a", "marked-1-1"]


def test_a_waiting_scan_shows_the_cases_that_a_table_has_brought_since(project, tmp_path):
    scans.write_noisy(tmp_path / "in/scan", 0, "MRN1")
    send_to_mark(project, tmp_path / "in")
    import_cases(project, table(tmp_path, f"{HEADER}a,in/scan,12,-30,-140,\n"))
    (taken,) = marking.take_next(project).taken
    assert (taken.name, taken.point_mm) == ("Case a", pytest.approx(NODULE))
    marking.save(project, 1, [[12.5, -30, -140], FAR])
    assert (in_use(project), marking.problems(project)) == (["a", "marked-1-2"], [])


def test_a_saved_scan_takes_more_marks_and_a_removed_case_stays_away(project, bob):
    assert [each.name for each in saved_scans.reopen(bob, 1).taken] == ["Case marked-1-1"]
    assert len(marking.slices(bob, 1, 0)) == marking.SLICES_AT_A_TIME
    for _ in range(2):
        saved_scans.add_marks(bob, 1, [BESIDE])
    first, second = saved_scans.cases_of(bob, 1)
    assert (second.case_id, second.near.case_id, second.near.distance_mm) == (
        "marked-1-2",
        "marked-1-1",
        pytest.approx(5),
    )

    for _ in range(2):
        saved_scans.remove_case(bob, 1, first.number)
    saved_scans.add_marks(bob, 1, [FAR])
    assert (in_use(project), marking.problems(bob)) == (["marked-1-2", "marked-1-3"], [])
    saved_scans.add_marks(bob, 1, [[12.1, -30, -140]])
    assert in_use(project)[-1] == "marked-1-4"
    assert marking.take_next(bob) is None


def test_marks_that_are_added_while_a_cut_runs_are_cut_too(project, bob, monkeypatch):
    real = case_import.import_cases

    def add_meanwhile(*arguments, **options):
        saved_scans.add_marks(bob, 1, [FAR])
        return real(*arguments, **options)

    monkeypatch.setattr(client, "submit", lambda *_: None)
    monkeypatch.setattr(case_import, "import_cases", add_meanwhile)
    saved_scans.add_marks(bob, 1, [BESIDE])
    for _ in range(2):
        TASKS["cut_marks"](project, 1)
    assert in_use(project) == ["marked-1-1", "marked-1-2", "marked-1-3"]


def test_a_reader_changes_only_their_own_scans_and_erases_no_answer(project, bob, tmp_path):
    cy = acting(project, "cy", "reader")
    assert (saved_scans.latest(cy), marking.resume(cy, 1)) == ([], None)
    for act in (saved_scans.reopen, saved_scans.cases_of):
        with pytest.raises(MedsslError, match="not one whose marks you saved"):
            act(cy, 1)
    for act, argument in ((saved_scans.add_marks, [FAR]), (saved_scans.remove_case, 1), (marking.slices, 0)):
        with pytest.raises(MedsslError, match="removed"):
            act(cy, 1, argument)

    import_labels(project, table(tmp_path, "case_id,label\nmarked-1-1,benign\n"))
    for person in (bob, acting(project, "ann")):
        with pytest.raises(MedsslError, match="Only an admin"):
            saved_scans.remove_case(person, 1, 1)
    saved_scans.remove_case(acting(project, "dee", "admin"), 1, 1)
    assert not in_use(project)


def test_a_reader_erases_no_outcome(project, bob, tmp_path):
    import_outcomes(project, table(tmp_path, "case_id,outcome\nmarked-1-1,benign\n"))
    with pytest.raises(MedsslError, match="Only an admin"):
        saved_scans.remove_case(bob, 1, 1)
    assert "It has an outcome, which is erased with it." in removal.look_up(project, "marked-1-1").facts()


def test_an_uploaded_scan_can_be_reopened_for_a_day_and_after_another_upload(project, tmp_path, monkeypatch):
    files = uploads(zipped_scan(tmp_path))
    send_to_mark(project, files)
    marking.save(project, marking.take_next(project).id, [])
    assert saved_scans.reopen(project, 1).is_saved
    with monkeypatch.context() as patch:
        later = records.now() + records.REOPEN_LIFE + timedelta(minutes=1)
        patch.setattr(records, "now", lambda: later)
        records.tidy(project)
    assert not found_in(project.folder, ["Doe_Jane"])
    with pytest.raises(MedsslError, match="imports it again"):
        saved_scans.reopen(project, 1)
    send_to_mark(project, files)
    saved_scans.add_marks(project, 1, [[64, 4, -140]])
    assert in_use(project) == ["marked-1-1"]


def test_of_two_reconstructions_only_one_is_marked(project, tmp_path):
    for name, step in (("thick", 4), ("thin", 2)):
        scans.write_axial(tmp_path / "in" / name, range(-16, 17, step))
        scans.edit(tmp_path / "in" / name, StudyInstanceUID="1.2", SliceThickness=step)
    assert send_to_mark(project, tmp_path / "in").left_out == [(None, "thick", NOT_CHOSEN)]
    assert (marking.count_waiting(project), marking.take_next(project).n_slices) == (1, 17)


def test_only_whoever_imported_a_waiting_scan_removes_it_and_saved_ones_stay(project, bob, tmp_path):
    scans.write_noisy(tmp_path / "in/other", 1, "MRN2")
    send_to_mark(project, tmp_path / "in/other")
    colleague = acting(project, "cy", "researcher")
    marking.remove_own_waiting(colleague)
    assert (marking.own_waiting(colleague), marking.own_waiting(project), marking.count_waiting(bob)) == (0, 1, 1)
    marking.remove_own_waiting(project)
    assert marking.take_next(bob) is None
    assert [scan.id for scan in saved_scans.latest(bob)] == [1]
