"""What SQLite and PostgreSQL each do in their own way, when many rows are concerned."""

from collections.abc import Iterable, Sequence
from typing import Any

import sqlalchemy as sa
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.functions import FunctionElement

# Its values are as the driver takes them, so JSON, dates and times are text.
PlainRow = Sequence[str | float | None]


def insert_rows(connection: sa.Connection, table: sa.Table, columns: Sequence[str], rows: Iterable[PlainRow]) -> int:
    """Hand rows straight to the driver, which is several times as fast as SQLAlchemy, and return how many."""
    quoted = ", ".join(f'"{name}"' for name in columns)
    target = f"{table.name} ({quoted})"
    cursor: Any = connection.connection.cursor()
    driver_error = connection.dialect.loaded_dbapi.Error
    try:
        if connection.dialect.name == "postgresql":
            with cursor.copy(f"COPY {target} FROM STDIN") as copy:
                for row in rows:
                    copy.write_row(row)
        else:
            cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join('?' * len(columns))})", rows)
    except driver_error as error:
        raise sa.exc.DBAPIError.instance(None, None, error, driver_error) from None
    return int(cursor.rowcount)


def listed(numbers: Iterable[int]) -> str:
    """Return numbers as the one value that `IsAmong` takes."""
    return ",".join(map(str, numbers))


class IsAmong(FunctionElement[Any]):
    """The condition that a column is among some `listed` numbers. Unlike IN, it takes any number of them.

    It has no type, or SQLite would be given it as a comparison with 1, and use no index.
    """

    inherit_cache = True


@compiles(IsAmong)
def _is_among(element: IsAmong, compiler: Any, **options: Any) -> str:
    column, numbers = (compiler.process(each, **options) for each in element.clauses)
    if compiler.dialect.name == "postgresql":
        return f"{column} = ANY(string_to_array({numbers}, ',')::integer[])"
    return f"{column} IN (SELECT value FROM json_each('[' || {numbers} || ']'))"


class OnSqlite(FunctionElement[Any]):
    """A condition that nearly every row meets, and that only SQLite needs to test."""

    inherit_cache = True


@compiles(OnSqlite)
def _on_sqlite(element: OnSqlite, compiler: Any, **options: Any) -> str:
    if compiler.dialect.name == "postgresql":
        return "true"
    # So the planner chooses its indexes as it would without the condition.
    return f"likelihood({compiler.process(element.clauses, **options)}, 1.0)"
