"""What an admin does: inviting people, giving roles and ending access."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from medssl.errors import MedsslError
from medssl.store.accounts import audit_log, tokens, users
from medssl.store.accounts.actors import ROLES, Actor, Role
from medssl.store.database.transactions import Connection
from medssl.store.project import Project

MAX_NAME = 60
MAX_ACCOUNTS = 2000
INVITATION_LIFE = timedelta(days=7)
INVITATION_PATH = "/invitation"
SIGN_IN_PATH = "/sign-in"


@dataclass(frozen=True)
class Member:
    """An account as an admin sees it. `access` lists its ways in, and `n_sign_ins` counts those still in force."""

    name: str
    role: Role
    enabled: bool
    access: str
    n_sign_ins: int
    last_sign_in: datetime | None


@dataclass(frozen=True)
class Link:
    """A person's way in. `path` follows the server's address, and is empty if they have no use for a link."""

    person: Actor
    path: str


def members(project: Project) -> list[Member]:
    """Return every account, in the order of the names."""
    project.require("admin")
    with project.database.reading() as connection:
        everyone = users.everyone(connection)
        counts = {kind: tokens.count(connection, kind) for kind in tokens.KINDS}

    def access(user: users.User) -> str:
        ways = {
            "password": user.password_hash,
            "single sign-on": user.sso_identity,
            "printed link": counts["printed link"][user.name],
            "invited": counts["invitation"][user.name],
        }
        return (", ".join(way for way, has in ways.items() if has) or "none") if user.enabled else "disabled"

    return [
        Member(name, user.role, user.enabled, access(user), counts["sign-in"][name], user.last_sign_in)
        for name, user in sorted(everyone.items(), key=lambda item: users.folded(item[0]))
    ]


def readers_without_account(project: Project) -> list[str]:
    """Return the log's readers who have no account. Whoever is added under such a name takes over its answers."""
    project.require("admin")
    with project.database.reading() as connection:
        return sorted(users.names_in_log(connection) - set(users.everyone(connection)))


def add(project: Project, name: str, role: Role) -> Link:
    """Make an account, and its invitation."""
    project.require("admin")
    with project.database.writing() as connection:
        return _invite(connection, project, _create(connection, project, name, role))


def invite(project: Project, name: str) -> Link:
    """Return a new invitation in place of any earlier one. It is also how a forgotten password is replaced."""
    project.require("admin")
    with project.database.writing() as connection:
        if not (user := _account(connection, name)).enabled:
            raise MedsslError(f"'{user.name}' is disabled. Enable the account first.")
        return _invite(connection, project, user)


def set_role(project: Project, name: str, role: Role) -> None:
    """Change an account's role, unless that would leave no admin."""
    project.require("admin")
    with project.database.writing() as connection:
        user = _account(connection, name)
        if _checked_role(role) != user.role:
            _keep_an_admin(connection, user)
            users.change(connection, user.name, role=role)
            audit_log.record(connection, project.actor, "changed a role", f"{user.name}: {user.role} → {role}")


def set_enabled(project: Project, name: str, enabled: bool) -> None:
    """Enable or disable an account. A disabled one cannot sign in, but its answers stay in the log."""
    project.require("admin")
    with project.database.writing() as connection:
        user = _account(connection, name)
        if not enabled:
            _keep_an_admin(connection, user)
            tokens.revoke_held(connection, user.name)
        users.change(connection, user.name, enabled=enabled)
        audit_log.record(connection, project.actor, f"{'enabled' if enabled else 'disabled'} an account", user.name)


def revoke(project: Project, name: str) -> None:
    """End all of a person's sign-ins and links. They can sign in again by password or single sign-on."""
    project.require("admin")
    with project.database.writing() as connection:
        user = _account(connection, name)
        tokens.revoke_held(connection, user.name)
        audit_log.record(connection, project.actor, "revoked sign-ins and links", user.name)


