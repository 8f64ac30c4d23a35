"""Checks what a query reads: one stream with its handlers, or a join of two."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from headrace.errors import ProgramError
from headrace.language import limits, parse_condition, tree
from headrace.plan import model
from headrace.plan.catalog import BoundWindow, Entry
from headrace.plan.check.buckets import check_bucket_range
from headrace.plan.check.context import Context, a_kind, entry_named
from headrace.plan.check.hints import located
from headrace.plan.check.scope import Row, Scope, input_row
from headrace.plan.check.sql_aggregates import as_taken
from headrace.plan.check.typer import Aggregates, Typer, unknown_call
from headrace.plan.expressions import Constant, Expr, Field, StepColumn, Type

_EXPRESSION_WINDOWS = ("expression", "expressionBatch")


def single_input(context: Context, source: tree.Source) -> tuple[model.Input, Scope]:
    require_events(context, source.stream)
    checked = check_source(context, source)
    return checked, Scope.of(_row(source, checked.fields))


def require_events(context: Context, name: tree.Name) -> None:
    definition = context.lookup(name)
    if isinstance(definition, model.Table | model.Aggregation):
        raise ProgramError(
            f"`{name.text}` is {a_kind(definition)}, which has no events to run a query",
            "join a stream or a trigger to it, or read it with `headrace query`",
            name.span,
        )


def check_source(
    context: Context, source: tree.Source, scope_over: Callable[[Sequence[Field]], Scope] | None = None
) -> model.Input:
    """`scope_over` gives what a handler sees, from the fields so far. By default that is the row alone."""
    _check_length(source)
    definition = context.lookup(source.stream)
    fields = definition.fields
    handlers: list[model.Handler] = []
    has_window = False
    for written in source.handlers:
        scope = scope_over(fields) if scope_over else _own_scope(source, fields)
        handler = _handler(Typer(context, scope), written)
        if isinstance(handler, model.StreamCall):
            fields = _extended(fields, handler, written)
        elif isinstance(handler, model.WindowCall) and not handler.is_buffer:
            if has_window or not isinstance(definition, model.Stream):
                what = "already has a window" if has_window else f"is {a_kind(definition)}, which takes no window"
                hint = "insert its rows into a new stream, and put the window on that" if has_window else "remove it"
                raise ProgramError(f"`{definition.name}` {what}", hint, written.span)
            has_window = True
        elif isinstance(handler, model.WindowCall) and (has_window or _emits_expired(definition)):
            # A buffer passes on current events only, so no row would ever leave the aggregates.
            message = f"`{handler.name}` can't follow a window"
            raise ProgramError(message, "put the rows in order before they enter the window", written.span)
        handlers.append(handler)
    return model.Input(definition.name, tuple(handlers), fields, span=source.span)


def _emits_expired(definition: object) -> bool:
    return isinstance(definition, model.NamedWindow) and definition.outputs != "current"


def _check_length(source: tree.Source) -> None:
    filters = [handler for handler in source.handlers if isinstance(handler, tree.Filter)]
    limits.check_count(filters, limits.MAX_FILTERS, "filters on this input", "join them into one with `and`")
    calls = [handler for handler in source.handlers if isinstance(handler, tree.StreamFunction)]
    hint = "move some to a query before this one"
    limits.check_count(calls, limits.MAX_STREAM_FUNCTIONS, "stream functions on this input", hint)


def _row(source: tree.Source, fields: Sequence[Field], side: int | None = None) -> Row:
    return input_row((source.alias or source.stream).text, source.stream.text, fields, side)


def _own_scope(source: tree.Source, fields: Sequence[Field]) -> Scope:
    row = _row(source, fields)
    return Scope([[row]], [row, replace(row, label=source.stream.text)])


def _handler(typer: Typer, handler: tree.Handler) -> model.Handler:
    if isinstance(handler, tree.Filter):
        return model.Filter(typer.condition(handler.condition, "a filter"))
    call, catalog = handler.call, typer.context.catalog
    if buffer := entry_named(call.name.text, catalog.buffers) or catalog.own_buffers.get(call.name.text):
        return replace(_bind_window(typer, call, buffer), is_buffer=True)
    if isinstance(handler, tree.InlineWindow):
        return check_window(typer, call)
    entry = entry_named(call.name.text, catalog.stream_functions)
    if entry is None:
        raise unknown_call(typer.context, call.name, "stream function")
    arguments = typer.json.for_stream_function(entry, typer.arguments(call))
    with located(call.span, f"write `{entry.usage}`"):
        bound = entry.bind(arguments)
    return model.StreamCall(entry.name, as_taken(arguments, bound.arguments), bound, span=call.span)


def _extended(fields: tuple[Field, ...], call: model.StreamCall, written: tree.Node) -> tuple[Field, ...]:
    taken = {field.name for field in fields}
    if clash := next((added.name for added in call.bound.adds if added.name in taken), None):
        raise ProgramError(
            f"`{call.name}` adds the field `{clash}`, which the row already has",
            "give the item a name of its own, as in `#unnest(lines, 'line')`"
            if call.name == "unnest"
            else f"rename that one in a query before this, with `select {clash} as ...`",
            written.span,
        )
    return fields + call.bound.adds


def check_window(typer: Typer, call: tree.Call) -> model.WindowCall:
    entry = entry_named(call.name.text, typer.context.catalog.windows)
    if entry is None:
        raise unknown_call(typer.context, call.name, "window")
    return _bind_window(typer, call, entry)


def _bind_window(typer: Typer, call: tree.Call, entry: Entry[BoundWindow]) -> model.WindowCall:
    arguments = typer.arguments(call)
    if entry.name in _EXPRESSION_WINDOWS and call.arguments:
        arguments = (_window_condition(typer, arguments[0], call.arguments[0]), *arguments[1:])
    with located(call.span, f"write `{entry.usage}`"):
        return model.WindowCall(entry.name, arguments, entry.bind(arguments), span=call.span)


def _window_condition(typer: Typer, text: Expr, written: tree.Node) -> model.WindowCondition:
    if not isinstance(text, Constant) or not isinstance(text.value, str):
        raise ProgramError("the window's condition must be a constant string", "write 'count() <= 10'", written.span)
    (row,) = typer.scope.bare[0]

    def end_of_window(step: int, label: str) -> Row:
        return Row(label, row.origin, row.fields, lambda index, type, _: StepColumn(step, 0, index, type=type))

    scope = replace(typer.scope, labelled=[end_of_window(0, "first"), end_of_window(1, "last"), *typer.scope.labelled])
    aggregates = Aggregates(typer.scope)
    try:
        condition = Typer(typer.context, scope, aggregates).condition(parse_condition(text.value), "it")
    except ProgramError as error:
        raise ProgramError(f"in the window's condition, {error.message}", error.hint, written.span) from None
    return model.WindowCondition(condition, tuple(aggregates.calls), type=Type.BOOL, span=written.span)


def check_join(context: Context, join: tree.Join) -> tuple[model.Join, Scope]:
    left, right = _join_side(context, join.left), _join_side(context, join.right)
    rows = _row(join.left, left.fields, 0), _row(join.right, right.fields, 1)
    if rows[0].label == rows[1].label:
        hint = f"give each side a name, as in `{rows[0].origin} AS a JOIN {rows[1].origin} AS b`"
        raise ProgramError(f"both sides of this join are called `{rows[0].label}`", hint, join.span)
    triggers = _triggers(context, join)
    searched = [side for side, is_searched in zip((left, right), reversed(triggers), strict=True) if is_searched]
    if all(isinstance(context.find(side.name), model.Stream) and not side.window for side in searched):
        message = f"this join can never match, since `{searched[-1].name}` has no window to keep its events"
        raise ProgramError(
            message, f"write `{searched[-1].name} WINDOW SLIDING_TIME(1 min)`, or join a table", join.span
        )
    for source, side, is_searched in zip((join.left, join.right), (left, right), reversed(triggers), strict=True):
        if is_searched and isinstance(context.lookup(source.stream), model.NamedWindow):
            _check_searched_window(side)
    typer = Typer(context, Scope.of(*rows))
    on = typer.condition(join.on, "`on`") if join.on else None
    # The buckets are chosen before any of the aggregation's rows is read.
    asking = Scope.of(*(row for row, is_trigger in zip(rows, triggers, strict=True) if is_trigger))
    asking = replace(asking, hidden=rows, why_hidden="`within` and `per` see only the event that triggers the join")
    read = [context.lookup(join.left.stream), context.lookup(join.right.stream)]
    within, per = check_bucket_range(Typer(context, asking), read, join.buckets, join.span)
    preserved = join.kind in ("left", "full"), join.kind in ("right", "full")
    return model.Join((left, right), on, triggers, preserved, within, per, span=join.span), typer.scope


def _join_side(context: Context, source: tree.Source) -> model.Input:
    side = check_source(context, source)
    definition = context.lookup(source.stream)
    if side.window and side.handlers[-1] is not side.window:
        hint = "move it before the window, or move the test into `on`"
        raise ProgramError("on a side of a join, nothing can follow the window", hint, source.handlers[-1].span)
    if isinstance(definition, model.Table | model.Aggregation):
        for handler in source.handlers:
            if not isinstance(handler, tree.Filter):
                message = f"`{definition.name}` is {a_kind(definition)}, so a stream function can't run on it"
                raise ProgramError(message, "run it in a second query, on the join's output", handler.span)
    return side


def _check_searched_window(side: model.Input) -> None:
    """A search finds a named window's rows as they were inserted, without the fields that a stream function adds."""
    if call := next((handler for handler in side.handlers if isinstance(handler, model.StreamCall)), None):
        message = f"`{side.name}` is a named window that this join searches, so a stream function can't run on it"
        raise ProgramError(message, "run it before the rows go into the window, or on the join's output", call.span)


def _triggers(context: Context, join: tree.Join) -> tuple[bool, bool]:
    sides = join.left, join.right
    has_events = [isinstance(context.lookup(side.stream), model.Stream | model.NamedWindow) for side in sides]
    if not any(has_events):
        hint = "one side must be a stream, a trigger or a named window"
        raise ProgramError("neither side of this join has events to trigger it", hint, join.span)
    if all(side.unidirectional for side in sides):
        raise ProgramError("only one side can be `unidirectional`", "keep it on the side that triggers", join.span)
    for side, can_trigger in zip(sides, has_events, strict=True):
        if side.unidirectional and not can_trigger:
            message = f"`{side.stream.text}` has no events, so it can't be the join's only trigger"
            raise ProgramError(message, "remove `unidirectional`", side.span)
    return has_events[0] and not join.right.unidirectional, has_events[1] and not join.left.unidirectional
