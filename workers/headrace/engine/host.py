"""What a task is handed by the program that drives it: the file runner, a worker or a test."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from headrace.engine.rows import Key, Row
from headrace.engine.store import Store
from headrace.plan.expressions import Expr
from headrace.plan.model import Table


class ExternalLookup(Protocol):
    def find(self, parameters: tuple[Any, ...]) -> Sequence[Row]:
        """At least the rows that satisfy the condition, each with a timestamp of 0. The engine tests them again."""

    def prefetch(self, batch: Iterable[tuple[Any, ...]]) -> None:
        """These look-ups are about to come: answer them with one statement."""


class ExternalTable(Protocol):
    """A table in a database. A failed connection raises `Outage`, and a row that the database refuses `RowError`."""

    def lookup(self, conditions: Sequence[Expr]) -> ExternalLookup:
        """Prepare a search for rows that satisfy all `conditions`, made of `TableColumn`, `Parameter` and operators."""

    def insert(self, row: Row) -> None: ...

    def replace(self, old: Row, new: Row) -> None: ...

    def delete(self, row: Row) -> None: ...


@dataclass(frozen=True)
class Failure:
    """A row that raised in `query`, which read it from `stream`."""

    query: str
    stream: str
    row: Row
    cause: str


@dataclass(frozen=True)
class Host:
    store: Store
    # Called once for each outlet. What it returns gets each chunk that leaves, with the key of the query that wrote it.
    outlet: Callable[[str], Callable[[Key, Sequence[Row]], None]]
    reject: Callable[[Failure], None]
    wall_clock_ms: Callable[[], int]
    external: Callable[[Table], ExternalTable]
