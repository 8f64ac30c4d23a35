"""Where a row goes when it raises."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from headrace.codegen.expressions import describe, describe_with_cure
from headrace.codegen.host import Failure, Host
from headrace.errors import Interruption, LateRow
from headrace.plan.model import Stream
from headrace.rows import Key, Row

# Stands in the place of an input's number when the failed "row" is a pattern's match.
MATCH = -1

# A reader of a fault stream may write to the stream that failed, and so fail again.
MAX_FAULT_ROUNDS = 100


def ignore(error: BaseException) -> None:
    """For an expiring row: it failed in the same way when it arrived, and was reported then."""
    if isinstance(error, Interruption | MemoryError):
        raise error


class Failures:
    """Rows for a fault stream wait until the event that caused them is done, so no query is entered halfway."""

    def __init__(self, host: Host) -> None:
        self._has_fault_streams = False
        self._host = host
        self._waiting: deque[tuple[Key, Failure, Row]] = deque()
        # The name of a stream -> what delivers one row of its fault stream.
        self.fault_streams: dict[str, Callable[[Key, Row], None]] = {}

    def rejecter(self, query: str, inputs: Sequence[tuple[str, Stream | None]]) -> Callable[..., None]:
        """`Context.reject` for a query with these inputs, each a name and, if it is a stream, its definition."""

        self._has_fault_streams |= any(stream and stream.has_fault_stream for _, stream in inputs)

        def reject(key: Key, row: Any, error: BaseException, number: int = 0) -> None:
            ignore(error)
            if number == MATCH:
                _, number = (
                    max((rows[-1][-1], step) for step, rows in enumerate(row[:-1]) if rows) if any(row[:-1]) else (0, 0)
                )
                row = row[number][-1] if row[number] else (row[-1],)
            name, stream = inputs[number]
            if stream:
                row = (*[*row[:-1], *[None] * len(stream.fields)][: len(stream.fields)], row[-1])
            failure = Failure(query, name, tuple(row), describe_with_cure(error), isinstance(error, LateRow))
            if stream and stream.has_fault_stream:
                self._waiting.append((key, failure, (*row[:-1], describe(error), row[-1])))
            else:
                self._host.reject(failure)

        return reject

    def delivering(self, fire: Callable[[Key], None]) -> Callable[[Key], None]:
        """A timer's function, followed by the delivery of its faults."""
        if not self._has_fault_streams:
            return fire

        def fire_and_deliver(key: Key) -> None:
            fire(key)
            if self._waiting:
                self.deliver()

        return fire_and_deliver

    def deliver(self) -> None:
        budget = len(self._waiting) * MAX_FAULT_ROUNDS
        while self._waiting:
            key, failure, row = self._waiting.popleft()
            budget -= 1
            if budget >= 0 and (deliver := self.fault_streams.get(failure.stream)):
                deliver(key, row)
            else:
                self._host.reject(failure)
