"""Finding the stored case that a table's row names."""

from collections import defaultdict
from functools import cached_property

from medssl.store import cases
from medssl.store.database.transactions import Connection
from medssl.store.project import Project
from medssl.tables import KEY, Row
from medssl.workflows.cases.recognising import name_alias


class CaseNames:
    """This finds a case by its id, or by the name that it had in its source."""

    def __init__(self, project: Project, connection: Connection) -> None:
        self._project = project
        self._connection = connection
        self._by_id = cases.identities(connection)

    def case_of(self, row: Row) -> cases.Identity:
        """Return the row's case, or refuse the row."""
        name = row.text(KEY)
        matches = [name] if name in self._by_id else self._by_alias[name_alias(self._project, name)]
        if not matches:
            raise row.error("the project has no case with this case_id. Import the cases first")
        if len(matches) > 1:
            raise row.error(f"{len(matches)} cases came from files of this name. Give the file's path, or its id")
        return self._by_id[matches[0]]

    @cached_property
    def _by_alias(self) -> dict[str, list[str]]:
        known_as = defaultdict(list)
        for case_id, aliases in cases.by_case_id(self._connection, "aliases").items():
            for alias in aliases or ():
                known_as[alias].append(case_id)
        return known_as
