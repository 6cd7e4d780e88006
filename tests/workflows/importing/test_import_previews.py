"""What the Import page asks in a preview, and what it does with the answers."""

import shutil

import pytest

from medssl.store import cases, erasure
from medssl.tables import Layout
from medssl.workflows.importing import case_import, records, steps
from medssl.workflows.reading import marking
from support import scans
from support.commands import SAMPLES, exported, table
from support.importing import (
    READERS,
    answer_in_app,
    consensus_by_case,
    found_in,
    markups,
    stored,
    uploaded_files,
    uploads,
    without_a_worker,
)

WHOLE = range(-100, 100, 10)


@pytest.fixture(autouse=True)
def queued(monkeypatch):
    return without_a_worker(monkeypatch)


def zip_of(folder):
    return uploads(folder.parent / shutil.make_archive(folder, "zip", folder))


def test_a_refused_table_keeps_its_upload_until_its_columns_and_labels_are_matched(empty, tmp_path, queued):
    path = table(tmp_path, "Finding,Image,Diagnosis\none,benign.nii.gz,Doe_cancer\ntwo,benign.nii.gz,Benign\n")
    job = steps.begin(empty, "cases", table=uploads(path), images=uploads(SAMPLES / "nifti/benign.nii.gz"))
    refused = records.get(empty, job)
    assert (refused.status, refused.outcome.error) == ("previewed", "The table has no case_id column.")
    assert refused.outcome.survey.strange_labels["Diagnosis"] == ["Doe_cancer"]

    columns = {"case_id": "Finding", "path": "Image", "label": "Diagnosis"}
    steps.revise(empty, job, Layout(columns, encoding="utf-16"))
    assert records.get(empty, job).outcome.survey.headings == ["Finding", "Image", "Diagnosis"]
    steps.revise(empty, job, Layout(columns))
    assert [line for line, *_ in records.get(empty, job).outcome.left_out] == [2]
    steps.revise(empty, job, Layout(columns, {"Doe_cancer": "benign"}))
    steps.confirm(empty, job)
    assert [(row["case_id"], row["label"]) for row in exported(empty, "labels")] == [("one", "benign")]
    assert len({key for _, key, *_ in queued}) == len(queued) == 5
    assert not found_in(empty.folder, ["Doe_cancer"])


def test_a_table_inside_the_zip_is_offered_for_matching(empty, tmp_path):
    shutil.copytree(SAMPLES / "nifti", tmp_path / "in", ignore=shutil.ignore_patterns("*.csv"))
    table(tmp_path / "in", "Finding,Image\none,benign.nii.gz\n")
    job = steps.begin(empty, "cases", images=zip_of(tmp_path / "in"))
    assert records.get(empty, job).outcome.survey.headings == ["Finding", "Image"]
    steps.revise(empty, job, Layout({"case_id": "Finding", "path": "Image"}))
    assert [tile.name for tile in records.get(empty, job).outcome.tiles] == ["one"]


def test_the_preview_lists_the_reconstructions_that_a_list_of_points_could_be_cut_from(empty, tmp_path):
    for kernel in ("SOFT", "LUNG"):
        scans.write_axial(tmp_path / "study" / kernel)
        scans.edit(tmp_path / "study" / kernel, ConvolutionKernel=kernel)
    points = uploads(table(tmp_path, markups(), "F.mrk.json"))
    job = steps.begin(empty, "cases", table=points, images=zip_of(tmp_path / "study"))
    choices = records.get(empty, job).outcome.series_choices
    steps.revise(empty, job, Layout(reconstruction=str(1 + ["SOFT" in each for each in choices].index(True))))
    assert records.get(empty, job).outcome.series_choices == choices
    steps.confirm(empty, job)
    assert [case.kept["kernel"] for case in stored(empty)] == ["SOFT", "SOFT"]


