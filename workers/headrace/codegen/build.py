"""Puts one stage together as a task."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby, repeat

from headrace.codegen.aggregation import AggregationWriter
from headrace.codegen.batch_calls.deferral import DeferringTask
from headrace.codegen.batch_calls.rehearsal import RehearsedTask
from headrace.codegen.context import StageContext
from headrace.codegen.failures import Failures, ignore
from headrace.codegen.host import Host
from headrace.codegen.join import JoinWriter
from headrace.codegen.loop import LOOP, LoopWriter
from headrace.codegen.partition import PartitionWriter, needs_start
from headrace.codegen.pattern import PatternWriter
from headrace.codegen.prefetch import prefetch
from headrace.codegen.query import QueryWriter
from headrace.codegen.query_context import QueryContext
from headrace.codegen.reader import NodeWriter
from headrace.codegen.routes import Routes
from headrace.codegen.shared import Shared
from headrace.codegen.single import SingleWriter
from headrace.codegen.task import Batch, Counts, Origin, Task, part_of
from headrace.codegen.tumbling import TumblingWriter
from headrace.codegen.views.gathering import Gatherer, only_has_views
from headrace.codegen.views.stage import StageViews
from headrace.codegen.views.task import TaskWithViews
from headrace.counting import counted
from headrace.operators.triggers import TriggerClock
from headrace.plan.model import Aggregation, Input, Join, Node, Partition, Query, Trigger
from headrace.plan.physical.batch_calls import plan_batch_calls
from headrace.plan.physical.operators import PeriodTotals
from headrace.plan.stages import Plan, Stage
from headrace.rows import AFTER_TIMERS, NEVER, WHOLE, Key


def build_task(plan: Plan, stage: Stage, host: Host, now_ms: int) -> Task:
    def compiled(plan: Plan, stage: Stage, host: Host) -> Task:
        task = CompiledTask(StageContext(plan, stage, host, now_ms))
        return TaskWithViews(task, task.views) if stage.views or stage.parts else task

    def rehearsed(plan: Plan, stage: Stage) -> Task:
        if calls.rehearsed:
            return RehearsedTask(compiled, plan, stage, host, calls.rehearsed)
        return compiled(plan, stage, host)

    calls = plan_batch_calls(plan.topology, stage)
    if calls.deferred:
        return DeferringTask(compiled, rehearsed, plan, stage, host, calls.deferred)
    return rehearsed(plan, stage)


class CompiledTask:
    def __init__(self, context: StageContext) -> None:
        self._context = context
        context.module.helper(ignore)
        self._failures = Failures(context.host)
        self._routes = Routes(context)
        self._shared = Shared(context, self._routes, self._failures)
        self._counted: list[NodeWriter] = []
        self._starts: list[tuple[str, Callable[[Key, int], None]]] = []
        nodes = [node for node in context.topology.nodes if node.name in context.stage.nodes]
        self._routes.cyclic = context.physical.cyclic
        for name in context.stage.shared:
            self._open_shared(name)
        for node in nodes:
            self._add(node)
        self.views = StageViews(context, self._routes, self._failures, self._shared.tables)

        loop = LoopWriter(context, self._routes, self._failures)
        context.finish(lambda fire: self.views.after_timer(self._failures.delivering(fire)))
        loop.finish()
        self._loop = context.module.namespace[LOOP]
        self._reads_clock = context.physical.reads_clock
        self.source = context.module.source
        self._sets_timers = context.physical.sets_timers
        self._gatherer = Gatherer(context, self._routes) if only_has_views(context) else None
        self.advance = context.clock.advance
        self.take_output = context.outlets.take

    @property
    def now_ms(self) -> int:
        return self._context.clock.now_ms

    @property
    def next_timer(self) -> tuple[int, int]:
        return self._context.clock.next_timer

    @property
    def origin(self) -> Origin:
        origin: Origin = self._context.module.namespace["cause"]
        return origin

    def run(
        self, batch: Batch, start: int = 0, end: int | None = None, most_rows: int = NEVER, most_timers: int = NEVER
    ) -> int:
        end = len(batch.chunks) if end is None else end
        if start >= end:
            return end
        prefetch(self._context, batch, start, end)
        for rank, first, last in _runs_of_one_rank(batch.ranks if self._sets_timers else None, start, end):
            if not self.advance(batch.times_ms[first], rank, most_timers):
                return first
            if self._gatherer and self._gatherer.gather(batch, first, last):
                # The timers on the way only ask for the step that follows anyway.
                self.advance(batch.times_ms[last - 1], rank)
                continue
            inlets = repeat(batch.inlets) if isinstance(batch.inlets, int) else part_of(batch.inlets, first, last)
            keys = repeat(WHOLE) if batch.keys is None else part_of(batch.keys, first, last)
            times_ms, chunks = part_of(batch.times_ms, first, last), part_of(batch.chunks, first, last)
            stopped_at: int | None = self._loop(
                counted(first, last), inlets, times_ms, keys, chunks, rank, most_rows, most_timers
            )
            if stopped_at is not None:
                return stopped_at
        if not self._reads_clock:
            self.advance(batch.times_ms[end - 1])
        return end

    def counts(self) -> dict[str, Counts]:
        made = {stream: Counts(0, 0, 0, rows) for stream, rows in self._routes.rows_made.items()}
        return made | {writer.name: writer.counts for writer in self._counted}

    def closing_ms(self) -> int:
        operators = (operator for owner in self._context.owners.values() for operator in owner.operators)
        return max([self._context.clock.closing_ms(), *(operator.closing_ms(self.now_ms) for operator in operators)])

    def start(self, now_ms: int, begin_ms: int = 0) -> None:
        context = self._context
        context.clock.advance(now_ms)
        started = {
            name: context.host.store.space(f"{context.state_name(name)}/started", list) for name, _ in self._starts
        }
        new = {name for name, space in started.items() if not space.read[WHOLE]}
        for name, start in self._starts:
            if name in new:
                started[name].edit[WHOLE][:] = [True]
                start(WHOLE, max(context.clock.now_ms, begin_ms))
        context.clock.advance(context.clock.now_ms)

    def _open_shared(self, name: str) -> None:
        topology = self._context.topology
        if name in topology.triggers:
            self._add_trigger(topology.triggers[name])
        elif name in topology.windows:
            self._shared.window(name)
            self._start_once(name)
        elif name in topology.tables and topology.tables[name].external is None:
            self._shared.tables.open(name)

    def _add_trigger(self, trigger: Trigger) -> None:
        context = self._context
        binding = context.bind_operator(trigger.name, "trigger")
        clock = TriggerClock(trigger, binding.context, context.clock.landing_ms)

        def write_timer() -> None:
            with context.on_timer(binding, clock) as (code, tick), code.block(f"for row in {tick}"):
                self._routes.originate(code, trigger.name)

        def start(key: Key, now: int) -> None:
            if clock.fires_at_start:
                context.clock.schedule_exactly(binding.alarm, key, now)
            clock.start(key, now)

        context.later(write_timer)
        self._starts.append((trigger.name, start))

    def _add(self, node: Node) -> None:
        within = QueryContext(self._context, self._routes, self._failures, self._shared)
        writer: NodeWriter | PartitionWriter
        if isinstance(node, Partition):
            writer = PartitionWriter(within, node, self._query)
        elif isinstance(node, Aggregation):
            self._counted.append(writer := AggregationWriter(within, node))
        else:
            writer = self._query(within, node)
        if not isinstance(node, Partition):
            self._start_once(node.name)
        for stream in writer.streams():
            self._routes.subscribe(stream, writer)

    def _query(self, within: QueryContext, query: Query) -> QueryWriter:
        writer: QueryWriter
        if isinstance(query.input, Input):
            kind = TumblingWriter if self._context.physical.pipelines[query.name].find(PeriodTotals) else SingleWriter
            writer = kind(within, query, query.input)
        elif isinstance(query.input, Join):
            writer = JoinWriter(within, query, query.input)
        else:
            writer = PatternWriter(within, query, query.input)
        self._counted.append(writer)
        return writer

    def _start_once(self, name: str) -> None:
        if self._context.stage.mode == "single":
            operators = self._context.owners[name].operators
            self._starts += [(name, operator.start) for operator in operators if needs_start(operator)]


def _runs_of_one_rank(ranks: Sequence[int] | None, start: int, end: int) -> Iterator[tuple[int, int, int]]:
    """Each run's rank, start and end."""
    if ranks is None:
        yield AFTER_TIMERS, start, end
        return
    for rank, run in groupby(ranks[start:end]):
        first, start = start, start + len(list(run))
        yield rank, first, start
