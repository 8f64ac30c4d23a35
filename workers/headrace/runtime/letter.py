"""A dead letter: the original key, value and headers, followed by headers that say what went wrong and where."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final, Literal, NamedTuple, Self

from headrace.formats.records import Record, headers_of

FailedIn = Literal["source", "query", "sink"]
Header = tuple[str, bytes | None]

_OURS: Final = frozenset(
    {"error", "cause", "failed-in", "stream", "query", "topic", "partition", "offset", "timestamp", "omitted"}
)
_ASIDE: Final = "original."
_HEADER_LENGTHS_BYTES: Final = 10


def header_bytes(header: Header) -> int:
    return len(header[0].encode()) + len(header[1] or b"") + _HEADER_LENGTHS_BYTES


def set_aside(headers: Iterable[Header]) -> list[Header]:
    """Renames a record's own headers where they would be mistaken for ours, in a way that can be undone."""
    return [(_ASIDE + name if name in _OURS or name.startswith(_ASIDE) else name, data) for name, data in headers]


class Origin(NamedTuple):
    """The timestamp tells apart records at the same place in a topic that was deleted and made again."""

    topic: str
    partition: int
    offset: int
    timestamp_ms: int


@dataclass(frozen=True)
class Letter:
    offset: int
    written_ms: int
    # Our headers.
    notes: dict[str, str]
    key: bytes | None
    value: bytes | None
    headers: list[Header]

    @classmethod
    def read(cls, record: Record) -> Self:
        headers = headers_of(record)
        notes = {name: (data or b"").decode(errors="replace") for name, data in headers if name in _OURS}
        theirs = [(name.removeprefix(_ASIDE), data) for name, data in headers if name not in _OURS]
        return cls(record.offset(), record.timestamp()[1], notes, record.key(), record.value(), theirs)

    @property
    def cause(self) -> str:
        return self.notes.get("cause", "unknown")

    @property
    def origin(self) -> Origin | None:
        """None unless the letter holds the original record."""
        notes = self.notes
        try:
            origin = Origin(notes["topic"], int(notes["partition"]), int(notes["offset"]), int(notes["timestamp"]))
        except (KeyError, ValueError):
            return None
        return None if "omitted" in notes else origin
