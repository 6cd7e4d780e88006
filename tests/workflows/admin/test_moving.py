import subprocess
import sys
import traceback

import pytest

from medssl import MedsslError
from medssl.jobs import client, queue
from medssl.store import workers
from medssl.store.database import transfer
from medssl.store.project import Project
from medssl.store.schema import all_events
from medssl.workflows.admin import moving
from medssl.workflows.importing import label_import
from medssl.workflows.reading import reading
from support.commands import ARRAYS, CLASSES, medssl
from support.outputs import rows_by_table, write_outputs


def set_database(project, address):
    path = project.folder / "medssl.toml"
    path.write_text(path.read_text().replace('database = ""', f'database = "{address}"'))


def test_a_moved_project_is_the_same_and_goes_on(trained, postgres, new_database, tmp_path):
    settings = trained.folder / "medssl.toml"
    settings.write_text(f"# Agreed with the department.\n{settings.read_text()}")
    client.submit(trained, "waiting", 7, 7, "name")
    outputs, rows = write_outputs(trained.folder, tmp_path / "before"), rows_by_table(trained)
    with pytest.raises(MedsslError, match="Leave the password out"):
        medssl("move", trained.folder, new_database)
    command = [
        sys.executable,
        "-m",
        "medssl",
        "move",
        trained.folder,
        new_database.replace(f":{postgres.password}", ""),
    ]
    if sys.platform == "win32":
        trained.database.engine.dispose()
    subprocess.run([*command, "--password"], input=f"{postgres.password}\n", text=True, check=True)

    moved = Project.open(trained.folder)
    assert moved.database.is_postgres
    assert not (moved.folder / "medssl.db").exists()
    assert settings.read_text().startswith("# Agreed")
    assert postgres.password not in repr(moved)
    assert rows_by_table(moved) == rows
    assert write_outputs(moved.folder, tmp_path / "after") == outputs
    assert queue.unfinished_tasks(moved) == {"start-waiting-7": ["waiting", 7, "name"]}
    n_new = label_import.import_labels(moved, ARRAYS / "truth.csv").n_labels
    assert len(rows_by_table(moved)["events"]) == len(rows["events"]) + n_new > len(rows["events"])
    with pytest.raises(MedsslError, match="append-only"), moved.database.writing() as connection:
        connection.exec_driver_sql("TRUNCATE events CASCADE")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows does not delete a file that is open")
def test_a_process_that_still_has_the_old_file_cannot_write_a_label_to_it(unread, postgres, new_database):
    moving.move(unread.folder, new_database)
    with pytest.raises(MedsslError, match="has moved to PostgreSQL"):
        label_import.import_labels(unread, ARRAYS / "labels.csv")
    with pytest.raises(MedsslError, match="has moved to PostgreSQL"):
        reading.begin(unread, reading.ReaderSession("ann", "tab"))


def test_the_setting_alone_moves_a_new_project(empty, postgres, new_database):
    empty.database.engine.dispose()
    set_database(empty, new_database)
    medssl("import", empty.folder, ARRAYS / "cases.csv", "--images", ARRAYS / "images.npz")
    assert len(rows_by_table(Project.open(empty.folder))["cases"]) == 90
    assert not (empty.folder / "medssl.db").exists()


def test_the_setting_never_hides_a_projects_cases_or_shows_anothers(labelled, postgres, new_database, tmp_path):
    rows, other = rows_by_table(labelled), Project.create(tmp_path / "other", CLASSES)
    labelled.database.engine.dispose()
    set_database(labelled, new_database)
    with pytest.raises(MedsslError, match=r"still in medssl\.db"):
        Project.open(labelled.folder)
    medssl("move", labelled.folder)
    with pytest.raises(MedsslError, match="already in use"):
        moving.move(other.folder, new_database)
    set_database(other, new_database)
    with pytest.raises(MedsslError, match="belongs to another project"):
        Project.open(other.folder)
    assert rows_by_table(Project.open(labelled.folder)) == rows


def test_a_move_that_fails_or_is_refused_changes_neither_side(labelled, postgres, new_database, monkeypatch):
    rows, copy_table = rows_by_table(labelled), transfer._copy_table

    def interrupted(source, target, table):
        copy_table(source, target, table)
        if table is all_events:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(transfer, "_copy_table", interrupted)
        with pytest.raises(KeyboardInterrupt):
            moving.move(labelled.folder, new_database)
    with labelled.database.writing() as connection:
        workers.beat(connection, workers.Worker("a", "here", "cpu-0", "cpu", "CPU"))
    with pytest.raises(MedsslError, match="in use"):
        moving.move(labelled.folder, new_database)
    with labelled.database.writing() as connection:
        workers.deregister(connection, {"a"})
    labelled.database.engine.dispose()
    assert rows_by_table(moving.move(labelled.folder, new_database)) == rows


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("postgresql://medssl:hunter2@127.0.0.1:{port}/postgres", "password authentication failed"),
        ("postgresql://medssl:a@hunter2@127.0.0.1:{port}/postgres", "write it as %40"),
        ("postgresql://medssl:hunter2/postgres", "must have the form"),
        ("mysql://medssl:hunter2@127.0.0.1:{port}/postgres", "must have the form"),
        ("host=127.0.0.1 password=hunter2", "must have the form"),
        ("postgresql://medssl:hunter2@127.0.0.1:{port}/postgres?sslmod=require", "invalid connection option"),
    ],
)
def test_a_wrong_address_is_explained_without_its_password(postgres, tmp_path, address, message):
    address = address.format(port=postgres.port)
    with pytest.raises(MedsslError, match=message) as caught:
        Project.create(tmp_path / "new", CLASSES, database=address)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    assert not (tmp_path / "new").exists()
