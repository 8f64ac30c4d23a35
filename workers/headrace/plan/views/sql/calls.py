"""Binds a call, or an operator that stands for one, through the catalog that event queries use."""

import operator
from typing import Any, Final

from sqlglot import exp

from headrace.errors import ProgramError, did_you_mean
from headrace.language.types import INT_BITS, NARROW_BITS, WithZone, with_bits
from headrace.language.window_spellings import window_hint
from headrace.plan.check.context import entry_named
from headrace.plan.check.object_texts import refuse_comparing_texts
from headrace.plan.expressions import Call, Constant, Expr, Type, walk
from headrace.plan.views import terms
from headrace.plan.views.sql import aggregates, documents, grouping_sets, intervals, series, typing, windows
from headrace.plan.views.sql.parsing import only_with, unsupported
from headrace.plan.views.sql.scope import Block

EVENT_TIME: Final = "eventTimestamp()"

_OPERATORS: Final = {
    exp.Like: "like",
    exp.ILike: "ilike",
    exp.RegexpLike: "regexp_matches",
    exp.RegexpFullMatch: "similar_to",
    exp.SimilarTo: "similar_to",
    exp.Pow: "power",
    exp.DPipe: "||",
    exp.ArrayOverlaps: "list_has_any",
    exp.ArrayContainsAll: "list_has_all",
    exp.StartsWith: "starts_with",
}
_CLOCKS: Final = ("now", "today", "current_timestamp", "transaction_timestamp", "clock_timestamp", "get_current_time")
_RANDOM: Final = ("uuid", "gen_random_uuid", "random", "rand", "math:rand")
_CLOCK_NODES: Final = (exp.CurrentDate, exp.CurrentTime, exp.CurrentTimestamp, exp.Localtime, exp.Localtimestamp)
_TYPE_NAMES: Final = {"tinyint": "int", "timestampntz": "timestamp", "datetime": "timestamp", "varbinary": "bytes"}
_ALTERNATIVES: Final[dict[type, tuple[str, str]]] = {
    exp.Collate: ("`COLLATE`", "compare `lower(x)` instead"),
    exp.Star: ("`*` here", "name a column"),
    exp.Column: ("`*` here", "name a column"),
    exp.Tuple: ("a row as a value", "select its parts as columns"),
    exp.Bracket: ("this subscript", "write `x[2]` or `x[2:4]`"),
    **dict.fromkeys([exp.BitwiseLeftShift, exp.BitwiseRightShift], ("a shift", "multiply or divide by a power of 2")),
    exp.BitwiseNot: ("`~` before a number", "write `-x - 1`"),
    exp.Abs: ("`@`", "write `abs(x)`"),
    exp.Glob: ("`GLOB`", "use `LIKE`"),
    exp.Overlaps: ("`OVERLAPS`", "write `a_start < b_end AND b_start < a_end`"),
    exp.PropertyEQ: ("a named argument", "give the arguments in order, and write a struct as `{'a': x}`"),
    exp.ToMap: ("`MAP {...}`", "write a struct, as in `{'a': x}`"),
    exp.Any: ("`ANY` here", "join the tests with `OR`"),
    exp.WithinGroup: ("this function with `WITHIN GROUP`", "count the rows before a value with `count(*) FILTER`"),
    exp.Kwarg: ("a named argument", "give the arguments in order; for an interval, write `n * INTERVAL '1 day'`"),
    exp.Dot: ("a call after a dot", "write `upper(x)` for `x.upper()`"),
    exp.Lambda: ("a lambda", "use `UNNEST`, or a Python function"),
}


