"""`medssl user`: the Team page's work, from a terminal."""

from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from medssl.cli.shared import Folder, open_project, say
from medssl.store.accounts.actors import Role

if TYPE_CHECKING:
    from medssl.store.project import Project
    from medssl.workflows.accounts.team import Link

Name = Annotated[str, Argument(help="As the reading log has it, or will.")]
LocalPort = Annotated[int, Option(min=1, max=65535, help="The server's, if the project has no public_url.")]

app = typer.Typer(no_args_is_help=True, help="Invite people, give them roles and end their access.")


@app.command()
def add(folder: Folder, name: Name, role: Annotated[Role, Option()] = "reader", port: LocalPort = 8501) -> None:
    """Make an account, and print its invitation."""
    from medssl.workflows.accounts import team

    project = open_project(folder)
    had_answers = name.strip() in team.readers_without_account(project)
    _print_invitation(project, team.add(project, name, role), port)
    if had_answers:
        say("The log already has answers under this name. They are this account's.")


@app.command()
def invite(folder: Folder, name: Name, port: LocalPort = 8501) -> None:
    """Print a new invitation for an account, as when its password is forgotten."""
    from medssl.workflows.accounts import team

    project = open_project(folder)
    _print_invitation(project, team.invite(project, name), port)


@app.command("list")
def list_accounts(folder: Folder) -> None:
    """List the accounts, separated by tabs."""
    from medssl.workflows.accounts import team

    print("name", "role", "access", "sign-ins", "last sign-in (UTC)", sep="\t")
    for each in team.members(open_project(folder)):
        last = f"{each.last_sign_in:%Y-%m-%d %H:%M}" if each.last_sign_in else "never"
        print(each.name, each.role, each.access, each.n_sign_ins, last, sep="\t")


@app.command()
def role(folder: Folder, name: Name, role: Role) -> None:
    """Change an account's role."""
    from medssl.workflows.accounts import team

    team.set_role(open_project(folder), name, role)
    print(f"'{name}' now has the role {role}.")


@app.command()
def revoke(folder: Folder, name: Name) -> None:
    """End a person's sign-ins and links. Their password or single sign-on still works."""
    from medssl.workflows.accounts import team

    team.revoke(open_project(folder), name)
    print(f"'{name}' is signed out everywhere.")


@app.command()
def disable(folder: Folder, name: Name) -> None:
    """Sign a person out and keep them out. Their answers stay."""
    from medssl.workflows.accounts import team

    team.set_enabled(open_project(folder), name, False)
    print(f"'{name}' is disabled.")


@app.command()
def enable(folder: Folder, name: Name) -> None:
    """Let a disabled account sign in again."""
    from medssl.workflows.accounts import team

    team.set_enabled(open_project(folder), name, True)
    print(f"'{name}' is enabled.")


@app.command()
def activity(folder: Folder, last: Annotated[int, Option(min=1, max=10**9, help="How many entries.")] = 100) -> None:
    """Print sign-ins, exports and changes, oldest first, separated by tabs. Times are UTC."""
    from medssl.workflows.accounts import team

    for entry in reversed(team.recent_activity(open_project(folder), last)):
        print(f"{entry.at:%Y-%m-%d %H:%M:%S}", entry.actor, entry.action, entry.detail, sep="\t")


def _print_invitation(project: "Project", link: "Link", port: int) -> None:
    from medssl.workflows.accounts.team import INVITATION_LIFE

    say(f"Give this link to {link.person.name} ({link.person.role}). It works once, for {INVITATION_LIFE.days} days.")
    print(project.settings.address(port) + link.path)
