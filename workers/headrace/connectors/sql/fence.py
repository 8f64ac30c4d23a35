"""Keeps a slot's former owner, which may only be frozen, from writing over the rows of the present one.

The test is part of each write's own statement, so a worker that freezes holds no lock.
"""

from contextlib import suppress
from typing import Final

import sqlalchemy as sa

from headrace.connectors.sql.database import Database, DatabaseRefusal
from headrace.errors import HeadraceError, Outage, RowError

_TABLE: Final = "headrace_owners"
_HINT: Final = (
    f"CREATE TABLE {_TABLE} (app varchar(255), slot integer, owner varchar(32) NOT NULL, PRIMARY KEY (app, slot)), "
    "and let the worker select, insert and update there"
)


class Fence:
    """One slot's row in the table of owners, and this process's claim to it."""

    def __init__(self, database: Database, schema: str | None, app: str, slot: int, owner: str) -> None:
        self._database, self._app, self._slot, self._owner = database, app, slot, owner
        self._owners = owners = sa.Table(
            _TABLE,
            sa.MetaData(),
            sa.Column("app", sa.String(255), primary_key=True),
            sa.Column("slot", sa.Integer, primary_key=True, autoincrement=False),
            sa.Column("owner", sa.String(32), nullable=False),
            schema=schema,
        )
        self._is_slot = sa.and_(owners.c.app == app, owners.c.slot == slot)
        # The shared lock makes the next owner's claim wait for a write that is under way.
        own_row = sa.select(owners.c.slot).where(self._is_slot, owners.c.owner == self._owner)
        self.is_held = own_row.with_for_update(read=True).exists()

    def claim(self) -> None:
        """Once this returns, no earlier claim lets a write through."""
        try:
            self._create_table()
            with suppress(RowError), self._database.connection() as connection:
                if not connection.scalar(sa.select(sa.exists().where(self._is_slot))):
                    connection.execute(self._owners.insert().values(app=self._app, slot=self._slot, owner=""))
            with self._database.connection() as connection:
                connection.execute(self._owners.update().where(self._is_slot).values(owner=self._owner))
        except DatabaseRefusal as refusal:
            raise DatabaseRefusal(f"can't record the slot's owner: {refusal.message}", _HINT) from None

    def check(self) -> None:
        """For a write that changed no row."""
        with self._database.connection() as connection:
            if not connection.scalar(sa.select(self.is_held)):
                raise Outage(
                    f"another worker has claimed slot {self._slot} of `{self._app}` in {self._database.address}",
                    "if this goes on, two apps of that name write there: give one another --name",
                )

    def _create_table(self) -> None:
        try:
            with self._database.connection() as connection:
                self._owners.create(connection, checkfirst=True)
        except HeadraceError:
            # Workers that start together race to create it.
            with self._database.connection() as connection:
                if not sa.inspect(connection).has_table(_TABLE, self._owners.schema):
                    raise
