"""What each outcome of a table amounts to, given those that the project has and has had."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from medssl.store import outcomes
from medssl.store.database.transactions import Connection
from medssl.store.outcomes import Outcome
from medssl.tables import TableError
from medssl.wording import first_few
from medssl.workflows.importing.outcomes.table import GivenOutcome
from medssl.workflows.sources.source import RowNote


@dataclass
class OutcomePlan:
    """A plan holds the rows to log, by their cases' numbers, and counts the given outcomes by what they do.

    Attributes:
        n_corrected: They replace another diagnosis. `n_amended` change only its source or its date.
        n_outdated: They are passed over, because the project has had them or has a later one.
        totals: How many cases have each outcome once the rows are logged.
    """

    rows: dict[int, Outcome | None] = field(default_factory=dict)
    remarks: list[RowNote] = field(default_factory=list)
    n_added: int = 0
    n_corrected: int = 0
    n_amended: int = 0
    n_retracted: int = 0
    n_present: int = 0
    n_outdated: int = 0
    totals: Counter[str] = field(default_factory=Counter)


def plan_outcomes(
    connection: Connection, given: Sequence[GivenOutcome], classes: Sequence[str], *, overrule: bool = False
) -> OutcomePlan:
    """Sort the outcomes, or refuse those that would mix two sets of classes. With `overrule`, none is outdated."""
    histories: dict[int, list[Outcome | None]] = defaultdict(list)
    for row in outcomes.history(connection):
        histories[row.case].append(Outcome(row.outcome, row.source, row.date) if row.outcome else None)
    plan = OutcomePlan(totals=Counter(outcomes.counts(connection)))
    for each in given:
        *earlier, stored = histories.get(each.case) or [None]
        if _says_no_more(each.outcome, stored):
            plan.n_present += 1
        elif not overrule and (cause := _why_outdated(each.outcome, stored, earlier)):
            plan.n_outdated += 1
            plan.remarks.append(RowNote(each.line, f"not applied, since {cause}"))
        else:
            _change(plan, each, stored)
    plan.totals = +plan.totals
    _refuse_mixture(list(plan.totals), classes)
    return plan


def _change(plan: OutcomePlan, given: GivenOutcome, stored: Outcome | None) -> None:
    new = given.outcome
    if not stored:
        plan.n_added += 1
    elif not new:
        plan.n_retracted += 1
        plan.remarks.append(RowNote(given.line, f"takes back the outcome {stored.outcome!r}"))
    elif new.outcome != stored.outcome:
        plan.n_corrected += 1
        plan.remarks.append(RowNote(given.line, f"corrects the outcome from {stored.outcome!r} to {new.outcome!r}"))
    else:
        plan.n_amended += 1
        new = Outcome(new.outcome, new.source or stored.source, new.date or stored.date)
    plan.rows[given.case] = new
    if stored:
        plan.totals[stored.outcome] -= 1
    if new:
        plan.totals[new.outcome] += 1


def _says_no_more(given: Outcome | None, stored: Outcome | None) -> bool:
    """An empty cell removes no source and no date."""
    if not (given and stored):
        return given is stored
    is_same = given.outcome == stored.outcome
    return is_same and given.source in (None, stored.source) and given.date in (None, stored.date)


def _why_outdated(given: Outcome | None, stored: Outcome | None, earlier: Sequence[Outcome | None]) -> str | None:
    """An old table, or an old export, must not undo what has been learnt since."""
    if any(_says_no_more(given, each) for each in earlier):
        return f"the project had this before, and it was {'changed' if stored else 'taken back'}"
    if given and stored and given.outcome != stored.outcome and given.date and stored.date and given.date < stored.date:
        return f"the project has the outcome {stored.outcome!r} from a later date"
    return None


def _refuse_mixture(names: Sequence[str], classes: Sequence[str]) -> None:
    pair = outcomes.benign_and_malignant(classes)
    own = [name for name in names if name not in pair]
    general = [name for name in names if name not in classes]
    if own and general:
        raise TableError(
            f"The project's outcomes would mix its own classes ({first_few(own)}) with {' and '.join(general)}. "
            f"They must all be its classes, or all be {' or '.join(pair)}.",
            remedy="outcomes",
        )
