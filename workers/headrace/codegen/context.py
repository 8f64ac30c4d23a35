"""What all the writers of one stage share: the module, the clock, the spaces and the routes between queries."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from enum import Enum
from functools import partial
from typing import Any

from headrace.codegen.expressions import ExpressionWriter, Scope
from headrace.codegen.host import Host
from headrace.codegen.module import Code, Module
from headrace.codegen.outlets import Outlets
from headrace.operators.clock import Alarm, Clock
from headrace.operators.contracts import Compiled, Context, Operator
from headrace.operators.last_changes import StoredChanges
from headrace.operators.timers import TimerQueue
from headrace.plan.distribute.traits import inputs, queries
from headrace.plan.expressions import Column, Expr, Field, Type
from headrace.plan.model import Aggregation, Located, Partition, Query, Topology
from headrace.plan.physical import physical_stage
from headrace.plan.physical.timing import has_whole_records, held_streams, reorders
from headrace.plan.stages import Plan, Stage
from headrace.rows import WHOLE, Key, Row
from headrace.state.store import Space

# No owner has more operators than this, so an operator's rank is its owner's place times this, plus its own.
OPERATORS_AN_OWNER = 256


class Form(Enum):
    """How a chunk is passed. The value is the name of the parameter."""

    ONE = "row"
    MANY = "rows"
    # (kind, row) pairs, from a named window
    EVENTS = "events"


Wanted = Iterable[tuple[Space, Iterable[Any]]]
# The coming rows of a stream -> the entries that they will need
Prefetcher = Callable[[list[Row]], Wanted]


@dataclass
class Owner:
    """A query, partition, table, named window, trigger or aggregation: what state is named after."""

    name: str
    # Among all the topology's owners.
    place: int
    # Its spaces whose addresses are plain keys.
    spaces: list[Space] = field(default_factory=list)
    operators: list[Operator] = field(default_factory=list)
    roles: int = 0


@dataclass(frozen=True)
class OperatorBinding:
    """An operator's context, and the timers that it sets through it."""

    context: Context
    alarm: Alarm


def about(kind: str, name: str, located: Located) -> str:
    return f"{kind} {name}" + (f", line {located.span.line}" if located.span else "")


def _owners(topology: Topology) -> Iterator[str]:
    yield from (*topology.tables, *topology.windows, *topology.triggers)
    for node in topology.nodes:
        yield from (query.name for query in node.queries) if isinstance(node, Partition) else ()
        yield node.name


