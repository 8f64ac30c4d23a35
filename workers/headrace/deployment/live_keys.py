"""The keys of a partition that have no tombstone, in memory that does not grow with their number."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Final

from headrace.errors import HeadraceError

_CACHE_KIB: Final = 16 * 1024


class LiveKeys:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database

    def update(self, is_live: Mapping[bytes, bool]) -> None:
        # In order, so that neighbours share a page.
        keys = sorted(is_live)
        self._database.executemany("INSERT OR IGNORE INTO live VALUES (?)", ((key,) for key in keys if is_live[key]))
        self._database.executemany("DELETE FROM live WHERE key = ?", ((key,) for key in keys if not is_live[key]))

    def __iter__(self) -> Iterator[bytes]:
        return (key for (key,) in self._database.execute("SELECT key FROM live"))

    def __bool__(self) -> bool:
        return self._database.execute("SELECT 1 FROM live LIMIT 1").fetchone() is not None


@contextmanager
def live_keys(topic: str) -> Iterator[LiveKeys]:
    """An empty set, for a partition of this topic."""
    try:
        # With no name, SQLite makes a file only once its cache is full, and unlinks it at once, so a kill leaves none.
        with closing(sqlite3.connect("")) as database:
            database.executescript(
                f"PRAGMA journal_mode = OFF; PRAGMA cache_size = -{_CACHE_KIB};"
                "CREATE TABLE live (key BLOB PRIMARY KEY) WITHOUT ROWID"
            )
            yield LiveKeys(database)
    except sqlite3.OperationalError as error:
        raise HeadraceError(
            f"can't keep the keys of the topic {topic} in a temporary file: {error}",
            hint="set TMPDIR to a folder that can be written, with room for twice the keys of one partition",
        ) from None
