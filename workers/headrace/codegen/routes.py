"""How a chunk gets from the query that wrote it to those that read it: by direct calls, depth first."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any, Protocol

from headrace.codegen.context import Form, StageContext
from headrace.codegen.host import Failure
from headrace.codegen.module import Code
from headrace.plan.model import Stream
from headrace.rows import Key

# Each turn of a cycle takes a few of Python's 1000 stack frames.
MAX_CYCLE_DEPTH = 150
# A cycle that fans out would take for ever to reach that depth.
MAX_CYCLE_CHUNKS = 100_000


class Subscriber(Protocol):
    name: str

    def entry(self, stream: str, form: Form) -> str:
        """The name of a function of (key, chunk) that takes this stream's chunks in this form."""


class CycleGuard:
    def __init__(self, reject: Callable[[Failure], None]) -> None:
        self._reject = reject
        self._depth = self._chunks = 0

    def call(self, deliver: Callable[[Key, Any], None], key: Key, rows: Sequence[Any], query: str, stream: str) -> None:
        self._chunks = self._chunks + 1 if self._depth else 0
        if self._depth >= MAX_CYCLE_DEPTH or self._chunks >= MAX_CYCLE_CHUNKS:
            cause = f"the cycle through `{stream}` did not end: add a filter that stops it"
            for row in rows:
                self._reject(Failure(query, stream, tuple(row), cause))
            return
        self._depth += 1
        try:
            deliver(key, rows)
        finally:
            self._depth -= 1


class Routes:
    """The readers of each stream in one namespace: the stage's, or a partition's for its inner streams."""

    def __init__(
        self, context: StageContext, outer: "Routes | None" = None, streams: dict[str, Stream] | None = None
    ) -> None:
        self._context = context
        self._outer = outer
        self._streams = context.topology.streams if streams is None else streams
        self._readers: dict[str, list[Subscriber]] = defaultdict(list)
        self.cycle_guard: CycleGuard = outer.cycle_guard if outer else CycleGuard(context.host.reject)
        self.cyclic: Collection[str] = outer.cyclic if outer else ()
        self.rows_made: Counter[str] = Counter()

    def home(self, stream: str) -> "Routes":
        return self._outer if self._outer and stream not in self._streams else self

    def stream(self, name: str) -> Stream | None:
        return self.home(name)._streams.get(name)

    def subscribe(self, stream: str, reader: Subscriber) -> None:
        if reader not in self._readers[stream]:
            self._readers[stream].append(reader)

    def readers(self, stream: str) -> Sequence[Subscriber]:
        return self._readers[stream]

    def deliver(self, code: Code, stream: str, form: Form, chunk: str) -> None:
        """Write the calls that hand over a chunk that is not empty."""
        home = self.home(stream)
        home.emit(code, stream, form, chunk)
        for reader in home.readers(stream):
            code.hand_over(reader.entry(stream, form), chunk)

    def originate(self, code: Code, stream: str) -> None:
        """`deliver` for the `row` of a trigger or a fault stream, which no query has counted or sampled."""
        context = self._context
        code.line(f"{context.module.bind(self.rows_made, 'rows_made')}[{context.module.literal(stream)}] += 1")
        context.sample(code, stream, context.topology.streams[stream].fields, "(row,)")
        self.deliver(code, stream, Form.ONE, "row")

    def emit(self, code: Code, stream: str, form: Form, chunk: str) -> None:
        """Write what adds the chunk to the task's output, if the stream has an outlet."""
        outlets = self._context.outlets
        if stream not in self._context.stage.outlets:
            return
        if form is Form.ONE:
            outlets.write_row(code, stream, chunk)
        else:
            outlets.write_rows(code, stream, chunk if form is Form.MANY else f"[event[1] for event in {chunk}]")
