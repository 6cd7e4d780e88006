"""What tests of the Import page, marking and withdrawal share."""

import io
import shutil
from dataclasses import replace

from medssl.jobs import client
from medssl.store.accounts.actors import Actor, owner
from medssl.workflows.importing.places import Upload
from support.commands import SAMPLES


def acting(project, name, role="researcher"):
    return replace(project, actor=Actor(name, role))


def with_root(project, root):
    return replace(project, settings=project.settings.model_copy(update={"import_roots": (str(root),)}))


def uploads(*paths):
    return [Upload(path.name, path.stat().st_size, io.BytesIO(path.read_bytes())) for path in paths]


def zipped_scan(folder, name="Doe_Jane"):
    return folder / shutil.make_archive(folder / name, "zip", SAMPLES / "dicom" / "scan")


def without_a_worker(monkeypatch):
    """Have tasks run at once in this process, and return the list that collects what would have been queued."""
    from medssl.worker.tasks import TASKS

    queued = []

    def submit(project, task, key, *arguments):
        queued.append((task, key, *arguments))
        TASKS[task](replace(project, actor=owner()), *arguments)

    monkeypatch.setattr(client, "submit", submit)
    monkeypatch.setattr(client, "call", lambda project, task, *arguments, **_: TASKS[task](project, *arguments))
    return queued


def found_in(folder, secrets):
    """Each (file, secret) where a file under `folder` has the secret in its bytes or in its name."""
    files = {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    return [
        (path.name, secret[:40])
        for path, content in files.items()
        for secret in (each.encode() if isinstance(each, str) else each for each in secrets)
        if secret in content or secret in bytes(path.relative_to(folder))
    ]
