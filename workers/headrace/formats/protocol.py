"""What a format provides. Each is a package here, whose module `mapper` has a `FORMAT`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, Final, Protocol

from headrace.errors import did_you_mean
from headrace.formats.options import Options
from headrace.formats.records import BadRecord, Record
from headrace.formats.times import PlainTimes
from headrace.plan.expressions import Field
from headrace.plan.physical import Reading

# By the name in `map.type`. A package is imported only when a topology uses it.
PACKAGES: Final = {
    "json": "json",
    "json-schema": "json_schema",
    "avro": "avro",
    "protobuf": "protobuf",
    "debezium": "debezium",
    "csv": "csv",
    "xml": "xml",
    "text": "text",
}

# What a getter gives for a field that the event lacks, as opposed to a null.
ABSENT: Final[Any] = object()

# For each field, its path from `map.attributes`. None finds the field by its name or position.
Paths = Sequence[str | None]
# See `Decoder`.
DecodeBatch = Callable[[Sequence[Any]], tuple[list[Any], bool]]


@dataclass(frozen=True)
class Batching:
    """What a format's own batch loop needs to finish a row."""

    # The position of the field that holds the event's time, or None for the record's timestamp.
    time: int | None
    # From that field's value. It may raise `BadRecord`.
    time_ms: Callable[[Any], int]
    # Gives the item for any record that the loop does not take, and alone decides what is wrong with one.
    careful: Callable[[Record], Any]
    plain_times: PlainTimes | None = None
    reading: Reading = field(default_factory=Reading)

    def one_by_one(self, records: Sequence[Record]) -> tuple[list[Any], bool]:
        items = list(map(self.careful, records))
        return items, all(type(item) is tuple for item in items)


class History(Protocol):
    """What one partition's earlier records say of its next ones."""

    @property
    def bits(self) -> bytes:
        """For the checkpoint."""

    def refused(self, records: Sequence[Record], items: Sequence[Any]) -> dict[int, BadRecord | None]:
        """Takes note of a batch, and gives by their places the records that are bad, or with None, repeats."""


@dataclass(frozen=True)
class Mapping:
    """How a format reads a value: `split` gives its events, and a getter takes one field out of an event.

    They raise `BadRecord` for any fault of the record, `Outage` if the registry is out of reach, and nothing else.
    """

    split: Callable[[bytes], Sequence[Any]]
    getters: Sequence[Callable[[Any], Any]]
    # Whether ABSENT is a fault, rather than a null.
    required: bool = True
    # Makes a faster loop for the usual record, with `batches.batch_loop`. It must give what the long way would.
    batch: Callable[[Batching], DecodeBatch | None] = lambda batching: None
    # For a format whose records say how a table changes: a record's rows, each with that in place of `_deleted`.
    changes: Callable[[Record], Sequence[tuple[Any, ...]]] | None = None
    # For a format whose records have an order of their own: a partition's history, from its `bits`.
    history: Callable[[bytes], History] | None = None


@dataclass(frozen=True)
class Writer:
    """How a format writes a row and, if a chunk goes into one record, how it joins the rows."""

    one: Callable[[Sequence[Any]], bytes]
    group: Callable[[Sequence[Sequence[Any]]], bytes] | None = None
    # `one` for each row, where the format has a faster way than a loop.
    many: Callable[[Sequence[Sequence[Any]]], list[bytes]] | None = None


@dataclass(frozen=True)
class Format:
    """Each part raises `ProgramError` for options that can't work. Only `columns` reaches a service at once."""

    reader: Callable[[Options, Paths], Mapping]
    writer: Callable[[Options], Writer]
    # The sink's `payload` that writes what these paths read, for `headrace send`. None if there is none.
    payload: Callable[[Options, Paths], str | dict[str, str] | None] = lambda options, paths: None
    # Reads a key as Python data, with dicts for records. Only a format that has this can be a `key.format`.
    document: Callable[[Options], Callable[[bytes], Any]] | None = None
    # The columns that the schema describes.
    columns: Callable[[Options], Sequence[Field]] | None = None


def format_of(options: Options) -> Format:
    name = options.format
    if name not in PACKAGES:
        hint = did_you_mean(name, PACKAGES) or f"the mappers are {', '.join(PACKAGES)}"
        raise options.error(f"the mapper `{name}` is not supported", hint)
    found: Format = import_module(f"headrace.formats.{PACKAGES[name]}.mapper").FORMAT
    return found
