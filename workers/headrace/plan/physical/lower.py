"""Turns the checked queries of a stage into operators, each in its plainest form."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import repeat

from headrace.plan import model
from headrace.plan.distribute.rules import pattern_ties
from headrace.plan.distribute.traits import inputs, is_passive, queries
from headrace.plan.expressions import Expr
from headrace.plan.physical import coverage
from headrace.plan.physical import operators as op
from headrace.plan.physical.joins import lower_join
from headrace.plan.physical.pipelines import PhysicalStage, Pipeline, wanted_kinds
from headrace.plan.stages import Plan, Stage
from headrace.rows import EXPIRED


def lower_stage(plan: Plan, stage: Stage) -> PhysicalStage:
    topology = plan.topology
    nodes = [node for node in topology.nodes if node.name in stage.nodes]
    own_queries = [query for node in nodes for query in queries(node)]
    pipelines = []
    for node in nodes:
        pipelines += [_query(topology, query, node, _scans(topology, stage, query, node)) for query in queries(node)]
        if isinstance(node, model.Aggregation):
            [scan] = _scans(topology, stage, node, node)
            pipelines.append(Pipeline(node, (_input(scan, node.input, op.Window),), (op.Rollup(node),)))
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


def _query(topology: model.Topology, query: model.Query, node: model.Node, scans: list[op.Operator]) -> Pipeline:
    selector, source, wants_expired = query.selector, query.input, EXPIRED in wanted_kinds(query)
    aggregate = op.Aggregate(selector.aggregates, selector.group_by, query.ttl_ms)
    window = partial(op.Window, gives_expired=wants_expired, feeds_aggregates=bool(selector.aggregates))
    windows, is_running = [window] * len(scans), False
    operators: list[op.Operator] = []
    if isinstance(source, model.Join):
        operators.append(join := lower_join(topology, query, source, wants_expired))
        gives_expired = wants_expired or join.tracking == "both sides"
        windows = [partial(window, gives_expired=gives_expired, searched=join.probes[1 - side]) for side in (0, 1)]
        # A row with no window clears the aggregates after itself, so if no other probes, they are never stored.
        if all(join.bare[side] for side in (0, 1) if join.probes[side]) and not wants_expired:
            aggregate = op.ResultSetAggregate(selector.aggregates, selector.group_by, query.ttl_ms)
        else:
            aggregate = replace(aggregate, removes=True)
    elif isinstance(source, model.Pattern):
        ties = () if isinstance(node, model.Partition) else pattern_ties(topology, query.name, source)
        operators.append(op.Match(source, ties))
        is_running = True
    else:
        own, leaves = source.window, coverage.rows_leave(topology, source, wants_expired)
        removes = source.name in topology.windows or bool(own and (wants_expired or not coverage.only_resets(own)))
        aggregate = replace(aggregate, removes=removes, subtracts=leaves)
        is_running = not coverage.gives_batches(coverage.window_of(topology, source))
        apart_by = scans[0].apart_by if isinstance(scans[0], op.Scan) else None
        operators += [op.Ledger()] * (leaves and coverage.needs_ledger(source, selector, apart_by, wants_expired))
    operators += [aggregate] * bool(selector.aggregates)
    operators.append(op.Project(selector, is_running))
    if query.rate:
        operators.append(op.RateLimit(query.rate))
    table = topology.tables.get(query.action.target or "")
    operators.append(op.TableWrite(query.action, table) if table else op.Sink(query.action))
    return Pipeline(query, tuple(map(_input, scans, inputs(query), windows)), tuple(operators))


def _scans(
    topology: model.Topology, stage: Stage, reader: model.Query | model.Aggregation, node: model.Node
) -> list[op.Operator]:
    streams, partition_keys = topology.streams, {}
    if isinstance(node, model.Partition):
        streams, partition_keys = {**streams, **node.inner_streams}, {key.stream: key.value for key in node.keys}

    def scan(input: model.Input, key: Expr | None) -> op.Operator:
        if is_passive(topology, name := input.name):
            return op.Lookup(name)
        return op.Scan(name, streams[name].fields if name in streams else None, key, key or partition_keys.get(name))

    return list(map(scan, inputs(reader), stage.keys.get(reader.name) or repeat(None)))


def _input(scan: op.Operator, input: model.Input, window: Callable[..., op.Window]) -> tuple[op.Operator, ...]:
    def lower(handler: model.Handler) -> op.Operator:
        if isinstance(handler, model.Filter):
            return op.Filter(handler.condition)
        if isinstance(handler, model.StreamCall):
            return op.Expand(handler)
        if handler.is_buffer:
            return window(handler, gives_expired=False, searched=False)
        return window(handler, holds_rows_back=coverage.holds_rows_back(handler))

    return scan, *map(lower, input.handlers)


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
