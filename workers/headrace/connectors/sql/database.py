"""The connection to one database, and whose fault each of its errors is."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

import sqlalchemy as sa
from sqlalchemy import exc

from headrace.connectors.sql.options import Options, invalid_url
from headrace.errors import HeadraceError, Interruption, Outage, ProgramError, RowError
from headrace.plan.model import Table

# Without these, a dead network would block a worker for many minutes. The URL's own settings win.
_POSTGRES_DEFAULTS: Final = {
    "connect_timeout": "5",
    "tcp_user_timeout": "15000",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "application_name": "headrace",
}
# SQLSTATE classes that blame the row, though drivers file them elsewhere: a value past a limit, a trigger's RAISE.
_ROW_STATES: Final = ("54", "P0")
_CANCELLED_STATE: Final = "57014"
_MOST_CANCELLATIONS: Final = 5
_PASSING_SQLITE_ERRORS: Final = ("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL", "SQLITE_IOERR")


class DatabaseRefusal(Interruption):
    """The database answers, but it or the topology must change before it is of use."""


class Database:
    def __init__(self, table: Table, options: Options) -> None:
        try:
            url = sa.make_url(options.url).set(username=options.username, password=options.password)
        except (exc.ArgumentError, ValueError):
            raise invalid_url(table) from None
        if "@" in (url.host or ""):
            # The rest of a password, which every message would show as the host.
            raise invalid_url(table)
        self.dialect = url.get_backend_name()
        if self.dialect == "postgresql" and "psycopg" in url.drivername:
            url = url.set(query=_POSTGRES_DEFAULTS | dict(url.query))
        self.address = sa.URL.create(self.dialect, host=url.host, port=url.port, database=url.database)
        try:
            self._engine = sa.create_engine(
                url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool, hide_parameters=True
            )
        except (ImportError, exc.NoSuchModuleError) as error:
            package = "'headrace[postgres]'" if self.dialect == "postgresql" else "its SQLAlchemy driver"
            raise ProgramError(f"no driver for {self.address}: {error}", f"pip install {package}") from None
        except exc.ArgumentError:
            raise invalid_url(table) from None
        self._connection: sa.Connection | None = None
        # The last statement that ran out of time, with its values, and how often it has.
        self._cancelled: tuple[object, int] = None, 0

    @property
    def is_missing_file(self) -> bool:
        """Connecting to SQLite would create it."""
        file = self.address.database if self.dialect == "sqlite" and self._connection is None else None
        return bool(file and not file.startswith("file:") and not Path(file).exists())

    @contextmanager
    def connection(self) -> Iterator[sa.Connection]:
        """Each statement commits by itself, so no lock is held between events and no workers deadlock."""
        try:
            if self._connection is None:
                self._connection = self._engine.connect()
            yield self._connection
        except exc.StatementError as error:
            raise self._explained(error) from None
        except (UnicodeError, OverflowError) as error:
            raise RowError(f"{self.address} can't take a value: {error}") from None

    def close(self) -> None:
        if self._connection is not None:
            connection, self._connection = self._connection, None
            connection.close()

    def _explained(self, error: exc.StatementError) -> HeadraceError:
        cause = str(error.orig).partition("\n")[0]
        state: str = getattr(error.orig, "sqlstate", None) or ""
        if (
            not isinstance(error, exc.DBAPIError)
            or isinstance(error, exc.IntegrityError | exc.DataError)
            or state.startswith(_ROW_STATES)
        ):
            return RowError(f"{self.address} refused a value: {cause}")
        if state == _CANCELLED_STATE:
            statement = error.statement, error.params
            self._cancelled = statement, 1 + (self._cancelled[1] if self._cancelled[0] == statement else 0)
            if self._cancelled[1] >= _MOST_CANCELLATIONS:
                hint = "index the columns that it compares, or raise statement_timeout"
                return DatabaseRefusal(f"{self.address} keeps cancelling one statement: {cause}", hint)
        if self.dialect == "sqlite":
            # Its driver calls nearly everything operational, a missing table too.
            if getattr(error.orig, "sqlite_errorname", "").startswith(_PASSING_SQLITE_ERRORS):
                return Outage(f"can't use {self.address} for now: {cause}")
        elif error.connection_invalidated or isinstance(error, exc.OperationalError | exc.InterfaceError):
            self.close()
            return Outage(f"can't reach {self.address}: {cause}")
        return DatabaseRefusal(f"{self.address} refused a statement: {cause}")
