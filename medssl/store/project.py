"""Creating and opening a project folder."""

import base64
import hmac
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import tomli_w
from cryptography.fernet import Fernet

from medssl.errors import MedsslError
from medssl.store.actors import Actor, Role, owner
from medssl.store.copying import build_tables
from medssl.store.database import Database
from medssl.store.files import write_whole
from medssl.store.location import (
    DATABASE_FILE,
    KEY_FILE,
    SETTINGS_FILE,
    database_of,
    join_postgres,
    mark_owner,
    read_settings,
)
from medssl.store.settings import ProjectSettings
from medssl.store.standing import EXCLUSIONS


@dataclass(frozen=True)
class Project:
    """An open project, and whom it is open for. Workflows check and record that `actor`."""

    folder: Path
    settings: ProjectSettings
    database: Database
    actor: Actor = field(default_factory=owner)

    @classmethod
    def create(cls, folder: Path, classes: Sequence[str], **options: Any) -> "Project":
        """`options` are further fields of `ProjectSettings`."""
        settings = ProjectSettings.checked({"classes": [name.strip() for name in classes], **options}, "")
        check_vacant(folder)
        key, database = secrets.token_bytes(32), database_of(folder, settings.database)
        if database.is_postgres:
            # Before the folder is made, so that a wrong address leaves nothing behind.
            with database.writing() as connection:
                build_tables(connection)
                mark_owner(connection, key)
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)
        write_whole(folder / KEY_FILE, key)
        database.upgrade()
        # Written last: this file is what makes the folder a project.
        write_whole(folder / SETTINGS_FILE, tomli_w.dumps(settings.model_dump(mode="json")).encode())
        return cls(folder.resolve(), settings, database)

    @classmethod
    def open(cls, folder: Path) -> "Project":
        values = read_settings(folder)
        address = str(values.get("database", ""))
        if not address and not (folder / DATABASE_FILE).is_file():
            raise MedsslError(f"'{folder}' has no {DATABASE_FILE}, and its {SETTINGS_FILE} names no other database.")
        database = database_of(folder, address)
        try:
            # Before the settings are checked, since a newer project's may be unknown here.
            database.revision()
            project = cls(folder.resolve(), ProjectSettings.checked(values, f"In {SETTINGS_FILE}, "), database)
            if address:
                join_postgres(folder, database)
            database.upgrade()
        except MedsslError:
            database.engine.dispose()
            raise
        return project

    @property
    def classes(self) -> tuple[str, ...]:
        return self.settings.classes

    @property
    def answers(self) -> tuple[str, ...]:
        return (*self.classes, *EXCLUSIONS)

    def require(self, role: Role) -> None:
        if not self.actor.may_act_as(role):
            raise MedsslError(f"This needs the role '{role}', and yours is '{self.actor.role}'. Ask an admin.")

    def seal(self, text: str) -> str:
        """For a path, which may hold a name: the database alone does not give it away."""
        return self._cipher.encrypt(text.encode()).decode()

    def unseal(self, sealed: str) -> str:
        return self._cipher.decrypt(sealed).decode()

    def pseudonym(self, identifier: str) -> str:
        """The same for one patient throughout this project, and meaningless without its key."""
        return hmac.digest(self._key, identifier.encode(), "sha256")[:10].hex()

    @cached_property
    def _cipher(self) -> Fernet:
        return Fernet(base64.urlsafe_b64encode(hmac.digest(self._key, b"sealing", "sha256")))

    @cached_property
    def _key(self) -> bytes:
        return (self.folder / KEY_FILE).read_bytes()


def check_vacant(folder: Path) -> None:
    if (folder / SETTINGS_FILE).exists():
        raise MedsslError(f"'{folder}' is already a project. Choose another folder.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise MedsslError(f"'{folder}' is not an empty folder. Choose a new or empty one.")