def recent_activity(project: Project, limit: int) -> list[audit_log.Activity]:
    """Return the last entries of the audit log, newest first."""
    project.require("admin")
    return project.database.read(audit_log.newest, limit)


def links_to_print(project: Project, readers: Sequence[str]) -> list[Link]:
    """Return links for a server that is starting: one for each of `readers`, and an admin's if none of them is one.

    On one machine a link signs its holder in until the server stops. A server with a public address prints into
    logs that others read, so it only invites those who have no other way in.
    """
    project.require("admin")
    owner = project.actor.name
    public = bool(project.settings.public_url)
    with project.database.writing() as connection:
        tokens.revoke_kind(connection, "printed link")

        def account(name: str) -> users.User:
            role: Role = "admin" if name == owner else "reader"
            return users.everyone(connection).get(name) or _create(connection, project, name, role)

        def link(user: users.User) -> Link:
            if not user.enabled or (public and _has_credentials(project, user)):
                return Link(user.actor, "")
            if public:
                return _invite(connection, project, user)
            token = tokens.issue(connection, "printed link", user.name, timedelta(days=3650))
            return Link(user.actor, f"{SIGN_IN_PATH}?token={token}")

        named = [account(name) for name in dict.fromkeys(name.strip() for name in readers)]
        admins = [user for user in users.everyone(connection).values() if _is_admin(user)]
        # An admin who was added by name has an invitation already.
        has_admin = public and any(_has_credentials(project, user) or user.name != owner for user in admins)
        if not (has_admin or any(map(_is_admin, named))):
            named.append(account(users.closest(owner, users.everyone(connection)) or owner))
        return [link(user) for user in {user.name: user for user in named}.values()]


def _create(connection: Connection, project: Project, name: str, role: Role) -> users.User:
    name = name.strip()
    accounts = users.everyone(connection)
    in_log = users.names_in_log(connection)
    if not (name and name.isprintable() and len(name) <= MAX_NAME):
        raise MedsslError(f"A name must be one line of 1 to {MAX_NAME} characters.")
    # Two readers in the log may differ by a capital alone, and each keeps their name.
    taken = name if name in in_log else users.closest(name, {*accounts, *in_log})
    if taken in accounts:
        raise MedsslError(f"There is already an account named '{taken}'.")
    if taken and taken != name:
        raise MedsslError(f"The log has a reader named '{taken}'. Use that spelling for them, or a different name.")
    if len(accounts) >= MAX_ACCOUNTS:
        raise MedsslError(f"A project can have at most {MAX_ACCOUNTS:,} accounts.")
    users.add(connection, name, _checked_role(role))
    audit_log.record(connection, project.actor, "added an account", f"{name}: {role}")
    return _account(connection, name)


def _invite(connection: Connection, project: Project, user: users.User) -> Link:
    tokens.revoke_held(connection, user.name, ["invitation"])
    token = tokens.issue(connection, "invitation", user.name, INVITATION_LIFE)
    audit_log.record(connection, project.actor, "made an invitation", user.name)
    return Link(user.actor, f"{INVITATION_PATH}?token={token}")


def _account(connection: Connection, name: str) -> users.User:
    if not (user := users.find(connection, name)):
        raise MedsslError(f"There is no account named '{name}'. `medssl user list` shows them all.")
    return user


def _checked_role(role: Role) -> Role:
    if role not in ROLES:
        raise MedsslError(f"'{role}' is not a role. Choose from {', '.join(ROLES)}.")
    return role


def _keep_an_admin(connection: Connection, leaving: users.User) -> None:
    if [user.name for user in users.everyone(connection).values() if _is_admin(user)] == [leaving.name]:
        raise MedsslError(f"'{leaving.name}' is the only admin. Make someone else an admin first.")


def _is_admin(user: users.User) -> bool:
    return user.enabled and user.role == "admin"


def _has_credentials(project: Project, user: users.User) -> bool:
    settings = project.settings
    return bool((user.password_hash and not settings.sso_only) or (user.sso_identity and settings.sso_issuer))
