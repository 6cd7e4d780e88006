"""How a visitor becomes someone: by a printed link, an invitation, a password or single sign-on."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import timedelta

from medssl.errors import MedsslError
from medssl.store.accounts import audit_log, tokens, users
from medssl.store.accounts.actors import Actor
from medssl.store.database.transactions import Connection, now
from medssl.store.project import Project
from medssl.workflows.accounts import passwords

# What was typed as a name may be a password or a patient, so the log takes it only if it is an account's.
STRANGER = Actor("(no account)", "reader")


def signed_in(project: Project, sign_ins: Iterable[str]) -> dict[str, Actor]:
    """Return whom each of these sign-ins stands for at this moment. Those that have ended are left out."""
    return project.database.read(tokens.holders, "sign-in", sign_ins)


@dataclass(frozen=True)
class Visitor:
    """Someone at a network address. Each way in returns the token of a new sign-in."""

    project: Project
    address: str
    throttle: passwords.Throttle

    def use_printed_link(self, token: str) -> str:
        """Sign in by a link that the server printed when it started."""
        # A stranger's requests must not queue up for the lock that readers' answers need.
        with self.project.database.reading() as connection:
            self._link_holder(connection, token)
        with self.project.database.writing() as connection:
            return self._admit(connection, self._link_holder(connection, token), "printed link")

    def use_password(self, name: str, password: str) -> str:
        """Sign in by name and password."""
        user = self._proven(name, password, "The name or the password is wrong.")
        with self.project.database.writing() as connection:
            return self._admit(connection, _unchanged(connection, user), "password")

    def use_sso(self, identity: str) -> str:
        """Sign in as the account of an identity that the single sign-on provider has vouched for."""
        with self.project.database.writing() as connection:
            user = users.by_sso_identity(connection, identity)
            if user and user.enabled:
                return self._admit(connection, user.actor, "single sign-on")
            self._record(connection, user.actor if user else STRANGER, "failed to sign in", "single sign-on")
        raise MedsslError("Your sign-on worked, but it has no account in this project. Ask an admin for an invitation.")

    def invited(self, token: str) -> Actor:
        """Return whom an invitation is for. Looking does not use it up, since mail scanners open every link."""
        return self.project.database.read(_invited, token)

    def accept_with_password(self, token: str, password: str) -> str:
        """Use up an invitation, set the account's password and sign in."""
        self._require_passwords()
        password_hash = passwords.hashed(password, self.invited(token).name)
        with self.project.database.writing() as connection:
            actor = _invited(connection, token)
            return self._renew(connection, actor, "accepted an invitation", password_hash=password_hash)

    def accept_with_sso(self, token: str, identity: str) -> str:
        """Use up an invitation, tie the account to a single sign-on identity and sign in."""
        with self.project.database.writing() as connection:
            actor = _invited(connection, token)
            other = users.by_sso_identity(connection, identity)
            if other and other.name != actor.name:
                raise MedsslError(f"That sign-on already belongs to the account '{other.name}'.")
            return self._renew(connection, actor, "accepted an invitation", sso_identity=identity)

    def has_password(self, actor: Actor) -> bool:
        """Return whether the account has a password that this project takes."""
        with self.project.database.reading() as connection:
            return bool(users.everyone(connection)[actor.name].password_hash) and not self.project.settings.sso_only

    def change_password(self, actor: Actor, current: str, new: str) -> str:
        """Replace a password, which ends every other sign-in of the account."""
        password_hash = passwords.hashed(new, actor.name)
        user = self._proven(actor.name, current, "Your current password is wrong.")
        with self.project.database.writing() as connection:
            actor = _unchanged(connection, user)
            return self._renew(connection, actor, "changed their password", password_hash=password_hash)

    def sign_out(self, token: str) -> None:
        """End one sign-in, if it has not ended already."""
        if actor := signed_in(self.project, [token]).get(token):
            with self.project.database.writing() as connection:
                tokens.revoke(connection, token)
                self._record(connection, actor, "signed out")

    def _proven(self, name: str, password: str, refusal: str) -> users.User:
        self._require_passwords()
        user = self.project.database.read(users.find, name)
        attempt = self.throttle.admit(name, self.address)
        right = False
        try:
            right = passwords.matches(user.password_hash if user and user.enabled else None, password)
        finally:
            self.throttle.settle(attempt, right=right)
        if user and right:
            return user
        with self.project.database.writing() as connection:
            self._record(connection, user.actor if user else STRANGER, "failed to sign in", "password")
        raise MedsslError(refusal)

    def _renew(
        self,
        connection: Connection,
        actor: Actor,
        action: str,
        *,
        password_hash: str | None = None,
        sso_identity: str | None = None,
    ) -> str:
        """Whatever let anyone into this account until now stops working."""
        tokens.revoke_held(connection, actor.name)
        self.throttle.reset(actor.name)
        users.change(connection, actor.name, password_hash=password_hash, sso_identity=sso_identity)
        self._record(connection, actor, action)
        return self._admit(connection, actor, "password" if password_hash else "single sign-on")

    def _admit(self, connection: Connection, actor: Actor, way: str) -> str:
        users.change(connection, actor.name, last_sign_in=now())
        self._record(connection, actor, "signed in", way)
        return tokens.issue(connection, "sign-in", actor.name, timedelta(hours=self.project.settings.sign_in_hours))

    def _record(self, connection: Connection, actor: Actor, action: str, way: str = "") -> None:
        audit_log.record(connection, actor, action, f"{way} from {self.address}".strip())

    def _link_holder(self, connection: Connection, token: str) -> Actor:
        if self.project.settings.public_url or not (actor := tokens.holder(connection, "printed link", token)):
            raise MedsslError("This link no longer works.")
        return actor

    def _require_passwords(self) -> None:
        if self.project.settings.sso_only:
            raise MedsslError("This project takes no passwords. Use single sign-on.")


def _invited(connection: Connection, token: str) -> Actor:
    if not (actor := tokens.holder(connection, "invitation", token)):
        raise MedsslError("This invitation has been used, or has expired. Sign in, or ask an admin for a new one.")
    return actor


def _unchanged(connection: Connection, user: users.User) -> Actor:
    """A password is checked outside any transaction, and may have been replaced meanwhile."""
    current = users.everyone(connection)[user.name]
    if not current.enabled or current.password_hash != user.password_hash:
        raise MedsslError("This account has just been changed. Try again.")
    return current.actor
