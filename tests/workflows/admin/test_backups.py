import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from medssl import MedsslError
from medssl.jobs import client, queue
from medssl.store.accounts.actors import Actor
from medssl.store.project import Project
from medssl.workflows.accounts import team
from medssl.workflows.admin import backups, checking, withdrawal
from medssl.workflows.reading import reading
from medssl.workflows.reading.answers import Answer
from medssl.workflows.runs import reporting, run_history
from support.commands import medssl
from support.outputs import rows_by_table, write_outputs


def test_a_restored_backup_gives_the_same_exports_and_predictions(trained, tmp_path):
    for name in ("weights/own.safetensors", "uploads/a/scan.zip", "replies/b.safetensors", "medssl.toml.bak"):
        (trained.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (trained.folder / name).write_text(name)
    client.submit(trained, "waiting", 7, 7)
    medssl("backup", trained.folder, tmp_path / "b.zip")
    medssl("restore", tmp_path / "b.zip", tmp_path / "restored")

    restored = Project.open(tmp_path / "restored")
    assert rows_by_table(restored) == rows_by_table(trained)
    assert write_outputs(restored.folder, tmp_path / "after") == write_outputs(trained.folder, tmp_path / "before")
    assert restored.pseudonym("a patient") == trained.pseudonym("a patient")
    assert queue.unfinished_tasks(restored) == {"start-waiting-7": ["waiting", 7]}
    with zipfile.ZipFile(tmp_path / "b.zip") as archive:
        tops = {name.partition("/")[0] for name in archive.namelist()}
        assert b"postgresql" not in archive.read("medssl.toml")
    assert tops == {"medssl-backup.json", "medssl.toml", "medssl.db", "pseudonym.key", "crops", "runs", "weights"}


def test_accounts_come_back_but_no_sign_in_or_invitation_does(empty, tmp_path):
    team.add(empty, "ann", "admin")
    backups.back_up(empty, tmp_path / "b.zip")
    before, after = rows_by_table(empty), rows_by_table(backups.restore(tmp_path / "b.zip", tmp_path / "restored"))
    assert (len(before["tokens"]), after["tokens"], after["users"]) == (1, [], before["users"])


def test_a_backup_made_while_people_read_is_of_one_moment(unread, tmp_path):
    confirmed, stop = [], threading.Event()

    def read(reader):
        desk = reading.ReaderSession(reader, reader, "browse")
        while not stop.is_set():
            case = len(confirmed) % 45 * 2 + 1 + (reader == "bob")
            showing = reading.begin(unread, desk, case=case).showing
            reading.submit(unread, desk, Answer(operation=showing.id, case=case, label="benign", seconds=1))
            confirmed.append(f"{showing.id}-answer")

    with ThreadPoolExecutor(2) as threads:
        readers = [threads.submit(read, name) for name in ("ann", "bob")]
        try:
            while len(confirmed) < 4 and not any(each.done() for each in readers):
                stop.wait(0.01)
            before = set(confirmed)
            backups.back_up(unread, tmp_path / "b.zip")
            assert len(confirmed) > len(before)
        finally:
            stop.set()
    assert [each.exception() for each in readers] == [None, None]
    rows = rows_by_table(backups.restore(tmp_path / "b.zip", tmp_path / "restored"))
    assert rows["events"] == rows_by_table(unread)["events"][: len(rows["events"])]
    assert before <= {event.operation for event in rows["events"]}
    answered = {event.case for event in rows["events"] if event.action == "labelled"}
    assert answered == {row.case for row in rows["queue"] if row.n_answers}


def test_a_backup_that_a_withdrawal_overtakes_begins_again(labelled, tmp_path, monkeypatch):
    files, patient = backups._files, rows_by_table(labelled)["cases"][0].patient

    def files_after_a_withdrawal(folder):
        withdrawal.withdraw(labelled, patient)
        return files(folder)

    monkeypatch.setattr(backups, "_files", files_after_a_withdrawal)
    backups.back_up(labelled, tmp_path / "b.zip")
    restored = backups.restore(tmp_path / "b.zip", tmp_path / "restored")
    assert rows_by_table(restored)["cases"] == rows_by_table(labelled)["cases"]


def test_a_backup_replaces_only_a_backup_and_says_what_the_project_has_lost(labelled, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for path, message in (
        (tmp_path / "notes.txt", "not a backup"),
        (labelled.folder / "b.zip", "inside the project"),
        (tmp_path / "no" / "b.zip", "a folder that exists"),
    ):
        with pytest.raises(MedsslError, match=message):
            backups.back_up(labelled, path)
    with pytest.raises(MedsslError, match="needs the role 'admin'"):
        backups.back_up(replace(labelled, actor=Actor("ann", "researcher")), tmp_path / "b.zip")
    for _ in range(2):
        assert "90 cases" in medssl("backup", labelled.folder, tmp_path / "b.zip").stdout
    (crops,) = (labelled.folder / "crops").iterdir()
    crops.unlink()
    assert f"lacks crops/{crops.name}" in medssl("backup", labelled.folder, tmp_path / "c.zip", exit_code=1).stderr
    assert {path.name for path in tmp_path.iterdir()} == {"project", "notes.txt", "b.zip", "c.zip"}
    with pytest.raises(MedsslError, match="was left as it is"):
        backups.back_up(labelled, tmp_path / "b.zip")
    assert not checking.check(backups.restore(tmp_path / "b.zip", tmp_path / "whole")).damage
    assert crops.name in medssl("restore", tmp_path / "c.zip", tmp_path / "part", exit_code=1).stderr


def test_a_lost_result_is_named_by_a_backup_and_hides_no_other_run(trained, tmp_path):
    (reporting.published(trained).folder.path / "report.json").unlink()
    assert [name.rpartition("/")[2] for name in backups.back_up(trained, tmp_path / "b.zip").missing] == ["report.json"]
    with pytest.raises(MedsslError, match="Restore it, or publish another"):
        reporting.published(trained)
    assert len(run_history.history(trained).runs) == 1


@pytest.mark.sqlite
def test_a_backup_that_is_cut_damaged_or_newer_restores_nothing(labelled, tmp_path):
    good, bad, folder = tmp_path / "good.zip", tmp_path / "bad.zip", tmp_path / "restored"
    backups.back_up(labelled, good)
    whole = good.read_bytes()

    def refused(message, path=bad):
        with pytest.raises(MedsslError, match=message):
            backups.restore(path, folder)
        assert not folder.exists()

    refused("There is no file")
    bad.write_bytes(whole[:-500])
    refused("only the beginning")
    middle = len(whole) // 2
    bad.write_bytes(whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :])
    refused("is damaged")
    bad.write_bytes(whole)
    with zipfile.ZipFile(bad, "a") as archive:
        archive.writestr("../outside.txt", "")
    refused("outside the project")
    assert not (tmp_path / "outside.txt").exists()

    with labelled.database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '999'")
    labelled.database.engine.dispose()
    with zipfile.ZipFile(good) as source, zipfile.ZipFile(bad, "w") as archive:
        for name in source.namelist():
            archive.writestr(name, (labelled.folder / name).read_bytes() if name == "medssl.db" else source.read(name))
    refused("A newer medssl")
    with pytest.raises(MedsslError, match="already a project"):
        backups.restore(good, labelled.folder)


def test_a_restored_copy_does_not_send_people_to_the_live_address(empty, tmp_path):
    settings = empty.folder / "medssl.toml"
    settings.write_text(settings.read_text().replace('public_url = ""', 'public_url = "https://live.example"'))
    backups.back_up(empty, tmp_path / "b.zip")
    assert "take over https://live.example" in medssl("restore", tmp_path / "b.zip", tmp_path / "copy").stdout
    assert medssl("user", "add", tmp_path / "copy", "ann").stdout.startswith("http://127.0.0.1:")

    settings = tmp_path / "copy" / "medssl.toml"
    settings.write_text(settings.read_text().replace("# public_url", "public_url"))
    assert Project.open(tmp_path / "copy").settings.public_url == "https://live.example"
