"""Disks that are full or read-only, and backups and restores that are killed."""

import errno
import os
import shlex
import shutil
import signal
import subprocess
import sys

import pytest

from medssl import MedsslError
from medssl.store import erasure
from medssl.store.project import Project
from medssl.workflows.admin import backups, withdrawal
from support.commands import ARRAYS, ROOT, exported, medssl, rows_of
from support.importing import found_in, remaining
from support.outputs import rows_by_table
from support.skips import BEYOND_CI

OWN_MOUNTS = ["unshare", "--map-root-user", "--mount"]
FAULTS = {"full": "cat /dev/zero > disk/filler 2> /dev/null || true", "read-only": "mount -o remount,ro disk"}


def on_a_faulty_disk(folder, fault, *commands):
    """Run commands beside a copy of a project at `disk/project`, on a small file system that only they can see."""
    if not shutil.which("unshare") or subprocess.run([*OWN_MOUNTS, "true"], check=False).returncode:
        pytest.skip(f"{BEYOND_CI}Linux, and the right to mount a file system in a namespace of its own")
    script = [
        "mkdir disk",
        "mount -t tmpfs -o size=8m tmpfs disk",
        f"cp -r {shlex.quote(str(folder))} disk/project",
        "rm -f disk/project/*-shm",
        FAULTS[fault],
        *(f"{shlex.quote(sys.executable)} -m medssl {command}" for command in commands),
    ]
    run = [*OWN_MOUNTS, "sh", "-ec", "\n".join(script)]
    return subprocess.run(run, cwd=folder.parent, capture_output=True, text=True, check=False)


@pytest.mark.sqlite
@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.processes
def test_a_project_on_a_faulty_disk_is_backed_up_and_exported_with_what_its_log_holds(labelled, fault, tmp_path):
    (labelled.folder / "queue.db").touch()
    assert (labelled.folder / "medssl.db-wal").stat().st_size
    commands = "backup disk/project b.zip", "export disk/project --labels out.csv", "user add disk/project ann"
    done = on_a_faulty_disk(labelled.folder, fault, *commands)
    assert done.stderr.endswith("is full, read-only or failing. Nothing was changed.\n"), done.stderr
    assert "backed up 90 cases" in done.stderr
    assert "Wrote 41 rows" in done.stdout
    assert rows_by_table(backups.restore(tmp_path / "b.zip", tmp_path / "restored")) == rows_by_table(labelled)
    assert rows_of(tmp_path / "out.csv") == exported(labelled, "labels")


def test_a_project_of_an_old_format_is_backed_up_from_a_read_only_disk(tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "formats" / "format-2.zip", tmp_path)
    done = on_a_faulty_disk(tmp_path / "project", "read-only", "backup disk/project b.zip")
    assert done.returncode == 0, done.stderr
    restored = backups.restore(tmp_path / "b.zip", tmp_path / "restored")
    assert rows_by_table(restored) == rows_by_table(Project.open(tmp_path / "project")) | {"tokens": []}


def test_a_withdrawal_that_meets_a_full_disk_says_so_and_no_backup_holds_its_crops(labelled, tmp_path, monkeypatch):
    def no_space(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    case_id = rows_of(ARRAYS / "cases.csv")[0]["case_id"]
    voxels = remaining(labelled)[case_id]
    patient = withdrawal.look_up(labelled, case_id, "case").patient
    with monkeypatch.context() as patch:
        patch.setattr(erasure, "write_whole", no_space)
        with pytest.raises(MedsslError, match=r"NOT yet erased.*No space left"):
            withdrawal.withdraw(labelled, patient)
    assert found_in(labelled.folder, [voxels])
    assert not withdrawal.look_up(labelled, patient, "pseudonym").erased
    assert "not yet erased" in medssl("check", labelled.folder, exit_code=1).stderr

    backups.back_up(labelled, tmp_path / "b.zip")
    assert voxels not in (tmp_path / "b.zip").read_bytes()
    assert remaining(backups.restore(tmp_path / "b.zip", tmp_path / "restored")) == remaining(labelled)
    medssl("check", labelled.folder, "--finish-erasing")
    assert not found_in(labelled.folder, [voxels])


def killed_at(function, *arguments, setup=""):
    """Run a command, and `kill -9` it as it calls a function of `backups`."""
    program = (
        f"import os; from medssl.cli import main; from medssl.workflows.admin import backups; {setup}\n"
        f"backups.{function} = lambda *_: os.kill(os.getpid(), 9); main()"
    )
    assert subprocess.run([sys.executable, "-c", program, *arguments], check=False).returncode == -signal.SIGKILL


@pytest.mark.sqlite
@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux writes files with no name")
def test_a_killed_backup_leaves_nothing_or_else_a_draft_in_plain_view_until_the_next(labelled, tmp_path):
    (out := tmp_path / "out").mkdir()
    killed_at("_verify", "backup", labelled.folder, out / "b.zip")
    assert list(out.iterdir()) == []

    as_on_a_network_share = "from medssl import atomic_write; atomic_write._open_nameless = lambda _: None"
    killed_at("_verify", "backup", labelled.folder, out / "b.zip", setup=as_on_a_network_share)
    (draft,) = out.iterdir()
    assert draft.name.startswith("b.zip.unfinished")
    backups.back_up(labelled, out / "b.zip")
    assert [path.name for path in out.iterdir()] == ["b.zip"]


@pytest.mark.sqlite
def test_a_killed_restore_is_no_project_and_can_be_run_again(labelled, tmp_path):
    backups.back_up(labelled, tmp_path / "b.zip")
    killed_at("write_whole", "restore", tmp_path / "b.zip", folder := tmp_path / "restored")
    assert (folder / "medssl.db").exists()
    with pytest.raises(MedsslError, match="not a project"):
        Project.open(folder)
    assert rows_by_table(backups.restore(tmp_path / "b.zip", folder)) == rows_by_table(labelled)
    assert not list(folder.glob("*.lock"))
