"""A task whose last queries wait until the others have run a whole batch."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from operator import itemgetter
from typing import Any

from headrace.codegen.batch_calls.rehearsal import Build, RehearsedTask, only
from headrace.codegen.host import Host
from headrace.codegen.task import Batch, Counts, Origin, Output, Task
from headrace.codegen.wrapped_task import WrappedTask
from headrace.plan.distribute.traits import inputs
from headrace.plan.expressions import Column
from headrace.plan.model import Action, Input, Query, Selector, Stream
from headrace.plan.stages import Inlet, Plan, Stage
from headrace.state.memory import MemoryStore


class DeferringTask(WrappedTask):
    """A tap stands in each deferred query's place, and puts its input among the task's output.

    The query's results then replace those rows, so the output has the order that it would have had anyway.
    """

    def __init__(
        self,
        build: Build,
        build_rest: Callable[[Plan, Stage], Task],
        plan: Plan,
        stage: Stage,
        host: Host,
        deferred: Sequence[Query],
    ) -> None:
        super().__init__(build_rest(*_tapped(plan, stage, deferred)))
        self._inlets = {_tap_name(query): number for number, query in enumerate(deferred)}
        inlets = [Inlet(inputs(query)[0].name, (query.name,)) for query in deferred]
        outlets = [name for name in stage.outlets if any(query.action.target == name for query in deferred)]
        alone = only(deferred, plan, inlets, outlets)
        self._deferred = RehearsedTask(build, *alone, replace(host, store=MemoryStore()), deferred)
        self.source += f"\n\n# At the end of each batch\n{self._deferred.source}"
        # While the deferred queries run: what caused each of their chunks.
        self._origins: Sequence[Origin] = ()

    @property
    def origin(self) -> Origin:
        if not self._origins:
            return self._task.origin
        at = self._deferred.origin
        assert isinstance(at, int)
        return self._origins[at]

    def take_output(self) -> Output:
        output = self._task.take_output()
        rows = list(enumerate(zip(output.streams, output.chunks, output.keys, output.origins, strict=True)))
        tapped = [(place, row) for place, row in rows if row[0] in self._inlets]
        if not tapped:
            return output
        taps, chunks, keys, self._origins = zip(*map(itemgetter(1), tapped), strict=True)
        self._deferred.run(Batch([self._inlets[tap] for tap in taps], chunks, [self.now_ms] * len(taps), keys))
        results, self._origins = self._deferred.take_output(), ()
        rows = [(place, row) for place, row in rows if row[0] not in self._inlets]
        for stream, chunk, key, at in zip(results.streams, results.chunks, results.keys, results.origins, strict=True):
            assert isinstance(at, int)
            place, (*_, origin) = tapped[at]
            rows.append((place, (stream, chunk, key, origin)))
        rows.sort(key=itemgetter(0))
        columns: list[list[Any]] = [[row[column] for _, row in rows] for column in range(4)]
        streams, left, left_keys, origins = columns
        return Output(streams, left, left_keys, origins, sum(len(one) if type(one) is list else 1 for one in left))

    def counts(self) -> dict[str, Counts]:
        return self._task.counts() | self._deferred.counts()


def _tap_name(query: Query) -> str:
    return f"`{query.name}"


def _tapped(plan: Plan, stage: Stage, deferred: Sequence[Query]) -> tuple[Plan, Stage]:
    topology, taps, streams = plan.topology, {}, dict(plan.topology.streams)
    for query in deferred:
        name, fields = _tap_name(query), streams[source := inputs(query)[0].name].fields
        values = tuple(Column(0, at, type=field.type) for at, field in enumerate(fields))
        taps[query.name] = Query(
            query.name, Input(source, (), fields), Selector(fields, values), Action("insert", name)
        )
        streams[name] = Stream(name, fields)
    topology = replace(topology, nodes=tuple(taps.get(node.name, node) for node in topology.nodes), streams=streams)
    tapped = replace(stage, outlets=(*stage.outlets, *map(_tap_name, deferred)))
    return replace(
        plan, topology=topology, stages=tuple(tapped if one is stage else one for one in plan.stages)
    ), tapped
