"""Copying a whole project's rows into another database, of either kind."""

from collections.abc import Collection

import sqlalchemy as sa

from medssl.errors import MedsslError
from medssl.store.database.transactions import migrate
from medssl.store.schema import IS_PUBLISHED, all_events, metadata, unpublished

ROWS_AT_ONCE = 5000


def build_tables(target: sa.Connection) -> None:
    """Build the tables in a database that has none of them."""
    present = set(sa.inspect(target).get_table_names())
    if present & {"alembic_version", *metadata.tables}:
        raise MedsslError("That database is already in use. Give each project a new, empty database.")
    # Any other encoding would refuse some reader's name, or hand it back as bytes.
    if target.dialect.name == "postgresql" and target.scalar(sa.text("SHOW server_encoding")) != "UTF8":
        raise MedsslError("That database's encoding is not UTF8. Create it with `createdb --encoding UTF8`.")
    migrate(target)


def copy_rows(source: sa.Connection, target: sa.Connection, *, leave_out: Collection[str] = ()) -> None:
    """Build the tables in `target` and fill them, keeping every id. What an import has not published is left out."""
    build_tables(target)
    copy = _copy_as_stored if source.dialect.name == target.dialect.name == "sqlite" else _copy_table
    for table in metadata.sorted_tables:
        if table.name not in leave_out and table is not unpublished:
            copy(source, target, table)


def _rows_to_copy(table: sa.Table) -> sa.Select:
    query = table.select().order_by(*table.primary_key).execution_options(yield_per=ROWS_AT_ONCE)
    return query.where(IS_PUBLISHED) if table is all_events else query


def _copy_as_stored(source: sa.Connection, target: sa.Connection, table: sa.Table) -> None:
    """Copy between two SQLite databases, which need no document or time to be parsed and written again."""
    untyped = [sa.type_coerce(column, sa.types.NULLTYPE) for column in table.c]
    insert = str(table.insert().compile(target))
    for rows in source.execute(_rows_to_copy(table).with_only_columns(*untyped)).partitions():
        target.exec_driver_sql(insert, list(map(tuple, rows)))


def _copy_table(source: sa.Connection, target: sa.Connection, table: sa.Table) -> None:
    # Python reads both SQL's NULL and JSON's null as None, so which one it was is asked separately.
    documents = [column for column in table.c if isinstance(column.type, sa.JSON)]
    query = _rows_to_copy(table).add_columns(*(column.is_(None) for column in documents))
    names = table.c.keys()
    for rows in source.execute(query).partitions():
        values = [
            dict(zip(names, row, strict=False))
            | {column.key: sa.null() for column, is_null in zip(documents, row[len(names) :], strict=True) if is_null}
            for row in rows
        ]
        target.execute(table.insert(), values)
    if target.dialect.name == "postgresql" and (serial := table.autoincrement_column) is not None:
        sequence = sa.func.pg_get_serial_sequence(table.name, serial.name)
        target.execute(sa.select(sa.func.setval(sequence, sa.func.max(serial))))
