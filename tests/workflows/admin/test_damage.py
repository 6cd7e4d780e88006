"""A damaged project is noticed, and never takes the place of a good backup."""

import shutil
import zipfile

import numpy as np
import pytest

from medssl import MedsslError
from medssl.store.project import Project
from medssl.workflows.admin import backups, checking
from medssl.workflows.analysis import rounds
from medssl.workflows.importing import case_import, label_import
from support.commands import ARRAYS, CLASSES, ROOT, medssl, table


def emptied(content):
    return b""


def cut(content):
    return content[: len(content) // 2]


def zeroed(content):
    """The size and any header stay, as after a crash of the file system."""
    return cut(content).ljust(len(content), b"\0")


def spoil(project, pattern, how):
    """Return the name of the file that was spoilt."""
    project.database.engine.dispose()
    path = max(project.folder.glob(pattern), key=lambda each: each.stat().st_mtime_ns)
    path.write_bytes(how(path.read_bytes()))
    return path.relative_to(project.folder).as_posix()


@pytest.mark.heavy
@pytest.mark.sqlite
@pytest.mark.parametrize(
    ("pattern", "how"),
    [
        ("pseudonym.key", emptied),
        ("pseudonym.key", zeroed),
        ("crops/*", emptied),
        ("crops/*", zeroed),
        ("runs/1/*/report.json", cut),
        ("runs/1/*/model.safetensors", zeroed),
        ("rounds/*", zeroed),
    ],
)
def test_check_names_a_damaged_file_and_the_last_good_backup_stays(trained, tmp_path, pattern, how):
    rounds.start(trained, "audit", 20, seed=0)
    medssl("backup", trained.folder, good := tmp_path / "good.zip")
    assert "is sound. Cases: 90. Finished runs: 1." in medssl("check", trained.folder).stdout
    before = good.read_bytes()
    name = spoil(trained, pattern, how)

    (line,) = medssl("check", trained.folder, exit_code=1).stdout.splitlines()
    assert line.startswith(f"{name} is damaged")
    with pytest.raises(MedsslError, match=f"lacks {name}.*was left as it is"):
        medssl("backup", trained.folder, good)
    assert good.read_bytes() == before
    assert name in medssl("backup", trained.folder, tmp_path / "rest.zip", exit_code=1).stderr
    assert name in medssl("restore", tmp_path / "rest.zip", tmp_path / "rest", exit_code=1).stderr


@pytest.mark.sqlite
@pytest.mark.parametrize("how", [emptied, cut, zeroed])
def test_a_damaged_database_is_neither_begun_afresh_nor_backed_up(labelled, tmp_path, how):
    backups.back_up(labelled, good := tmp_path / "good.zip")
    before = good.read_bytes()
    spoil(labelled, "medssl.db", how)
    damaged = (labelled.folder / "medssl.db").read_bytes()
    for command, *rest in (["check"], ["backup", good], ["export", "--labels", tmp_path / "labels.csv"]):
        with pytest.raises(MedsslError, match="database is damaged"):
            medssl(command, labelled.folder, *rest)
    assert (good.read_bytes(), (labelled.folder / "medssl.db").read_bytes()) == (before, damaged)


def test_an_index_that_disagrees_with_its_table_is_found(tmp_path):
    project = Project.create(tmp_path / "project", CLASSES)
    case_import.import_cases(project, ARRAYS / "cases.csv", images=ARRAYS / "images.npz")
    spoil(project, "medssl.db", lambda content: content.replace(b"phantom-77", b"phantom-7x", 1))
    assert medssl("check", project.folder, exit_code=1).stdout == "medssl.db fails SQLite's own check.\n"


def test_a_database_that_was_begun_afresh_beside_its_crops_is_found(empty):
    (empty.folder / "crops").mkdir()
    (empty.folder / "crops" / "batch-0.safetensors").touch()
    assert "has no cases, although" in medssl("check", empty.folder, exit_code=1).stdout
    (empty.folder / "crops" / "batch.pending").touch()
    medssl("check", empty.folder)


@pytest.mark.parametrize("key", [b"", bytes(32), b"k" * 32])
def test_a_damaged_key_makes_no_pseudonym(empty, key):
    (empty.folder / "pseudonym.key").write_bytes(key)
    with pytest.raises(MedsslError, match=r"pseudonym\.key is missing or damaged|belongs to another project"):
        medssl("import", empty.folder, ARRAYS / "cases.csv", "--images", ARRAYS / "images.npz")


def test_a_valid_file_that_is_too_big_for_memory_is_not_called_damaged(empty, monkeypatch):
    def no_memory(*_, **__):
        raise MemoryError

    monkeypatch.setattr(np, "frombuffer", no_memory)
    with pytest.raises(MedsslError, match="not enough memory"):
        medssl("import", empty.folder, ARRAYS / "cases.csv", "--images", ARRAYS / "images.npz")


def test_zeroed_voxels_stop_a_run(labelled):
    name = spoil(labelled, "crops/*", zeroed)
    with pytest.raises(MedsslError, match=f"{name} is missing or damaged"):
        medssl("train", labelled.folder, "--steps", 5)


@pytest.mark.heavy
@pytest.mark.parametrize(("file", "how"), [("report.json", cut), ("cases.safetensors", zeroed)])
def test_a_damaged_result_is_named_and_not_exported(trained, tmp_path, file, how):
    name = spoil(trained, f"runs/1/*/{file}", how)
    with pytest.raises(MedsslError, match=f"{name} is missing or damaged"):
        medssl("export", trained.folder, "--predictions", tmp_path / "predictions.csv")


def test_a_backup_that_holds_more_than_the_project_or_is_another_projects_stays(unread, tmp_path):
    backups.back_up(unread, tmp_path / "monday.zip")
    label_import.import_labels(unread, table(tmp_path, "case_id,label\nphantom-00,benign\n"))
    backups.back_up(unread, latest := tmp_path / "latest.zip")
    with pytest.raises(MedsslError, match="holds cases or answers that the project lacks"):
        backups.back_up(backups.restore(tmp_path / "monday.zip", tmp_path / "earlier"), latest)
    with pytest.raises(MedsslError, match="a backup of another project"):
        backups.back_up(Project.create(tmp_path / "other", CLASSES), latest)


def test_a_backup_that_its_disk_spoils_is_not_kept(labelled, tmp_path, monkeypatch):
    backups.back_up(labelled, good := tmp_path / "good.zip")
    before, close = good.read_bytes(), zipfile.ZipFile.close

    def close_and_spoil(archive):
        if archive.mode == "w" and (file := archive.fp):
            close(archive)
            file.seek(1000)
            file.write(b"spoilt")
        close(archive)

    monkeypatch.setattr(zipfile.ZipFile, "close", close_and_spoil)
    with pytest.raises(MedsslError, match="did not read back"):
        backups.back_up(labelled, good)
    assert good.read_bytes() == before


@pytest.mark.parametrize("fixture", sorted((ROOT / "tests" / "formats").glob("*.zip")), ids=lambda path: path.stem)
def test_a_project_of_any_format_is_sound(fixture, tmp_path):
    shutil.unpack_archive(fixture, tmp_path)
    found = checking.check(Project.open(tmp_path / "project"))
    assert (found.damage, found.n_runs) == ([], 1)