@pytest.mark.parametrize("n_crops", [0, 1])
def test_whole_scans_with_no_table_go_to_the_mark_page_and_crops_become_cases(empty, tmp_path, n_crops):
    scans.write_axial(tmp_path / "in/whole", WHOLE)
    if n_crops:
        shutil.copy(SAMPLES / "nifti/benign.nii.gz", tmp_path / "in")
    job = steps.begin(empty, "cases", images=zip_of(tmp_path / "in"))
    preview = records.get(empty, job).outcome
    assert (preview.n_scans, len(preview.tiles), preview.left_out) == (1, n_crops, [])
    steps.confirm(empty, job)
    done = records.get(empty, job).outcome
    assert "Sent 1 scan to the Mark page." in done.summary
    assert (len(stored(empty)), done.left_out) == (n_crops, [])
    marking.save(empty, marking.take_next(empty).id, [[12, -30, -140]])
    assert len(stored(empty)) == n_crops + 1


def test_of_a_whole_scans_reconstructions_the_chosen_one_is_marked(empty, tmp_path):
    for step in (5, 10):
        scans.write_axial(tmp_path / f"in/{step}", range(-100, 100, step))
        scans.edit(tmp_path / f"in/{step}", StudyInstanceUID="1.2", SliceThickness=step)
    job = steps.begin(empty, "cases", images=zip_of(tmp_path / "in"))
    choices = records.get(empty, job).outcome.reconstructions
    steps.confirm(empty, job, scans_chosen=[choice.key for choice in choices if not choice.is_preferred])
    assert (marking.count_waiting(empty), marking.take_next(empty).n_slices) == (1, 20)


def test_labels_wait_for_a_look_if_their_encoding_is_a_guess(unread, tmp_path):
    (path := tmp_path / "readers.csv").write_bytes(READERS.encode("cp1250"))
    job = steps.begin(unread, "labels", table=uploads(path))
    assert "Readers: Ètenáø 1." in records.get(unread, job).outcome.summary
    steps.revise(unread, job, Layout(encoding="cp1250"))
    assert not consensus_by_case(unread)
    steps.confirm(unread, job)
    assert [list(each.answers) for each in consensus_by_case(unread).values()] == [["Čtenář 1"]] * 2
    assert not uploaded_files(unread)


def test_labels_wait_for_a_look_if_they_would_overrule_a_reader(unread, tmp_path):
    answer_in_app(unread, "ann", "benign")
    job = steps.begin(unread, "labels", table=uploads(table(tmp_path, "case_id,label\nphantom-00,malignant\n")))
    assert "will overrule the readers of 1 case" in records.get(unread, job).outcome.summary[0]
    assert consensus_by_case(unread)[1].label == "benign"
    steps.confirm(unread, job)
    assert "Changed the label of 1 case." in records.get(unread, job).outcome.summary


def test_an_import_that_someone_elses_withdrawal_overtakes_runs_again(unread, monkeypatch):
    picture = uploads(SAMPLES / "arrays/images.npz")
    job = steps.begin(unread, "cases", table=uploads(SAMPLES / "arrays/cases.csv"), images=picture)
    real = case_import.add_cases

    def overtaken(*arguments, **options):
        monkeypatch.setattr(case_import, "add_cases", real)
        with unread.database.writing() as connection:
            erasure.withdraw(connection, cases.get(connection, 1).patient)
        return real(*arguments, **options)

    monkeypatch.setattr(case_import, "add_cases", overtaken)
    steps.confirm(unread, job)
    done = records.get(unread, job)
    assert (done.status, done.outcome.n_present, len(done.outcome.left_out)) == ("finished", 88, 2)


def test_a_slicer_point_is_previewed_under_its_own_name(empty, tmp_path):
    scans.write_axial(tmp_path / "scan")
    points = uploads(table(tmp_path, markups(), "points.mrk.json"))
    job = steps.begin(empty, "cases", table=points, images=zip_of(tmp_path / "scan"))
    assert [(tile.name, tile.caption) for tile in records.get(empty, job).outcome.tiles] == [("malignant", "")] * 2
