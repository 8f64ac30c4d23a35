"""Turns the checked queries of a stage into operators, each in its plainest form."""

from collections.abc import Iterable, Iterator

from headrace.plan import model
from headrace.plan.distribute.traits import inputs, is_passive, queries
from headrace.plan.expressions import Expr
from headrace.plan.physical import operators as op
from headrace.plan.physical.pipelines import PhysicalStage, Pipeline
from headrace.plan.stages import Plan, Stage


def lower_stage(plan: Plan, stage: Stage) -> PhysicalStage:
    topology = plan.topology
    nodes = [node for node in topology.nodes if node.name in stage.nodes]
    own_queries = [query for node in nodes for query in queries(node)]
    pipelines = []
    for node in nodes:
        pipelines += [
            Pipeline(query, _inputs(topology, stage, query, node), _operators(topology, query))
            for query in queries(node)
        ]
        if isinstance(node, model.Aggregation):
            pipelines.append(Pipeline(node, _inputs(topology, stage, node, node), (op.Rollup(node),)))
    return PhysicalStage(
        {pipeline.name: pipeline for pipeline in pipelines}, dict(_shared(topology, stage, nodes)), _cyclic(own_queries)
    )


def _shared(topology: model.Topology, stage: Stage, nodes: Iterable[model.Node]) -> Iterator[tuple[str, op.Operator]]:
    yield from ((name, op.Circuit(topology.views[name])) for name in stage.views)
    for name in stage.shared:
        if name in topology.windows:
            yield name, op.Window(topology.windows[name].window)
        elif name in topology.triggers or (name in topology.tables and topology.tables[name].ttl_ms is not None):
            yield name, op.Timer(name)
    yield from ((node.name, op.Timer(node.name)) for node in nodes if isinstance(node, model.Partition) and node.purge)


def _operators(topology: model.Topology, query: model.Query) -> tuple[op.Operator, ...]:
    selector, action = query.selector, query.action
    operators: list[op.Operator] = []
    if isinstance(query.input, model.Join):
        operators.append(op.Join(query.input))
    elif isinstance(query.input, model.Pattern):
        operators.append(op.Match(query.input))
    if selector.aggregates:
        operators.append(op.Aggregate(selector.aggregates, selector.group_by, query.ttl_ms))
    operators.append(op.Project(selector))
    if query.rate:
        operators.append(op.RateLimit(query.rate))
    table = topology.tables.get(action.target or "")
    operators.append(op.TableWrite(action, table) if table else op.Sink(action))
    return tuple(operators)


def _inputs(
    topology: model.Topology, stage: Stage, reader: model.Query | model.Aggregation, node: model.Node
) -> tuple[tuple[op.Operator, ...], ...]:
    streams, partition_keys = topology.streams, {}
    if isinstance(node, model.Partition):
        streams, partition_keys = {**streams, **node.inner_streams}, {key.stream: key.value for key in node.keys}

    def first(name: str, key: Expr | None) -> op.Operator:
        if is_passive(topology, name):
            return op.Lookup(name)
        return op.Scan(name, streams[name].fields if name in streams else None, key, key or partition_keys.get(name))

    keys = stage.keys.get(reader.name) or [None] * len(inputs(reader))
    return tuple(
        (first(input.name, key), *map(_handler, input.handlers))
        for input, key in zip(inputs(reader), keys, strict=True)
    )


def _handler(handler: model.Handler) -> op.Operator:
    if isinstance(handler, model.Filter):
        return op.Filter(handler.condition)
    return op.Expand(handler) if isinstance(handler, model.StreamCall) else op.Window(handler)


def _cyclic(all_queries: Iterable[model.Query]) -> frozenset[str]:
    """The queries whose output can come back to them."""
    writers = [(query, query.action.target, _triggering(query)) for query in all_queries if query.action.target]
    targets: dict[str, set[str]] = {}
    for _, target, read in writers:
        for stream in read:
            targets.setdefault(stream, set()).add(target)
    cyclic = set()
    for query, target, read in writers:
        reached, frontier = {target}, {target}
        while frontier := {after for stream in frontier for after in targets.get(stream, ())} - reached:
            reached |= frontier
        if reached & read:
            cyclic.add(query.name)
    return frozenset(cyclic)


def _triggering(query: model.Query) -> set[str]:
    if isinstance(join := query.input, model.Join):
        return {side.name for side, triggers in zip(join.sides, join.triggers, strict=True) if triggers}
    return {input.name for input in inputs(query)}
