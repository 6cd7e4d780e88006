"""Creating and opening a project folder."""

import base64
import hmac
import secrets
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import tomli_w
from cryptography.fernet import Fernet
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from medssl.errors import MedsslError
from medssl.stats.presets import LabelMeaning
from medssl.store.database import Database
from medssl.store.files import write_whole
from medssl.store.standing import EXCLUDED, EXCLUSIONS

SETTINGS_FILE, DATABASE_FILE, KEY_FILE = "medssl.toml", "medssl.db", "pseudonym.key"
MAX_CLASSES, MAX_CLASS_NAME = 20, 40


class ProjectSettings(BaseModel):
    """The contents of `medssl.toml`."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    classes: tuple[str, ...]
    labels_are: LabelMeaning = "suspicion"
    double_read: float = Field(0.1, ge=0, le=1)
    show_predictions: bool = False
    synthetic: bool = False

    @field_validator("classes")
    @classmethod
    def _usable(cls, classes: tuple[str, ...]) -> tuple[str, ...]:
        if not 2 <= len(classes) <= MAX_CLASSES:
            raise ValueError(f"a project needs 2 to {MAX_CLASSES} classes, not {len(classes)}")
        for name in classes:
            if not (0 < len(name) <= MAX_CLASS_NAME and name.isprintable()) or set(name) & set(",="):
                raise ValueError(f"'{name}' must have 1 to {MAX_CLASS_NAME} characters, and no comma or '='")
        if len({name.casefold() for name in classes}) < len(classes):
            raise ValueError("two classes have the same name")
        if taken := {name.casefold() for name in classes} & {*EXCLUSIONS, EXCLUDED}:
            raise ValueError(f"'{taken.pop()}' is an answer in every project, and cannot be a class too")
        return classes

    @classmethod
    def checked(cls, values: dict[str, Any], place: str) -> "ProjectSettings":
        try:
            return cls(**values)
        except ValidationError as error:
            first = error.errors()[0]
            cause = first["msg"].removeprefix("Value error, ")
            raise MedsslError(f"{place}{first['loc'][0]}: {cause}.") from error


@dataclass(frozen=True)
class Project:
    folder: Path
    settings: ProjectSettings
    database: Database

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
