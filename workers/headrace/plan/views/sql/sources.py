"""Binds the items of `FROM`: streams, tables, views, subqueries, windows and functions that give rows."""

from dataclasses import replace
from typing import Any, Final

from sqlglot import exp

from headrace.errors import ProgramError, did_you_mean
from headrace.language.window_spellings import in_view
from headrace.plan import model
from headrace.plan.check import operators
from headrace.plan.check.context import a_kind, entry_named
from headrace.plan.check.hints import a
from headrace.plan.clocks import on_clock
from headrace.plan.expressions import Call, Column, Constant, Expr, Type
from headrace.plan.views import relations as rel
from headrace.plan.views import terms
from headrace.plan.views.circuit import DAY_US, UNIT_US, Grid, SortKey
from headrace.plan.views.lineage import is_untyped_null
from headrace.plan.views.sql import calls, documents, intervals, series
from headrace.plan.views.sql.parsing import only_with, unsupported
from headrace.plan.views.sql.scope import Block, Named, Result, matching

MAX_SCANS: Final = 500
MAX_WINDOWS_A_ROW: Final = 10_000
_USAGE: Final = {name: in_view(name) for name in ("tumble", "hop", "session")}
WINDOWS: Final = tuple(_USAGE)
_AS_ARRAYS: Final = {
    "regexp_split_to_table": "regexp_split_to_array(s, pattern)",
    "string_to_table": "string_split(s, separator)",
    "json_array_elements": "(doc -> 'items')::object[]",
    "json_array_elements_text": "(doc -> 'items')::text[]",
    "json_object_keys": "json_keys(doc)",
}

Source = tuple[rel.Relation, list[Named]]


def values_of(result: Result) -> list[Expr]:
    return [terms.null(one.type) if is_untyped_null(result.relation, one) else one for one in result.columns]


def of_result(result: Result, table: str | None = None) -> Source:
    return result.relation, [Named(table, *pair) for pair in zip(result.names, values_of(result), strict=True)]


def read_in(block: Block, result: Result, table: str | None = None) -> Source:
    block.order += result.order
    return of_result(result, table)


def aliased(source: Source, node: Any) -> Source:
    relation, names = source
    if not (alias := node.args.get("alias")):
        return source
    given = [column.name for column in alias.columns]
    if len(given) > (width := sum(not named.is_hidden for named in names)):
        raise ProgramError(f"`{alias.name}` has {width} columns, but {len(given)} are named", "name fewer")
    renamed = (replace(n, name=given.pop(0)) if given and not n.is_hidden else n for n in names)
    return relation, [replace(named, table=alias.name) for named in renamed]


def by_name(block: Block, name: str) -> Source:
    binding, context = block.binding, block.binding.context
    if cte := matching(name, binding.ctes):
        return read_in(block, cte(), name)
    known = {key: key for key in context.definitions}
    if not (found := matching(name, known)):
        hint = did_you_mean(name, [*known, *binding.ctes]) or f"define it, as in `CREATE STREAM {name} (id text);`"
        raise ProgramError(f"`{name}` is not defined", hint)
    if found in binding.inlined:
        return read_in(block, binding.inlined[found](), found)
    definition, view = context.definitions[found], context.views.get(found)
    fields = view.fields if view else definition.fields
    columns = tuple(on_clock(binding.variables.new(field.type), field.clock) for field in fields)
    names = [Named(found, field.name, column) for field, column in zip(fields, columns, strict=True)]
    if view:
        lags = {columns[position]: lag for position, lag in view.lags_us.items()}
        unique = () if view.key is None else (tuple(columns[position] for position in view.key),)
        time = (binding.variables.new(Type.LONG),) * view.adds_only
        places = dict(zip(columns, view.json_places, strict=False))
        scan = rel.Scan(found, "view", columns + time, view.adds_only, unique, lags_us=lags, json_places=places)
        block.order += tuple(replace(key, column=columns[key.column.index]) for key in view.order)
        if view.is_sorted and not view.order:
            # No relation has this column, so what depends on the order is refused.
            block.order += (SortKey(binding.variables.new(Type.LONG)),)
    elif isinstance(definition, model.Stream):
        declared = {source.time for source in definition.sources}
        position = declared.pop() if len(declared) == 1 else None
        names.append(Named(found, calls.EVENT_TIME, event_time := binding.variables.new(Type.LONG), is_hidden=True))
        scan = rel.Scan(
            found, "stream", (*columns, event_time), True, (), None if position is None else columns[position]
        )
    elif isinstance(definition, model.Table) and definition.external is None:
        scan = rel.Scan(
            found, "table", columns, False, tuple(tuple(columns[at] for at in key) for key in definition.unique)
        )
    elif isinstance(definition, model.Table):
        hint = "feed a table from its changes, with `map.type='debezium'`, or join to it in an event query"
        raise unsupported(f"`{found}`, a table in a SQL database, whose changes it would not see", hint)
    else:
        raise unsupported(f"`{found}`, which is {a_kind(definition)}", "read the stream that feeds it")
    binding.scans.append(scan)
    if len(binding.scans) > MAX_SCANS:
        raise ProgramError(f"this view reads its inputs more than {MAX_SCANS} times", "make views of what it repeats")
    return scan, names


