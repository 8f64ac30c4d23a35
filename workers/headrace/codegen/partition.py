"""A `partition with` block: cuts chunks by key, and hands each run to the queries inside."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

from headrace.codegen.context import Form, about, guarded
from headrace.codegen.expressions import can_raise, compile_key
from headrace.codegen.module import Code
from headrace.codegen.query import QueryWriter
from headrace.codegen.query_context import QueryContext
from headrace.codegen.routes import Routes
from headrace.errors import RowError
from headrace.operators import chunks
from headrace.operators.contracts import Operator
from headrace.operators.instances import Instances
from headrace.plan.expressions import Expr
from headrace.plan.model import Partition, PartitionKey, Query
from headrace.rows import Row
from headrace.state.store import Space

NULL_KEY = RowError("the partition key is null")


def needs_start(operator: Operator) -> bool:
    return type(operator).start is not Operator.start


class PartitionWriter:
    def __init__(
        self,
        within: QueryContext,
        partition: Partition,
        write_query: Callable[[QueryContext, Query], QueryWriter],
    ) -> None:
        self._context = context = within.stage
        self.name = partition.name
        self._partition = partition
        self._keys = {key.stream: key for key in partition.keys}
        self._inner = Routes(context, within.routes, dict(partition.inner_streams))
        values = {key.stream: key.value for key in partition.keys if key.value}
        self.queries = [write_query(replace(within, routes=self._inner), query) for query in partition.queries]
        for query in self.queries:
            for stream in query.streams():
                self._inner.subscribe(stream, query)
        read = (stream for query in self.queries for stream in query.streams())
        self._streams = [name for name in dict.fromkeys([*read, *self._keys]) if name not in partition.inner_streams]
        reject = within.failures.rejecter(self.name, [(name, within.routes.stream(name)) for name in self._streams])
        self._reject = context.module.bind(reject, "reject")
        self._instances = self._track_instances()
        self._entries: dict[tuple[str, Form], str] = {}
        if context.stage.mode != "keyed":
            for stream, value in values.items():
                self._prefetch_by(stream, value)

    def streams(self) -> list[str]:
        return self._streams

    def entry(self, stream: str, form: Form) -> str:
        if (stream, form) not in self._entries:
            self._entries[stream, form] = name = self._context.module.name("partition")
            self._context.later(lambda: self._write_entry(name, stream, form))
        return self._entries[stream, form]

    def _track_instances(self) -> Instances | None:
        """Most partitions need no record of their keys: an instance is just its queries' entries."""
        context, purge = self._context, self._partition.purge
        members = [operator for query in self.queries for operator in context.owners[query.name].operators]
        broadcasts = not self._keys.keys() >= set(self._streams)
        if not (purge or broadcasts or any(map(needs_start, members))):
            return None
        binding = context.bind_operator(self.name, "partition")
        instances = Instances(binding.context, members, purge, listed=broadcasts)
        if purge:
            binding.alarm.spaces = self._spaces()
            context.tick_silently(binding, instances)
        return instances

    def _spaces(self) -> list[Space]:
        names = [self.name, *(query.name for query in self.queries)]
        return [space for name in names for space in self._context.owners[name].spaces]

    def _prefetch_by(self, stream: str, value: Expr) -> None:
        key_of, spaces = compile_key(value), self._spaces()

        def prefetcher(rows: Sequence[Row]) -> Iterable[tuple[Space, Iterable[Any]]]:
            keys = set(map(key_of, rows))
            return [(space, keys) for space in spaces]

        self._context.prefetchers[stream].append(prefetcher)

    def _write_entry(self, name: str, stream: str, form: Form) -> None:
        module, key, chunk = self._context.module, self._keys.get(stream), form.value
        with module.function(
            name, f"key, {chunk}", f"{about('partition', self.name, self._partition)}, from {stream}"
        ) as code:
            if key is None:
                assert self._instances
                with code.block(f"for key in {module.bind(self._instances.all_keys, 'all_keys')}()"):
                    self._hand_over(code, stream, form, chunk)
            elif form is Form.ONE and key.value:
                self._compute_key(code, stream, key.value, "return")
                self._enter(code, stream, form, chunk)
            else:
                self._cut(code, key, form)
                with code.block(f"for key, run in {module.helper(chunks.runs)}(keyed)"):
                    self._enter(code, stream, Form.EVENTS if form is Form.EVENTS else Form.MANY, "run")

    def _compute_key(self, code: Code, stream: str, value: Expr, skip: str) -> None:
        number = self._streams.index(stream)
        with guarded(code, can_raise(value), f"{self._reject}(key, row, error, {number})", skip):
            code.line(f"key = {self._context.expressions.key(value)}")
        with code.block("if key is None"):
            code.line(f"{self._reject}(key, row, {self._context.module.bind(NULL_KEY, 'null_key')}, {number})", skip)

    def _cut(self, code: Code, key: PartitionKey, form: Form) -> None:
        """Fill `keyed` with (key, item). A row is listed once for each range that it is in."""
        loop = {Form.ONE: "row in (row,)", Form.MANY: "row in rows", Form.EVENTS: "kind, row in events"}[form]
        item = "(kind, row)" if form is Form.EVENTS else "row"
        code.line("keyed = []")
        with code.block(f"for {loop}"):
            if key.value:
                self._compute_key(code, key.stream, key.value, "continue")
                code.line(f"keyed.append((key, {item}))")
                return
            report = f"{self._reject}(key, row, error, {self._streams.index(key.stream)})"
            tests = ", ".join(self._context.expressions.value(condition) for condition, _ in key.ranges)
            with guarded(code, can_raise(*(condition for condition, _ in key.ranges)), report, "continue"):
                code.line(f"inside = [{tests}]")
            for number, (_, label) in enumerate(key.ranges):
                with code.block(f"if inside[{number}]"):
                    code.line(f"keyed.append(({self._context.module.literal(label)}, {item}))")

    def _enter(self, code: Code, stream: str, form: Form, chunk: str) -> None:
        if instances := self._instances:
            module = self._context.module
            with code.block(f"if {module.bind(instances.space.read, 'instances')}[key][0] <= now"):
                code.line(f"{module.bind(instances.touch, 'touch')}(key, now)")
        self._hand_over(code, stream, form, chunk)

    def _hand_over(self, code: Code, stream: str, form: Form, chunk: str) -> None:
        for reader in self._inner.readers(stream):
            code.hand_over(reader.entry(stream, form), chunk)
