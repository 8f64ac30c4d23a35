"""Checks `select` and the clauses after it."""

from collections.abc import Sequence
from dataclasses import replace

from headrace.errors import ProgramError
from headrace.language import limits, tree
from headrace.plan import model
from headrace.plan.check import shorthands, where
from headrace.plan.check.actions import assigned
from headrace.plan.check.context import Context
from headrace.plan.check.hints import choices
from headrace.plan.check.operators import is_ordered
from headrace.plan.check.scope import Row, Scope, output_row
from headrace.plan.check.typer import Aggregates, Typer
from headrace.plan.clocks import clock_of
from headrace.plan.expressions import (
    AggregateValue,
    Call,
    Constant,
    Expr,
    Field,
    IsNull,
    OutputColumn,
    Type,
    walk,
)

# Each use of a selected field inside an aggregator of `having` copies its whole expression.
_MAX_RESTATED_PARTS = 2_000


def check_selection(
    context: Context, selection: tree.Selection, scope: Scope, target: Sequence[Field] = (), sees_input: bool = False
) -> model.Selector:
    """`target` is what the rows must match, if that is known. With `sees_input`, as in joins and patterns,
    `having` and `order by` fall back on input fields that are not selected.
    """
    if selection.is_distinct:
        raise shorthands.misplaced_distinct(selection)
    aggregates = Aggregates(scope)
    typer = Typer(context, scope, aggregates)
    named = _everything(selection, scope) if selection.select is None else _selected(typer, selection.select, target)
    limits.check_field_count(len(named), selection.span)
    fields = tuple(Field(name, value.type) for name, value in named.items())
    limits.check_count(selection.group_by, limits.MAX_KEY_FIELDS, "fields to group by", "join some with `str:concat`")
    group_by = _group_keys(Typer(context, scope), selection.group_by, named)
    selector = model.Selector(fields, tuple(named.values()), tuple(aggregates.calls), group_by, span=selection.span)
    before, after = _conditions(typer, selection, selector, sees_input)
    return replace(
        _with_order(selector, selection.order_by, typer, sees_input),
        aggregates=tuple(aggregates.calls),
        where=where.all_of(before),
        having=where.all_of(after),
        limit=_count(selection.limit, "limit"),
        offset=_count(selection.offset, "offset") or 0,
    )


def _position(key: tree.Expression, count: int) -> int | None:
    """Of the selected value that `GROUP BY 2` or `ORDER BY 2` stands for."""
    if not isinstance(key, tree.Constant):
        return None
    if type(key.value) is not int or not 1 <= key.value <= count:
        raise ProgramError(
            "this is the same for every row", f"write a field, or a position from 1 to {count}", key.span
        )
    return key.value - 1


def _group_keys(typer: Typer, keys: Sequence[tree.Expression], selected: dict[str, Expr]) -> tuple[Expr, ...]:
    match keys:
        case [tree.Field(name=name, owner=None)] if name.lower() == "all" and not typer.scope.has(name):
            return tuple(value for value in selected.values() if not _is_aggregated(value))
    return tuple(_group_key(typer, key, selected) for key in keys)


def _is_aggregated(value: Expr) -> bool:
    return any(isinstance(part, AggregateValue) for part in walk(value))


def _group_key(typer: Typer, key: tree.Expression, selected: dict[str, Expr]) -> Expr:
    """An input's field comes before a selected name, as in SQL."""
    if (position := _position(key, len(selected))) is not None:
        value = list(selected.values())[position]
    elif isinstance(key, tree.Field) and not key.owner and key.name in selected and not typer.scope.has(key.name):
        value = selected[key.name]
    else:
        return typer.value(key)
    if _is_aggregated(value):
        raise ProgramError("a group's key can't be an aggregate", "group its results in a second query", key.span)
    return value


def _everything(selection: tree.Selection, scope: Scope) -> dict[str, Expr]:
    named: dict[str, Expr] = {}
    for field, value in scope.everything():
        if field.name in named:
            message = f"selecting every field would give two called `{field.name}`"
            raise ProgramError(message, "list the fields in `select`, and rename one with `as`", selection.span)
        named[field.name] = value
    return named


def _selected(typer: Typer, items: Sequence[tree.Selected], target: Sequence[Field]) -> dict[str, Expr]:
    named: dict[str, Expr] = {}
    items = shorthands.without_stars(items, typer.scope)
    for index, item in enumerate(items):
        value = typer.value(item.expression)
        wanted = target[index] if len(target) == len(items) else None
        if item.alias:
            name = item.alias.text
        elif isinstance(item.expression, tree.Field):
            name = item.expression.name
        elif isinstance(item.expression, tree.Access) and isinstance(item.expression.part, tree.Name):
            name = item.expression.part.text
        elif wanted:
            name = wanted.name
        else:
            name = (
                item.expression.name.text.lower().rpartition(":")[2] if isinstance(item.expression, tree.Call) else ""
            )
            name = name if name.isidentifier() and name not in named and name != "cast_as" else f"column{index + 1}"
        if name in named:
            raise ProgramError(f"`{name}` is selected twice", "rename one with `as`", (item.alias or item).span)
        if value.type.kind == "interval":
            value = typer.context.catalog.functions["cast_as"].bind([value, Constant("string", type=Type.STRING)])
        if wanted:
            value = assigned(typer.context, wanted, value)
        named[name] = replace(value, span=item.span)
    return named


