"""The rewrites between a view as it was written and the relations that are lowered."""

from dataclasses import replace

from headrace.errors import ProgramError
from headrace.plan.coercion import unified
from headrace.plan.expressions import Arithmetic, Column, Comparison, Expr, Type
from headrace.plan.views import relations as rel
from headrace.plan.views.circuit import UNIT_US, Measure
from headrace.plan.views.pushdown import pushed_down
from headrace.plan.views.terms import (
    MIRRORED,
    TRUE,
    Variables,
    across,
    all_of,
    can_fail,
    choose,
    compare,
    equated,
    first_present,
    is_present,
    null,
    parts_of,
    shifted,
    substituted,
    time_source,
    used,
    whole,
)
from headrace.plan.views.uniqueness import is_unique_on

_MOST_RELATIONS = 10_000
_WHOLE = (*UNIT_US, Type.INT)
# The function that makes one total of several.
_MERGED = {"count": "sum", "sum": "sum", "min": "min", "max": "max"}


def optimized(relation: rel.Relation, variables: Variables, is_final: bool) -> rel.Relation:
    def last_rules(node: rel.Relation) -> rel.Relation:
        if isinstance(node, rel.Aggregate):
            return (_sliced(node, variables) if is_final else None) or _grouped_sessions(node)
        if not isinstance(node, rel.Join):
            return node
        join = _with_bounds(_with_keys(node, variables), variables)
        return _with_times(join, variables) if join.kind == "full" else join

    if relation.size > _MOST_RELATIONS:
        raise ProgramError("this view has too many subqueries that read each other", "make views of its parts")
    return rel.bottom_up(pushed_down(relation, []), last_rules)


def _grouped_sessions(aggregate: rel.Aggregate) -> rel.Relation:
    """Grouping by session is done as the sessions are found, so that a new end does not move each row."""
    maps, sessions = _under_maps(aggregate.input)
    if not isinstance(sessions, rel.Sessions) or sessions.is_grouped:
        return aggregate
    edges, keys = {sessions.start, sessions.end}, set(aggregate.keys)
    read = rel.read_by(aggregate.measures).union(*(step.reads for step in maps))
    if keys - edges != set(sessions.keys) or keys.isdisjoint(edges) or read & edges:
        return aggregate
    return replace(sessions, input=_with_maps(maps, sessions.input), measures=aggregate.measures, is_grouped=True)


def _sliced(aggregate: rel.Aggregate, variables: Variables) -> rel.Relation | None:
    """Hopping windows add up the totals of the slices that they share, so a row is counted once and not in each."""
    maps, hop = _under_maps(aggregate.input)
    if not isinstance(hop, rel.Windows) or (hop.start, hop.end) not in aggregate.twins:
        return None
    grid, edges = hop.grid, {hop.start, hop.end}
    read = rel.read_by(aggregate.measures).union(*(step.reads for step in maps))
    adds_up = all(
        m.function in _MERGED and not m.distinct and (m.function, m.type) != ("sum", Type.DOUBLE)
        for _, m in aggregate.measures
    )
    if grid.slide == grid.size or grid.size % grid.slide or read & edges or not adds_up:
        return None
    start, end, last = (variables.new(Type.TIMESTAMP) for _ in range(3))
    slices = rel.Windows(hop.input, hop.time, replace(grid, size=grid.slide), start, end)
    partial = tuple((variables.new(column.type), measure) for column, measure in aggregate.measures)
    totals = rel.Aggregate(
        _with_maps(maps, slices), (*(k for k in aggregate.keys if k not in edges), end), measures=partial
    )
    stamped = rel.Map(totals, ((last, Arithmetic("-", end, whole(1), type=Type.TIMESTAMP)),))
    pairs = zip(aggregate.measures, partial, strict=True)
    merged = tuple((column, Measure(_MERGED[m.function], (part,), m.type)) for (column, m), (part, _) in pairs)
    return replace(aggregate, input=replace(hop, input=stamped, time=last), measures=merged)


def _under_maps(relation: rel.Relation) -> tuple[list[rel.Map], rel.Relation]:
    maps = []
    while isinstance(relation, rel.Map):
        maps.append(relation)
        relation = relation.input
    return maps, relation


def _with_maps(maps: list[rel.Map], relation: rel.Relation) -> rel.Relation:
    for step in reversed(maps):
        relation = step.with_inputs(relation)
    return relation


