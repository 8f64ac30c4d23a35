"""Kafka records as the formats see them, and what can be wrong with one."""

from base64 import b64encode
from typing import Any, Final, Literal, Protocol

from headrace.errors import RowError

# Sixteen times what a broker accepts by default.
MAX_RECORD_BYTES: Final = 16 * 2**20
MAX_NESTING: Final = 100
MAX_EVENTS_PER_RECORD: Final = 100_000
# The registry's framing: a zero byte, then the schema's id in four.
HEADER_BYTES: Final = 5
# Marks a dead letter that is sent to its topic again, so that it is not taken for a repeat.
REPLAYED_HEADER: Final = "headrace.replayed"

# These label a metric, so the set is closed.
Cause = Literal[
    "invalid-utf8",
    "invalid-json",
    "invalid-csv",
    "invalid-avro",
    "invalid-protobuf",
    "invalid-xml",
    "invalid-text",
    "schema-mismatch",
    "bad-key",
    "unknown-schema",
    "missing-field",
    "wrong-type",
    "out-of-range",
    "bad-time",
    "too-large",
    "too-deep",
    "unwritable",
]


class BadRecord(RowError):
    """A record that can't be read, or a row that can't be written."""

    def __init__(self, cause: Cause, message: str, hint: str | None = None) -> None:
        super().__init__(message, hint)
        self.cause = cause


class Record(Protocol):
    """The part of `confluent_kafka.Message` that is read."""

    def value(self) -> Any: ...
    def key(self) -> Any: ...
    def headers(self) -> Any: ...
    def timestamp(self) -> tuple[int, int]: ...
    def topic(self) -> Any: ...
    def partition(self) -> Any: ...
    def offset(self) -> Any: ...


def text_of(data: bytes) -> str:
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadRecord("invalid-utf8", f"byte {error.start} is not valid UTF-8") from None


def is_framed(data: bytes) -> bool:
    return len(data) >= HEADER_BYTES and not data[0]


def headers_of(record: Record) -> list[tuple[str, bytes | None]]:
    try:
        return list(record.headers() or ())
    except (UnicodeDecodeError, SystemError):
        # The client can give none of them if one name is not UTF-8.
        return []


def readable(data: bytes | None) -> str | dict[str, str] | None:
    """Bytes for a JSON report, without loss: text if they are UTF-8, else `{"base64": ...}`."""
    try:
        return None if data is None else data.decode()
    except UnicodeDecodeError:
        return {"base64": b64encode(data or b"").decode()}
