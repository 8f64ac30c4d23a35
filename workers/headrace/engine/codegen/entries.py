"""The functions through which rows enter a task."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, ParamSpec

from headrace.engine.codegen.expressions import compile_key
from headrace.engine.codegen.failures import Failures
from headrace.engine.codegen.routes import Routes
from headrace.engine.codegen.workshop import Form, Workshop
from headrace.engine.rows import Row
from headrace.engine.store import Space
from headrace.engine.task import Entry
from headrace.plan.stages import Inlet

Arguments = ParamSpec("Arguments")


class EntryWriter:
    def __init__(self, shop: Workshop, routes: Routes, failures: Failures) -> None:
        self._shop = shop
        self._routes = routes
        self._failures = failures
        self._inlets = [
            (inlet, self._write(inlet, Form.ONE), self._write(inlet, Form.MANY)) for inlet in shop.stage.inlets
        ]
        self._faults = {
            name: self._write_fault(name) for name, stream in shop.topology.streams.items() if stream.has_fault_stream
        }

    def step(self, function: Callable[Arguments, None]) -> Callable[Arguments, None]:
        """What the driver calls in the function's place."""
        return self._failures.delivering(function) if self._faults else function

    def link(self) -> list[Entry]:
        namespace = self._shop.module.namespace
        self._failures.fault_streams = {stream: namespace[name] for stream, name in self._faults.items()}
        return [
            Entry(self.step(namespace[one]), self.step(namespace[many]), self._prefetcher(inlet))
            for inlet, one, many in self._inlets
        ]

    def _write(self, inlet: Inlet, form: Form) -> str:
        shop, stream = self._shop, self._shop.topology.streams.get(inlet.stream)
        readers = [reader for reader in self._routes.readers(inlet.stream) if reader.name in inlet.readers]
        calls = [reader.entry(inlet.stream, form) for reader in readers]
        # Other stages get a source's rows from the source itself, so these leave only for a sink.
        leaves = inlet.stream in shop.stage.outlets and (len(shop.plan.stages) == 1 or bool(stream and stream.sinks))
        if len(calls) == 1 and not leaves:
            return calls[0]
        name = shop.module.name("inlet")
        with shop.module.function(name, f"key, {form.value}", f"stream {inlet.stream}") as code:
            if leaves:
                self._routes.emit(code, inlet.stream, form, form.value)
            code.line(*(f"{call}(key, {form.value})" for call in calls))
        return name

    def _write_fault(self, stream: str) -> str:
        name = self._shop.module.name("fault")
        with self._shop.module.function(name, "key, row", f"stream !{stream}") as code:
            self._routes.deliver(code, f"!{stream}", Form.ONE, "row")
        return name

    def _prefetcher(self, inlet: Inlet) -> Callable[[Iterable[Row]], None]:
        shop = self._shop
        store, lookaheads = shop.host.store, list(shop.lookaheads[inlet.stream])
        asks_database = inlet.stream in shop.asks_database
        if shop.stage.mode == "keyed" and inlet.key is not None:
            key_of = compile_key(inlet.key)
            spaces = [space for owner in shop.owners.values() for space in owner.spaces]

            def by_key(rows: Sequence[Row]) -> Iterable[tuple[Space, Iterable[Any]]]:
                keys = set(map(key_of, rows))
                return [(space, keys) for space in spaces]

            lookaheads.append(by_key)

        def prefetch(rows: Iterable[Row]) -> None:
            if lookaheads and (asks_database or not store.all_cached):
                coming = list(rows)
                store.prefetch([wanted for lookahead in lookaheads for wanted in lookahead(coming)])

        return prefetch
