"""From relations to operators: unread columns go, variables become positions, and equal operators are shared."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Final

from headrace.errors import ProgramError
from headrace.plan.expressions import Column, Comparison, Expr, Type
from headrace.plan.views import circuit
from headrace.plan.views import relations as rel
from headrace.plan.views.circuit import Band, Feed, Horizon, Measure, SortKey
from headrace.plan.views.terms import MIRRORED, TRUE, all_of, calls_user, parts_of, substituted, used
from headrace.plan.views.timing import Timing
from headrace.plan.views.uniqueness import is_unique_on

MAX_OPERATORS: Final = 1000

Layout = dict[Column, Column]


@dataclass
class _Pipe:
    """A feed in the making."""

    source: int
    layout: Layout
    width: int
    steps: tuple[circuit.Step, ...] = ()

    def add(self, step: circuit.Step, *columns: Column) -> "_Pipe":
        self.steps += (step,)
        self.layout |= _layout(columns, start=self.width)
        self.width += len(columns)
        return self


class Lowering:
    def __init__(self, timing: Timing) -> None:
        self._timing = timing
        self._positions: dict[circuit.Operator, int] = {}
        # By the name of a relation's ties: the positions of the columns that any reader takes from it.
        self._tie_columns: dict[Hashable, set[int]] = {}
        self._is_settled = False

    @property
    def operators(self) -> tuple[circuit.Operator, ...]:
        return tuple(self._positions)

    def output(self, root: rel.Relation, row: Sequence[Column]) -> Feed:
        while True:
            self._positions, self._is_settled = {}, True
            feed = self.feed(root, (), row)
            if self._is_settled:
                return feed

    def feed(self, node: rel.Relation, key: Sequence[Column], row: Sequence[Column]) -> Feed:
        pipe = self._pipe(node, {*key, *row})
        own_key, own_row = (tuple(pipe.layout[column] for column in part) for part in (key, row))
        return Feed(pipe.source, pipe.steps, own_key, own_row, self._timing.adds_only(node))

    def _start(self, operator: circuit.Operator, columns: Sequence[Column]) -> _Pipe:
        position = self._positions.setdefault(
            replace(operator, types=tuple(column.type for column in columns)), len(self._positions)
        )
        if position >= MAX_OPERATORS:
            raise ProgramError(f"this view needs more than {MAX_OPERATORS} operators", "make several views of it")
        return _Pipe(position, _layout(columns), len(columns))

    def _pipe(self, node: rel.Relation, needed: set[Column]) -> _Pipe:
        match node:
            case rel.Scan():
                return self._start(circuit.Scan((), (), node.name, node.adds_only), node.fields)
            case rel.Join():
                return self._join(node, needed)
            case rel.Union():
                kept = [at for at, column in enumerate(node.outputs) if column in needed]
                rows = ([own[at] for at in kept] for own in node.sources)
                feeds = tuple(self.feed(branch, (), row) for branch, row in zip(node.branches, rows, strict=True))
                return self._start(circuit.Union(feeds, ()), [node.outputs[at] for at in kept])
            case rel.Keyed():
                return self._keyed(replace(node, measures=tuple(m for m in node.measures if m[0] in needed)), needed)
            case rel.Map():
                values = [(column, value) for column, value in node.values if column in needed]
                wanted = needed.difference(node.added) | used(*(value for _, value in values))
                pipe = self._pipe(node.input, wanted | self._expiring(node, *(value for _, value in values)))
                live = needed | used(*(value for _, value in values))
                for column, value in values:
                    if isinstance(value, Column):
                        pipe.layout[column] = pipe.layout[value]
                    elif self._must_recall(node, value):
                        pipe = self._recall(pipe, node, live, value, column)
                    else:
                        pipe.add(circuit.Compute(substituted(value, pipe.layout)), column)
                return pipe
            case rel.Filter(condition=value) | rel.Unnest(items=value) if self._must_recall(node, value):
                live, result = needed.difference(node.added) | node.reads, Column(0, -1, type=value.type)
                pipe = self._recall(
                    self._pipe(node.input, live | self._expiring(node, value)), node, live, value, result
                )
                stored = (
                    replace(node, condition=result) if isinstance(node, rel.Filter) else replace(node, items=result)
                )
                return pipe.add(_step(stored, pipe.layout), *node.added)
            case rel.Unary():
                pipe = self._pipe(node.input, needed.difference(node.added) | node.reads)
                return pipe.add(_step(node, pipe.layout), *node.added)
        return self._start(circuit.OneRow((), ()), ())

    def _must_recall(self, node: rel.Unary, value: Expr) -> bool:
        return calls_user(value) and not self._timing.adds_only(node.input)

    def _expiring(self, node: rel.Unary, *values: Expr) -> set[Column]:
        """The column, if any, that says when the stored results of these values can go."""
        is_stored = any(self._must_recall(node, value) for value in values)
        horizon = self._timing.earliest(self._timing.lags(node.input)) if is_stored else None
        return {horizon.column} if horizon else set()

    def _recall(self, pipe: _Pipe, node: rel.Unary, live: set[Column], value: Expr, result: Column) -> _Pipe:
        key = rel.by_age((live | self._expiring(node, value)) & pipe.layout.keys())
        feed = Feed(pipe.source, pipe.steps, tuple(pipe.layout[column] for column in key), (), False)
        horizon = _horizon(self._timing.earliest(self._timing.lags(node.input)), key, ())
        return self._start(circuit.Recall((feed,), (), substituted(value, _layout(key)), horizon), [*key, result])

    def _keyed(self, node: rel.Keyed, needed: set[Column]) -> _Pipe:
        if isinstance(node, rel.Over) and not node.measures:
            return self._pipe(node.input, needed)
        is_grouped = isinstance(node, rel.Aggregate) or (isinstance(node, rel.Sessions) and node.is_grouped)
        carried = set() if is_grouped else needed.difference(node.added)
        row = self._row(node.ties, carried | rel.read_by(node.measures) | {key.column for key in node.order})
        if isinstance(node, rel.Sessions):
            row = [node.time, *(column for column in row if column != node.time)]
        feeds, layout = (self.feed(node.input, node.keys, row),), _layout(row)
        measures, order = tuple(_measure(m, layout) for _, m in node.measures), _order(node.order, layout)
        horizon = self._timing.horizon(node)
        final, added = self._timing.is_final and horizon is not None, list(node.added)
        operator: circuit.Operator
        if isinstance(node, rel.Sessions):
            horizon = horizon and replace(horizon, column=Column(0, 0, type=Type.TIMESTAMP), in_key=False)
            in_order = final and self._timing.runs_in_order(node.input, node.time) and node.gap_us > 1000
            given = measures if is_grouped else None
            operator = circuit.Sessions(feeds, (), node.gap_us, given, horizon, final, in_order)
            return self._start(operator, [*(node.keys if is_grouped else row), *added])
        horizon = _horizon(horizon, node.keys, row)
        if isinstance(node, rel.Top):
            added = [column for column in added if column in needed]
            operator = circuit.Top(feeds, (), order, node.ranking, node.offset, node.limit, bool(added), horizon)
        elif isinstance(node, rel.Over):
            operator = circuit.Over(feeds, (), order, node.frame, measures, horizon)
        else:
            operator = circuit.Aggregate(feeds, (), measures, horizon, final)
        return self._start(operator, [*(node.keys if is_grouped else row), *added])

    def _row(self, ties: rel.Ties | None, needed: set[Column]) -> list[Column]:
        """An operator breaks ties by its row. Those that must agree begin theirs with the same columns."""
        if ties is None:
            return rel.by_age(needed)
        own = {at for at, column in enumerate(ties.columns) if column in needed}
        shared = self._tie_columns.setdefault(ties.name, own)
        self._is_settled &= own <= shared
        shared |= own
        first = [column for at, column in enumerate(ties.columns) if at in shared]
        return first + rel.by_age(needed.difference(first))

    def _join(self, join: rel.Join, needed: set[Column]) -> _Pipe:
        if calls_user(join.condition) and not all(map(self._timing.adds_only, join.inputs)):
            return self._pipe(_tested_after(join), needed)
        horizons = self._timing.of_join(join).horizons
        keys = [[pair[side] for pair in join.keys] for side in range(2)]
        if join.is_asof:
            return self._asof(join, needed, keys, horizons)
        if not any(horizons) and (pipe := self._threshold(join, needed, keys)):
            return pipe
        kept = needed | used(join.condition, *(h.column for h in horizons if h and not h.in_key))
        rows = [rel.by_age(kept & side.columns) for side in join.inputs]
        layout = _layout(rows[0]) | _layout(rows[1], side=1)
        outputs = rel.by_age(needed - used(join.mark))
        operator = circuit.Join(
            (self.feed(join.left, keys[0], rows[0]), self.feed(join.right, keys[1], rows[1])),
            (),
            join.kind,
            None if join.condition == TRUE else substituted(join.condition, layout),
            tuple(layout[column] for column in outputs),
            (_band(join, 0, horizons[0], layout), _band(join, 1, horizons[1], layout)),
            (_horizon(horizons[0], keys[0], rows[0]), _horizon(horizons[1], keys[1], rows[1])),
        )
        return self._start(operator, [*outputs, *used(join.mark)])

    def _threshold(self, join: rel.Join, needed: set[Column], keys: list[list[Column]]) -> _Pipe | None:
        """A comparison with a value of which each key has one, such as a subquery's average."""
        test = join.condition
        if not isinstance(test, Comparison) or not join.bounds or join.kind not in ("inner", "semi"):
            return None
        columns = join.bounds[0].left, join.bounds[0].right
        for side in range(1 + (join.kind == "inner")) if (test.left, test.right) == columns else ():
            many, one = join.inputs[side], join.inputs[1 - side]
            if needed <= many.columns and is_unique_on(one, keys[1 - side]):
                row = [columns[side], *rel.by_age(needed - {columns[side]})]
                feeds = self.feed(many, keys[side], row), self.feed(one, keys[1 - side], [columns[1 - side]])
                return self._start(
                    circuit.Threshold(feeds, (), MIRRORED[test.operator] if side else test.operator), row
                )
        return None

    def _asof(
        self, join: rel.Join, needed: set[Column], keys: list[list[Column]], horizons: Sequence[Horizon | None]
    ) -> _Pipe:
        assert isinstance(join.condition, Comparison)
        times = join.bounds[0].left, join.bounds[0].right
        rows = [[t, *rel.by_age(needed & side.columns - {t})] for t, side in zip(times, join.inputs, strict=True)]
        feeds = tuple(map(self.feed, join.inputs, keys, rows))
        left, right = map(_horizon, horizons, keys, rows)
        operator = circuit.AsOf(feeds, (), join.condition.operator == ">", join.kind == "left", (left, right))
        return self._start(operator, rows[0] + rows[1])


