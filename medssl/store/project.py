"""Creating and opening a project folder."""

import base64
import hmac
import secrets
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import tomli_w
from cryptography.fernet import Fernet

from medssl.errors import MedsslError
from medssl.store.actors import Actor, Role, owner
from medssl.store.database import Database
from medssl.store.files import write_whole
from medssl.store.settings import ProjectSettings
from medssl.store.standing import EXCLUSIONS

SETTINGS_FILE, DATABASE_FILE, KEY_FILE = "medssl.toml", "medssl.db", "pseudonym.key"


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
        if (folder / SETTINGS_FILE).exists():
            raise MedsslError(f"'{folder}' is already a project. Choose another folder.")
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise MedsslError(f"'{folder}' is not an empty folder. Choose a new or empty one.")
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)
        write_whole(folder / KEY_FILE, secrets.token_bytes(32))
        Database(folder / DATABASE_FILE).upgrade()
        # Written last: this file is what makes the folder a project.
        write_whole(folder / SETTINGS_FILE, tomli_w.dumps(settings.model_dump(mode="json")).encode())
        return cls.open(folder)

    @classmethod
    def open(cls, folder: Path) -> "Project":
        for name in (SETTINGS_FILE, DATABASE_FILE):
            if not (folder / name).is_file():
                raise MedsslError(f"'{folder}' is not a project: it has no {name}. Make one with `medssl init`.")
        database = Database(folder.resolve() / DATABASE_FILE)
        database.upgrade()
        try:
            values = tomllib.loads((folder / SETTINGS_FILE).read_text("utf-8-sig"))
        except ValueError as error:
            raise MedsslError(f"Cannot read {SETTINGS_FILE}: {error}.") from error
        return cls(folder.resolve(), ProjectSettings.checked(values, f"In {SETTINGS_FILE}, "), database)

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
