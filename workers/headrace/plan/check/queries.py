"""Checks one query, and the head of a partition."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from headrace.errors import ProgramError
from headrace.language import tree
from headrace.plan import model
from headrace.plan.check.actions import check_action, for_snapshot, target_fields
from headrace.plan.check.context import Context
from headrace.plan.check.hints import a
from headrace.plan.check.inputs import check_join, require_events, single_input
from headrace.plan.check.options import Annotations, Options
from headrace.plan.check.patterns import check_pattern, leaves
from headrace.plan.check.periods import align_periods
from headrace.plan.check.scope import Scope, input_row
from headrace.plan.check.selectors import check_rate, check_selection
from headrace.plan.check.shorthands import distinct_as_groups
from headrace.plan.check.typer import Typer
from headrace.plan.check.where import filtered
from headrace.plan.expressions import Column, Type
from headrace.plan.physical.conditions import equalities, of_side
from headrace.plan.views.outputs import joined_table

_DEFAULT_PURGE_INTERVAL_MS = 5 * 60 * 1000


def names_read(written: tree.Input) -> list[tree.Name]:
    if isinstance(written, tree.Join):
        return [written.left.stream, written.right.stream]
    return [written.stream] if isinstance(written, tree.Source) else [leaf.source.stream for leaf in leaves(written)]


def check_query(context: Context, written: tree.Query, name: str) -> model.Query:
    source: model.Input | model.Join | model.Pattern
    if isinstance(written.input, tree.Source):
        source, scope = single_input(context, written.input)
    elif isinstance(written.input, tree.Join):
        join, scope = check_join(context, written.input)
        source = align_periods(context, join)
    else:
        source, scope = check_pattern(context, written.input)
    target = target_fields(context, written.action)
    selection = written.selection
    if (
        selection.is_distinct
        and isinstance(source, model.Input)
        and (source.window or not _has_window(context, source))
    ):
        selection = distinct_as_groups(selection, scope, source.window)
    selector = check_selection(context, selection, scope, target, sees_input=not isinstance(source, model.Input))
    if isinstance(source, model.Input) and selector.where:
        source, selector = filtered(source, selector.where, bool(selector.aggregates)), replace(selector, where=None)
    action = check_action(context, written.action, selector, scope)
    if action.kinds == "expired" and not _has_window(context, source):
        hint = "add a window, as in `WINDOW SLIDING_TIME(1 min)`, or remove `expired events`"
        raise ProgramError("this query has no window, so no event ever expires", hint, written.action.span)
    if selector.aggregates:
        _refuse_only_expired(context, source)
        if isinstance(source, model.Join):
            _warn_of_one_match(context, source, selector)
    rate = check_rate(written.selection.rate)
    if rate and rate.keep == "snapshot":
        action = for_snapshot(action, written.action)
    annotations = Annotations(written.annotations, "a query")
    annotations.ignore("info", "name", "synchronized")
    ttl = annotations.take("ttl")
    ttl_ms = _ttl_ms(context, ttl, source, selector) if ttl else None
    annotations.finish(context)
    return model.Query(name, source, selector, action, rate, ttl_ms, span=written.span)


def _has_window(context: Context, source: model.Input | model.Join | model.Pattern) -> bool:
    inputs = source.sides if isinstance(source, model.Join) else [source] if isinstance(source, model.Input) else []
    return any(each.window or isinstance(context.find(each.name), model.NamedWindow) for each in inputs)


def _refuse_only_expired(context: Context, source: model.Input | model.Join | model.Pattern) -> None:
    triggers = [source] if isinstance(source, model.Input) else []
    if isinstance(source, model.Join):
        triggers = [side for side, is_trigger in zip(source.sides, source.triggers, strict=True) if is_trigger]
    for each in triggers:
        if isinstance(window := context.find(each.name), model.NamedWindow) and window.outputs == "expired":
            message = f"`{each.name}` outputs only expired events, so these aggregates would cover no row"
            hint = "remove `output expired events` from the window, or insert its expired events into a stream first"
            raise ProgramError(message, hint, each.span)


def _warn_of_one_match(context: Context, join: model.Join, selector: model.Selector) -> None:
    """With no window, aggregates cover one event's matches. By a unique key that is one row, so they total nothing."""
    if _has_window(context, join):
        return
    for at, side in enumerate(join.sides):
        if not isinstance(table := context.find(side.name), model.Table):
            continue
        views = (view for view in context.views.values() if joined_table(view.name) == table.name)
        view = next(views, None)
        keys = (view.key,) if view and view.key is not None else table.unique
        equal = (own for condition in (join.on, selector.where) for own in equalities(condition, of_side(at)))
        pinned = {own.index for own in equal if isinstance(own, Column)}
        if (span := selector.aggregates[0].span) and any(map(pinned.issuperset, keys)):
            context.warn(
                f"`{selector.aggregates[0].name}` covers one event's matches, and the key of `{(view or table).name}` "
                "allows at most one, so it never adds up. For a total over the events, write `CREATE VIEW V AS "
                "SELECT ...`, or insert the joined rows into a stream and aggregate that",
                span,
            )


