"""Each released format's project, as that version wrote it, still opens whole."""

import json
import shutil
import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path
from unittest.mock import ANY

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from medssl import MedsslError
from medssl.jobs import queue
from medssl.store import schema
from medssl.store.project import Project
from medssl.store.schema import all_events
from medssl.workflows.admin import backups, checking, moving
from medssl.workflows.runs import reporting
from support.commands import exported, medssl, report_of, rows_of
from support.outputs import rows_by_table, write_outputs

FIXTURES = sorted(Path(__file__).parent.glob("format-*.zip"))


def tables_in(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.row_factory = sqlite3.Row
        names = {row["name"] for row in connection.execute("SELECT name FROM sqlite_master")}
        return {
            name: [dict(row) for row in connection.execute(f'SELECT * FROM "{name}" ORDER BY rowid')]
            for name in names & set(schema.metadata.tables)
        }


def assert_kept(old, new, place):
    """A later version may add keys and columns, but changes none."""
    if isinstance(old, dict):
        for key, value in old.items():
            assert key in new, f"{place} has lost {key}"
            assert_kept(value, new[key], f"{place}.{key}")
    elif isinstance(old, list):
        for number, (before, after) in enumerate(zip(old, new, strict=True)):
            assert_kept(before, after, f"{place}[{number}]")
    else:
        assert old == new, place


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda path: path.stem)
def test_an_old_project_gives_the_same_exports_report_and_predictions_and_goes_on(fixture, database, tmp_path):
    shutil.unpack_archive(fixture, tmp_path)
    folder, old, new = tmp_path / "project", tmp_path / "outputs", tmp_path / "now"
    if database:
        project = moving.move(folder, database)
    else:
        rows, project = tables_in(folder / "medssl.db"), Project.open(folder)
        upgraded = tables_in(folder / "medssl.db")
        for run in (*rows["runs"], *upgraded["runs"]):
            run["settings"] = json.loads(run["settings"])
        if fixture.stem < "format-3":
            rows["runs"][0]["settings"] = ANY
        if fixture.stem < "format-4":
            # Leases had no table of their own.
            moved = [{name: row.pop(f"lease_{name}") for name in ("reader", "tab", "until")} for row in rows["queue"]]
            rows["leases"] = [lease for lease in moved if lease["reader"]]
        assert_kept(rows, upgraded, "database")
    with project.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema.metadata) == []
    with pytest.raises(MedsslError, match="append-only"), project.database.writing() as connection:
        connection.execute(all_events.delete())

    write_outputs(folder, new, tmp_path / "new.csv", tmp_path / "new.npy")
    for name in ("labels.csv", "log.csv", "predictions.csv"):
        assert_kept(rows_of(old / name), rows_of(new / name), name)
    assert_kept(*(json.loads((each / "report.json").read_bytes()) for each in (old, new)), "report")
    if fixture.stem >= "format-4":
        assert_kept(rows_of(old / "measurements.csv"), exported(project, "measurements"), "measurements.csv")
    # Scored afresh, so the last digits depend on the processor.
    before, after = ([float(row["p_malignant"]) for row in rows_of(each / "new.csv")] for each in (old, new))
    assert after == pytest.approx(before, abs=1e-4)

    assert not backups.back_up(project, tmp_path / "b.zip").missing
    restored = backups.restore(tmp_path / "b.zip", tmp_path / "restored")
    assert rows_by_table(restored) == rows_by_table(project) | {"tokens": []}
    assert not checking.check(restored).damage

    last = reporting.published(project).report.run
    medssl("import", folder, tmp_path / "new.csv", "--images", tmp_path / "new.npy")
    medssl("train", folder, "--steps", 5)
    assert reporting.published(project).report.run == last + 1


# Format 1 had no backups, and those of format 2 did not count their cases and events.
@pytest.mark.parametrize(("number", "counts"), [(2, {}), (3, {"n_cases": 48, "n_events": 38})])
def test_an_old_backup_is_restored_whole_with_its_tasks_and_can_then_be_replaced(number, counts, tmp_path):
    shutil.unpack_archive(Path(__file__).with_name(f"format-{number}.zip"), tmp_path)
    backup = Path(shutil.make_archive(str(tmp_path / "backup"), "zip", tmp_path / "project"))
    tasks = {"start-import_job-7": ["import_job", 7]}
    with zipfile.ZipFile(backup, "a") as archive:
        manifest = {"made_at": "2026-01-01T00:00:00Z", "errands": tasks, **counts}
        archive.writestr("medssl-backup.json", json.dumps(manifest))

    project = backups.restore(backup, tmp_path / "restored")
    assert not checking.check(project).damage
    assert queue.unfinished_tasks(project) == tasks
    for name in ("labels", "log", "predictions"):
        assert_kept(rows_of(tmp_path / "outputs" / f"{name}.csv"), exported(project, name), name)
    assert_kept(json.loads((tmp_path / "outputs" / "report.json").read_bytes()), report_of(project.folder), "report")
    assert not backups.back_up(project, backup).missing