def _conditions(
    typer: Typer, selection: tree.Selection, selector: model.Selector, sees_input: bool
) -> tuple[list[Expr], list[Expr]]:
    """What `where` and `having` ask of each input row, and what they ask of each result."""
    selected = zip(selector.fields, selector.values, strict=False)
    inputs, output = typer.scope, output_row([replace(field, clock=clock_of(value)) for field, value in selected])
    restated = _restated(output, selector)
    assert typer.aggregates
    typer.aggregates.scope = replace(inputs, bare=[*inputs.bare, [restated]])
    of_both = replace(typer, scope=replace(inputs, bare=[[output], *inputs.bare]))
    before, after = [], []
    for part in where.written_conjuncts(selection.where) if selection.where else ():
        where.refuse_ambiguous(part, inputs, selector)
        condition = of_both.condition(part, "`where`")
        if where.uses_aggregate(condition, selector):
            where.refuse_mixed(condition, part, selector)
            after.append(condition)
        elif _draws_lots(condition, selector):
            after.append(condition)
        else:
            before.append(Typer(typer.context, replace(inputs, bare=[[restated], *inputs.bare])).condition(part, ""))
    if selection.having:
        why = "`having` tests the selected fields; select this one too, or test it in `where`"
        of_output = replace(typer, scope=Scope([[output]], (), inputs.labelled, why))
        condition = of_both.condition(selection.having, "`having`")
        # An input's field that is not selected may be tested only if it is the group's key.
        if not sees_input and where.varies_in_group(condition, selector):
            condition = of_output.condition(selection.having, "`having`")
        after.append(condition)
    return before, after


def _draws_lots(condition: Expr, selector: model.Selector) -> bool:
    """Whether it tests a selected value that might come out differently if it were computed twice."""
    selected = (selector.values[part.index] for part in walk(condition) if isinstance(part, OutputColumn))
    differs = any(isinstance(part, Call) and not part.repeatable for value in selected for part in walk(value))
    return differs and not selector.aggregates


def _restated(output: Row, selector: model.Selector) -> Row:
    """The selected fields that hold no aggregate, in terms of the input, for use inside an aggregator."""
    plain = [
        (f, v) for f, v in zip(selector.fields, selector.values, strict=True) if not where.uses_aggregate(v, selector)
    ]
    parts_left = _MAX_RESTATED_PARTS

    def read(index: int, type: Type, pick: int | None) -> Expr:
        nonlocal parts_left
        value = plain[index][1]
        parts_left -= sum(1 for _ in walk(value)) - 1
        if parts_left < 0 and value.span:
            raise limits.too_repetitive(value.span)
        return value

    return replace(output, fields=[field for field, _ in plain], read=read)


def _with_order(
    selector: model.Selector, orderings: Sequence[tree.Ordering], typer: Typer, sees_input: bool
) -> model.Selector:
    positions = output_row(selector.fields).positions
    values, scope = list(selector.values), typer.scope
    order_by = []
    for ordering in orderings:
        field = ordering.field
        if (position := _position(field, len(selector.values))) is not None:
            index = position
        elif not isinstance(field, tree.Field):
            if (computed := typer.value(field)) not in values:
                values.append(computed)
            index = values.index(computed)
        elif field.owner is None and field.name in positions:
            index = positions[field.name]
        else:
            value = scope.field(field) if field.owner or scope.has(field.name) else None
            if value is None or not (sees_input or value in values):
                message = f"`order by` takes selected fields, and `{field.name}` is not one"
                raise ProgramError(message, choices(field.name, positions, "selected fields"), field.span)
            if value not in values:
                values.append(value)
            index = values.index(value)
        if values[index].type == Type.OBJECT:
            raise ProgramError("objects have no order", "select it as `cast(x, 'double')` or another type", field.span)
        if not is_ordered(type := values[index].type) and type is not Type.BOOL:
            raise ProgramError(f"{type.kind}s have no order", "select a part of it, and order by that", field.span)
        if ordering.nulls_first:
            values.append(IsNull(values[index], type=Type.BOOL))
            order_by.append((len(values) - 1, True))
        order_by.append((index, ordering.descending))
    return replace(selector, order_by=tuple(order_by), sort_values=tuple(values[len(selector.values) :]))


def _count(node: tree.Expression | None, clause: str) -> int | None:
    if node is None:
        return None
    if not (isinstance(node, tree.Constant) and type(node.value) is int and node.value >= 0):
        raise ProgramError(f"`{clause}` takes a whole number, zero or more", f"write `{clause} 10`", node.span)
    return node.value


def check_rate(rate: tree.Rate | None) -> model.Rate | None:
    if rate is None:
        return None
    if not (rate.every_ms or rate.every_events):
        raise ProgramError("the period of `output` can't be zero", "remove the clause to output every row", rate.span)
    return model.Rate(rate.kind, rate.every_ms, rate.every_events, span=rate.span)