def bind_call(block: Block, node: Any) -> Expr:
    bind = block.raw_value
    if name := _OPERATORS.get(type(node)):
        only_with(node, ("this", "expression", "negate", "safe"))
        if isinstance(some := node.expression, exp.Any) and isinstance(listed := some.this.unnest(), exp.Array):
            return _like_any(block, name, node, listed)
        return function(block, name, bind(node.this), bind(node.expression))
    match node:
        case exp.Escape(this=exp.Like() | exp.ILike() as like):
            return function(block, f"{like.key}_escape", bind(like.this), bind(like.expression), bind(node.expression))
        case exp.Cast():
            return _cast(block, node)
        case exp.ArrayContainedBy():
            return function(block, "list_has_all", bind(node.expression), bind(node.this))
        case exp.Bracket(expressions=[exp.Slice() as bounds]):
            only_with(bounds, ("this", "expression"))
            first = bind(bounds.this) if bounds.this else Constant(1, type=Type.INT)
            last = bind(bounds.expression) if bounds.expression else Constant(-1, type=Type.INT)
            return function(block, "array_slice", bind(node.this), first, last)
        case exp.JSONExtract() | exp.JSONExtractScalar():
            return documents.member(block, node)
        case exp.Extract():
            part = Constant(node.this.name.lower(), type=Type.STRING)
            return function(block, "date_part", part, bind(node.expression))
        case exp.RegexpILike():
            return function(
                block, "regexp_matches", bind(node.this), bind(node.expression), Constant("i", type=Type.STRING)
            )
        case exp.DayOfWeek():
            return function(block, "dayofweek", bind(node.this))
        case exp.BitwiseAnd() | exp.BitwiseOr():
            return _bitwise(node, bind(node.this), bind(node.expression))
        case exp.AtTimeZone():
            return function(block, "timezone", bind(node.args["zone"]), bind(node.this))
        case exp.Substring():
            only_with(node, ("this", "start", "length"))
            return function(block, "substring", *_given(block, node, "this", "start", "length"))
        case exp.StrPosition():
            only_with(node, ("this", "substr"))
            return function(block, "strpos", *_given(block, node, "this", "substr"))
        case exp.Trim():
            only_with(node, ("this", "expression", "position"))
            name = {"LEADING": "ltrim", "TRAILING": "rtrim"}.get(str(node.args.get("position")).upper(), "trim")
            return function(block, name, *_given(block, node, "this", "expression"))
        case exp.Array() if not node.find(exp.Query):
            return function(block, "list_value", *map(bind, node.expressions))
        case exp.Struct() if node.expressions and all(isinstance(one, exp.PropertyEQ) for one in node.expressions):
            return _struct({one.name: bind(one.expression) for one in node.expressions})
        case exp.Window():
            hint = "put it in the select list or `QUALIFY`, or compute it in a subquery"
            raise ProgramError("a window function can't be used here", hint)
        case _ if aggregates.is_aggregate(block, node):
            hint = "aggregates go in the select list and `HAVING`, and do not nest; use a subquery for the next step"
            raise ProgramError("an aggregate can't be used here", hint)
        case exp.Anonymous():
            return _named_call(block, node)
    if isinstance(node, _CLOCK_NODES):
        raise _reads_clock(node.sql().lower())
    what, alternative = _ALTERNATIVES.get(type(node), (None, "docs/views.md lists what it can use"))
    raise unsupported(what or f"`{node.key.upper()}` here", alternative)


def _like_any(block: Block, name: str, node: Any, patterns: Any) -> Expr:
    if not isinstance(node, exp.Like | exp.ILike) or node.args.get("negate"):
        raise unsupported(*_ALTERNATIVES[exp.Any])
    text = block.raw_value(node.this)
    return terms.any_of(function(block, name, text, block.raw_value(one)) for one in patterns.expressions)


def _bitwise(node: Any, *sides: Expr) -> Expr:
    sign, apply = ("&", operator.and_) if isinstance(node, exp.BitwiseAnd) else ("|", operator.or_)
    left, right = typing.unified(list(sides), f"the sides of `{sign}`")
    if left.type not in (Type.INT, Type.LONG):
        raise ProgramError(f"`{sign}` needs whole numbers", "join conditions with `AND` and `OR`, and text with `||`")
    return typing.call(sign, apply, left.type, left, right)


def _struct(members: dict[str, Expr]) -> Expr:
    if any(value.type.kind == "interval" for value in members.values()):
        raise ProgramError("a struct can't hold an interval", "take its seconds with `epoch(x)`")
    type = Type.struct((name, value.type) for name, value in members.items())
    return Call("struct", tuple(members.values()), lambda *values: list(values), type=type)


def _given(block: Block, node: Any, *parts: str) -> list[Expr]:
    return [block.raw_value(node.args[part]) for part in parts if node.args.get(part)]


def _named_call(block: Block, node: Any) -> Expr:
    name, lowered = node.name, node.name.lower()
    if name not in block.binding.context.scripts:
        if lowered in _CLOCKS:
            raise _reads_clock(f"{name}()")
        if lowered in _RANDOM:
            raise _has_no_answer(name)
        if lowered in windows.FUNCTIONS:
            raise ProgramError(f"`{name}` needs `OVER`", f"write `{name}(...) OVER (PARTITION BY k ORDER BY at)`")
        if lowered == "unnest":
            raise unsupported("`UNNEST` here", "put it in `FROM`, as in `FROM T, UNNEST(T.items) AS u(item)`")
        if series.is_series(node):
            if not isinstance(node.parent, exp.Unnest) and node.parent.name.lower() != "unnest":
                raise unsupported(f"`{name}` here", f"put it in `FROM`, as in `FROM T, {name}(1, T.n) AS s(i)`")
            return series.series(block, node)
        if grouping_sets.is_grouping(node):
            raise ProgramError(f"`{name}` can't be used here", "use it in the select list or `HAVING`, with `GROUP BY`")
        if lowered == "array" and node.find(exp.Query):
            raise unsupported("`ARRAY(SELECT ...)`", "write `(SELECT array_agg(x ORDER BY y) FROM ...)`")
        if lowered == "eventtimestamp":
            return _event_time(block, node)
    if lowered in ("coalesce", "ifnull", "nvl") and node.expressions:
        arguments: list[Expr] = []
        for argument in node.expressions:
            arguments.append(block.value_where(map(terms.is_absent, arguments), argument))
        *firsts, value = typing.unified(documents.json_text(block).alike(arguments), f"the arguments of `{name}`")
        for first in reversed(firsts):
            value = terms.first_present(first, value)
        return value
    return function(block, name, *map(block.raw_value, node.expressions))


