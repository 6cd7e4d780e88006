from medssl.store import workers
from medssl.store.workers import Worker

CPU = Worker("a", "server", "cpu-0", "cpu", "CPU")


def test_a_copy_of_the_folder_is_told_from_the_one_that_live_workers_use(empty, tmp_path):
    copy = tmp_path / "copy"
    for folder in (empty.folder, copy):
        (folder / "workers").mkdir(parents=True)
    (copy / workers.TRACE).write_text("2020-01-01T00:00:00")
    with empty.database.writing() as connection:
        assert not workers.is_a_copy(connection, copy)
        workers.beat(connection, CPU)
        workers.leave_trace(connection, empty.folder, CPU)
        assert [workers.is_a_copy(connection, folder) for folder in (empty.folder, copy)] == [False, True]
