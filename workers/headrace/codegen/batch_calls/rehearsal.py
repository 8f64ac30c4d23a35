"""A task that rehearses each batch before it runs it."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from headrace.codegen.batch_calls.answers import Answers
from headrace.codegen.host import Host
from headrace.codegen.task import Batch, Task
from headrace.codegen.wrapped_task import WrappedTask
from headrace.plan.distribute.traits import expressions
from headrace.plan.model import Query, Stream
from headrace.plan.physical.batch_calls import NOWHERE
from headrace.plan.stages import Inlet, Plan, Stage
from headrace.rows import NEVER
from headrace.state.memory import MemoryStore

Build = Callable[[Plan, Stage, Host], Task]


class RehearsedTask(WrappedTask):
    def __init__(self, build: Build, plan: Plan, stage: Stage, host: Host, rehearsed: Sequence[Query]) -> None:
        self._answers = Answers(part for query in rehearsed for part in expressions(query))
        host = replace(host, function_of=self._answers.function_of)
        super().__init__(build(plan, stage, host))
        unheard = replace(host, store=MemoryStore(), reject=lambda failure: None, sampler=None)
        self._rehearsal = build(*only(rehearsed, plan, stage.inlets, ()), unheard)

    def run(
        self, batch: Batch, start: int = 0, end: int | None = None, most_rows: int = NEVER, most_timers: int = NEVER
    ) -> int:
        self._answers.gather(lambda: self._rehearsal.run(batch, start, end))
        return self._task.run(batch, start, end, most_rows, most_timers)


def only(queries: Sequence[Query], plan: Plan, inlets: Sequence[Inlet], outlets: Sequence[str]) -> tuple[Plan, Stage]:
    """A plan of just these queries, which keep nothing. An inlet's readers may stand in it as their probes."""
    streams = {name: replace(stream, has_fault_stream=False) for name, stream in plan.topology.streams.items()}
    topology = replace(plan.topology, nodes=tuple(queries), streams=streams | {NOWHERE: Stream(NOWHERE, ())}, views={})
    names = tuple(query.name for query in queries)
    fed = (
        Inlet(inlet.stream, tuple(name for name in names if {name, name.rpartition("`")[0]} & {*inlet.readers}))
        for inlet in inlets
    )
    stage = Stage("calls", "free", names, (), tuple(fed), tuple(outlets))
    return Plan(topology, (stage,)), stage