class StageContext:
    def __init__(self, plan: Plan, stage: Stage, host: Host, now_ms: int) -> None:
        self.plan = plan
        self.topology = plan.topology
        self.stage = stage
        self.host = host
        self.module = Module()
        self.module.namespace["wall_clock_ms"] = host.wall_clock_ms
        self.physical = physical_stage(plan, stage)
        self.outlets = Outlets(self.module, stage.outlets)
        self.clock = Clock(host.store, self.module.namespace, now_ms)
        self.expressions = ExpressionWriter(self.module, lambda *search: self.search_table(*search), host.function_of)
        self.search_table: Callable[[str, Expr, Scope], str]
        self.owners = {name: Owner(name, place) for place, name in enumerate(_owners(plan.topology))}
        self.queries = [query for node in plan.topology.nodes for query in queries(node)]
        readers: list[Query | Aggregation] = [*self.queries, *plan.topology.aggregations.values()]
        self.streams_read = {input.name for reader in readers for input in inputs(reader)}
        self._held_streams, self._has_whole_records = held_streams(plan.topology), has_whole_records(plan.topology)
        self._inputs = {reader.name: inputs(reader) for reader in readers}
        self.prefetchers: dict[str, list[Prefetcher]] = defaultdict(list)
        # The streams that have a prefetcher into a database, which is worth running even when all state is cached.
        self.asks_database: set[str] = set()
        self._unwritten: list[Callable[[], None]] = []
        self._alarms: list[tuple[Alarm, str]] = []

    def state_name(self, owner: str) -> str:
        return self.plan.state_names.get(owner, owner)

    def shared_key(self, name: str) -> str:
        """Text for the key that a table, named window or aggregation is kept under."""
        table = self.topology.tables.get(name)
        return "key" if self.stage.mode == "keyed" and not (table and table.replicated) else str(WHOLE)

    def arrives_by(self, stream: str, key: Expr) -> bool:
        """Whether every row of the stream comes from the batch with this number as its key, already made into text."""
        is_number = isinstance(key, Column) and key.type in (Type.INT, Type.LONG)
        routed_by = [inlet.key for inlet in self.stage.inlets if inlet.stream == stream]
        written = [query.action.target for query in self.queries if query.name in self.physical.pipelines]
        is_written = stream.startswith("!") or stream in (*written, *self.stage.shared, *self.stage.views)
        is_routed = self.stage.mode == "keyed" and routed_by == [key] and not is_written
        return self.physical.fuses_queries and is_number and is_routed

    def bind_operator(
        self,
        name: str,
        role: str,
        reject: Callable[..., None] = lambda *failure: None,
        *,
        wants_expired: bool = False,
        removes: bool = True,
        punctual: bool = True,
        apart_by: Expr | None = None,
        searched: bool = False,
        indexes: Mapping[str, Compiled] | None = None,
        input_number: int | None = None,
    ) -> OperatorBinding:
        """The context for one of an owner's operators. `role` is part of its spaces' names, so it never changes."""
        owner, store = self.owners[name], self.host.store
        prefix = f"{self.state_name(name)}/{role}"
        owner.roles += 1
        alarm = Alarm(owner.place * OPERATORS_AN_OWNER + owner.roles, TimerQueue(store, prefix), owner.spaces)

        def space(part: str, empty: Callable[[], Any]) -> Space:
            made = store.space(f"{prefix}/{part}", empty)
            if part != "pages":
                owner.spaces.append(made)
            return made

        def stored_changes(known_from_ms: int) -> StoredChanges | None:
            if context.refuses_late and self._has_whole_records:
                return StoredChanges(store, f"{prefix}-changes", context.passed_ms, known_from_ms)
            StoredChanges.suspend(store, f"{prefix}-changes")
            return None

        context = Context(
            space=space,
            compile=lambda expr: self.expressions.compiled(self.expressions.value(expr)),
            schedule=partial(self.clock.schedule, alarm),
            reject=reject,
            wants_expired=wants_expired,
            removes=removes,
            lazy_clock=None if punctual else partial(self.clock.passed_ms, alarm.rank),
            apart_by=apart_by,
            searched=searched,
            indexes=indexes or {},
            refuses_late=not self._gets_held_rows(name, input_number),
            passed_ms=partial(self.clock.passed_ms, alarm.rank),
            schedule_exactly=partial(self.clock.schedule_exactly, alarm),
            stored_changes=stored_changes,
            prefetch=store.prefetch,
        )
        return OperatorBinding(context, alarm)

    def _gets_held_rows(self, owner: str, input_number: int | None) -> bool:
        if owner not in self._inputs:
            return owner in self._held_streams
        read = self._inputs[owner] if input_number is None else [self._inputs[owner][input_number]]
        return any(one.name in self._held_streams or reorders(one) for one in read)

    @contextmanager
    def on_timer(self, binding: OperatorBinding, operator: Operator) -> Iterator[tuple[Code, str]]:
        """Write what an operator's timers do. Gives the text of the call to its `tick`."""
        name = self.module.name("timer")
        with self.module.function(name, "key") as code:
            yield code, f"{self.module.bind(operator.tick, 'tick')}(key, now)"
        self.call_on_timer(binding, name, operator)

    def call_on_timer(self, binding: OperatorBinding, function: str, operator: Operator | None = None) -> None:
        if operator:
            binding.alarm.closing_ms, binding.alarm.reports_silence = operator.closing_ms, operator.reports_silence
        self._alarms.append((binding.alarm, function))

    def tick_silently(self, binding: OperatorBinding, operator: Operator) -> None:
        with self.on_timer(binding, operator) as (code, tick):
            code.line(tick)

    def prefetch_for(self, stream: str, value: str, wanted: Callable[[list[Any]], Wanted]) -> None:
        """Before a batch of the stream runs, compute `value` for each `row`, and load what `wanted` makes of them."""
        compute = self.expressions.compiled(value)

        def prefetcher(rows: Sequence[Row]) -> Wanted:
            values = []
            for row in rows:
                # The row fails again when its turn comes, and is reported then.
                with suppress(Exception):
                    values.append(compute(WHOLE, row))
            return wanted(values)

        self.prefetchers[stream].append(prefetcher)

    def sample(self, code: Code, name: str, fields: Sequence[Field], rows: str) -> None:
        """Write what shows the console some of the rows that a node makes."""
        if self.host.sampler:
            self.host.sampler.write(self.module, code, name, fields, rows)

    def later(self, write: Callable[[], None]) -> None:
        """Queries call each other, even in cycles, so a function is named at once and written later."""
        self._unwritten.append(write)

    def finish(self, after_timer: Callable[[Callable[[Key], None]], Callable[[Key], None]]) -> None:
        while self._unwritten:
            self._unwritten.pop(0)()
        self.module.link()
        for alarm, name in self._alarms:
            alarm.fire = after_timer(self.module.namespace[name])
            self.clock.watch(alarm)


@contextmanager
def guarded(code: Code, needed: bool, *on_error: str) -> Iterator[None]:
    """Statements that one row may make fail. `on_error` has the exception in `error`."""
    if not needed:
        yield
        return
    with code.block("try"):
        yield
    with code.block("except Exception as error"):
        code.line(*on_error)
