"""Erasing from the disk what a withdrawal or a removal has taken out of use. It can be repeated until it succeeds."""

import time
from contextlib import suppress

from medssl.errors import MedsslError
from medssl.jobs import client
from medssl.store import erasure
from medssl.store.folder import crops, embeddings, scan_files
from medssl.store.project import Project

# A reply that is still wanted is collected at once.
UNCOLLECTED_S = 1


class UnfinishedErasureError(MedsslError):
    """The cases are out of use, but what was kept of them is still on the disk."""

    def __init__(self, cause: str) -> None:
        super().__init__(
            f"The cases are out of use, but NOT yet erased from the disk. {cause} Once that is put right, "
            "a worker finishes the erasing, and so does the Withdraw page or `medssl check DIR --finish-erasing`."
        )


def finish(project: Project) -> None:
    """Erase every case that is out of use. The caller has checked the actor's role."""
    try:
        gone = project.database.read(erasure.unerased)
        crops.sweep(project)
        erasure.erase_crops(project, gone)
        embeddings.erase(project)
        scan_files.erase_spent(project)
        if not all(case.removed for case in gone):
            scan_files.erase_unfinished(project)
        _erase_replies(project)
        erasure.scrub_database(project)
        with project.database.writing() as connection:
            erasure.mark_erased(connection, gone)
    except OSError as error:
        raise UnfinishedErasureError(f"A file could not be rewritten: {error.strerror}.") from None
    except MedsslError as error:
        raise UnfinishedErasureError(str(error)) from None


def _erase_replies(project: Project) -> None:
    for reply in (project.folder / client.REPLIES).glob("*"):
        with suppress(FileNotFoundError):
            if time.time() - reply.stat().st_mtime > UNCOLLECTED_S:
                reply.unlink()
