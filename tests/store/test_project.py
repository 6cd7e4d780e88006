import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from medssl import MedsslError
from medssl.store import runs, schema
from medssl.store.database.transactions import revision_of
from medssl.store.project import Project
from medssl.store.schema import all_events, cases
from medssl.workflows.runs import training
from support.commands import medssl


def test_the_migrations_build_the_schema_on_a_durable_database(empty):
    with empty.database.reading() as connection:
        context = MigrationContext.configure(connection)
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []
        durable = {"PRAGMA journal_mode": "wal", "PRAGMA synchronous": 2}
        for question, answer in ({"SHOW synchronous_commit": "on"} if empty.settings.database else durable).items():
            assert connection.exec_driver_sql(question).scalar() == answer


@pytest.mark.parametrize("change", [all_events.delete(), all_events.update().values(label="benign")])
def test_the_database_itself_keeps_the_log_append_only(labelled, change):
    with pytest.raises(MedsslError, match="append-only"), labelled.database.writing() as connection:
        connection.execute(change)


def test_a_newer_project_is_refused_untouched_whatever_its_settings(labelled, tmp_path):
    with labelled.database.writing() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '999'")
    labelled.database.engine.dispose()
    settings = labelled.folder / "medssl.toml"
    settings.write_text(f"from_the_future = true\n{settings.read_text()}")

    def contents():
        return {path: path.is_file() and path.read_bytes() for path in labelled.folder.rglob("*")}

    before = contents()
    commands = [["report"], ["worker"], ["backup", tmp_path / "b.zip"]]
    for name, *rest in commands if labelled.settings.database else [*commands, ["move"]]:
        with pytest.raises(MedsslError, match="A newer medssl"):
            medssl(name, labelled.folder, *rest)
    assert contents() == before
    with labelled.database.reading() as connection:
        assert revision_of(connection) == "999"


def test_writers_take_turns_so_ids_show_in_order_and_a_reader_keeps_its_view(empty):
    """Each thread has a `Database` of its own, as each process does."""

    def count_up(_):
        project = Project.open(empty.folder)
        for _ in range(15):
            with project.database.writing() as connection:
                seen = len(runs.recent(connection, 100))
                time.sleep(0.001)
                runs.create(connection, {}, "cancelled", runs.Position(seen, 0))

    with empty.database.reading() as early, ThreadPoolExecutor(4) as threads:
        assert not runs.recent(early, 100)
        list(threads.map(count_up, range(4)))
        assert not runs.recent(early, 100)
    with empty.database.reading() as connection:
        assert [run.last_case for run in runs.recent(connection, 100)][::-1] == list(range(60))


def test_many_waiting_writers_leave_a_connection_for_the_one_at_work(empty):
    def write_and_look(_):
        with empty.database.writing() as connection:
            time.sleep(0.005)
            training.latest_run(empty)
            return runs.create(connection, {}, "cancelled", runs.Position(0, 0)).id

    with ThreadPoolExecutor(40) as threads:
        assert len(set(threads.map(write_and_look, range(40)))) == 40


def test_a_refusal_quotes_no_value_even_in_its_traceback(unread):
    with unread.database.reading() as connection:
        case = connection.execute(cases.select()).first()._asdict() | {"id": 999}
    with pytest.raises(MedsslError, match="refused") as caught, unread.database.writing() as connection:
        connection.execute(cases.insert(), case)
    assert case["case_id"] not in "".join(traceback.format_exception(caught.value))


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
