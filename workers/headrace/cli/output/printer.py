"""What every printer is given, and the one for JSON lines."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

import msgspec

from headrace.formats.json.fast import object_writer
from headrace.functions.instants import MAX_US, timestamp_text
from headrace.plan.expressions import Field
from headrace.plan.model import Stream, Topology
from headrace.rows import Row

Write = Callable[[Sequence[Row]], Any]


@dataclass(frozen=True)
class Shown:
    """Rows of one kind. After its fields a row holds its weight, if it has one, and then its time."""

    fields: Sequence[Field]
    # None for the answer to a statement.
    stream: str | None = None
    has_time: bool = False
    has_weight: bool = False

    @classmethod
    def of(cls, stream: Stream, topology: Topology) -> Self:
        view = topology.views.get(stream.name)
        return cls(view.fields if view else stream.fields, stream.name, True, bool(view and not view.adds_only))


class Printer(Protocol):
    def writer(self, shown: Shown) -> Write:
        """Ask for all writers before the first row."""

    def flush(self) -> None:
        """Print the rows that were held back."""

    def finish(self) -> None:
        """No more rows will come."""


class JsonPrinter:
    def writer(self, shown: Shown) -> Write:
        line = _json_line(shown)
        return lambda rows: sys.stdout.write("".join(map(line, rows)))

    def flush(self) -> None:
        sys.stdout.flush()

    finish = flush


def _json_line(shown: Shown) -> Callable[[Row], str]:
    data = object_writer(shown.fields)
    if shown.stream is None:
        return lambda row: f"{data(row).decode()}\n"
    start = f'{{"stream":{msgspec.json.encode(shown.stream).decode()}'
    if shown.has_weight:
        return lambda row: f'{start},"time":{row[-1]},"weight":{row[-2]},"data":{data(row).decode()}}}\n'
    if shown.has_time:
        return lambda row: f'{start},"time":{row[-1]},"data":{data(row).decode()}}}\n'
    return lambda row: f'{start},"data":{data(row).decode()}}}\n'


def time_text(time_ms: int) -> str:
    return timestamp_text(min(time_ms * 1000, MAX_US))


def unused_name(name: str, taken: Sequence[str]) -> str:
    """For a column of ours beside the user's."""
    while name in taken:
        name = f"_{name}"
    return name
