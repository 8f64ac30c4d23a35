"""What queries and aggregations have in common: entry functions, written once for each stream and form."""

from collections.abc import Sequence

from headrace.codegen.context import Form, about, guarded
from headrace.codegen.expressions import can_raise
from headrace.codegen.module import Code
from headrace.codegen.query_context import QueryContext
from headrace.codegen.statements import Increment
from headrace.codegen.task import Counts
from headrace.operators import chunks
from headrace.plan.expressions import Expr
from headrace.plan.model import Aggregation, Input, Query
from headrace.rows import CURRENT, WHOLE

ROWS_IN, ROWS_OUT, JOIN_MISSES = range(3)


class NodeWriter:
    def __init__(self, within: QueryContext, node: Query | Aggregation, inputs: Sequence[Input]) -> None:
        self.context = context = within.stage
        self.routes = within.routes
        self.name = node.name
        self.inputs = inputs
        self.pipeline = context.physical.pipelines[node.name]
        # The key of each input, if the planner runs this apart for each key.
        self.keys: Sequence[Expr | None] = context.stage.keys.get(node.name) or [None] * len(inputs)
        self.reject = within.failures.rejecter(node.name, [(one.name, self.routes.stream(one.name)) for one in inputs])
        self.reject_name = context.module.bind(self.reject, "reject")
        # It keeps all its state under one key.
        self.is_whole = context.stage.mode == "single" and node.name in context.stage.nodes
        self.about = about("query" if isinstance(node, Query) else "aggregation", node.name, node)
        self._counts = [0, 0, 0]
        self._entries: dict[tuple[str, Form], str] = {}

    @property
    def counts(self) -> Counts:
        return Counts(*self._counts)

    def count(self, code: Code, what: int, rows: str = "1") -> None:
        code.line(Increment(f"{self.context.module.bind(self._counts, 'counts')}[{what}]", rows))

    def streams(self) -> list[str]:
        """The streams and named windows whose chunks it takes."""
        topology = self.context.topology
        return [i.name for i in self.inputs if i.name not in topology.tables and i.name not in topology.aggregations]

    def entry(self, stream: str, form: Form) -> str:
        return self.own_entry(stream, form)

    def own_entry(self, stream: str, form: Form) -> str:
        if (stream, form) not in self._entries:
            self._entries[stream, form] = name = self.context.module.name("query")
            self.context.later(lambda: self._write_entry(name, stream, form))
        return self._entries[stream, form]

    def _write_entry(self, name: str, stream: str, form: Form) -> None:
        numbers = [number for number, input in enumerate(self.inputs) if input.name == stream]
        with self.context.module.function(name, f"key, {form.value}", f"{self.about}, from {stream}") as code:
            self.count(code, ROWS_IN, self._arrivals(stream, form))
            if self.is_whole:
                # The chunk may come from inside a partition, whose key must not keep this node's state apart.
                code.line(f"key = {WHOLE}")
            self.take(code, numbers, form)

    def _arrivals(self, stream: str, form: Form) -> str:
        """Text for the number of rows in a chunk. One that a window gives again as it expires is no new row."""
        window = self.context.topology.windows.get(stream)
        if form is Form.EVENTS and window and window.outputs == "all":
            return f"sum([event[0] == {CURRENT} for event in events])"
        return "1" if form is Form.ONE else f"len({form.value})"

    def take(self, code: Code, numbers: list[int], form: Form) -> None:
        """Write what is done with a chunk of the stream that these inputs read."""
        self.take_by_key(code, numbers[0], form)

    def take_by_key(self, code: Code, number: int, form: Form) -> None:
        if (key := self.keys[number]) is None:
            self.process(code, number, form)
            return
        module, text = self.context.module, self.context.expressions.key(key)
        report = f"{self.reject_name}(key, row, error, {number})"
        if form is Form.ONE:
            if not self.context.arrives_by(self.inputs[number].name, key):
                with guarded(code, can_raise(key), report, "return"):
                    code.line(f"key = {text}")
            self.process(code, number, form)
            return
        part = module.name("one_key")
        with module.function(part, f"key, {form.value}") as inner:
            self.process(inner, number, form)
        code.line("keyed = []")
        with (
            code.block("for row in rows" if form is Form.MANY else "for kind, row in events"),
            guarded(code, can_raise(key), report),
        ):
            code.line(f"keyed.append(({text}, {'row' if form is Form.MANY else '(kind, row)'}))")
        with code.block(f"for key, part in {module.helper(chunks.by_key)}(keyed)"):
            code.hand_over(part, "part")

    def act(self, code: Code, form: Form, chunk: str) -> None:
        """Write what is done with a chunk of results."""
        raise NotImplementedError

    def process(self, code: Code, number: int, form: Form) -> None:
        """Write what is done with a chunk of one input and one key. It may `return`."""
        raise NotImplementedError
