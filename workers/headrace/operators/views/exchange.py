"""What passes between the two stages of a view, and how the receiver finds the places at which it is whole.

A sender's step merges the changes of many events, so its answer is exact only outside that step. It tells every
receiver where the step opens and closes. A receiver holds changes back while any sender's step is open.
"""

from collections.abc import Iterator, Sequence
from typing import Any, Final, NamedTuple

from headrace.operators.views.changes import Change, State
from headrace.rows import WHOLE, Key
from headrace.state.packing import unpack

OPEN, PIECE, CLOSE = range(3)
# A view's header: its open steps; the senders that have sent their first step, and how many there are; whether it
# has taken any step; and the count of the pieces that it holds.
_OPEN, _BEGUN, _SENDERS, _HAS_STEPPED, _HELD = range(5)
_BLANK: Final = [0, 0, 0, False, 0]
# After a part's name, it marks the rows that a new view is filled with.
FILL: Final = "+fill"


class Sent(NamedTuple):
    """The changes of one part. A view is named by its state, so what was sent to its former self is ignored."""

    view: str
    part: str
    changes: list[Change]
    # What each change is routed by, or None for a receiver that is one task.
    keys: list[Key] | None


class Step(NamedTuple):
    """What a sending task gives its driver."""

    # The positions in the batch of its first and last chunk, if any chunk caused it.
    span: tuple[int, int] | None
    views: list[str]
    # The views that this is the task's first step of. It holds the rows that they are filled with.
    begins: list[str]
    sent: list[Sent]


# In a shuffle a step is these chunks: (OPEN, views), any number of (PIECE, view, part, sender, bytes, whether more
# bytes follow), and (CLOSE, views, begins, the number of senders). The bytes are the packed changes.


class Inbox:
    """One view's end of a shuffle."""

    def __init__(self, state: State) -> None:
        self._store = state.store
        self._header, self._held = state.space("steps", _BLANK.copy), state.space("held", list)

    @property
    def has_stepped(self) -> bool:
        return bool(self._header.read[WHOLE][_HAS_STEPPED])

    @property
    def is_whole(self) -> bool:
        header = self._header.read[WHOLE]
        return bool(not header[_OPEN] and 0 < header[_SENDERS] <= header[_BEGUN])

    def open(self) -> None:
        self._header.edit[WHOLE][_OPEN] += 1

    def close(self, is_first: bool, senders: int) -> None:
        header = self._header.edit[WHOLE]
        header[_OPEN] -= 1
        if is_first:
            header[_BEGUN], header[_SENDERS] = header[_BEGUN] + 1, senders

    def hold(self, pieces: Sequence[Any]) -> None:
        header = self._header.edit[WHOLE]
        for piece in pieces:
            self._held.delete(header[_HELD])
            self._held.edit[header[_HELD]][:] = piece
            header[_HELD] += 1

    def release(self, pieces: Sequence[Any]) -> Iterator[tuple[str, list[Change]]]:
        """The changes of the held pieces and then of these, each with its part's name."""
        header = self._header.edit[WHOLE]
        numbers, header[_HELD], header[_HAS_STEPPED] = range(header[_HELD]), 0, True
        if numbers:
            self._store.prefetch([(self._held, numbers)])
        held = [tuple(self._held.read[number]) for number in numbers]
        for number in numbers:
            self._held.delete(number)
        return _unpacked([*held, *pieces])


def _unpacked(pieces: Sequence[Any]) -> Iterator[tuple[str, list[Change]]]:
    unfinished: dict[int, list[bytes]] = {}
    for part, sender, data, has_more in pieces:
        unfinished.setdefault(sender, []).append(data)
        if not has_more:
            yield part, unpack(b"".join(unfinished.pop(sender)))
