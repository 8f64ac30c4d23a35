"""The rules that look at one pipeline alone."""

from dataclasses import replace

from headrace.plan import model
from headrace.plan.expressions import Constant
from headrace.plan.physical import operators as op
from headrace.plan.physical.access import table_access
from headrace.plan.physical.conditions import of_side, of_table
from headrace.plan.physical.pipelines import Pipeline
from headrace.plan.stages import Stage


def local_aggregates(pipeline: Pipeline) -> Pipeline | None:
    """All that `batch()` does for current events is to clear the aggregates, so they need never be stored."""
    window, aggregate = pipeline.inputs[0][-1], pipeline.find(op.Aggregate)
    if not (isinstance(window, op.Window) and window.call.name == "batch" and not window.call.arguments):
        return None
    if pipeline.find(op.Join) or pipeline.wants_expired:
        return None
    pipeline = pipeline.without(window)
    return (
        pipeline.swapped(aggregate, op.LocalAggregate(aggregate.calls, aggregate.group_by)) if aggregate else pipeline
    )


def aggregate_by_column(pipeline: Pipeline) -> Pipeline | None:
    """One group that is never stored is computed from the list of each argument's values."""
    aggregate = pipeline.find(op.LocalAggregate)
    if not aggregate or aggregate.group_by:
        return None
    if not all(isinstance(argument, Constant) for call in aggregate.calls for argument in call.arguments[1:]):
        return None
    return pipeline.swapped(aggregate, replace(aggregate, by_column=True))


def use_indexes(topology: model.Topology, stage: Stage, pipeline: Pipeline) -> Pipeline:
    """The rules of `access`, for each search of a table."""
    join, write = pipeline.find(op.Join), pipeline.find(op.TableWrite)
    for side, (first, *_) in enumerate(pipeline.inputs):
        if join and isinstance(first, op.Lookup) and (table := topology.tables.get(first.name)) and not table.external:
            apart_by = stage.shared_keys.get(table.name)
            if access := table_access(table, join.join.on, of_side(side), apart_by, topology.rules_off):
                pipeline = pipeline.swapped(first, replace(first, access=access)).after(access.rule)
    if write and write.table.external is None:
        table, apart_by = write.table, stage.shared_keys.get(write.table.name)
        if access := table_access(table, write.action.on, of_table(table.name), apart_by, topology.rules_off):
            pipeline = pipeline.swapped(write, replace(write, access=access)).after(access.rule)
    return pipeline
