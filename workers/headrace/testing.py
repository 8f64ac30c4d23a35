"""Test a topology from Python, with no service and a clock that moves only when told to.

    with TopologyTest.from_file("topology.sql") as test:
        test.send("Logins", {"userID": "ada", "ok": False}, time=0)
        test.advance(seconds=60)
        assert test.rows("Alerts") == [{"userID": "ada"}]

It runs the same generated code as a worker. It has one task, so it shows nothing about Kafka, Redis or mappers.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, Self

from headrace.errors import RowError, did_you_mean
from headrace.formats.codec import check_formats
from headrace.formats.events import Event, Shapes, find_stream
from headrace.formats.times import TimeReader, epoch_ms
from headrace.functions.typed import to_python
from headrace.load import load_file, load_text
from headrace.plan.expressions import Field
from headrace.plan.model import Partition, Stream, Topology
from headrace.plan.physical.timing import split_streams
from headrace.plan.secrets import concealing
from headrace.plan.views.outputs import written_streams
from headrace.rows import Row
from headrace.runtime.local import Runner
from headrace.runtime.local.contents import ViewContents
from headrace.runtime.local.timeline import parts

__all__ = ["Result", "TopologyTest"]

# Epoch milliseconds, ISO 8601 text or a datetime. Without a zone it is UTC.
Time = int | str | datetime
Data = Mapping[str, Any] | Sequence[Any]

# A test's clock may start at 0, so a number is never taken for seconds.
_AS_GIVEN = TimeReader(unit="milliseconds")


@dataclass(frozen=True)
class Result:
    stream: str
    time_ms: int
    data: dict[str, Any]


class TopologyTest:
    """Data that does not fit its stream raises `RowError`. So does a row that fails in a query, once the step is
    over, unless `allow_failures` is set: then the causes gather in `failures`.
    """

    # pytest would take a class of this name for a suite.
    __test__ = False

    def __init__(self, topology: Topology, *, allow_failures: bool = False) -> None:
        self.failures: list[str] = []
        self._allow_failures = allow_failures
        self._topology = topology
        self._shapes = Shapes(topology)
        self._results: dict[str, list[Result]] = {}
        self._views = {name: ViewContents(view) for name, view in topology.views.items()}
        self._now_ms = 0
        self._split = split_streams(topology)
        inner = [name for node in topology.nodes if isinstance(node, Partition) for name in node.inner_streams]
        with concealing(topology.variables):
            check_formats(written_streams(topology))
            self._runner = Runner(topology, [*topology.streams, *inner], self._collector, self._reject)

    @classmethod
    def from_file(cls, path: str | Path, *, imports: Sequence[str] = (), allow_failures: bool = False) -> Self:
        return cls(load_file(Path(path), imports=imports), allow_failures=allow_failures)

    @classmethod
    def from_text(cls, program: str, *, imports: Sequence[str] = (), allow_failures: bool = False) -> Self:
        return cls(load_text(program, imports=imports), allow_failures=allow_failures)

    @property
    def now_ms(self) -> int:
        """The latest time given so far, or 0."""
        return self._now_ms

    def send(self, stream: str, data: Data | Sequence[Data], *, time: Time | None = None) -> None:
        """Send a row, by field name or in field order, or a list of rows as one chunk. `time` defaults to now."""
        self._step(self._shapes[stream].event(data, None), time)

    def delete(self, table: str, key: object, *, time: Time | None = None) -> None:
        """Send a tombstone to a table that a topic feeds. A key of several fields is a dict."""
        event = self._shapes[table].event(None, None, key)
        if event.rows is None:
            raise RowError(f"`{table}` is not a table with a primary key that a topic feeds, or the key is null")
        self._step(event, time)

    def advance(self, *, ms: int = 0, seconds: float = 0, minutes: float = 0, hours: float = 0) -> None:
        """Move the clock forward by this much."""
        self.advance_to(self._now_ms + ms + round(1000 * (seconds + 60 * minutes + 3600 * hours)))

    def advance_to(self, time: Time) -> None:
        """Move the clock. Timers fire, and events that `lateness` was holding run."""
        if (time_ms := _time_ms(time)) < self._now_ms:
            raise ValueError(f"the clock is at {self._now_ms} ms and can't go back to {time_ms}")
        self._step(Event(None, time_ms))

    def finish(self) -> None:
        """End the input as a file ends: the time batches and sessions that hold rows close. Send nothing after it."""
        self._runner.finish()
        self._raise_failures()

    def results(self, stream: str) -> list[Result]:
        """Take what any stream has carried since it was last asked for."""
        if stream not in self._results:
            stream = find_stream(self._topology, stream).name
        taken = self._results[stream].copy()
        self._results[stream].clear()
        return taken

    def rows(self, stream: str) -> list[dict[str, Any]]:
        """`results` without the times."""
        return [result.data for result in self.results(stream)]

    def view(self, name: str) -> list[dict[str, Any]]:
        """A view's rows as they stand. Its changes are in `rows`, each with a `_weight` unless it only adds rows."""
        if name not in self._views:
            raise RowError(f"there is no view `{name}`", did_you_mean(name, self._views))
        self._runner.start(self._now_ms)
        return [_data(row, self._views[name].view.fields) for row in self._views[name].rows()]

    def restart(self) -> None:
        """Write all state out and read it back, as when another worker takes over."""
        self._runner.restart()

    def close(self) -> None:
        """Close the connections of external tables."""
        self._runner.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _step(self, event: Event, time: Time | None = None) -> None:
        if event.time_ms is None:
            event.time_ms = self._now_ms if time is None else _time_ms(time)
        self._now_ms = max(self._now_ms, event.time_ms)
        for part in parts(event) if event.stream in self._split else [event]:
            self._runner.send(part)
        self._raise_failures()

    def _raise_failures(self) -> None:
        if self.failures and not self._allow_failures:
            failures, self.failures = self.failures, []
            raise RowError("; ".join(failures))

    def _reject(self, event: Event, error: RowError) -> None:
        self.failures.append(error.message)

    def _collector(self, stream: Stream) -> Callable[[Sequence[Row]], None]:
        results = self._results[stream.name] = []

        def collect(rows: Sequence[Row]) -> None:
            results.extend(Result(stream.name, row[-1], _data(row, stream.fields)) for row in rows)
            if stream.name in self._views:
                self._views[stream.name].apply(rows)

        return collect


def _data(row: Row, fields: Sequence[Field]) -> dict[str, Any]:
    return {field.name: to_python(value, field.type) for field, value in zip(fields, row, strict=False)}


def _time_ms(time: Time) -> int:
    return _AS_GIVEN(epoch_ms(time) if isinstance(time, datetime) else time)