def _tested_after(join: rel.Join) -> rel.Filter:
    """A join tests a pair again to take it back, so a user's function moves to where its results can be stored."""
    parts = parts_of(join.condition)
    if join.kind != "inner" or join.is_asof:
        message = (
            "a view can't use your own function on both sides of this join or subquery, since their rows can change"
        )
        raise ProgramError(message, "call it in the select list of a subquery, or in `WHERE` after an inner join")
    plain = replace(join, condition=all_of(part for part in parts if not calls_user(part)))
    return rel.Filter(plain, all_of(filter(calls_user, parts)))


def _layout(columns: Iterable[Column], side: int = 0, start: int = 0) -> Layout:
    return {column: Column(side, at, type=column.type) for at, column in enumerate(columns, start)}


def _step(node: rel.Unary, layout: Layout) -> circuit.Step:
    match node:
        case rel.Unnest():
            return circuit.Expand(substituted(node.items, layout), node.item.type, node.keeps_empty)
        case rel.Windows():
            return circuit.Assign(layout[node.time], node.grid)
        case rel.Repeat():
            return circuit.Repeat(layout[node.times])
    assert isinstance(node, rel.Filter)
    condition: Expr = substituted(node.condition, layout)
    return circuit.Where(condition)


def _order(order: Iterable[SortKey], layout: Layout) -> tuple[SortKey, ...]:
    return tuple(replace(key, column=layout[key.column]) for key in order)


def _measure(measure: Measure, layout: Layout) -> Measure:
    arguments, only = tuple(layout[argument] for argument in measure.arguments), measure.only and layout[measure.only]
    return replace(measure, arguments=arguments, only=only, order=_order(measure.order, layout))


def _horizon(horizon: Horizon | None, key: Sequence[Column], row: Sequence[Column]) -> Horizon | None:
    return horizon and replace(horizon, column=_layout(key if horizon.in_key else row)[horizon.column])


def _band(join: rel.Join, side: int, horizon: Horizon | None, layout: Layout) -> Band | None:
    """A side is sorted by the time that it expires by, or else by the column that has most bounds."""
    ends: dict[Column, dict[bool, tuple[Column, int]]] = {}
    for bound in join.bounds:
        own, other = (bound.right, bound.left) if side else (bound.left, bound.right)
        ends.setdefault(own, {})[bound.is_upper == bool(side)] = layout[other], bound.offset if side else -bound.offset
    by_time = horizon.column if horizon and not horizon.in_key else None
    column = by_time or max(ends, key=lambda column: len(ends[column]), default=None)
    bounds = ends.get(column, {}) if column else {}
    return Band(layout[column], bounds.get(False), bounds.get(True)) if column else None
