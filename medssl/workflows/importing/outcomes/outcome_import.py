"""Importing a table of outcomes. Every row is good and is applied, or none is. No read or label is touched."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from medssl.store import outcomes
from medssl.store.accounts import audit_log
from medssl.store.bulk.staging import persist, staged
from medssl.store.database.transactions import Connection
from medssl.store.project import Project
from medssl.tables import Layout
from medssl.wording import counted
from medssl.workflows.importing.outcomes.plan import OutcomePlan, plan_outcomes
from medssl.workflows.importing.outcomes.table import MatchedOutcomes, OutcomeTable
from medssl.workflows.importing.summary import Imported


@dataclass(frozen=True, kw_only=True)
class ImportedOutcomes(Imported):
    """This says what an import of outcomes did, or in a preview what it will do. `n_added` counts its changes."""

    plan: OutcomePlan
    matched: MatchedOutcomes
    choices: tuple[str, ...]
    is_preview: bool

    def _sentences(self) -> list[str]:
        plan = self.plan
        rows = self.matched
        passed = "Will pass over" if self.is_preview else "Passed over"
        counts = [
            (plan.n_amended, "Will change" if self.is_preview else "Changed", "outcome", "in source or date alone."),
            (
                plan.n_retracted,
                "Will take back" if self.is_preview else "Took back",
                "outcome",
                "that the table retracts.",
            ),
            (plan.n_present, passed, "row", "that the project already agrees with."),
            (plan.n_outdated, passed, "row", "that the project has changed since. The table may be out of date."),
            (rows.n_repeated, passed, "further row", "of cases that have several."),
            (rows.n_withdrawn, passed, "row", "of withdrawn or removed cases."),
            (rows.n_practice, passed, "row", "of practice cases, which are not in the study."),
            (rows.n_not_known, passed, "row", f"with no outcome. To take an outcome back, write {outcomes.RETRACTED}."),
        ]
        totals = ", ".join(f"{name}: {plan.totals[name]:,}" for name in self.choices if plan.totals[name])
        has = "will have" if self.is_preview else "now has"
        return [
            f"{'Will import' if self.is_preview else 'Imported'} "
            + counted(plan.n_added + plan.n_corrected, "outcome")
            + (f": {plan.n_added:,} new and {plan.n_corrected:,} corrected." if plan.n_corrected else "."),
            *(f"{verb} {counted(count, noun)} {rest}" for count, verb, noun, rest in counts if count),
            totals and f"The project {has} {counted(plan.totals.total(), 'outcome')} ({totals}).",
            f"Columns not used: {', '.join(self.unused)}. Those read are case_id, outcome, source and date."
            if self.unused
            else "",
        ]


def import_outcomes(
    project: Project, path: Path, layout: Layout | None = None, *, overrule: bool = False
) -> ImportedOutcomes:
    """Log a table's outcomes, and pass over the rows that have none.

    Args:
        layout: Its `labels` map the table's diagnoses to outcomes.
        overrule: Also apply the outcomes that the project once had, or that are dated before the one that it has.
    """
    project.require("researcher")
    source = OutcomeTable(project, path, layout or Layout())
    return persist(partial(_apply, project, source, overrule=overrule))


def _apply(project: Project, source: OutcomeTable, *, overrule: bool) -> ImportedOutcomes:
    with staged(project) as stage:
        stage.rely_on(outcomes.last_number)
        with project.database.reading() as connection:
            done = _planned(project, connection, source, overrule=overrule, is_preview=False)
        plan = done.plan
        outcomes.stage_import(stage, project.actor.name, plan.rows)
        with stage.publishing() as connection:
            project.check_classes_remain()
            if plan.rows:
                n_changed = plan.n_corrected + plan.n_amended
                detail = f"{plan.n_added:,} new, {n_changed:,} corrected, {plan.n_retracted:,} taken back"
                audit_log.record(connection, project.actor, "imported outcomes", detail)
    return done


def preview_import(project: Project, path: Path, layout: Layout) -> ImportedOutcomes:
    """Check a table as an import would, and store nothing."""
    project.require("researcher")
    source = OutcomeTable(project, path, layout)
    with project.database.reading() as connection:
        return _planned(project, connection, source, overrule=False, is_preview=True)


def _planned(
    project: Project, connection: Connection, source: OutcomeTable, *, overrule: bool, is_preview: bool
) -> ImportedOutcomes:
    matched = source.matched(connection)
    plan = plan_outcomes(connection, matched.given, project.classes, overrule=overrule)
    return ImportedOutcomes(
        plan=plan,
        matched=matched,
        choices=outcomes.choices(project.classes),
        is_preview=is_preview,
        n_added=len(plan.rows),
        n_present=plan.n_present,
        remarks=sorted([*matched.remarks, *plan.remarks], key=lambda note: note.line or 0),
        unused=source.unused,
        notes=source.table.notes,
        is_encoding_guessed=source.table.is_encoding_guessed,
    )
