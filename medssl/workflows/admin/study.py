"""Changing a study's settings, in ways that leave every answer meaning what it meant, and logging each change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

from medssl.errors import MedsslError
from medssl.store.accounts import audit_log
from medssl.store.accounts.actors import Actor
from medssl.store.database.transactions import Connection
from medssl.store.project import Project
from medssl.store.settings import LIVE_SETTINGS, SETTINGS_FILE, ProjectSettings, read_settings, write_settings
from medssl.store.study import relabelling, study_log
from medssl.store.study.questions import Question
from medssl.store.study.study_log import InUse, Version
from medssl.store.study.typed_text import folded

# Whom an edit of the file is put down to, since nothing says who made it.
FILE_EDITOR = Actor(SETTINGS_FILE, "admin")
# The activity log only names these. Their versions have them in full.
_LONG_SETTINGS = ("instructions", "definitions", "questions")


class ConflictError(MedsslError):
    """Someone else has changed the same settings. `names` lists them, and `found` has every setting as it now is."""

    def __init__(self, names: list[str], found: dict[str, Any]) -> None:
        super().__init__(f"Someone else changed {', '.join(names)} meanwhile.")
        self.names = names
        self.found = found


@dataclass(frozen=True)
class Change:
    """A version of the settings, and the earlier values of those that it changed. The first version changed none."""

    version: Version
    before: dict[str, Any]


def change_settings(project: Project, seen: Mapping[str, Any] | None = None, **wanted: Any) -> int:
    """Rewrite the lines of `medssl.toml` that differ, and return how many cases' labels that changed.

    Args:
        seen: The settings that the admin began from, as `live_values` gives them. If a wanted one has been changed
            since, nothing is saved.
    """
    project.require("admin")
    if others := set(wanted) - set(LIVE_SETTINGS):
        raise MedsslError(f"'{others.pop()}' can only be changed in {SETTINGS_FILE}.")
    _, expected = _before_and_after(project, wanted)
    prepared = project.database.read(relabelling.prepare, expected.scale)
    # Inside the transaction, two admins take turns, and a change that was not written is not logged.
    with project.database.writing() as connection:
        before, after = _before_and_after(project, wanted)
        _adopt(connection, FILE_EDITOR, before, prepared)
        old = before.live_values()
        changed = {name: value for name, value in after.live_values().items() if value != old[name]}
        if seen and (contested := [name for name in changed if seen[name] != old[name]]):
            raise ConflictError(contested, old)
        if changed.keys() & {"classes", "questions"}:
            used = study_log.in_use(connection)
            _check_classes(before.classes, after.classes, used)
            _check_questions(connection, after.questions, before.questions, used)
        n_relabelled = _adopt(connection, project.actor, after, prepared)
        if changed:
            write_settings(project.folder, changed | {"ordered": after.ordered})
    return n_relabelled


def follow_file(project: Project) -> None:
    """Log the settings in the file, and apply their order to the labels, if an editor has changed them."""
    project.require("admin")
    last = project.database.read(study_log.versions, 1)
    if not last or last[0].settings != project.refreshed().settings.live_values():
        prepared = project.database.read(relabelling.prepare, project.refreshed().settings.scale)
        with project.database.writing() as connection:
            # Read again, or a change that an admin has just saved would be undone.
            _adopt(connection, FILE_EDITOR, project.refreshed().settings, prepared)


def changes(project: Project) -> list[Change]:
    """Return every version of the settings, newest first."""
    project.require("admin")
    versions = project.database.read(study_log.versions)
    return [
        Change(version, _replaced(earlier.settings, version.settings) if earlier else {})
        for version, earlier in zip_longest(versions, versions[1:])
    ]


def in_use(project: Project) -> InUse:
    """Return the classes and questions that answers rest on."""
    project.require("admin")
    return project.database.read(study_log.in_use)


def kept_draft(project: Project) -> str | None:
    """Return what this admin last had on the Study page."""
    project.require("admin")
    return project.database.read(study_log.draft, project.actor.name)


def keep_draft(project: Project, draft: str) -> None:
    """Keep what this admin has on the Study page, so that it outlasts the tab and the server. No reader sees it."""
    project.require("admin")
    with project.database.writing() as connection:
        study_log.keep_draft(connection, project.actor.name, draft)


def _before_and_after(project: Project, wanted: Mapping[str, Any]) -> tuple[ProjectSettings, ProjectSettings]:
    """Return the settings in the file, and what the wanted ones would make of them."""
    in_file = read_settings(project.folder)
    before = ProjectSettings.checked(in_file)
    # With no line for `ordered` in the file, new classes would change it unasked.
    return before, ProjectSettings.checked({**in_file, "ordered": before.ordered, **wanted}, "")


def _adopt(connection: Connection, actor: Actor, settings: ProjectSettings, prepared: relabelling.Relabelling) -> int:
    """Log the settings unless they are the last version, and return how many labels their order changed."""
    values = settings.live_values()
    last = study_log.versions(connection, 1)
    replaced = _replaced(last[0].settings, values) if last else {}
    if not last or last[0].settings != values:
        study_log.add(connection, actor.name, values)
    for name, old in replaced.items():
        detail = "in full on the Study page" if name in _LONG_SETTINGS else f"{old} → {values[name]}"
        audit_log.record(connection, actor, "changed a setting", f"{name}: {detail}")
    return relabelling.set_scale(connection, actor, settings.scale, prepared)


def _replaced(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, Any]:
    return {name: old[name] for name in new if name in old and old[name] != new[name]}


def _check_classes(before: Sequence[str], after: Sequence[str], used: InUse) -> None:
    for name in before:
        if name in used.classes and name not in after:
            raise MedsslError(
                f"The class '{name}' has answers, or is an outcome or a practice case's reference, so it cannot be "
                "removed or renamed."
            )
    spellings = {folded(name): name for name in used.classes - set(before)}
    for name in after:
        if name not in before and spellings.get(folded(name), name) != name:
            raise MedsslError(f"Some cases have the outcome '{spellings[folded(name)]}', so spell the class that way.")
    # A run's model and stated rates know each class by its place in the list.
    if used.has_runs and before != after:
        raise MedsslError("A model has been trained on these classes, so they cannot be changed, added to or moved.")


def _check_questions(
    connection: Connection, after: Sequence[Question], before: Sequence[Question], used: InUse
) -> None:
    """Compare each changed question with how it was last asked, even if it has been off the form since."""
    answered = {folded(name) for name in used.answers}
    asked = {
        folded(values["name"]): Question(**values)
        for version in reversed(study_log.versions(connection))
        for values in version.settings["questions"]
        if values["name"] in used.answers
    }
    for question in after:
        if question in before or folded(question.name) not in answered:
            continue
        if (old := asked.get(folded(question.name))) and (fault := _fault(old, question, used.answers[old.name])):
            raise MedsslError(f"The question '{old.name}' has answers, so {fault}. Add one with another name instead.")


def _fault(old: Question, new: Question, answers: set[str | float]) -> str | None:
    """Say how the answers to a question would be misread after a change of it."""
    if new.name != old.name:
        return "its name must keep that spelling"
    if new.kind != old.kind:
        return f"its kind must stay '{old.kind}'"
    if new.unit != old.unit:
        return "its unit cannot change"
    if gone := [option for option in old.options if option in answers and option not in new.options]:
        return f"it must keep the option '{gone[0]}', which a reader chose"
    return None
