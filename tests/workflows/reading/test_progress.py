"""How much each reader has done, and how much is left."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from medssl import MedsslError
from medssl.store import cases, log, queue, schema
from medssl.store.accounts import users
from medssl.store.reading import repeats, serving
from medssl.workflows.admin import withdrawal
from medssl.workflows.reading import progress, reading
from medssl.workflows.reading.empty_queue import why_empty
from support.commands import medssl
from support.importing import acting
from support.queues import ANN, BOB, CY, in_order, make_practice, read, study
from support.reading import submit, undo


def test_progress_counts_each_readers_work_and_is_for_them_or_a_researcher(empty):
    project = study(empty, 21, readers_per_case="all")
    make_practice(project, 21)
    with project.database.writing() as connection:
        users.add(connection, "bob", "reader")
    turn = reading.begin(project, ANN)
    for label, seconds in [("benign", 900), (None, 1), *(("benign", each) for each in (10, 20, 30, 40, 5000))]:
        turn = submit(project, ANN, turn, label, seconds=seconds)
    assert (turn.tally.n_own, turn.tally.n_own_total) == (5, 20)

    hers, his = progress.team_progress(project)
    assert (hers.n_read, hers.n_skipped, hers.n_left, hers.n_practised) == (5, 1, 14, 1)
    assert (hers.median_seconds, hers.time_left) == (30, "7 min")
    assert (his.reader, his.n_left, his.n_practised, his.time_left, his.last_active) == ("bob", 20, 0, None, None)
    as_reader = replace(project, actor=replace(project.actor, name="ann", role="reader"))
    assert progress.own_progress(as_reader, "ann") == hers
    with pytest.raises(MedsslError, match="needs the role 'researcher'"):
        progress.own_progress(as_reader, "bob")


def worked_out_case_by_case(project, reader):
    """Return each case's availability, and the figures of `progress` that follow from these and the whole log."""
    with project.database.reading() as connection:
        found = serving.availability(connection, serving.CaseRequest(reader, project.settings))
        cutoff = repeats.cutoff(connection, project.settings.repeat_read)
        drawn = {row.case for row in connection.execute(schema.queue.select()) if row.second_read_draw >= cutoff}
        to_repeat = repeats.pending(connection, reader, cutoff=cutoff)
        events = log.everything(connection)
    undone = {event.undoes for event in events}
    own = [event for event in events if event.reader == reader and event.id not in undone and event.case in found]
    skipped = {event.case for event in own if event.action == "skipped" and event.route in ("queue", "second-read")}
    to_read = {case for case, state in found.items() if state in ("free", "held")} - skipped
    counts = Counter(found.values())
    n_skipped_repeats = sum(to_repeat.values())
    n_new_repeats = len(to_repeat) - n_skipped_repeats
    return counts, {
        "n_read": counts["answered"] + len({event.case for event in own if event.action == "repeated"}),
        "n_skipped": sum(found[case] != "answered" for case in skipped) + n_skipped_repeats,
        "n_left": len(to_read) + len(to_read & drawn) + n_new_repeats,
        "n_new": counts["free"] + n_new_repeats,
        "n_to_ask_for": counts["skipped"] + n_skipped_repeats,
    }


@pytest.mark.parametrize("wanted", [1, 3, "all"])
@pytest.mark.simulations
def test_the_counted_figures_are_those_of_going_through_every_case(empty, wanted):
    project = study(empty, 16, readers_per_case=wanted, double_read=0.4, repeat_read=0.3)
    sessions = (ANN, BOB, CY, replace(CY, route="adjudication", tab="another"))
    rng = np.random.default_rng(0)
    turns = {}
    for step in range(120):
        session = sessions[rng.integers(len(sessions))]
        turn = turns.get(session)
        act = rng.choice(["answer", "skip", "undo", "doubt"], p=[0.6, 0.2, 0.1, 0.1])
        if step == 80:
            withdrawal.withdraw(project, project.database.read(cases.get, in_order(project)[0]).patient)
            turns.clear()
        elif act == "doubt":
            with project.database.writing() as connection:
                queue.ask_for_second_reads(connection, list(queue.read_once(connection))[:1], session.reader)
        elif act == "undo" and turn and turn.last and turn.last.case in in_order(project):
            turns[session] = undo(project, session, turn)
        elif turn and turn.showing:
            label = None if act == "skip" else str(rng.choice(["benign", "unreadable"]))
            turns[session] = submit(project, session, turn, label)
        else:
            turns[session] = reading.begin(project, replace(session, skips_after=progress.log_position(project)))
        if step % 4:
            continue
        for own in progress.team_progress(project):
            counts, figures = worked_out_case_by_case(project, own.reader)
            told = why_empty(acting(project, own.reader))
            assert (own.n_read, own.n_skipped, own.n_left, told.n_new, told.n_skipped) == tuple(figures.values())
            kept_from_them = [counts[state] for state in ("answered", "complete", "not blind", "held")]
            assert [told.n_answered, told.n_complete, told.n_not_blind, told.n_held] == kept_from_them
            assert told.n_cases == counts.total()


def test_the_progress_command_prints_a_row_for_each_reader(empty):
    assert "Nobody has read a case" in medssl("progress", empty.folder).stdout
    read(study(empty, 9), ANN, 6)
    heading, row, *_ = medssl("progress", empty.folder).stdout.splitlines()
    assert heading.split()[:4] == ["Reader", "Read", "Skipped", "Left"]
    assert row.split()[:7] == ["ann", "6", "0", "3", "1.5", "1", "min"]
