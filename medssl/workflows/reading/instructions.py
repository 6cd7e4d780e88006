"""The study's instructions, which each reader is shown before their first case and again when they have changed."""

import hashlib
import json
from dataclasses import dataclass

from medssl.store.project import Project
from medssl.store.reading import instructions_read


@dataclass(frozen=True)
class Instructions:
    """What a study tells its readers.

    Attributes:
        definitions: Each defined class with its meaning, in the order of the classes.
        is_due: The reader must see them before another case. Definitions alone never are.
        has_changed: The reader has read others.
    """

    title: str
    text: str
    definitions: list[tuple[str, str]]
    digest: str
    is_due: bool
    has_changed: bool


def for_reader(project: Project) -> Instructions | None:
    """Return the instructions as they stand for the project's actor, or None if there are none."""
    settings = project.settings
    title = settings.title.strip()
    text = settings.instructions.strip()
    definitions = [(name, settings.definitions[name]) for name in settings.classes if settings.definitions.get(name)]
    if not (title or text or definitions):
        return None
    digest = hashlib.sha256(json.dumps([title, text, definitions]).encode()).hexdigest()
    read = project.database.read(instructions_read.last_digest, project.actor.name) if title or text else digest
    return Instructions(title, text, definitions, digest, read != digest, read not in (None, digest))


def note_read(project: Project, digest: str) -> None:
    """Record that the project's actor has read the instructions with this digest, which may be out of date by now."""
    with project.database.writing() as connection:
        instructions_read.note(connection, project.actor.name, digest)
