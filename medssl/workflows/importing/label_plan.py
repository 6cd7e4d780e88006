"""What each imported label amounts to, given what the reading log already holds."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import groupby, pairwise

from medssl.store import log
from medssl.store.consensus import ANSWERS, Consensus, consensus_label
from medssl.store.database.transactions import Connection
from medssl.store.log import histories
from medssl.store.study import scales

# In the log, the reader of every label that came with no name.
UNNAMED_READER = "imported"


@dataclass(frozen=True)
class GivenLabel:
    """This label from a table is its reader's answer or, if it names none, is meant as the case's label.

    Attributes:
        case: The case's number.
        misread_as: The reader's name as the log has it, if an earlier import read it in the wrong encoding.
    """

    case: int
    label: str
    reader: str | None = None
    line: int | None = None
    misread_as: str | None = None


@dataclass(frozen=True)
class LabelPlan:
    """A plan sorts the given labels by what they would do.

    Attributes:
        added: A reader's first answer to a case, or the first label of a case.
        revised: They replace the same reader's earlier answer.
        rulings: They name no reader, and differ from the label that readers gave the case.
        renamed: The log has them under a misread name, and `retracted` are the events that it has there.
        present: The project has them already.
        outdated: The project had them once, and people have changed or undone them since.
    """

    added: list[GivenLabel] = field(default_factory=list)
    revised: list[GivenLabel] = field(default_factory=list)
    rulings: list[GivenLabel] = field(default_factory=list)
    renamed: list[GivenLabel] = field(default_factory=list)
    retracted: list[log.LoggedEvent] = field(default_factory=list)
    present: list[GivenLabel] = field(default_factory=list)
    outdated: list[GivenLabel] = field(default_factory=list)

    @property
    def answers(self) -> list[GivenLabel]:
        """Return those that are logged as answers, in the table's order, which breaks ties among unordered classes."""
        return sorted([*self.added, *self.revised, *self.renamed], key=lambda given: given.line or 0)


def plan_labels(
    connection: Connection, labels: Sequence[GivenLabel], consensus_of: dict[int, Consensus], *, overrule: bool = False
) -> LabelPlan:
    """Sort the labels. With `overrule`, none counts as outdated."""
    plan = LabelPlan()
    history_of = histories(connection, {given.case for given in labels} & consensus_of.keys())
    past_scales = scales.history(connection)
    for given in labels:
        history = history_of.get(given.case, [])
        consensus = consensus_of.get(given.case, Consensus({}, None, "unread"))
        stored = consensus.answers.get(given.reader) if given.reader else consensus.label
        is_misread = given.misread_as in consensus.answers
        if is_misread:
            plan.retracted.extend(event for event in _live(history) if event.reader == given.misread_as)
        if stored == given.label:
            plan.present.append(given)
        elif not overrule and _is_outdated(given, history, past_scales):
            plan.outdated.append(given)
        elif stored is None:
            (plan.renamed if is_misread else plan.added).append(given)
        elif given.reader or _only_imported(history):
            plan.revised.append(given)
        else:
            plan.rulings.append(given)
    return plan


def log_plan(connection: Connection, plan: LabelPlan) -> None:
    """Write the plan's answers, rulings and retractions to the log."""
    batch = uuid.uuid4().hex
    events = [
        log.Event(
            operation=f"{batch}-retraction-{count}",
            case=event.case,
            action="retracted",
            reader=event.reader,
            route="import",
            undoes=event.id,
        )
        for count, event in enumerate(plan.retracted)
    ]
    acts = [(given, log.action_for(given.label)) for given in plan.answers]
    acts += [(given, "adjudicated") for given in plan.rulings]
    events += [
        log.Event(
            operation=f"{batch}-{count}",
            case=given.case,
            action=action,
            reader=given.reader or UNNAMED_READER,
            route="import",
            label=given.label,
        )
        for count, (given, action) in enumerate(acts)
    ]
    log.append(connection, events)


def _live(history: Sequence[log.LoggedEvent]) -> list[log.LoggedEvent]:
    """Return the answers and rulings that have not been retracted."""
    undone = {event.undoes for event in history}
    return [event for event in history if event.id not in undone and event.action in (*ANSWERS, "adjudicated")]


def _only_imported(history: Sequence[log.LoggedEvent]) -> bool:
    """Return whether the case's label rests on nothing but earlier tables that named no reader."""
    return all(event.reader == UNNAMED_READER and event.action in ANSWERS for event in _live(history))


def _is_outdated(given: GivenLabel, history: Sequence[log.LoggedEvent], past_scales: Sequence[scales.Scale]) -> bool:
    """An old table, or an old export, must not undo what people have done since. It may undo a table of its kind."""
    if given.reader:
        theirs = [event for event in history if event.reader == given.reader and event.action in ANSWERS]
        routes = [event.route for event in _live(history) if event in theirs]
        return routes[-1:] != ["import"] and any(event.label == given.label for event in theirs)
    earlier = {event.label for event in history if event.reader == UNNAMED_READER}
    so_far: list[log.LoggedEvent] = []
    label = None
    changed_by_table = False
    # Events that were written together took effect together.
    for _, together in groupby(history, key=lambda event: event.at):
        so_far += together
        # A change of the rule is the work of people too, and an export may be from before it.
        earlier.update(
            consensus_label(so_far, scale.classes).label
            for scale, following in pairwise(past_scales)
            if so_far[-1].id <= following.after_event
        )
        if (new_label := consensus_label(so_far, past_scales[-1].classes).label) != label:
            label = new_label
            changed_by_table = so_far[-1].reader == UNNAMED_READER
            earlier.add(label)
    return given.label in earlier and not changed_by_table
