"""Commands for whoever runs the server."""

import getpass
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from medssl.cli.shared import Device, Folder, open_project, say
from medssl.errors import MedsslError

BackupFile = Annotated[Path, Argument(metavar="FILE", help="The backup, a zip file.")]


def worker(
    folder: Folder,
    device: Annotated[
        str, Option(help="auto (a working GPU that has no worker, if any works), cpu or cuda:N.")
    ] = "auto",
    attached: Annotated[bool, Option(hidden=True)] = False,
) -> None:
    """Train the runs that the app queues. `serve` starts one itself; add one for each further GPU."""
    from medssl.worker.main import work

    work(open_project(folder), device=device, attached=attached)


def check_device(device: Device = "auto") -> None:
    """Prove that this machine's GPU trains correctly, and time it. The output suits a bug report."""
    from medssl.learning.devices.diagnosis import diagnose

    for line in diagnose(device):
        print(line, flush=True)


def move(
    folder: Folder,
    address: Annotated[str, Argument(help="postgresql://USER@HOST/NAME. By default, `database` in medssl.toml.")] = "",
    password: Annotated[bool, Option("--password", help="Ask for the password, and keep it in medssl.toml.")] = False,
) -> None:
    """Move a project's data from SQLite to an empty PostgreSQL database."""
    from medssl.store.database.engines import holds_password, with_password
    from medssl.workflows.admin import moving

    if address and holds_password(address):
        raise MedsslError("Others on this machine can see a command's words. Leave the password out: use --password.")
    if password:
        if not address:
            raise MedsslError("--password needs the database's address too.")
        typed = getpass.getpass() if sys.stdin.isatty() else sys.stdin.readline().rstrip("\r\n")
        address = with_password(address, typed)
    moving.move(folder, address)
    print(f"'{folder}' now keeps its data in PostgreSQL. Its crops and models stay in the folder.")


def remove_case(
    folder: Folder,
    case_id: Annotated[str, Argument(metavar="CASE_ID", help="As the app and the exports show it.")],
    yes: Annotated[bool, Option("--yes", help="Do not ask before erasing.")] = False,
) -> None:
    """Erase one case, such as a duplicate. Its patient's other cases stay, and it can be imported again."""
    from medssl.workflows.cases import removal

    project = open_project(folder)
    found = removal.look_up(project, case_id)
    if not yes:
        say("\n".join(found.facts()))
        typer.confirm("Erase this case for good?", abort=True, err=True)
    removal.remove(project, found.number)
    print("The case is removed.", *found.facts(), sep="\n")


def check(
    folder: Folder,
    finish_erasing: Annotated[
        bool, Option("--finish-erasing", help="First erase what an interrupted withdrawal left on the disk.")
    ] = False,
) -> None:
    """Verify a project's files against their digests. People can go on reading."""
    from medssl.workflows.admin import checking, withdrawal

    project = open_project(folder)
    if finish_erasing:
        withdrawal.finish(project)
    found = checking.check(project)
    for damage in found.damage:
        print(f"{damage}.")
    if found.damage:
        say("The project is damaged. Take these files from a backup, or restore one into a new folder.")
    if found.n_unerased:
        say(f"Cases that are out of use, but not yet erased from the disk: {found.n_unerased:,}. Add --finish-erasing.")
    if found.damage or found.n_unerased:
        raise typer.Exit(1)
    print(f"'{folder}' is sound. Cases: {found.n_cases:,}. Finished runs: {found.n_runs:,}.")


def backup(folder: Folder, file: BackupFile) -> None:
    """Write the whole project to one file, and verify it. People can go on reading."""
    from medssl.workflows.admin import backups

    done = backups.back_up(open_project(folder), file)
    if done.missing:
        say(f"{backups.describe(done.missing)} '{file}' holds only what remains, so keep your earlier backups.")
        raise typer.Exit(1)
    size = f"{done.n_bytes / 1e6:,.1f} MB"
    print(f"Backed up {done.n_cases:,} cases to '{file}' ({size}), and verified the file. It is not encrypted.")


def restore(file: BackupFile, folder: Folder) -> None:
    """Make a project from a backup, in a new or empty folder."""
    from medssl.workflows.admin import backups, checking

    lost = [each.name for each in checking.check(backups.restore(file, folder)).damage]
    print(f"Restored to '{folder}', on SQLite. Everyone signs in again. For PostgreSQL, next: medssl move")
    if address := backups.former_address(file):
        print(f"It answers on this machine only. To have it take over {address}, uncomment public_url in medssl.toml.")
    if lost:
        say(f"The backup lacks {', '.join(lost[:5])} (missing or damaged). Take such files from an earlier one.")
        raise typer.Exit(1)
