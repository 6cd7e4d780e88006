"""Measurements are made once, whatever happens meanwhile, and go wherever the project goes."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

from medssl import MedsslError
from medssl.jobs.supervisor import running_worker
from medssl.learning.measurement import features
from medssl.learning.settings import RunSettings
from medssl.report.schema import SIZE
from medssl.store import cases, measurements, runs
from medssl.store.database.in_memory import ReadOnlyDatabase
from medssl.store.database.transactions import DiskError
from medssl.store.project import Project
from medssl.worker import periodic
from medssl.workflows.admin import backups, moving, withdrawal
from medssl.workflows.cases import measuring, outlining, removal
from medssl.workflows.cases.crops import load_crops
from medssl.workflows.cases.measurements import count_unmeasured, measurement_of, measurements_of
from medssl.workflows.cases.measuring import Backlog, measure_for_export, measure_missing
from medssl.workflows.importing import case_import
from medssl.workflows.reading import reading
from medssl.workflows.runs import reporting, runner, training
from medssl.workflows.runs.training_data import TrainingData
from support.balls import add_balls, ball
from support.commands import ROOT, SAMPLES
from support.importing import found_in
from support.pretended_gpus import SOUND, pretend_cards
from support.processes import wait_until

QUICK = RunSettings(steps=5)


@pytest.fixture
def slices(empty):
    add_balls(empty, range(6, 11), is_volume=False)
    return empty


@pytest.fixture
def _in_pairs(monkeypatch):
    monkeypatch.setitem(measuring.BATCH_SIZES, "CT slice", 2)


def in_use(project):
    return project.database.read(cases.in_use)


def measured_numbers(project):
    return sorted(measurements_of(project, range(1, 200)))


def before_each_batch(monkeypatch, act):
    """Call `act` with the crops that are about to be outlined."""
    measure_crops = outlining.measure_crops

    def intercepted(crops, device):
        act(crops)
        return measure_crops(crops, device)

    monkeypatch.setattr(outlining, "measure_crops", intercepted)


def fail_on(monkeypatch, bad_crop, error=IndexError):
    def fail(crops):
        if any(np.array_equal(crop.voxels, bad_crop.voxels) for crop in crops):
            raise error

    before_each_batch(monkeypatch, fail)


@pytest.mark.parametrize("is_volume", [False, True])
def test_a_measurement_comes_back_as_it_was_made_and_is_made_once(empty, is_volume):
    add_balls(empty, [12], is_volume=is_volume)
    assert measurement_of(empty, 1) is None
    (stored,) = measure_missing(empty, in_use(empty))
    (expected,) = outlining.measure_crops([ball(12, is_volume=is_volume)])
    found = measurement_of(empty, 1)
    np.testing.assert_equal(vars(found), vars(expected))
    assert found.mask.dtype == bool
    assert len(stored.mask) < expected.mask.size / 8 + 20
    assert measure_missing(empty, in_use(empty)) == []


def test_pictures_are_not_measured(empty):
    case_import.import_cases(empty, SAMPLES / "pictures")
    assert not Backlog(empty).measure_batch()
    assert measure_for_export(empty, in_use(empty)) == {}
    assert count_unmeasured(empty) == 0


@pytest.mark.usefixtures("_in_pairs")
def test_the_worker_measures_new_cases_and_gives_way_to_a_run(slices):
    backlog = Backlog(slices)
    periodic.measure_new_cases(backlog)
    assert measured_numbers(slices) == [1, 2, 3, 4, 5]

    add_balls(slices, range(11, 16), is_volume=False)
    with slices.database.writing() as connection:
        runs.create(connection, QUICK.to_json(), "running", runs.Position(5, 0))
    periodic.measure_new_cases(backlog)
    assert count_unmeasured(slices) == 3


@pytest.mark.usefixtures("_in_pairs")
def test_the_cases_that_readers_have_open_come_first_but_hold_up_no_others(slices, monkeypatch):
    for reader, case in (("ann", 4), ("bo", 5)):
        reading.begin(slices, reading.ReaderSession(reader, "tab", "browse"), case=case)
    fail_on(monkeypatch, ball(10, is_volume=False))
    backlog = Backlog(slices)
    backlog.measure_batch()
    assert measured_numbers(slices) == [4]
    periodic.measure_new_cases(backlog)
    assert measured_numbers(slices) == [1, 2, 3, 4]


@pytest.mark.heavy
@pytest.mark.processes
def test_a_worker_measures_an_old_project_unasked(tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "formats" / "format-1.zip", tmp_path)
    project = Project.open(tmp_path / "project")
    assert count_unmeasured(project) == len(in_use(project)) > 0
    with running_worker(project):
        wait_until(lambda: count_unmeasured(project) == 0)


@pytest.mark.usefixtures("_in_pairs")
def test_what_was_measured_before_a_kill_stays(slices, monkeypatch):
    with monkeypatch.context() as patch:
        fail_on(patch, ball(9, is_volume=False), KeyboardInterrupt)
        with pytest.raises(KeyboardInterrupt):
            measure_missing(slices, in_use(slices))
    assert [each.case for each in measure_missing(slices, in_use(slices))] == [3, 4, 5]


def test_two_may_measure_the_same_cases_at_once(slices, monkeypatch):
    def let_another_go_first(_):
        monkeypatch.undo()
        assert Backlog(slices).measure_batch()

    before_each_batch(monkeypatch, let_another_go_first)
    assert len(measure_missing(slices, in_use(slices))) == 5
    assert measured_numbers(slices) == [1, 2, 3, 4, 5]


def test_a_case_that_fails_stops_no_other_and_is_tried_once_by_each_worker(slices, monkeypatch, caplog):
    backlog = Backlog(slices)
    with monkeypatch.context() as patch:
        fail_on(patch, ball(8, is_volume=False))
        periodic.measure_new_cases(backlog)
    assert "Case number 3 could not be measured" in caplog.text
    assert not backlog.measure_batch()
    assert measured_numbers(slices) == [1, 2, 4, 5]
    assert Backlog(slices).measure_batch()
    assert count_unmeasured(slices) == 0


def test_a_damaged_file_stops_only_its_own_cases(slices):
    (first_file,) = (slices.folder / "crops").glob("*.safetensors")
    add_balls(slices, [11], is_volume=False)
    first_file.write_bytes(b"")
    periodic.measure_new_cases(Backlog(slices))
    assert measured_numbers(slices) == [6]


def test_a_figure_that_is_no_number_is_not_stored(slices, monkeypatch):
    monkeypatch.setattr(outlining, "features_of_crops", lambda crops, device: np.full((len(crops), 3), np.nan))
    assert measure_missing(slices, in_use(slices)) == []


def test_the_worker_comes_back_to_cases_after_a_fault_of_the_machine(slices, monkeypatch):
    backlog = Backlog(slices)
    with monkeypatch.context() as patch:
        fail_on(patch, ball(8, is_volume=False), MemoryError)
        with pytest.raises(MemoryError):
            backlog.measure_batch()
    periodic.measure_new_cases(backlog)
    assert count_unmeasured(slices) == 0


def test_a_case_that_is_withdrawn_while_it_is_measured_gets_no_measurement(slices, monkeypatch):
    patient = withdrawal.look_up(slices, "ball-7").patient
    before_each_batch(monkeypatch, lambda _: withdrawal.withdraw(slices, patient))
    periodic.measure_new_cases(Backlog(slices))
    assert measured_numbers(slices) == [1, 3, 4, 5]


@pytest.mark.parametrize("way", ["withdrawal", "removal"])
def test_no_byte_of_a_measurement_outlasts_its_case(slices, way):
    theirs = measure_missing(slices, in_use(slices))[1]
    secrets = [theirs.mask, repr(theirs.figures["long_axis_mm"]), repr(theirs.features[3])]
    if not slices.database.is_postgres:
        assert len({secret for _, secret in found_in(slices.folder, secrets)}) == len(secrets)
    if way == "withdrawal":
        withdrawal.withdraw(slices, withdrawal.look_up(slices, "ball-7").patient)
    else:
        removal.remove(slices, theirs.case)
    assert not found_in(slices.folder, secrets)
    assert not Backlog(slices).measure_batch()
    assert measured_numbers(slices) == [1, 3, 4, 5]


def test_a_backup_holds_the_measurements(slices, tmp_path):
    made = {each.case: each for each in measure_missing(slices, in_use(slices))}
    backups.back_up(slices, tmp_path / "b.zip")
    restored = backups.restore(tmp_path / "b.zip", tmp_path / "restored")
    assert restored.database.read(measurements.of_cases, list(made)) == made


@pytest.mark.sqlite
def test_measurements_move_to_postgres_and_go_on_there(slices, new_database):
    made = {each.case: each for each in measure_missing(slices, in_use(slices)[:3])}
    slices.database.close()
    moved = moving.move(slices.folder, new_database)
    assert moved.database.read(measurements.of_cases, range(1, 6)) == made
    periodic.measure_new_cases(Backlog(moved))
    withdrawal.withdraw(moved, withdrawal.look_up(moved, "ball-7").patient)
    assert measured_numbers(moved) == [1, 3, 4, 5]


@pytest.mark.sqlite
def test_a_read_only_project_is_measured_in_memory(slices):
    measure_missing(slices, in_use(slices)[:2])
    read_only = replace(slices, database=ReadOnlyDatabase(slices.folder / "medssl.db"))
    assert sorted(measure_for_export(read_only, in_use(slices))) == [1, 2, 3, 4, 5]
    assert measured_numbers(slices) == [1, 2]
    with pytest.raises(DiskError):
        Backlog(read_only).measure_batch()


def test_a_run_uses_the_stored_values_and_needs_no_segmenter(labelled, monkeypatch):
    made = measure_missing(labelled, in_use(labelled))
    diameters_mm = np.array([measurement_of(labelled, each.case).mean_diameter_mm for each in made])
    for module, name in ((features, "pretrained"), (outlining, "outline"), (measurements, "of_cases")):
        monkeypatch.delattr(module, name)
    run = training.begin_here(labelled, QUICK)
    given = TrainingData.gather(labelled, run).measured
    assert given.features.tolist() == [each.features for each in made]
    assert given.diameters_mm.tolist() == diameters_mm.tolist()

    runner.execute(labelled, run.id)
    levels = {each.name: each.n_cases for each in reporting.published(labelled).report.pattern.labelling_rates[SIZE]}
    assert levels["8 to under 15"] == ((diameters_mm >= 8) & (diameters_mm < 15)).sum()


def test_a_case_that_fails_takes_part_in_a_run_by_its_grid(labelled, monkeypatch):
    run = training.begin_here(labelled, QUICK)
    with monkeypatch.context() as patch:
        fail_on(patch, next(load_crops(labelled, in_use(labelled)[4:])))
        without = TrainingData.gather(labelled, run).measured
    assert count_unmeasured(labelled) == 1
    whole = TrainingData.gather(labelled, run).measured
    assert without.features == pytest.approx(whole.features, abs=1e-3)
    assert without.diameters_mm[4] == pytest.approx(features.diameters_of(without.features)[4])


@pytest.mark.usefixtures("_in_pairs")
def test_a_first_run_says_that_it_is_measuring_and_can_be_cancelled(labelled, monkeypatch):
    run = training.begin_here(labelled, QUICK)
    shown = []

    def cancel_at_the_third(_):
        """Two batches wait for the heartbeat to write their progress, and the third for it to hear of the cancel."""
        expected = [2 * len(shown), 90]
        if len(shown) < 2:
            wait_until(lambda: labelled.database.read(runs.get, run.id).progress.get("measuring") == expected)
            shown.append(expected)
        else:
            training.cancel(labelled, run.id)
            wait_until(lambda: heard)

    heard = []
    beat = runner._Recorder.beat
    monkeypatch.setattr(runner._Recorder, "beat", lambda recorder: heard.append(beat(recorder)))
    before_each_batch(monkeypatch, cancel_at_the_third)
    with pytest.raises(MedsslError, match="cancelled"):
        runner.execute(labelled, run.id)
    assert labelled.database.read(runs.get, run.id).status == "cancelled"
    assert measured_numbers(labelled) == [1, 2, 3, 4, 5, 6]


def test_a_gpus_fault_is_not_blamed_on_the_cases(slices, monkeypatch):
    measure_crops = outlining.measure_crops

    def only_on_the_cpu(crops, device):
        if device.type != "cpu":
            raise RuntimeError("an illegal memory access")
        return measure_crops(crops, device)

    pretend_cards(monkeypatch, SOUND)
    monkeypatch.setattr(outlining, "measure_crops", only_on_the_cpu)
    assert len(measure_missing(slices, in_use(slices), device="cuda")) == 5
