"""`CAST`, and the functions that choose among values of any type."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from headrace.errors import ProgramError, RowError
from headrace.functions import core, decimals, instants
from headrace.functions.conversion import PARSERS, Converter, converter, fitted
from headrace.functions.registry import Registry, call
from headrace.functions.signature import literal
from headrace.functions.sql import intervals
from headrace.functions.typed import from_python
from headrace.functions.values import BOUNDS, REALS, json_text, shorten_float32, text_writer, to_text
from headrace.language.types import INT_BITS, integer_bits, names_instants
from headrace.plan.check.operators import comparison, is_ordered
from headrace.plan.clocks import clock_of, on_clock
from headrace.plan.coercion import adopted, is_null, is_number, unified
from headrace.plan.expressions import Call, Choice, Clock, Constant, Expr, Type

CASTS = Registry(title="SQL: types and nulls", doc="`CAST(x AS type)` and `x::type` are `cast_as(x, 'type')`.")

_TRUTHS = {
    **dict.fromkeys(["true", "t", "yes", "y", "on", "1"], True),
    **dict.fromkeys(["false", "f", "no", "n", "off", "0"], False),
}
# SQL takes `2026-3-1 9:30` for `2026-03-01 09:30`.
_LONE_DIGIT = re.compile(r"(?<=[-+T :])[0-9](?![0-9])")
_ZONELESS = re.compile(r"\d+-\d+-\d+([ T][\d:.]+)?")
_INTEGER_NAMES = {8: "tinyint", 16: "smallint", INT_BITS: "int"}
_WHOLE = Type.decimal(38, 0)
_INLINE = {
    (Type.INT, Type.DOUBLE): "float({0})",
    (Type.LONG, Type.DOUBLE): "float({0})",
    (Type.TIMESTAMP, Type.DATE): f"{{0}} // {instants.DAY_US}",
}


def cast(value: Expr, target: Type, is_lenient: bool = False) -> Expr:
    if is_null(value):
        return replace(value, type=target)
    if target.is_decimal or (target in BOUNDS and value.type is Type.DOUBLE):
        # In SQL `2.5` is a decimal, which rounds up, where the double would round to even.
        value = adopted(value, _WHOLE)
    if value.type is target:
        return value
    convert = _converter(value.type, target, is_lenient)
    inline = _INLINE.get((value.type, target), "")
    result = call("cast_as", partial(_or_null, convert) if is_lenient else convert, [value], target, inline=inline)
    if not isinstance(value, Constant):
        return replace(result, name="try_cast") if is_lenient else result
    try:
        return Constant(result.function(value.value), type=target, span=value.span)
    except RowError as error:
        raise ProgramError(error.message, "write a value of that type", value.span) from None


def _or_null(convert: Converter, value: Any) -> Any:
    with suppress(ValueError, OverflowError, RowError):
        return convert(value)
    return None


def sql_text_writer(type: Type) -> Converter:
    """Writes a value that is not null as `CAST(x AS text)` does."""
    return _TEXTS.get(type) or text_writer(type)


def _converter(source: Type, target: Type, is_lenient: bool = False) -> Converter:
    if target is Type.STRING and source is not Type.BYTES:
        return sql_text_writer(source)
    if source.is_nested and source.kind == target.kind and list(dict(source.members)) == list(dict(target.members)):
        each = [_converter(*pair, is_lenient) for pair in zip(_parts(source), _parts(target), strict=True)]
        return _of_parts(source, [partial(_or_null, one) for one in each] if is_lenient else each)
    if source is target:
        return lambda value: value
    if source is Type.OBJECT:
        return _nested_from_object(target) if target.is_nested else partial(_from_object, target)
    if source is Type.STRING and (is_number(target) or target is Type.BOOL):
        return partial(_parse, target)
    if source is Type.STRING and target in (Type.DATE, Type.TIMESTAMP):
        parse = converter(source, target)
        return lambda text: parse(_LONE_DIGIT.sub(r"0\g<0>", text))
    if target is Type.BOOL and is_number(source):
        return bool
    if target in BOUNDS and source in REALS:
        return lambda real: fitted(target, round(real))
    if target in BOUNDS and source.is_decimal:
        return lambda unscaled: fitted(target, decimals.rescale(unscaled, source.scale, 0))
    return converter(source, target)


def _parts(nested: Type) -> list[Type]:
    return [type for _, type in nested.members] or [nested.element]


def _of_parts(nested: Type, each: list[Converter]) -> Converter:
    """Converts a nested value, given a converter for each of its type's `_parts`."""
    if nested.kind == "struct":
        return lambda held: [None if part is None else own(part) for own, part in zip(each, held, strict=True)]
    (convert,) = each
    if nested.kind == "map":
        return lambda held: {key: None if item is None else convert(item) for key, item in held.items()}
    return lambda held: [None if item is None else convert(item) for item in held]


def _parse(target: Type, text: str) -> Any:
    if target is Type.BOOL:
        value: Any = _TRUTHS.get(text.strip().lower())
    elif target in REALS:
        value = PARSERS[target](text) if text.rstrip()[-1:] not in "fFdD" else None
    else:
        value = decimals.rounded(text, target) if target.is_decimal else fitted(target, decimals.rounded(text, _WHOLE))
    if value is None:
        raise RowError(f"the text is not a value of type {target.value}", "`TRY_CAST` gives null instead")
    return value


