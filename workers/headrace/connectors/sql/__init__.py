"""Tables in a SQL database. SQLAlchemy is imported only once a topology opens one."""

from collections.abc import Callable
from dataclasses import replace
from time import monotonic
from typing import TYPE_CHECKING
from uuid import uuid4

from headrace.connectors.sql.options import read_options
from headrace.connectors.sql.replay import check_replayable
from headrace.operators.tables.external import ExternalTable
from headrace.plan.model import Partition, Query, Table, Topology
from headrace.plan.views.outputs import database_table

if TYPE_CHECKING:
    from headrace.connectors.sql.database import Database
    from headrace.connectors.sql.fence import Fence
    from headrace.connectors.sql.table import SqlTable


def check_external_tables(topology: Topology) -> None:
    """Raise `ProgramError` for an option that is wrong. It connects to nothing."""
    for table in topology.tables.values():
        if table.external is not None:
            read_options(table)


class SqlTables:
    """One process's external tables, for one thread. `open` is `Host.external`; it connects at the first use."""

    def __init__(self, topology: Topology, clock_seconds: Callable[[], float] = monotonic) -> None:
        self._topology = topology
        self._clock_seconds = clock_seconds
        self._databases: dict[tuple[str, str | None, str | None], Database] = {}
        self._tables: dict[str, SqlTable] = {}
        # By slot, and then by table.
        self._fences: dict[int | None, dict[str, Fence]] = {}

    def open(self, table: Table, slot: int | None = None) -> ExternalTable:
        """A slot's writes are made only while its latest `claim` holds."""
        fence = self._fences.get(slot, {}).get(table.name)
        return self._open(table).behind(fence) if fence else self._open(table)

    def open_to_read(self, table: Table, first_rows: int | None) -> ExternalTable:
        """For an on-demand statement, which never creates the table. A search gives at most `first_rows`."""
        from headrace.connectors.sql.table import SqlTable

        opened = self._open(table)
        options = replace(opened.options, first_rows=first_rows)
        return SqlTable(table, options, opened.database, is_written=False, clock=self._clock_seconds)

    def open_unchanged(self, table: Table) -> tuple[ExternalTable | None, tuple[int, ...]]:
        """For a preview: the table to read, and its key. None for a view's, and for one that a worker would create."""
        from headrace.connectors.sql.schema import has_table
        from headrace.connectors.sql.table import SqlTable

        if table.name in map(database_table, self._topology.views):
            return None, ()
        shared = self._open(table)
        if self._writers(table) and not has_table(shared.options, shared.database):
            return None, table.unique[0] if table.unique else ()
        opened = SqlTable(table, shared.options, shared.database, is_written=False, clock=self._clock_seconds)
        self._tables[table.name] = opened
        return opened, opened.connect().key

    def claim(self, app: str, slot: int) -> bool:
        """Shut the slot's earlier owners out of the tables that are written. Returns whether there is such a table."""
        written = [one for one in self._topology.tables.values() if one.external is not None and self._writers(one)]
        if not written:
            return False
        from headrace.connectors.sql.fence import Fence

        owner = uuid4().hex
        self._fences[slot] = {}
        for table in written:
            opened = self._open(table)
            self._fences[slot][table.name] = fence = Fence(opened.database, opened.options.schema, app, slot, owner)
            fence.claim()
        return True

    def check(self) -> None:
        """Connect now, so that a wrong address, table or column is reported before any event is read."""
        for table in self._topology.tables.values():
            if table.external is not None:
                self._open(table).connect()

    def check_writes(self) -> None:
        """For a worker, which makes its uncommitted writes again after a crash."""
        for table in self._topology.tables.values():
            if table.external is not None and not (opened := self._open(table)).options.at_least_once:
                for query in self._writers(table):
                    check_replayable(self._topology, query, has_key=bool(opened.connect().key))

    def flush(self) -> None:
        """Forget what was fetched ahead for a batch. Call it after each batch, or at least at each commit.

        Writes need no flush: each is committed before it returns.
        """
        for table in self._tables.values():
            table.end_batch()

    def close(self) -> None:
        for database in self._databases.values():
            database.close()

    def _open(self, table: Table) -> "SqlTable":
        from headrace.connectors.sql.database import Database
        from headrace.connectors.sql.table import SqlTable

        if table.name not in self._tables:
            options = read_options(table)
            login = options.url, options.username, options.password
            if login not in self._databases:
                self._databases[login] = Database(table, options)
            view = next((one for name, one in self._topology.views.items() if database_table(name) == table.name), None)
            self._tables[table.name] = SqlTable(
                table, options, self._databases[login], bool(view or self._writers(table)), self._clock_seconds, view
            )
        return self._tables[table.name]

    def _writers(self, table: Table) -> list[Query]:
        return [
            query
            for node in self._topology.nodes
            for query in (node.queries if isinstance(node, Partition) else (node,))
            if isinstance(query, Query) and query.action.target == table.name
        ]
