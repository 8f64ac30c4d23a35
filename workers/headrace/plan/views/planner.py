"""Plans the views of one program. Importing this imports SQLGlot."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sqlglot import exp

from headrace.errors import ProgramError
from headrace.language import limits, tree
from headrace.plan.check.context import Context
from headrace.plan.expressions import Call, Column, Constant, Expr, Field, Type
from headrace.plan.views import relations as rel
from headrace.plan.views import terms
from headrace.plan.views.circuit import UNIT_US, Horizon, View
from headrace.plan.views.lower import Lowering
from headrace.plan.views.rules import optimized
from headrace.plan.views.sql.documents import places_finder
from headrace.plan.views.sql.parsing import ViewText
from headrace.plan.views.sql.query import bind_query
from headrace.plan.views.sql.scalars import bind_value
from headrace.plan.views.sql.scope import Binding, Result, is_held
from headrace.plan.views.sql.sources import WINDOWS
from headrace.plan.views.sql.zones import ColumnClocks
from headrace.plan.views.timing import Timing
from headrace.plan.views.uniqueness import unique_keys


class ViewPlanner:
    def __init__(self, context: Context, definitions: list[tree.ViewDefinition]) -> None:
        self._context = context
        self._written = {written.name.text: written for written in definitions}
        self._texts = {
            written.name.text: _within_limits(written, partial(ViewText, written)) for written in definitions
        }
        # By stream with no `time=`: the position of the field that a view takes for its time, and that view.
        self.assumed_times: dict[str, tuple[int, tree.ViewDefinition]] = {}

    def names_read(self, written: tree.ViewDefinition) -> list[tree.Name]:
        """As they are spelled in the query."""
        text = self._texts[written.name.text]
        own = {cte.alias.lower() for cte in text.query.find_all(exp.CTE)}
        nodes = [table for table in text.query.find_all(exp.Table) if isinstance(table.this, exp.Identifier)]
        calls = (call for call in text.query.find_all(exp.Anonymous) if call.name.lower() in WINDOWS)
        calls = (call for call in calls if isinstance(call.parent, exp.Table | exp.Lateral))
        nodes += [first for call in calls for first in call.expressions[:1] if isinstance(first, exp.Column)]
        return [tree.Name(text.span(node.this), node.name) for node in nodes if node.name.lower() not in own]

    def plan(self, written: tree.ViewDefinition, retention_ms: int | None) -> View:
        view: View = _within_limits(written, partial(self._plan, written, retention_ms))
        return view

    def _bind(self, name: str, variables: terms.Variables, is_timed: bool) -> Result:
        """A view that bounds its state must itself turn late events away, so it takes in the views that do not."""
        untimed = [other for other, view in self._context.views.items() if is_timed and not view.uses_time]
        inlined = {other: partial(self._bind, other, variables, True) for other in untimed}
        text, written = self._texts[name], self._written[name]
        result = bind_query(Binding(self._context, text, variables, bind_query, bind_value, inlined), text.query, None)
        return replace(result, names=_field_names(result.names, written))

    def _plan(self, written: tree.ViewDefinition, retention_ms: int | None) -> View:
        variables, name = terms.Variables(), written.name.text
        result = self._bind(name, variables, written.is_final or retention_ms is not None)
        keeps_order = written.keeps_order and is_held(result.order, result.relation)
        unselected = tuple(key.column for key in result.order if key.column not in result.columns) * keeps_order
        sort_names = tuple(f"sort key {at}" for at in range(len(unselected)))
        result = replace(result, names=result.names + sort_names, columns=result.columns + unselected)
        for field, column in zip(result.names, result.columns, strict=True):
            if column.type.kind == "interval":
                raise ProgramError(
                    f"`{field}` is an interval, which no column can hold", "take `EXTRACT(EPOCH FROM ...)`"
                )
        root, columns = optimized(result.relation, variables, written.is_final), result.columns
        timing = Timing(root, written.is_final, retention_ms)
        if retention_ms is not None and not timing.late_checks:
            hint = "remove it; a table's rows go when they are deleted, or with its `ttl`"
            raise ProgramError("`retention` bounds how late a stream's events can be, and none is read here", hint)
        for stream, position in timing.assumed_times.items():
            if self.assumed_times.setdefault(stream, (position, written))[0] != position:
                raise ProgramError(f"two views take different columns as the time of `{stream}`", "give it `time=`")
        key, time = _visible_key(root, columns), None
        if written.is_final:
            root, time = _final(root, columns, timing, variables)
        elif timing.adds_only(root):
            time = _event_time(root)
        root, times = rel.with_columns(root, [time] if time else [], variables)
        lowering, lags = Lowering(timing), timing.lags(root)
        output = lowering.output(root, [*columns, *times])
        sorts_by_fields = all(sort.column in columns for sort in result.order)
        order = [
            replace(s, column=Column(0, columns.index(s.column), type=s.column.type))
            for s in result.order
            if sorts_by_fields
        ]
        clocks = ColumnClocks([result.relation])
        return View(
            name,
            tuple(
                Field(own, column.type, clocks.of(column)) for own, column in zip(result.names, columns, strict=True)
            ),
            lowering.operators,
            replace(output, row=output.row[: len(columns)]),
            output.row[-1] if time else None,
            key,
            tuple(order),
            timing.late_checks,
            written.is_final,
            retention_ms,
            {position: lags[column] for position, column in enumerate(columns) if column in lags},
            written.name.span,
            written.body,
            len(unselected),
            bool(result.order),
            tuple(map(places_finder([result.relation]), columns)),
        )


def _within_limits(written: tree.ViewDefinition, work: Callable[[], object]):  # type: ignore[no-untyped-def]
    try:
        return work()
    except RecursionError:
        raise ProgramError("this view is nested too deeply", "make a view of a part of it", written.name.span) from None
    except ProgramError as error:
        error.span = error.span or written.name.span
        raise


def _field_names(names: tuple[str, ...], written: tree.ViewDefinition) -> tuple[str, ...]:
    limits.check_field_count(len(names), written.name.span)
    if len(written.columns) > len(names):
        message = f"`{written.name.text}` names {len(written.columns)} columns, but selects {len(names)}"
        raise ProgramError(message, "name one for each", written.name.span)
    wanted = [*(column.text for column in written.columns), *names[len(written.columns) :]]
    given: list[str] = []
    for position, name in enumerate(wanted, 1):
        stem, number = name or f"column{position}", 0
        name = stem
        while name in given or name == "_weight" or (name != wanted[position - 1] and name in wanted):
            name = f"{stem}_{(number := number + 1)}"
        given.append(name)
    return tuple(given)


def _visible_key(root: rel.Relation, columns: tuple[Column, ...]) -> tuple[int, ...] | None:
    key = next((key for key in unique_keys(root) if key <= set(columns)), None)
    return None if key is None else tuple(sorted(map(columns.index, key)))


def _final(
    root: rel.Relation, columns: tuple[Column, ...], timing: Timing, variables: terms.Variables
) -> tuple[rel.Relation, Expr | None]:
    """Holds each row until nothing can change it. Also gives that instant, as the row's time."""
    horizon = timing.earliest(timing.lags(root))
    if horizon is None:
        hint = (
            "group by the window of a `TUMBLE`, `HOP` or `SESSION` over a stream's `time=` column, or bound a join "
            "of streams at both ends, as in `b.at BETWEEN a.at AND a.at + INTERVAL '1' HOUR`; or leave it out"
        )
        raise ProgramError("`EMIT FINAL` needs a time after which a row can't change, and this view has none", hint)
    if timing.adds_only(root):
        return root, _event_time(root) or _deadline(horizon)
    count = rel.count_of_rows(variables)
    held = rel.Aggregate(root, tuple(dict.fromkeys([horizon.column, *columns])), measures=(count,))
    return rel.Repeat(held, count[0]), _deadline(horizon)


def _deadline(horizon: Horizon) -> Expr:
    parts = horizon.column, terms.whole(UNIT_US[horizon.column.type]), Constant(horizon.lag_us, type=Type.LONG)
    return Call("deadline", parts, lambda time, unit_us, lag_us: (time * unit_us + lag_us) // 1000 + 1, type=Type.LONG)


def _event_time(relation: rel.Relation) -> Expr | None:
    """That of the event which a row came from, or of the later of two."""
    if isinstance(relation, rel.Scan):
        return relation.fields[-1]
    if isinstance(relation, rel.Keyed | rel.Union | rel.OneRow):
        return None
    if not isinstance(relation, rel.Join) or not relation.gives_pairs:
        return _event_time(relation.inputs[0])
    left, right = map(_event_time, relation.inputs)
    if not (left and right):
        return None
    return Call("later", (left, right), max, inline="{0} if {0} > {1} else {1}", type=Type.LONG)
