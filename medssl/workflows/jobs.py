"""The DBOS queue between the app and the worker. Only run ids pass through it."""

import sqlalchemy as sa

from medssl.store.project import Project

APPLICATION, QUEUE, WORKFLOW = "medssl", "training", "train"
# Pinned. By default DBOS hashes the source, so one edited comment would strand a waiting job.
VERSION = "1"
POLL_S = 0.1


def queue_url(project: Project) -> str:
    """A database of its own, so that the worker's polling never makes a reader's commit wait."""
    return sa.URL.create("sqlite", database=str(project.folder / "queue.db")).render_as_string()


def enqueue(project: Project, run_id: int) -> None:
    """Asking twice for one run queues it once."""
    # DBOS takes a moment to import, which a page should spend only when a run starts.
    from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
    from filelock import FileLock

    with FileLock(project.folder / "queue.lock"):
        DBOS.migrate(queue_url(project))
    client = DBOSClient(
        system_database_url=queue_url(project),
        serializer=DBOSPortableJSONSerializer(),
        application_name=APPLICATION,
    )
    options: EnqueueOptions = {
        "queue_name": QUEUE,
        "workflow_name": WORKFLOW,
        "workflow_id": f"run-{run_id}",
        "deduplication_id": f"run-{run_id}",
        "duplication_policy": "return-existing",
        "app_version": VERSION,
    }
    try:
        client.enqueue(options, run_id)
    finally:
        client.destroy()
