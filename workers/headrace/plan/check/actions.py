"""Checks what a query does with its rows, and defines a stream that it is the first to name."""

from collections.abc import Sequence
from dataclasses import replace

from headrace.errors import ProgramError
from headrace.language import tree
from headrace.plan import model
from headrace.plan.check.context import Context, a_kind, kind
from headrace.plan.check.hints import a, choices, listed
from headrace.plan.check.scope import Scope, output_row, table_row
from headrace.plan.check.suspects import refuse_ignored_table
from headrace.plan.check.typer import Typer
from headrace.plan.coercion import adopted, as_decimal, widened
from headrace.plan.expressions import Expr, Field, OutputColumn, Type


def target_fields(context: Context, action: tree.Action) -> Sequence[Field]:
    """The fields that the selected row must have, if they are settled."""
    target = context.find(action.target.text) if action.target and action.verb in ("insert", "upsert") else None
    return target.fields if target else ()


def assigned(context: Context, field: Field, value: Expr) -> Expr:
    """The value as the field takes it: a literal in its type, and an exact number in its decimal if it fits."""
    value = adopted(value, field.type)
    if field.type.is_decimal and value.type is not field.type and as_decimal(value.type):
        return context.catalog.assign(field, value)
    return widened(value, field.type) or value if field.type is Type.TIMESTAMP else value


def check_action(context: Context, action: tree.Action, selector: model.Selector, inputs: Scope) -> model.Action:
    kinds = action.kind or "current"
    if action.target is None:
        return model.Action("return", None, kinds, span=action.span)
    if action.verb == "insert":
        _check_insert(context, action.target, selector)
        return model.Action("insert", action.target.text, kinds, span=action.span)
    table = context.table(action.target)
    why = f"here a bare name is a selected field, and the table's are written `{table.name}.field`"
    scope = Scope([[output_row(selector.fields)]], [table_row(table)], inputs.labelled, why)
    # With nothing selected, a bare name can only be the table's.
    typer = Typer(context, scope if selector.fields else Scope.of(table_row(table)))
    if action.verb == "upsert":
        _check_match(table, action.target, selector)
    if action.verb == "delete":
        assignments: tuple[tuple[int, Expr], ...] = ()
    elif action.assignments:
        assignments = tuple(_assignment(typer, table, assignment) for assignment in action.assignments)
    else:
        assignments = _assignments_by_name(context, table, action, selector)
    on = typer.condition(action.on, "`on`") if action.on else None
    if on and action.on:
        refuse_ignored_table(table, action.on, on, table.name)
    return model.Action(action.verb, table.name, kinds, on, assignments, span=action.span)


def _check_insert(context: Context, name: tree.Name, selector: model.Selector) -> None:
    is_inner = name.text.startswith("#")
    if context.find(name.text) or name.text.startswith("!") or (is_inner and context.inner_streams is None):
        target = context.lookup(name)
        if isinstance(target, model.Aggregation):
            message = f"`{name.text}` is {a_kind(target)}, which fills itself"
            raise ProgramError(message, f"insert into the stream that it reads, `{target.input.name}`", name.span)
        _check_match(target, name, selector)
    elif is_inner and context.inner_streams is not None:
        context.inner_streams[name.text] = model.Stream(name.text, selector.fields, span=name.span)
    else:
        context.define(name, model.Stream(name.text, selector.fields, span=name.span))


def _check_match(target: model.Definition, name: tree.Name, selector: model.Selector) -> None:
    if selector.fields == target.fields:
        return
    subject = f"the {kind(target)} `{target.name}`"
    wanted_names, given_names = ([field.name for field in fields] for fields in (target.fields, selector.fields))
    if len(wanted_names) != len(given_names):
        missing = [wanted for wanted in wanted_names if wanted not in given_names]
        extra = [given for given in given_names if given not in wanted_names]
        hint = f"select {listed(missing)} too" if len(wanted_names) > len(given_names) else f"it has no {listed(extra)}"
        count = f"{len(wanted_names)} field{'s' * (len(wanted_names) != 1)}"
        raise ProgramError(f"{subject} has {count}, but this query selects {len(given_names)}", hint, name.span)
    for wanted, given, value in zip(target.fields, selector.fields, selector.values, strict=True):
        span = value.span or name.span
        if wanted.name != given.name:
            is_reordered = sorted(wanted_names) == sorted(given_names)
            hint = f"select in its order: {listed(wanted_names)}" if is_reordered else f"write `as {wanted.name}`"
            raise ProgramError(f"{subject} has `{wanted.name}` where this query selects `{given.name}`", hint, span)
        if wanted.type != given.type:
            raise _wrong_type(subject, wanted, value, name)


def _wrong_type(subject: str, wanted: Field, value: Expr, place: tree.Node) -> ProgramError:
    hint = f"define it as `{wanted.name} {value.type.value}`"
    if wanted.type != Type.OBJECT:
        hint += f", or write `{'cast' if value.type == Type.OBJECT else 'convert'}(..., '{wanted.type.value}')`"
    return ProgramError(
        f"`{wanted.name}` is {a(wanted.type)} in {subject}, but this query gives {a(value.type)}",
        hint,
        value.span or place.span,
    )


def _assignment(typer: Typer, table: model.Table, assignment: tree.Assignment) -> tuple[int, Expr]:
    row = table_row(table)
    Scope.of(row).field(assignment.field)
    index = row.positions[assignment.field.name]
    value = typer.value(assignment.value)
    fitted = widened(assigned(typer.context, table.fields[index], value), table.fields[index].type)
    if fitted is None:
        raise _wrong_type(f"the table `{table.name}`", table.fields[index], value, assignment)
    return index, fitted


def _assignments_by_name(
    context: Context, table: model.Table, action: tree.Action, selector: model.Selector
) -> tuple[tuple[int, Expr], ...]:
    if not selector.fields:
        raise ProgramError("this `update` changes nothing", f"add `set {table.name}.field = ...`", action.span)
    positions = table_row(table).positions
    assignments = []
    for index, (field, value) in enumerate(zip(selector.fields, selector.values, strict=True)):
        if field.name not in positions:
            message = f"with no `set`, every selected field is assigned, but `{table.name}` has no `{field.name}`"
            raise ProgramError(message, choices(field.name, positions, "table's fields"), value.span or action.span)
        wanted = table.fields[positions[field.name]]
        fitted = assigned(context, wanted, OutputColumn(index, type=field.type))
        if wanted.type != fitted.type:
            raise _wrong_type(f"the table `{table.name}`", wanted, value, action)
        assignments.append((positions[field.name], fitted))
    return tuple(assignments)


def for_snapshot(action: model.Action, written: tree.Action) -> model.Action:
    """A snapshot follows what enters and leaves the window, so it takes both kinds."""
    if written.kind not in (None, "all"):
        message = f"`output snapshot` can't be limited to {written.kind} events"
        raise ProgramError(message, f"remove `{written.kind} events`", written.span)
    return replace(action, kinds="all")
