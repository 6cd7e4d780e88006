from streamlit.testing.v1 import AppTest

from medssl.learning.settings import RunSettings
from medssl.store import runs, workers
from medssl.store.workers import Worker
from medssl.workflows.runs import training


def status(project):
    from medssl.ui.panels import run_status
    from medssl.workflows.runs import training

    run_status.show_workers(workload := training.workload(project))
    run_status.show_runs(project, workload)


def test_the_train_page_lists_the_workers_or_says_that_there_is_none(labelled):
    page = AppTest.from_function(status, args=(labelled,), default_timeout=60)
    assert "No worker is running" in page.run().warning[0].value
    for seed in (0, 1):
        training.launch(labelled, RunSettings(seed=seed))
    with labelled.database.writing() as connection:
        workers.beat(connection, Worker("a", "server", "cpu-0", "cpu", "CPU"))
        workers.beat(connection, Worker("b", "lab", "gpu-1", "cuda:1", "Card"))
        runs.claim(connection, 1, "b")
    assert page.run().table[0].value.to_numpy().tolist() == [
        ["lab", r"Card \(cuda\:1\)", "Run 1"],
        ["server", "CPU", "Free"],
    ]
    assert not page.warning
    assert [bar.proto.text for bar in page.get("progress")] == [
        "Learning from the labels",
        "Waiting for a worker with a GPU",
    ]
    with labelled.database.writing() as connection:
        runs.update_if_held(connection, 1, "b", progress={"measuring": [128, 1724]})
    assert page.run().get("progress")[0].proto.text == "Measuring the nodules first: 128 of 1,724"
    page.button(key="cancel-2").click().run()
    assert [run.id for run in training.workload(labelled).runs] == [1]
    assert page.info[0].value.startswith("Cancelled")
