"""Writes a task's loop over a batch: the only Python loop between the reader and the producer.

One loop serves all the stage's inlets, because the inputs of a join take turns row by row.
"""

from contextlib import nullcontext

from headrace.codegen.context import Form, StageContext
from headrace.codegen.failures import Failures
from headrace.codegen.inlining import Inliner
from headrace.codegen.routes import Routes
from headrace.codegen.statements import Block, Code, Increment, Statement
from headrace.plan.stages import Inlet

LOOP = "run_batch"
# With more inlets than this, a table finds the right one sooner than a chain of tests.
_TESTED_INLETS = 8
_IS_FULL = "len(out_chunks) + extra_rows > most_rows"


class LoopWriter:
    """`run_batch` takes the columns of a `Batch` whose chunks have one rank.

    It returns the position of the first chunk that it did not run, or None. The global `cause` says what is running.
    """

    def __init__(self, context: StageContext, routes: Routes, failures: Failures) -> None:
        self._context, self._routes, self._failures = context, routes, failures
        self._inlets = [
            (self._write_inlet(inlet, Form.ONE), self._write_inlet(inlet, Form.MANY)) for inlet in context.stage.inlets
        ]
        self._faults = {
            name: self._write_fault(name)
            for name, stream in context.topology.streams.items()
            if stream.has_fault_stream
        }

    def finish(self) -> None:
        """Write the loop and link it. Every other function must be written, since the loop takes in their bodies."""
        module = self._context.module
        self._write_loop()
        module.link()
        namespace = module.namespace
        assert namespace.keys().isdisjoint(namespace[LOOP].__code__.co_varnames), "a local hides a global"
        self._failures.fault_streams = {stream: namespace[name] for stream, name in self._faults.items()}
        namespace["take_row"] = [namespace[one] for one, _ in self._inlets]
        namespace["take_rows"] = [namespace[many] for _, many in self._inlets]

    def _write_loop(self) -> None:
        module, physical = self._context.module, self._context.physical
        columns = {"cause": "positions", "inlet": "inlets", "time_ms": "times", "key": "keys", "row": "batch"}
        parameters = ", ".join([*columns.values(), "timer_rank", "most_rows", "most_timers"])
        if not physical.reads_clock:
            del columns["time_ms"]
        if len(self._inlets) == 1:
            del columns["inlet"]
        inliner, body = Inliner(module.functions), self._loop_body()
        if physical.fuses_queries:
            body = inliner.fuse(body)
        module.inlined = inliner.inlined
        with module.function(LOOP, parameters) as code:
            code.line("global cause, now")
            if inliner.tallies:
                code.line(" = ".join([*inliner.tallies, "0"]))
            with code.block("try") if inliner.tallies else nullcontext():
                code.line(Block(f"for {', '.join(columns)} in zip({', '.join(columns.values())})", body))
            if inliner.tallies:
                with code.block("finally"):
                    for tally, counters in inliner.tallies.items():
                        code.line(*(Increment(counter, tally) for counter in counters))

    def _loop_body(self) -> list[Statement]:
        physical, code = self._context.physical, Code()
        if physical.multiplies_rows:
            with code.block(f"if {_IS_FULL}"):
                code.line("return cause")
        if physical.sets_timers:
            with code.block(f"if time_ms >= due_ms and ({_IS_FULL} or not advance(time_ms, timer_rank, most_timers))"):
                code.line("return cause")
        if physical.reads_clock:
            with code.block("if time_ms > now"):
                code.line("now = time_ms")
        self._dispatch(code)
        if self._faults:
            code.line(f"{self._context.module.bind(self._failures.deliver, 'deliver_faults')}()")
        return code.body

    def _dispatch(self, code: Code) -> None:
        with code.block("if type(row) is list"):
            code.line(f"take_rows[{'inlet' if len(self._inlets) != 1 else 0}](key, row)")
        if len(self._inlets) > _TESTED_INLETS:
            with code.block("else"):
                code.line("take_row[inlet](key, row)")
            return
        for number, (one, _) in enumerate(self._inlets):
            with code.block("else" if number == len(self._inlets) - 1 else f"elif inlet == {number}"):
                code.hand_over(one, "row")

    def _write_inlet(self, inlet: Inlet, form: Form) -> str:
        context, stream = self._context, self._context.topology.streams.get(inlet.stream)
        readers = [reader for reader in self._routes.readers(inlet.stream) if reader.name in inlet.readers]
        calls = [reader.entry(inlet.stream, form) for reader in readers]
        # Other stages get a source's rows from the source itself, so these leave only for a sink.
        is_wanted = len(context.plan.stages) == 1 or bool(stream and stream.sinks)
        leaves = is_wanted and inlet.from_source and inlet.stream in context.stage.outlets
        if len(calls) == 1 and not leaves:
            return calls[0]
        name = context.module.name("inlet")
        with context.module.function(name, f"key, {form.value}", f"stream {inlet.stream}") as code:
            if leaves:
                self._routes.emit(code, inlet.stream, form, form.value)
            for call in calls:
                code.hand_over(call, form.value)
        return name

    def _write_fault(self, stream: str) -> str:
        name = self._context.module.name("fault")
        with self._context.module.function(name, "key, row", f"stream !{stream}") as code:
            self._routes.originate(code, f"!{stream}")
        return name
