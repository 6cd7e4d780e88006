import pytest

from medssl.store import erasure, outcomes
from medssl.store.database.transactions import DatabaseError
from medssl.store.outcomes import Outcome
from medssl.store.schema import outcomes as table

BENIGN = Outcome("benign")
MALIGNANT = Outcome("malignant", "histology")


def add(project, new):
    with project.database.writing() as connection:
        outcomes.add(connection, "ann", new)


def test_an_imports_number_is_a_snapshot_even_after_the_newest_rows_are_erased(unread):
    add(unread, {1: BENIGN, 2: BENIGN})
    add(unread, {1: MALIGNANT, 2: None})
    add(unread, {3: BENIGN})
    with unread.database.writing() as connection:
        erasure.remove_case(connection, 3)
    add(unread, {4: BENIGN})
    with unread.database.reading() as connection:
        found = [outcomes.current(connection, last) for last in (0, 1, 2, 3, None)]
        assert found == [{}, {1: BENIGN, 2: BENIGN}, {1: MALIGNANT}, {1: MALIGNANT}, {1: MALIGNANT, 4: BENIGN}]
        assert outcomes.history(connection, 3) == []
        assert (outcomes.last_number(connection), outcomes.count_changes_after(connection, 1)) == (4, 3)


def test_the_database_refuses_to_change_the_outcome_of_a_case_in_use(unread):
    add(unread, {1: BENIGN})
    for change in (table.update().values(outcome="malignant"), table.delete()):
        with pytest.raises(DatabaseError, match="append-only"), unread.database.writing() as connection:
            connection.execute(change)


def test_the_classes_are_benign_and_malignant_unless_others_occur(unread):
    assert unread.database.read(outcomes.classes, unread.classes) == ()
    add(unread, {1: MALIGNANT})
    add(unread, {2: Outcome("indeterminate")})
    assert unread.database.read(outcomes.classes, ("1", "2"), 1) == ("benign", "malignant")
    assert unread.database.read(outcomes.classes, unread.classes) == ("indeterminate", "malignant")