def _from_object(target: Type, held: Any) -> Any:
    source = {str: Type.STRING, float: Type.DOUBLE}.get(type(held))
    if source and (is_number(target) or target is Type.BOOL):
        return _converter(source, target)(held)
    return from_python(held, target)


def _nested_from_object(target: Type) -> Converter:
    """Each part is cast as it would be alone, so `[1, 2]` goes into an array of text."""
    of_parts = _of_parts(target, [_converter(Type.OBJECT, part) for part in _parts(target)])
    names = dict(target.members).keys()

    def convert(held: Any) -> Any:
        if target.kind == "array" and isinstance(held, list):
            return of_parts(held)
        if target.kind == "struct" and isinstance(held, dict) and held.keys() <= names:
            return of_parts([held.get(name) for name in names])
        if target.kind == "map" and isinstance(held, dict) and all(type(key) is str for key in held):
            return of_parts(held)
        return from_python(held, target)

    return convert


def _timestamp_text(us: int) -> str:
    text = instants.timestamp_text(us).removesuffix("Z").replace("T", " ")
    return text.rstrip("0") if "." in text else text


def _object_text(held: Any) -> str:
    return json_text(held, Type.OBJECT) if isinstance(held, dict | list) else to_text(held)


_TEXTS: dict[Type, Converter] = {
    Type.OBJECT: _object_text,
    Type.DOUBLE: repr,
    Type.FLOAT: lambda real: repr(shorten_float32(real)),
    Type.TIMESTAMP: _timestamp_text,
}


@CASTS.binder("cast_as(x any, type constant string) -> any")
def cast_as(value: Expr, name: Expr) -> Expr:
    """`x` as the type. A number is rounded, and a value that the type can't hold fails the row."""
    return _as_written(value, name)


@CASTS.binder("try_cast(x any, type constant string) -> any")
def try_cast(value: Expr, name: Expr) -> Expr:
    """`TRY_CAST(x AS type)`: null where `CAST` would fail."""
    return _as_written(value, name, is_lenient=True)


def _as_written(value: Expr, name: Expr, is_lenient: bool = False) -> Expr:
    result = cast(value, core.type_named(name), is_lenient)
    if set(bits := integer_bits(literal(name))) - {INT_BITS}:
        return _narrowed(result, bits, is_lenient)
    if names_instants(literal(name)):
        return on_clock(result, Clock.INSTANT)
    is_zoneless_literal = isinstance(value, Constant) and _ZONELESS.fullmatch(str(value.value))
    return on_clock(result, Clock.WALL if is_zoneless_literal or clock_of(value) is Clock.WALL else Clock.UTC_WALL)


def _narrowed(value: Expr, bits: tuple[int, ...], is_lenient: bool) -> Expr:
    name = " ".join(["try_cast" if is_lenient else "cast_as", *map(_INTEGER_NAMES.__getitem__, bits)])
    return call(name, _range_check(value.type, iter(bits), is_lenient), [value], value.type)


def _range_check(type: Type, bits: Iterator[int], is_lenient: bool) -> Converter:
    """Takes one of `bits` for each `int` in the type."""
    if type.is_nested:
        return _of_parts(type, [_range_check(part, bits, is_lenient) for part in _parts(type)])
    if type is not Type.INT:
        return lambda held: held
    name, limit = _INTEGER_NAMES[width := next(bits)], 1 << (width - 1)

    def check(held: int) -> int | None:
        if -limit <= held < limit:
            return held
        if is_lenient:
            return None
        raise RowError(f"the number does not fit the type {name}", "cast it to `int`, or use `TRY_CAST`")

    return check


CASTS.binder("cast_interval(text any) -> interval")(intervals.from_text)


def one_type(name: str, *values: Expr) -> list[Expr]:
    if alike := unified(list(values)):
        return alike
    given = ", ".join(value.type.value for value in values)
    raise ProgramError(f"`{name}` needs values of one type, not ({given})", "give them one with `CAST`")


@CASTS.binder("nullif(x any, unwanted any) -> any")
def null_if(value: Expr, unwanted: Expr) -> Expr:
    """Null if they are equal, and else `x`."""
    if is_null(value) or is_null(unwanted):
        return value
    return Choice(comparison("==", value, unwanted), Constant(None, type=value.type), value, type=value.type)


@CASTS.binder("if(condition bool, then any, otherwise any) -> any")
def choose(condition: Expr, *branches: Expr) -> Expr:
    """`CASE WHEN condition THEN then ELSE otherwise END`."""
    then, otherwise = one_type("if", *branches)
    return Choice(condition, then, otherwise, type=then.type)


@CASTS.binder("is_distinct(a any, b any) -> bool")
def is_distinct(*values: Expr) -> Expr:
    """`a IS DISTINCT FROM b`: whether they differ, where two nulls are alike."""
    return Call("is_distinct", tuple(one_type("IS DISTINCT FROM", *values)), lambda a, b: a != b, type=Type.BOOL)


def _extreme(name: str, pick: Any, *values: Expr) -> Expr:
    alike = one_type(name, *values)
    if not is_ordered(type := alike[0].type):
        raise ProgramError(f"`{name}` does not apply to {type.kind}s", "give it numbers, times or texts")
    return Call(name, tuple(alike), pick, type=type)


CASTS.binder("greatest(x any, ...) -> any", "The largest. Nulls are skipped.")(
    partial(_extreme, "greatest", core.maximum)
)
CASTS.binder("least(x any, ...) -> any", "The smallest. Nulls are skipped.")(partial(_extreme, "least", core.minimum))
