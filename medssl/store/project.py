"""Creating and opening a project folder."""

import hmac
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from cryptography.fernet import Fernet, InvalidToken

from medssl.atomic_write import damaged_file, write_whole
from medssl.errors import MedsslError
from medssl.stats.merging import Merge
from medssl.store.accounts.actors import Actor, Role, owner
from medssl.store.consensus import EXCLUDED, EXCLUSIONS
from medssl.store.database.in_memory import ReadOnlyDatabase
from medssl.store.database.location import DATABASE_FILE, database_of, join_postgres, open_sqlite
from medssl.store.database.transactions import Database, DiskError
from medssl.store.database.transfer import build_tables
from medssl.store.folder import keys
from medssl.store.migrations.fourth_results import upgrade_results
from medssl.store.settings import SETTINGS_FILE, ProjectSettings, format_settings, parse_live_settings, read_settings
from medssl.store.study import relabelling, scales


@dataclass(frozen=True)
class Project:
    """An open project, and whom it is open for. Workflows check and record that `actor`.

    Attributes:
        unwritten: The files that an upgrade made and the disk would not take, by their paths within the folder.
    """

    folder: Path
    settings: ProjectSettings
    database: Database
    actor: Actor = field(default_factory=owner)
    key_fingerprint: str | None = field(default=None, repr=False)
    unwritten: dict[str, bytes] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def create(cls, folder: Path, classes: Sequence[str], **options: Any) -> "Project":
        """Make a project in a new or empty folder. `options` are further fields of `ProjectSettings`."""
        settings = ProjectSettings.checked({"classes": [name.strip() for name in classes], **options}, "")
        check_vacant(folder)
        key = secrets.token_bytes(keys.KEY_BYTES)
        database = database_of(folder, settings.database)

        def begin_tables() -> None:
            with database.writing() as connection:
                build_tables(connection)
                keys.mark_owner(connection, key)
                if settings.scale:
                    scales.add(connection, settings.scale, after_event=0)

        if database.is_postgres:
            # Before the folder is made, so that a wrong address leaves nothing behind.
            begin_tables()
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(0o700)
        write_whole(folder / keys.KEY_FILE, key)
        if not database.is_postgres:
            begin_tables()
        # Written last: this file is what makes the folder a project.
        write_whole(folder / SETTINGS_FILE, format_settings(settings.model_dump(mode="json")).encode())
        return cls(folder.resolve(), settings, database, key_fingerprint=keys.fingerprint(key))

    @classmethod
    def open(cls, folder: Path) -> "Project":
        """Open a project, and upgrade it if it is of an earlier format.

        On a disk that is full or read-only it still opens, so that it can be backed up and exported.
        """
        values = read_settings(folder)
        if address := str(values.get("database", "")):
            return cls._open_on(database_of(folder, address), folder, values)
        try:
            return cls._open_on(open_sqlite(folder), folder, values)
        except DiskError:
            return cls._open_on(ReadOnlyDatabase(folder / DATABASE_FILE), folder, values)

    @classmethod
    def _open_on(cls, database: Database, folder: Path, values: dict[str, Any]) -> "Project":
        try:
            # Before the settings are checked, since a newer project's may be unknown here.
            database.revision()
            settings = ProjectSettings.checked(values)
            if database.is_postgres:
                join_postgres(folder, database)
            database.upgrade()
            if database.read(scales.in_force).classes != settings.scale:
                prepared = database.read(relabelling.prepare, settings.scale)
                with database.upgrading() as connection:
                    # Read again, or a change that an admin has just saved would be undone.
                    settings = ProjectSettings.checked(read_settings(folder))
                    relabelling.set_scale(connection, owner(), settings.scale, prepared)
            fingerprint = database.read(keys.marked_owner)
            unwritten = upgrade_results(database, folder)
            return cls(folder.resolve(), settings, database, key_fingerprint=fingerprint, unwritten=unwritten)
        except MedsslError:
            database.close()
            raise

    def refreshed(self) -> "Project":
        """Return the project with the live settings that its file has now, or as it is if the file cannot be used."""
        try:
            live = parse_live_settings((self.folder / SETTINGS_FILE).read_bytes())
        except (OSError, MedsslError):
            return self
        if all(getattr(self.settings, name) == value for name, value in live.items()):
            return self
        return replace(self, settings=self.settings.model_copy(update=live))

    @property
    def classes(self) -> tuple[str, ...]:
        """Return the classes, in the order of the settings."""
        return self.settings.classes

    @property
    def answers(self) -> tuple[str, ...]:
        """Return all that a reader may answer: the classes, then the exclusions."""
        return (*self.classes, *EXCLUSIONS)

    def parse_merge(self, texts: str | Sequence[str]) -> Merge:
        """Read a merge of this project's classes, such as `4+5=suspicious`."""
        return Merge.parse(texts, self.classes, reserved=(*EXCLUSIONS, EXCLUDED))

    def require(self, role: Role) -> None:
        """Refuse an actor whose role is below this one."""
        if not self.actor.may_act_as(role):
            raise MedsslError(f"This needs the role '{role}', and yours is '{self.actor.role}'. Ask an admin.")

    def check_classes_remain(self) -> None:
        """Refuse labels that were checked before an admin took a class away. Call it in their transaction."""
        if not set(self.classes) <= set(self.refreshed().classes):
            raise MedsslError("The study's classes were changed meanwhile. Nothing was added: import it again.")

    def seal(self, text: str) -> str:
        """Encrypt a path, which may hold a name, so that the database alone does not give it away."""
        return self._cipher.encrypt(text.encode()).decode()

    def unseal(self, sealed: str) -> str:
        """Decrypt what `seal` returned."""
        try:
            return self._cipher.decrypt(sealed).decode()
        except InvalidToken:
            raise damaged_file(keys.KEY_FILE) from None

    def pseudonym(self, identifier: str) -> str:
        """Return a hash that is the same for one patient throughout this project, and meaningless without its key."""
        return hmac.digest(self._key, identifier.encode(), "sha256")[:10].hex()

    @cached_property
    def _cipher(self) -> Fernet:
        return keys.cipher(self._key)

    @cached_property
    def _key(self) -> bytes:
        return keys.read_key(self.folder, self.key_fingerprint)


def check_vacant(folder: Path) -> None:
    """Refuse a place for a new project, unless it is an empty folder or not yet there."""
    if (folder / SETTINGS_FILE).exists():
        raise MedsslError(f"'{folder}' is already a project. Choose another folder.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise MedsslError(f"'{folder}' is not an empty folder. Choose a new or empty one.")
