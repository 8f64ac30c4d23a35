"""What every query has after its input: the selector, the rate limiter and the action."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext

from headrace.codegen.context import Form, guarded
from headrace.codegen.fused import FusedWriter
from headrace.codegen.module import Code
from headrace.codegen.query_context import QueryContext
from headrace.codegen.reader import ROWS_OUT, NodeWriter
from headrace.codegen.selector import SelectorWriter
from headrace.operators.rates import build_rate
from headrace.plan.model import Input, Query
from headrace.plan.physical.operators import TableWrite
from headrace.plan.physical.steps import Fused


class QueryWriter(NodeWriter):
    selector: SelectorWriter

    def __init__(self, within: QueryContext, query: Query, inputs: Sequence[Input]) -> None:
        super().__init__(within, query, inputs)
        self.query = query
        self.shared = within.shared
        self.wants_expired = self.pipeline.wants_expired
        self._limit: str | None = None
        self._fused_entry: str | None = None

    def entry(self, stream: str, form: Form) -> str:
        if form is not Form.ONE or (fused := self.pipeline.fused) is None:
            return self.own_entry(stream, form)
        if self._fused_entry is None:
            self._fused_entry = name = self.context.module.name("fused")
            self.context.later(lambda: FusedWriter(self.context, fused, self._chain_of(fused)).write(name, stream))
        return self._fused_entry

    def _chain_of(self, fused: Fused) -> list["QueryWriter"]:
        chain = [self]
        while len(chain) < len(fused.queries):
            stream = chain[-1].query.action.target or ""
            [reader] = chain[-1].routes.home(stream).readers(stream)
            assert isinstance(reader, QueryWriter)
            chain.append(reader)
        return chain

    def select(self, restore: Callable[[Code], None] | None = None) -> None:
        """Build the selector and the rate limiter. Call it after the windows, so that their timers fire first."""
        query = self.query
        self.selector = SelectorWriter(self.context, self.pipeline, self.reject_name, self._send, restore)
        if self.is_whole and isinstance(query.input, Input):
            self.selector.prefetch_for(query.input.name)
        if query.rate:
            self._build_rate()

    def _build_rate(self) -> None:
        context = self.context
        binding = context.bind_operator(
            self.name, "rate", self.reject, wants_expired=self.query.action.kinds != "current"
        )
        limiter = build_rate(context.topology, self.query, binding.context)
        context.owners[self.name].operators.append(limiter)
        release = context.module.name("after_rate")
        self._limit = f"{release}(key, {context.module.bind(limiter.push, 'push')}(key, output, now))"
        with context.on_timer(binding, limiter) as (code, tick):
            code.line(f"{release}(key, {tick})")

        def write_release() -> None:
            with context.module.function(release, "key, chunks") as code, code.block("for events in [*chunks]"):
                code.line("output = [event[1] for event in events]")
                with code.block("if output"):
                    self.act(code, Form.MANY, "output")

        context.later(write_release)

    def _send(self, code: Code, form: Form, chunk: str) -> None:
        if self._limit:
            code.line(self._limit)
        else:
            self.act(code, form, chunk)

    def act(self, code: Code, form: Form, chunk: str) -> None:
        module, action = self.context.module, self.query.action
        self.count(code, ROWS_OUT, "1" if form is Form.ONE else f"len({chunk})")
        rows = f"({chunk},)" if form is Form.ONE else chunk
        # A target in backticks is the engine's own, and its writer only stands in for the query of that name.
        if not (action.target or "").startswith("`"):
            self.context.sample(code, self.name, self.query.selector.fields, rows)
        if action.target is None:
            return
        if self.pipeline.find(TableWrite):
            with (
                nullcontext() if chunk == "out" else code.block(f"for out in {rows}"),
                guarded(code, True, f"{self.reject_name}(key, out[-2], error, out[-3])"),
            ):
                self.shared.tables.act(code, action)
        elif self.name in self.routes.cyclic:
            deliver = module.name("cycle")
            with module.function(deliver, "key, rows") as inner:
                self._insert(inner, action.target, Form.MANY, "rows")
            names = f"{module.literal(self.name)}, {module.literal(action.target)}"
            code.line(f"{module.bind(self.routes.cycle_guard, 'cycles')}.call({deliver}, key, {rows}, {names})")
        else:
            self._insert(code, action.target, form, chunk)

    def _insert(self, code: Code, target: str, form: Form, chunk: str) -> None:
        if target in self.context.topology.windows:
            self.shared.insert_into_window(code, target, f"({chunk},)" if form is Form.ONE else chunk)
        else:
            self.routes.deliver(code, target, form, chunk)