def _with_keys(join: rel.Join, variables: Variables) -> rel.Join:
    """Equal keys match in state even if null, so rows whose keys must not be are kept apart."""
    values: tuple[list[Expr], list[Expr]] = [], []
    strict, rest = [], []
    for part in parts_of(join.condition):
        if pair := across(equated(part), join.left.columns, join.right.columns):
            is_mixed = (pair[0].type in _WHOLE) != (pair[1].type in _WHOLE) and not any(p.type.is_decimal for p in pair)
            for side, own, value in zip(join.inputs, values, (is_mixed and unified(list(pair))) or pair, strict=True):
                own.append(_guarded(value, part, join.condition, side))
            strict.append(isinstance(part, Comparison))
        else:
            rest.append(part)
    sides, keys = [], []
    for number, (side, own) in enumerate(zip(join.inputs, values, strict=True)):
        side, columns = rel.with_columns(side, own, variables)
        can_match = all_of(is_present(column) for column, is_strict in zip(columns, strict, strict=True) if is_strict)
        if join.kind == "full" and can_match != TRUE:
            side, apart = rel.with_columns(side, [choose(can_match, whole(0), whole(number + 1))], variables)
            columns += apart
        elif number or join.kind in ("inner", "semi"):
            side = rel.filtered(side, can_match)
        sides.append(side)
        keys.append(columns)
    if not (join.gives_pairs or rest or is_unique_on(sides[1], keys[1])):
        sides[1] = _distinct(sides[1], keys[1], variables)
    return replace(join, left=sides[0], right=sides[1], condition=all_of(rest), keys=tuple(zip(*keys, strict=True)))


def _guarded(value: Expr, part: Expr, condition: Expr, side: rel.Relation) -> Expr:
    """A value in a `part` of a join's condition, computed only for the rows that pass the tests of its own side."""
    if not can_fail(value) or time_source(value):
        return value
    parts = parts_of(condition)
    tests = [test for at, test in enumerate(parts) if at < parts.index(part) or not can_fail(test)]
    own = [test for test in tests if used(test) <= side.columns]
    for test in reversed(own):
        value = choose(test, value, null(value.type))
    return value


def _distinct(relation: rel.Relation, keys: list[Column], variables: Variables) -> rel.Relation:
    if keys:
        return rel.Aggregate(relation, tuple(dict.fromkeys(keys)))
    relation, constant = rel.with_columns(relation, [TRUE], variables)
    return rel.Aggregate(relation, tuple(constant))


def _with_bounds(join: rel.Join, variables: Variables) -> rel.Join:
    """Each inequality between the sides comes to compare two columns, one of them shifted by a constant."""
    left, right, parts, bounds = join.left, join.right, [], []
    for part in parts_of(join.condition):
        is_order = isinstance(part, Comparison) and part.operator not in ("==", "!=")
        if not (is_order and isinstance(part, Comparison)) or not (
            pair := across((part.left, part.right), left.columns, right.columns)
        ):
            parts.append(part)
            continue
        sign = part.operator if pair[0] == part.left else MIRRORED[part.operator]
        is_whole = pair[0].type is pair[1].type and pair[0].type in _WHOLE
        (one, ahead), (other, behind) = map(shifted, pair) if is_whole and not join.is_asof else ((v, 0) for v in pair)
        left, (own,) = rel.with_columns(left, [_guarded(one, part, join.condition, left)], variables)
        right, (theirs,) = rel.with_columns(right, [_guarded(other, part, join.condition, right)], variables)
        step = {">": -1, "<": 1}.get(sign, 0) * is_whole
        bounds.append(rel.Bound(own, theirs, ahead - behind + step, is_upper=sign.startswith(">")))
        parts.append(substituted(part, {one: own, other: theirs}) if ahead or behind else compare(sign, own, theirs))
    return replace(join, left=left, right=right, condition=all_of(parts), bounds=tuple(bounds))


def _with_times(join: rel.Join, variables: Variables) -> rel.Relation:
    """Either side of a full join can be missing, so the time by which its row is final is that of the other."""
    pairs = dict.fromkeys([*join.keys, *((bound.left, bound.right) for bound in join.bounds)])
    times = [first_present(one, other) for one, other in pairs if one.type is other.type and one.type in UNIT_US]
    return rel.with_columns(join, times, variables)[0]
