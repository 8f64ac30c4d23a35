"""The functions through which rows enter a task."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ParamSpec

from headrace.codegen.context import Form, StageContext
from headrace.codegen.expressions import compile_key
from headrace.codegen.failures import Failures
from headrace.codegen.routes import Routes
from headrace.codegen.task import Entry
from headrace.plan.stages import Inlet
from headrace.rows import Row
from headrace.state.store import Space

Arguments = ParamSpec("Arguments")


class EntryWriter:
    def __init__(self, context: StageContext, routes: Routes, failures: Failures) -> None:
        self._context = context
        self._routes = routes
        self._failures = failures
        self._inlets = [
            (inlet, self._write(inlet, Form.ONE), self._write(inlet, Form.MANY)) for inlet in context.stage.inlets
        ]
        self._faults = {
            name: self._write_fault(name)
            for name, stream in context.topology.streams.items()
            if stream.has_fault_stream
        }

    def step(self, function: Callable[Arguments, None]) -> Callable[Arguments, None]:
        """What the driver calls in the function's place."""
        return self._failures.delivering(function) if self._faults else function

    def link(self) -> list[Entry]:
        namespace = self._context.module.namespace
        self._failures.fault_streams = {stream: namespace[name] for stream, name in self._faults.items()}
        return [
            Entry(self.step(namespace[one]), self.step(namespace[many]), self._prefetcher(inlet))
            for inlet, one, many in self._inlets
        ]

    def _write(self, inlet: Inlet, form: Form) -> str:
        context, stream = self._context, self._context.topology.streams.get(inlet.stream)
        readers = [reader for reader in self._routes.readers(inlet.stream) if reader.name in inlet.readers]
        calls = [reader.entry(inlet.stream, form) for reader in readers]
        # Other stages get a source's rows from the source itself, so these leave only for a sink.
        leaves = inlet.stream in context.stage.outlets and (
            len(context.plan.stages) == 1 or bool(stream and stream.sinks)
        )
        if len(calls) == 1 and not leaves:
            return calls[0]
        name = context.module.name("inlet")
        with context.module.function(name, f"key, {form.value}", f"stream {inlet.stream}") as code:
            if leaves:
                self._routes.emit(code, inlet.stream, form, form.value)
            code.line(*(f"{call}(key, {form.value})" for call in calls))
        return name

    def _write_fault(self, stream: str) -> str:
        name = self._context.module.name("fault")
        with self._context.module.function(name, "key, row", f"stream !{stream}") as code:
            self._routes.deliver(code, f"!{stream}", Form.ONE, "row")
        return name

    def _prefetcher(self, inlet: Inlet) -> Callable[[Iterable[Row]], None]:
        context = self._context
        store, prefetchers = context.host.store, list(context.prefetchers[inlet.stream])
        asks_database = inlet.stream in context.asks_database
        if context.stage.mode == "keyed" and inlet.key is not None:
            key_of = compile_key(inlet.key)
            spaces = [space for owner in context.owners.values() for space in owner.spaces]

            def by_key(rows: Sequence[Row]) -> Iterable[tuple[Space, Iterable[Any]]]:
                keys = set(map(key_of, rows))
                return [(space, keys) for space in spaces]

            prefetchers.append(by_key)

        def prefetch(rows: Iterable[Row]) -> None:
            if prefetchers and (asks_database or not store.all_cached):
                coming = list(rows)
                store.prefetch([wanted for prefetcher in prefetchers for wanted in prefetcher(coming)])

        return prefetch
