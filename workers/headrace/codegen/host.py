"""What a task is handed by the program that drives it: the file runner, a worker or a test."""

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from headrace.codegen.sampling import Sampler
from headrace.operators.tables.external import ExternalTable
from headrace.plan.expressions import Call
from headrace.plan.model import Table
from headrace.rows import Row
from headrace.state.store import Store


@dataclass(frozen=True)
class Failure:
    """A row that raised in `query`, which read it from `stream`."""

    query: str
    stream: str
    row: Row
    cause: str
    # Its window had closed. A record gets one dead letter for that, however many queries say so.
    is_late: bool = False


@dataclass(frozen=True)
class Host:
    store: Store
    reject: Callable[[Failure], None]
    wall_clock_ms: Callable[[], int]
    external: Callable[[Table], ExternalTable]
    # Registers what is to be called after each commit of the task's state. None where nothing is ever rolled back.
    after_commit: Callable[[Callable[[], None]], None] | None = None
    # What generated code calls for a scalar function.
    function_of: Callable[[Call], Callable[..., Any]] = attrgetter("function")
    # None where no console looks on.
    sampler: Sampler | None = None
