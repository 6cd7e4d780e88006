"""Guessing a reader's next case, so that its voxels can be fetched ahead."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import pytest

from medssl import MedsslError
from medssl.store import schema
from medssl.workflows.reading import guessing, reading
from medssl.workflows.reading.reading import ReaderSession
from support.importing import acting
from support.queues import ANN, BOB, in_order, make_practice, study
from support.reading import submit


def every_row(project):
    with project.database.reading() as connection:
        return {name: connection.execute(table.select()).all() for name, table in schema.metadata.tables.items()}


def test_a_lone_readers_next_case_is_guessed_through_practice_and_repeats(empty):
    project = study(empty, 42, repeat_read=0.3)
    make_practice(project, 1, 2)
    turn = reading.begin(project, ANN)
    routes = []
    while turn.showing:
        routes.append(turn.showing.route)
        guesses = guessing.likely_next(project, ANN, turn.showing)
        answered = turn.showing.case.id
        turn = submit(project, ANN, turn, "benign")
        # The very last case can be its own repeat, whose voxels the tab has already.
        assert not turn.showing or turn.showing.case.id in (*guesses[:1], answered)
    assert Counter(routes) == {"practice": 2, "queue": 40, "repeat": 12}
    assert ("repeat", "queue") in pairwise(routes)


def test_a_guess_writes_nothing_holds_no_case_and_allows_for_other_readers(empty):
    project = study(empty, 9)
    order = in_order(project)
    turn = reading.begin(project, ANN)
    before = every_row(project)
    assert guessing.likely_next(project, ANN, turn.showing) == [order[1]]
    guessing.crop_ahead(project, order[1])
    assert every_row(project) == before

    assert reading.begin(project, BOB).showing.case.id == order[1]
    assert guessing.likely_next(project, ANN, turn.showing) == order[2:4]
    for name in ("cy", "dee", "eve"):
        reading.begin(project, ReaderSession(name, f"{name}'s tab"))
    assert guessing.likely_next(project, ANN, turn.showing) == []
    assert guessing.likely_next(project, replace(ANN, route="browse"), turn.showing) == []
    with pytest.raises(MedsslError, match="needs the role"):
        guessing.likely_next(acting(project, "ann", "reader"), replace(ANN, route="adjudication"), turn.showing)
