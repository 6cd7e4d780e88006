import sqlite3
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from medssl import MedsslError
from medssl.store import schema
from medssl.store.project import Project
from medssl.store.schema.reading import events


def test_the_migrations_build_the_schema_on_a_durable_database(empty):
    with empty.database.reading() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []
        assert connection.exec_driver_sql("PRAGMA journal_mode").scalar() == "wal"
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2


@pytest.mark.parametrize("change", [events.delete(), events.update().values(label="benign")])
def test_the_database_itself_keeps_the_log_append_only(labelled, change):
    with pytest.raises(MedsslError, match="append-only"), labelled.database.writing() as connection:
        connection.execute(change)


def test_a_project_from_a_newer_version_is_refused(empty):
    with closing(sqlite3.connect(empty.folder / "medssl.db")) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(MedsslError, match="A newer medssl"):
        Project.open(empty.folder)


@pytest.mark.parametrize(
    ("classes", "message"), [(["one"], "2 to 20 classes, not 1"), (["a", "A"], "same name"), (["a", " "], "1 to 40")]
)
def test_bad_classes_create_nothing(tmp_path, classes, message):
    with pytest.raises(MedsslError, match=message):
        Project.create(tmp_path / "new", classes)
    assert not (tmp_path / "new").exists()


def test_init_never_writes_over_anything(empty):
    with pytest.raises(MedsslError, match="already a project"):
        Project.create(empty.folder, ["a", "b"])
    with pytest.raises(MedsslError, match="not an empty folder"):
        Project.create(empty.folder.parent, ["a", "b"])