def function(block: Block, name: str, *arguments: Expr) -> Expr:
    context = block.binding.context
    entry = context.scripts.get(name) or context.catalog.functions.get(name)
    entry = entry or entry_named(name, context.scripts) or entry_named(name, context.catalog.functions)
    if entry is None:
        if entry_named(name, context.catalog.stream_functions):
            raise ProgramError(f"`{name}` gives rows", f"put it in `FROM`, as in `FROM T, {name}(...) AS parts`")
        if hint := window_hint(name):
            raise ProgramError(f"`{name}` can't be used here: a view's window goes in `FROM`", hint)
        known = [*context.catalog.functions, *context.scripts, *aggregates.NAMES]
        hint = did_you_mean(name, known) or "if it is your own, pass its module to `--import`"
        raise ProgramError(f"there is no function `{name}`", hint)
    try:
        refuse_comparing_texts(entry.name, arguments, [argument.type for argument in arguments])
        value = documents.json_text(block).bound(entry, [block.clocked(argument) for argument in arguments])
    except ProgramError as error:
        error.hint = error.hint or f"write `{entry.usage}`"
        raise
    if any(isinstance(part, Call) and part.reads_clock for part in walk(value)):
        raise _reads_clock(f"{name}()")
    if isinstance(value, Call) and not value.repeatable and entry.name not in context.scripts:
        raise _has_no_answer(name)
    return value if value.type is Type.TIMESTAMP else terms.folded(value)


def _has_no_answer(name: str) -> ProgramError:
    return unsupported(f"`{name}`, which has no one answer", "add the value to the events in an event query")


def _reads_clock(name: str) -> ProgramError:
    hint = "group by a `TUMBLE` or `HOP` window, or join to a table that holds the time to compare with"
    return unsupported(f"`{name}`, since its rows would change with no event", hint)


def _event_time(block: Block, node: Any) -> Expr:
    table = node.expressions[0].name if node.expressions else None
    if named := block.find(table, EVENT_TIME):
        return named.value
    raise ProgramError("only a stream's rows have an event time", "select it as a column where the stream is read")


def _type(node: Any) -> Type:
    if node.is_type("time", "timetz"):
        raise unsupported("the type `time`", "compare `hour(at)`, or `strftime(at, '%H:%M')` with text such as '09:30'")
    text = node.sql(dialect="postgres")
    try:
        return Type(_TYPE_NAMES.get(node.this.name.lower(), text))
    except ValueError as error:
        raise ProgramError(f"a view can't cast to `{text.lower()}`: {error}", "docs/types.md lists the types") from None


def _cast(block: Block, node: Any) -> Expr:
    only_with(node, ("this", "to", "safe"))
    value = block.raw_value(node.this)
    if node.to.is_type("interval") and isinstance(value, Constant) and isinstance(value.value, str):
        return intervals.parsed(block, value.value)
    if node.to.is_type("interval"):
        if isinstance(node, exp.TryCast):
            raise unsupported("`TRY_CAST` to an interval", "write `INTERVAL (TRY_CAST(n AS int)) MINUTE`")
        return function(block, "cast_interval", value)
    if isinstance(node.to.this, exp.Interval):
        raise unsupported("a cast to an interval with a unit", "write `INTERVAL (n) MINUTE`")
    if node.to.is_type("json", "jsonb"):
        return documents.json_text(block).as_json(value, isinstance(node, exp.TryCast))
    type = _type(node.to)
    value = documents.for_cast(block, value, type)
    is_instant = any(part.is_type("timestamptz") for part in node.to.find_all(exp.DataType)) and not type.members
    spelling = WithZone(type.value) if is_instant else with_bits(type, _integer_bits(node.to))
    try:
        name = "try_cast" if isinstance(node, exp.TryCast) else "cast_as"
        value = function(block, name, value, Constant(spelling, type=Type.STRING))
    except ProgramError as error:
        error.span = None
        raise
    return _rounded(value, node.to.expressions[0].this) if type is Type.TIMESTAMP and node.to.expressions else value


def _integer_bits(type: Any) -> list[int]:
    parts = type.find_all(exp.DataType, bfs=False)
    names = (part.this.name.lower() for part in parts if part.is_type("int", "smallint", "tinyint"))
    return [NARROW_BITS.get(name, INT_BITS) for name in names]


def _rounded(time: Expr, digits: Any) -> Expr:
    """To the precision of `timestamp(digits)`."""
    if not digits.is_int:
        raise ProgramError("a timestamp's precision must be a whole number", "write it as `timestamp(3)`")
    unit_us = terms.whole(10 ** max(0, 6 - int(digits.to_py())))
    return Call("rounded time", (time, unit_us), _nearest, type=Type.TIMESTAMP)


def _nearest(time_us: int | None, unit_us: int) -> int | None:
    if time_us is None:
        return None
    return (abs(time_us) + unit_us // 2) // unit_us * unit_us * (-1 if time_us < 0 else 1)