def _ttl_ms(
    context: Context, options: Options, source: model.Input | model.Join | model.Pattern, selector: model.Selector
) -> int:
    ttl_ms = options.duration_ms("")
    options.finish(context)
    if ttl_ms is None:
        raise ProgramError("`@ttl` needs a duration", "write `@ttl('1 day')`", options.span)
    if not selector.aggregates:
        hint = "remove it, or put it on the table whose rows should expire"
        raise ProgramError("`@ttl` forgets a group's aggregates, and this query has none", hint, options.span)
    if _has_window(context, source):
        hint = "remove it: the window already takes rows out of the aggregates"
        raise ProgramError("`@ttl` can't be combined with a window", hint, options.span)
    return ttl_ms


def check_partition(
    context: Context,
    written: tree.Partition,
    name: str,
    queries: Sequence[model.Query],
    inner_streams: Mapping[str, model.Stream],
) -> model.Partition:
    keys: dict[str, model.PartitionKey] = {}
    for key in written.keys:
        if key.stream.text in keys:
            raise ProgramError(f"`{key.stream.text}` is partitioned twice", "give each stream one key", key.span)
        keys[key.stream.text] = _partition_key(context, key)
    values = [key.value for key in keys.values() if key.value]
    if odd := next((value for value in values if _key_family(value.type) != _key_family(values[0].type)), None):
        message = f"this key is {a(odd.type)} and the first is {a(values[0].type)}, so equal keys would never meet"
        raise ProgramError(message, f"write `convert(..., '{values[0].type.value}')`", odd.span)
    annotations = Annotations(written.annotations, "a partition")
    annotations.ignore("info", "name")
    purge = annotations.take("purge")
    annotations.finish(context)
    return model.Partition(
        name, tuple(keys.values()), tuple(queries), inner_streams, _purge(context, purge), span=written.span
    )


def _key_family(type: Type) -> object:
    """Keys meet when they print alike."""
    if type.is_decimal and type.scale:
        return type.scale
    is_whole_or_text = type.is_decimal or type in (Type.INT, Type.LONG, Type.STRING, Type.BOOL, Type.OBJECT)
    return Type.STRING if is_whole_or_text else Type.DOUBLE if type is Type.FLOAT else type


def _partition_key(context: Context, key: tree.PartitionKey) -> model.PartitionKey:
    require_events(context, key.stream)
    name = key.stream.text
    typer = Typer(context, Scope.of(input_row(name, name, context.lookup(key.stream).fields)))
    if not isinstance(key.by, tuple):
        return model.PartitionKey(name, typer.value(key.by), span=key.span)
    ranges = tuple((typer.condition(part.condition, "a range"), part.label) for part in key.by)
    return model.PartitionKey(name, None, ranges, span=key.span)


def _purge(context: Context, options: Options | None) -> model.Purge | None:
    if options is None:
        return None
    is_enabled = options.flag("enable")
    interval_ms = options.duration_ms("interval") or _DEFAULT_PURGE_INTERVAL_MS
    idle_ms = options.duration_ms("idle.period")
    options.finish(context)
    if is_enabled is None:
        raise options.missing("enable", "true")
    if idle_ms is None:
        raise options.missing("idle.period", "1 hour")
    return model.Purge(interval_ms, idle_ms) if is_enabled else None
