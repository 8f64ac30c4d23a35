"""The rules that make a join's or a table action's search cheaper."""

from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Final

from headrace.plan.coercion import is_number
from headrace.plan.expressions import Column, Comparison, Expr, Logical, Timestamp, Type, conjuncts, walk
from headrace.plan.model import Topology
from headrace.plan.physical import operators as op
from headrace.plan.physical.access import FIELD, PrimaryKey, table_access, window_access
from headrace.plan.physical.conditions import equalities, of_side, of_table, on_one_row
from headrace.plan.physical.coverage import UNORDERED
from headrace.plan.physical.pipelines import Pipeline
from headrace.plan.stages import Stage
from headrace.plan.views.terms import is_scalar

# No two values of these types have one key.
_OWN_KEYS: Final = (Type.STRING, Type.INT, Type.LONG)


def use_indexes(topology: Topology, stage: Stage, pipeline: Pipeline) -> Pipeline:
    """The rules of `access`, for each table or window that is searched."""
    join, write, off = pipeline.find(op.Join), pipeline.find(op.TableWrite), topology.rules_off
    for side, (first, *_) in enumerate(pipeline.inputs):
        if not (join and join.probes[1 - side]):
            continue
        on, apart_by = join.join.on, _apart_by(topology, stage, pipeline, side)
        if isinstance(first, op.Scan):
            access = None if join.bare[side] else window_access(on, of_side(side), apart_by, off)
        elif isinstance(first, op.Lookup) and (table := topology.tables.get(first.name)) and table.external is None:
            access = table_access(table, on, of_side(side), stage.shared_keys.get(table.name), off)
        else:
            continue
        if access:
            pipeline = pipeline.swapped(first, replace(first, access=access)).after(access.rule)
    if write and write.table.external is None:
        table, apart_by = write.table, stage.shared_keys.get(write.table.name)
        if access := table_access(table, write.action.on, of_table(table.name), apart_by, off):
            pipeline = pipeline.swapped(write, replace(write, access=access)).after(access.rule)
    return pipeline


def skip_key_equality(topology: Topology, stage: Stage, pipeline: Pipeline) -> Pipeline | None:
    """Rows that are kept under one key agree on it, unless it is null. So that is all there is to test."""
    if not (join := pipeline.find(op.Join)):
        return None
    left, right = (_apart_by(topology, stage, pipeline, side) for side in (0, 1))
    if not (left and right and left.type is right.type and left.type in (Type.STRING, Type.INT, Type.LONG)):
        return None

    def is_implied(part: Expr) -> bool:
        pairs = equalities(part, of_side(0)).items() if isinstance(part, Comparison) else ()
        on_right = equalities(part, of_side(1))
        return any(own == left and given in on_right and on_one_row(given) == right for own, given in pairs)

    rest = [part for part in conjuncts(join.condition) if not is_implied(part)]
    if len(rest) == len(conjuncts(join.condition)):
        return None
    condition = reduce(lambda first, second: Logical("and", first, second, type=Type.BOOL), rest) if rest else None
    return pipeline.swapped(join, replace(join, condition=condition, needs_key=True))


def single_result(pipeline: Pipeline) -> Pipeline | None:
    """A result that can only come alone gets no chunk around it: of one match, of all matches, or of a period."""
    join, aggregate = pipeline.find(op.Join), pipeline.find(op.Aggregate)
    if pipeline.wants_expired or not pipeline.gives_rows_at_once:
        return None
    if (period := pipeline.find(op.PeriodTotals)) and aggregate and aggregate.has_one_group:
        return pipeline.swapped(period, replace(period, gives_one=True))
    if not join:
        return None
    if aggregate:
        project = pipeline.one(op.Project)
        is_total = isinstance(aggregate, op.LocalAggregate) and aggregate.by_column and not project.selector.where
        gives_one = [is_total and not project.can_fail_any_row] * 2
    else:
        gives_one = [_has_one_match(pipeline, 1 - side) for side in (0, 1)]
    sides = frozenset(side for side in (0, 1) if gives_one[side] and join.probes[side])
    return pipeline.swapped(join, replace(join, gives_one=sides)) if sides else None


def remember_totals(topology: Topology, pipeline: Pipeline) -> Pipeline | None:
    """Totals of all the rows of a table's key are the same for every row that asks, until the table changes."""
    join, aggregate = pipeline.find(op.Join), pipeline.find(op.Aggregate)
    if not (join and aggregate and len(join.gives_one) == 1 and join.condition is None):
        return None
    [asking] = join.gives_one
    lookup, *filters = pipeline.inputs[1 - asking]
    if filters or not isinstance(lookup, op.Lookup) or lookup.access:
        return None
    table, is_stored = topology.tables.get(lookup.name), of_side(1 - asking)
    # Their values are small, and depend on nothing but their arguments.
    are_plain = all(call.name in UNORDERED and is_number(call.bound.returns) for call in aggregate.calls)
    read = [part for expr in aggregate.expressions for part in walk(expr) if isinstance(part, Column | Timestamp)]
    shown = [part for expr in pipeline.one(op.Project).expressions if expr for part in walk(expr)]
    if not (table and table.external is None and are_plain and all(map(is_stored, read))) or any(map(is_stored, shown)):
        return None
    return pipeline.swapped(lookup, replace(lookup, remembers_totals=True))


def _has_one_match(pipeline: Pipeline, side: int) -> bool:
    first, window = pipeline.inputs[side][0], pipeline.window(side)
    return bool(window and window.only_row_of) or (
        isinstance(first, op.Lookup) and isinstance(first.access, PrimaryKey)
    )


def one_row_tables(topology: Topology, stage: Stage) -> Iterator[str]:
    """The stored tables of plain values that are split by their primary key, and have no other key nor a lifetime."""
    for name, table in topology.tables.items():
        key = _split_by(topology, stage, name)
        is_primary = isinstance(key, FIELD) and table.unique == ((key.index,),) and key.type in _OWN_KEYS
        if is_primary and table.ttl_ms is None and all(is_scalar(field.type) for field in table.fields):
            yield name


def _apart_by(topology: Topology, stage: Stage, pipeline: Pipeline, side: int) -> Expr | None:
    """What the rows of one side that lie under the query's own key have in common."""
    first = pipeline.inputs[side][0]
    if isinstance(first, op.Scan):
        return None if first.stream in topology.windows else first.apart_by
    assert isinstance(first, op.Lookup)
    return _split_by(topology, stage, first.name)


def _split_by(topology: Topology, stage: Stage, name: str) -> Expr | None:
    """None unless this is a stored table whose rows lie apart by the stage's keys."""
    table = topology.tables.get(name)
    is_split = table and table.external is None and not table.replicated and stage.mode == "keyed"
    return stage.shared_keys.get(name) if is_split else None