def windowed(block: Block, call: Any) -> Source:
    """`TUMBLE`, `HOP` or `SESSION`."""
    kind, binding = call.name.lower(), block.binding
    sizes = 2 if kind == "hop" else 1
    if len(call.expressions) < 2 + sizes or (kind != "session" and len(call.expressions) > 3 + sizes):
        raise ProgramError(f"`{call.name}` does not take these arguments", f"write `{_USAGE[kind]}`")
    table, time_node, *rest = call.expressions
    inner = Block(binding, block.outer)
    with binding.at(table):
        if isinstance(table, exp.Query):
            inner.relation, inner.names = read_in(inner, binding.bind_query(binding, table, block.outer))
        elif isinstance(table, exp.Column) and not table.table:
            inner.relation, inner.names = by_name(inner, table.name)
        else:
            raise ProgramError("a window's first argument names its input", f"write `{_USAGE[kind]}`")
    time = inner.value(time_node)
    if isinstance(scan := inner.relation, rel.Scan) and time == scan.time and time.type in (Type.LONG, Type.STRING):
        # The source has read it already, in whatever unit or format it has.
        time = scan.fields[-1]
    if time.type not in UNIT_US:
        hint = "declare it as a timestamp, or write `CAST(x AS timestamp)`"
        raise ProgramError(f"a window's time can't be {a(time.type)}", hint, binding.text.span(time_node))
    lengths = [_length(inner, node) for node in rest[:sizes]]
    start, end = binding.variables.new(Type.TIMESTAMP), binding.variables.new(Type.TIMESTAMP)
    relation: rel.Relation
    if kind == "session":
        if lengths[0][0]:
            raise ProgramError("a session's gap can't be in months, whose lengths vary", "give it in days")
        at, *keys = inner.columns_for([terms.as_timestamp(time), *map(inner.value, rest[1:])])
        relation = rel.Sessions(inner.relation, tuple(dict.fromkeys(keys)), at, lengths[0][1], start, end)
    else:
        grid, at = _grid(inner, lengths[0], lengths[-1], rest[sizes:]), inner.column_for(time)
        if time.type is Type.DATE and grid.zone != "UTC":
            relation = _of_local_days(inner, at, grid, start, end)
        else:
            relation = rel.Windows(inner.relation, at, grid, start, end)
            binding.window_ends[start] = end
    block.order += inner.order
    label = inner.names[0].table
    kept = [named for named in inner.names if named.name.lower() not in ("window_start", "window_end")]
    return relation, [*kept, Named(label, "window_start", start), Named(label, "window_end", end)]


def _length(block: Block, node: Any) -> tuple[int, int]:
    with block.binding.at(node):
        months, microseconds = intervals.constant(block, node, "a window's size")
        if min(months, microseconds) < 0 or bool(months) == bool(microseconds):
            raise ProgramError("a window's size must be above zero, and in months or else in smaller units", None)
    return months, microseconds


