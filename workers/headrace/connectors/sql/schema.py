"""Finds a declared table in the database, or creates it."""

from collections.abc import Collection
from dataclasses import dataclass

import sqlalchemy as sa

from headrace.connectors.sql.columns import BoundColumn, new_column_type
from headrace.connectors.sql.database import Database, DatabaseRefusal
from headrace.connectors.sql.options import Options
from headrace.errors import HeadraceError, did_you_mean
from headrace.plan.model import Table


@dataclass(frozen=True)
class Schema:
    table: sa.Table
    # One for each field.
    columns: tuple[BoundColumn, ...]
    # The fields that identify a row: the declared primary key, else the database's. It may be empty.
    key: tuple[int, ...]
    # The table was not there before.
    is_new: bool = False


def find_schema(declared: Table, options: Options, database: Database, may_create: bool) -> Schema:
    name = _existing(options.table, _table_names(database, options))
    is_new = name is None
    if name is None:
        if not may_create:
            raise DatabaseRefusal(
                f"{database.address} has no table `{options.table}`",
                did_you_mean(options.table, _table_names(database, options))
                or "create it, or name another with table='...' and schema='...'",
            )
        name = _create(declared, options, database)
    with database.connection() as connection:
        table = sa.Table(name, sa.MetaData(), schema=options.schema, autoload_with=connection, resolve_fks=False)
    columns = tuple(
        BoundColumn(field, table.c[_column_name(field.name, table, database)], database.dialect)
        for field in declared.fields
    )
    positions = {bound.column.name: position for position, bound in enumerate(columns)}
    stored_key = [column.name for column in table.primary_key]
    if declared.unique:
        return Schema(table, columns, declared.unique[0], is_new)
    is_visible = all(name in positions for name in stored_key)
    return Schema(table, columns, tuple(positions[name] for name in stored_key) if is_visible else (), is_new)


def has_table(options: Options, database: Database) -> bool:
    return _existing(options.table, _table_names(database, options)) is not None


def _table_names(database: Database, options: Options) -> list[str]:
    if database.is_missing_file:
        return []
    with database.connection() as connection:
        inspector = sa.inspect(connection)
        names = inspector.get_table_names(options.schema) + inspector.get_view_names(options.schema)
        if database.dialect == "postgresql":
            names += inspector.get_materialized_view_names(options.schema)
        return names


def _existing(name: str, names: Collection[str]) -> str | None:
    """Databases fold the case of names that were not quoted, so `userID` is usually stored as `userid`."""
    alike = [name] if name in names else [other for other in names if other.lower() == name.lower()]
    return alike[0] if len(alike) == 1 else None


def _column_name(field: str, table: sa.Table, database: Database) -> str:
    names = table.c.keys()
    if found := _existing(field, names):
        return found
    raise DatabaseRefusal(
        f"table `{table.name}` in {database.address} has no column `{field}`",
        did_you_mean(field, names) or f"its columns are {', '.join(names)}",
    )


def _create(declared: Table, options: Options, database: Database) -> str:
    columns = [sa.Column(field.name, new_column_type(field.type), autoincrement=False) for field in declared.fields]
    table = sa.Table(options.table, sa.MetaData(), *columns, schema=options.schema)
    for number, positions in enumerate(declared.unique):
        constraint = sa.UniqueConstraint if number else sa.PrimaryKeyConstraint
        table.append_constraint(constraint(*(columns[position] for position in positions)))
    for number, positions in enumerate(declared.indexes):
        sa.Index(f"{options.table[:50]}_index_{number}", *(columns[position] for position in positions))
    try:
        with database.connection() as connection:
            table.create(connection)
    except HeadraceError:
        # Workers that start together race to create it.
        if options.table not in _table_names(database, options):
            raise
    return options.table
