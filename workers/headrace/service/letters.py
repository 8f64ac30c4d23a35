"""`/api/dead-letters`: pages and counts of the app's dead-letter topic, whichever worker wrote to it and when."""

import time
from collections import Counter, deque
from collections.abc import Mapping
from typing import Annotated, Any, Final, NamedTuple

import msgspec
from werkzeug.exceptions import BadRequest

from headrace.runtime.letter import Letter
from headrace.service.tails import Tails

_PREVIEW_BYTES: Final = 2000
_FIRST_STRIDE: Final = 256
_LONGEST_STRIDE: Final = 8192
# A search shares the worker's core, so a request gives what it has found by then, and where to go on.
_SEARCH_S: Final = 1.0
# Workers write by their own clocks and commit a moment later, so letters are only nearly in order of time.
_DISORDER_MS: Final = 60_000
_COUNTED_OFFSETS: Final = 10_000


class Wanted(msgspec.Struct, forbid_unknown_fields=True):
    """The parameters of a request."""

    limit: Annotated[int, msgspec.Meta(ge=1, le=500)] = 50
    # Only letters with a lower number.
    before: Annotated[int, msgspec.Meta(ge=0)] | None = None
    cause: str | None = None
    # A stream, or a query.
    node: str | None = None
    # In the error, the key or the value, in any case.
    text: str | None = None
    since_ms: int | None = None
    until_ms: int | None = None

    def admits(self, letter: Letter) -> bool:
        if self.cause not in (None, letter.cause) or self.node not in (None, _node(letter)):
            return False
        if letter.written_ms < (self.since_ms or 0) or (
            self.until_ms is not None and letter.written_ms > self.until_ms
        ):
            return False
        if not self.text:
            return True
        record = ((part or b"").decode(errors="replace") for part in (letter.key, letter.value))
        return any(self.text.casefold() in part.casefold() for part in (letter.notes.get("error", ""), *record))


class Page(NamedTuple):
    # Newest first.
    letters: list[dict[str, Any]]
    # The `before` that goes on from here. None at the topic's start.
    before: int | None


class _Counted(NamedTuple):
    offset: int
    cause: str
    node: str


class Letters:
    def __init__(self, tails: Tails, topic: str) -> None:
        self._tails, self._partition = tails, (topic, 0)
        self._counted: deque[_Counted] = deque()
        self._counted_to = 0

    def page(self, parameters: Mapping[str, str]) -> Page:
        try:
            wanted = msgspec.convert(dict(parameters), Wanted, strict=False)
        except msgspec.ValidationError as error:
            raise BadRequest(f"{error}: the parameters are {', '.join(Wanted.__struct_fields__)}") from None
        with self._tails.turns.take():
            return self._search(wanted, self._extent())

    def counts(self) -> dict[str, Any]:
        """Of the newest letters. `is_partial` says that the topic holds older ones too."""
        with self._tails.turns.take():
            extent, counted = self._extent(), self._counted
            recent = extent[-_COUNTED_OFFSETS:]
            if self._counted_to > extent.stop:
                # The topic was made again.
                counted.clear()
                self._counted_to = 0
            unread = range(max(self._counted_to, recent.start), extent.stop)
            letters = map(Letter.read, self._tails.read({self._partition: unread}))
            counted += [_Counted(letter.offset, letter.cause, _node(letter)) for letter in letters]
            self._counted_to = extent.stop
            while counted and counted[0].offset < recent.start:
                counted.popleft()
            return {
                "count": len(counted),
                "is_partial": len(recent) < len(extent),
                "newest": counted[-1].offset if counted else None,
                "causes": Counter(one.cause for one in counted),
                "nodes": Counter(one.node for one in counted),
            }

    def _extent(self) -> range:
        return self._tails.extents([self._partition[0]]).get(self._partition, range(0))

    def _search(self, wanted: Wanted, extent: range) -> Page:
        """Reads back from the end, in strides that grow."""
        start, end = extent.start, extent.stop if wanted.before is None else min(extent.stop, wanted.before)
        if wanted.since_ms is not None and start < end:
            start = max(start, self._offset_at(wanted.since_ms - _DISORDER_MS, end))
        if wanted.until_ms is not None and start < end:
            end = min(end, self._offset_at(wanted.until_ms + _DISORDER_MS, end))
        found: list[dict[str, Any]] = []
        stride, deadline = _FIRST_STRIDE, time.monotonic() + _SEARCH_S
        while start < end and len(found) <= wanted.limit and time.monotonic() < deadline:
            stretch = range(max(start, end - stride), end)
            letters = filter(wanted.admits, map(Letter.read, self._tails.read({self._partition: stretch})))
            found += reversed(deque(map(_shown, letters), maxlen=wanted.limit + 1))
            end, stride = stretch.start, min(4 * stride, _LONGEST_STRIDE)
        if len(found) > wanted.limit:
            return Page(found[: wanted.limit], found[wanted.limit - 1]["letter"])
        return Page(found, end if start < end else None)

    def _offset_at(self, time_ms: int, end: int) -> int:
        return self._tails.admin.offsets_at([self._partition], min(max(time_ms, 0), 2**62)).get(self._partition, end)


def _node(letter: Letter) -> str:
    return letter.notes.get("query") or letter.notes.get("stream", "")


def _shown(letter: Letter) -> dict[str, Any]:
    notes = letter.notes
    numbers = {
        name: int(text) if (text := notes.get(name, "")).isdecimal() else None for name in ("partition", "offset")
    }
    return {
        "letter": letter.offset,
        "at_ms": letter.written_ms,
        "cause": letter.cause,
        **{name: notes.get(name) for name in ("error", "stream", "query", "topic")},
        **numbers,
        "preview": (letter.value or b"")[:_PREVIEW_BYTES].decode(errors="replace"),
    }