def _grid(block: Block, slide: tuple[int, int], size: tuple[int, int], zones: list[Any]) -> Grid:
    if bool(slide[0]) != bool(size[0]):
        raise ProgramError("the slide and the size must both be in months, or neither", "give both in days")
    if sum(size) > sum(slide) * MAX_WINDOWS_A_ROW:
        raise ProgramError(f"each row would be in over {MAX_WINDOWS_A_ROW:,} windows", "make the slide longer")
    if sum(size) < sum(slide):
        raise ProgramError("the slide is longer than the size", f"the slide comes first, as in `{_USAGE['hop']}`")
    if not zones:
        return Grid(slide[0], size[0], "month") if size[0] else Grid(slide[1], size[1])
    with block.binding.at(zones[0]):
        if not isinstance(zone := block.value(zones[0]), Constant) or not isinstance(zone.value, str):
            raise ProgramError("a window's last argument is a time zone", "write it as 'Europe/Paris'")
        calls.function(block, "timezone", zone, Constant(0, type=Type.TIMESTAMP))
        if size[1] % DAY_US or slide[1] % DAY_US:
            raise ProgramError("only windows of whole days or months can follow a zone", "leave the zone out")
    if size[0]:
        return Grid(slide[0], size[0], "month", zone.value)
    return Grid(slide[1] // DAY_US, size[1] // DAY_US, "day", zone.value)


def _of_local_days(block: Block, day: Column, grid: Grid, start: Column, end: Column) -> rel.Relation:
    """A date is a local day already. So the zone does not choose its windows, but only says when they begin and end."""
    plain = replace(grid, zone="UTC") if grid.unit == "month" else Grid(grid.slide * DAY_US, grid.size * DAY_US)
    first, after = block.variables.new(Type.TIMESTAMP), block.variables.new(Type.TIMESTAMP)
    unit, zone, date = (Constant(text, type=Type.STRING) for text in ("day", grid.zone, "date"))
    days = (calls.function(block, "cast_as", edge, date) for edge in (first, after))
    instants = [calls.function(block, "date_trunc", unit, own, zone) for own in days]
    block.binding.window_ends.update({start: after, end: after})
    windows = rel.Windows(block.relation, day, plain, first, after, (start, end))
    return rel.Map(windows, tuple(zip((start, end), instants, strict=True)))


def unnested(block: Block, items: Expr, keeps_empty: bool = False) -> tuple[Column, Column]:
    """Gives the block's rows a row for each item. Returns the item and its position."""
    if items.type.kind == "map":
        entry = Type.struct([("key", Type.STRING), ("value", items.type.element)])
        items = Call("entries", (items,), lambda held: held and list(map(list, held.items())), type=Type.array(entry))
    if items.type.kind != "array":
        raise ProgramError(f"`UNNEST` needs an array or a map, not {a(items.type)}", "declare it as `array<T>`")
    item, position = block.variables.new(items.type.element), block.variables.new(Type.LONG)
    item = on_clock(item, block.clocked(items).clock)
    block.relation = rel.Unnest(block.relation, items, item, position, keeps_empty)
    block.order += (SortKey(position),) if block.order else ()
    return item, position


def expanded(block: Block, source: Any, node: Any, keeps_empty: bool) -> list[Named]:
    """`UNNEST` or a stream function, over the block's rows. `source` is the item of `FROM` that holds the call."""
    if source is not node:
        only_with(source, ("this", "alias", "joins", "ordinality"))
    alias = source.args.get("alias") or node.args.get("alias")
    table, given = (alias.name, [column.name for column in alias.columns]) if alias else (None, [])
    ordinal = node.args.get("offset") or source.args.get("ordinality")
    if isinstance(node, exp.Unnest):
        only_with(node, ("expressions", "alias", "offset"))
        if len(node.expressions) != 1:
            raise unsupported("`UNNEST` of several arrays", "unnest one `WITH ORDINALITY`, and index the others")
        item, position = unnested(block, block.value(node.expressions[0]), keeps_empty)
    elif series.is_series(node):
        item, position = unnested(block, series.series(block, node), keeps_empty)
        given = given or [table or node.name.lower()]
    else:
        item, position = unnested(block, _stream_function(block, node), keeps_empty)
    members = [Named(table, name, operators.member(item, name)) for name, _ in item.type.members]
    if members and (len(given) > 1 or not alias or not isinstance(node, exp.Unnest)):
        names = [replace(named, name=given.pop(0)) if given else named for named in members]
    else:
        names = [Named(table, given.pop(0) if given else table or "unnest", item)]
        names += [replace(named, is_hidden=True) for named in (*members, Named(table, "unnest", item))]
    if ordinal:
        written = ordinal.name if isinstance(ordinal, exp.Identifier) else "ordinality"
        names.append(Named(table, given.pop(0) if given else written, position))
    if given:
        raise ProgramError(f"`{table}` has fewer columns than are named", "name fewer, or add `WITH ORDINALITY`")
    return names


def _stream_function(block: Block, call: Any) -> Expr:
    entry = entry_named(call.name, block.binding.context.catalog.stream_functions)
    if entry is None:
        array = _AS_ARRAYS.get(call.name.lower().replace("jsonb", "json"))
        hint = (
            f"write `UNNEST({array})`" if array else "it has `TUMBLE`, `HOP`, `SESSION`, `UNNEST`, `VALUES` and series"
        )
        raise unsupported(f"`{call.name}` in `FROM`", hint)
    arguments = tuple(block.value(argument) for argument in call.expressions)
    arguments = documents.json_text(block).for_stream_function(entry, arguments)
    bound = entry.bind(arguments)
    if bound.takes_row or not bound.adds:
        raise unsupported(f"`{call.name}`", "call it in an event query")
    type = Type.array(Type.struct((field.name, field.type) for field in bound.adds))
    given = arguments if bound.arguments is None else bound.arguments
    return Call(
        entry.name,
        given,
        lambda *values: list(map(list, bound.expand(*values))),
        module_digest=bound.module_digest,
        type=type,
    )
