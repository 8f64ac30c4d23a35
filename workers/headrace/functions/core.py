"""The functions that have no namespace."""

import logging
import math
import re
import uuid
from collections.abc import Callable
from functools import lru_cache, partial
from operator import methodcaller
from typing import Any

from headrace.errors import ProgramError, RowError
from headrace.functions import decimals, nested
from headrace.functions.conversion import Converter, converter
from headrace.functions.objects import as_list
from headrace.functions.registry import Registry, call, guarded
from headrace.functions.signature import choice_at, chosen, literal
from headrace.functions.typed import from_python, to_object, to_python
from headrace.functions.values import BOUNDS, INT_MAX, INT_MIN, to_text
from headrace.plan.coercion import adopted, is_null, is_number
from headrace.plan.expressions import Call, Choice, Constant, Expr, Field, IsNull, Not, Timestamp, Type
from headrace.rows import Row

CORE = Registry()
CORE.stream_binder("unnest(items collection [, name constant string])")(nested.unnest)
CORE.binder("cardinality(items collection) -> int")(nested.cardinality)


@CORE.binder("ifThenElse(condition bool, then T, otherwise T) -> T")
def if_then_else(condition: Expr, then: Expr, otherwise: Expr) -> Expr:
    """Evaluates only the chosen branch. A null condition picks `otherwise`."""
    return Choice(condition, then, otherwise, type=then.type)


@CORE.function("coalesce(x T, ...) -> T", "The first argument that is not null.")
@CORE.function("default(x T, fallback constant T) -> T", "`x`, or `fallback` if it is null.")
def coalesce(*values: Any) -> Any:
    for value in values:
        if value is not None:
            return value
    return None


CORE.aliases = {"coalesce": ("ifnull", "nvl"), "UUID": ("gen_random_uuid",)}


def type_named(name: Expr) -> Type:
    try:
        if (type := Type(str(literal(name)))) is not Type.OBJECT:
            return type
    except ValueError:
        pass
    hint = "name a type such as 'string', 'long', 'double', 'decimal(12,2)' or 'timestamp'"
    raise ProgramError(f"'{literal(name)}' is not allowed here", hint, name.span)


@CORE.binder("convert(x any, type constant string) -> any")
def convert(value: Expr, name: Expr) -> Expr:
    """`x` as the named type: see docs/types.md. Reals truncate to integers, text that is no number or bool gives null,
    and a number is true only if it is 1. A number too large for the type fails the row. An object converts only to
    `'string'`."""
    target = type_named(name)
    if target.is_decimal or (is_null(value) and target is not Type.STRING):
        value = adopted(value, target)
    return value if value.type is target else call("convert", converter(value.type, target), [value], target)


@CORE.binder("cast(x any, type constant string) -> any")
def cast(value: Expr, name: Expr) -> Expr:
    """Gives a type to a value, mostly one taken out of an object. Any number passes as a float or a double. A value
    that the type can't hold as it is fails the row."""
    source, target = value.type, type_named(name)
    if source is Type.OBJECT:
        read = _as_bool if target is Type.BOOL else partial(from_python, type=target)
        return call("cast", read, [value], target)
    if source is target:
        return value
    return call("cast", partial(_unchanged, converter(source, target), source, target), [value], target)


def _as_bool(value: Any) -> Any:
    return value if type(value) is bool else from_python(value, Type.BOOL)


def _unchanged(convert: Converter, source: Type, target: Type, value: Any) -> Any:
    if (result := convert(value)) is None:
        raise RowError(f"the text is not a value of type {target.value}")
    if target.is_decimal:
        return from_python(to_python(value, source), target)
    if target in BOUNDS and is_number(source) and result != to_python(value, source):
        raise RowError(f"the number has a fraction, which the type {target.value} can't hold")
    return result


def assign(field: Field, value: Expr) -> Expr:
    """An exact number for a decimal field that may be too narrow for it."""
    scale, type = value.type.scale, field.type

    def fit(unscaled: int) -> int:
        result = decimals.rescale(unscaled, scale, type.scale)
        if abs(result) > decimals.largest(type):
            raise RowError(f"the value is too large for {type.value}")
        if scale > type.scale and decimals.rescale(result, type.scale, scale) != unscaled:
            hint = f"to round it, write convert(..., '{type.value}')"
            raise RowError(f"the value has more digits after the point than {type.value} holds", hint)
        return result

    return Call("assign", (value,), guarded(f"`{field.name}`", fit, 1, "null"), type=type, span=value.span)


def _type_in_object(value: Any) -> Type | None:
    if type(value) is int:
        return Type.INT if INT_MIN <= value <= INT_MAX else Type.LONG
    return {bool: Type.BOOL, float: Type.DOUBLE, str: Type.STRING}.get(type(value))


def _instance_of(name: str, type: Type, value: Expr) -> Expr:
    if value.type is Type.OBJECT:
        return call(name, lambda held: _type_in_object(held) is type, [value], Type.BOOL, "pass")
    return Not(IsNull(value, type=Type.BOOL), type=Type.BOOL) if value.type is type else Constant(False, type=Type.BOOL)


for _name, _type, _note in (
    ("Boolean", Type.BOOL, ""),
    ("Double", Type.DOUBLE, " Inside an object every real is a double."),
    ("Float", Type.FLOAT, ""),
    ("Integer", Type.INT, " Inside an object, an integer is an int if it fits in 32 bits."),
    ("Long", Type.LONG, ""),
    ("String", Type.STRING, ""),
):
    _declare = CORE.binder(
        f"instanceOf{_name}(x any) -> bool", f"Whether `x` holds a value of type {_type.value}.{_note}"
    )
    _declare(partial(_instance_of, f"instanceOf{_name}", _type))


@CORE.function("maximum(x ordered, ...) -> ordered")
def maximum(*values: Any) -> Any:
    """The largest argument. Nulls are skipped."""
    return max([value for value in values if value is not None], default=None) if None in values else max(values)


@CORE.function("minimum(x ordered, ...) -> ordered")
def minimum(*values: Any) -> Any:
    """The smallest argument. Nulls are skipped."""
    return min([value for value in values if value is not None], default=None) if None in values else min(values)


@CORE.binder("createSet(x scalar) -> list")
def create_set(value: Expr) -> Expr:
    """A set of one value, for `unionSet`. A set is a list without repeats."""
    return call(
        "createSet",
        lambda held: [held if value.type is Type.BYTES else to_object(held, value.type)],
        [value],
        Type.OBJECT,
        "pass",
    )


@CORE.function("sizeOfSet(set list) -> int")
def size_of_set(values: Any) -> int:
    """The number of values; 0 for null."""
    return 0 if values is None else len(as_list(values))


@CORE.function("currentTimeMillis() -> long", clock=True)
def current_time_millis(now_ms: int) -> int:
    """The wall clock, in epoch ms."""
    return now_ms


@CORE.binder("eventTimestamp() -> long")
def event_timestamp() -> Expr:
    """The event's time, in epoch ms. In a join, pattern or expression window it also takes an event's name."""
    return Timestamp(type=Type.LONG)


@CORE.function("UUID() -> string", repeatable=False)
def random_id() -> str:
    """A random identifier."""
    return str(uuid.uuid4())


@CORE.binder("like(s string, pattern string) -> bool")
def bind_like(text: Expr, pattern: Expr) -> Expr:
    r"""What `s LIKE pattern` means: `%` is any text, `_` any one character, and `\` takes the next one literally.
    Null if either is null."""
    is_part = isinstance(pattern, Constant) and re.fullmatch(r"%[^%_\\]*%", pattern.value or "")
    return call("like", like, [text, pattern], Type.BOOL, inline="{1}[1:-1] in {0}" if is_part else "")


def like(text: str, pattern: str) -> bool:
    return bool(_like_matcher(pattern)(text))


@lru_cache(maxsize=256)
def _like_matcher(pattern: str) -> Callable[[str], object]:
    if plain := re.fullmatch(r"%((?:[^%_\\]|\\.)*)%", pattern, re.DOTALL):
        return methodcaller("__contains__", re.sub(r"(?s)\\(.)", r"\1", plain[1]))
    pieces: list[list[str]] = [[]]
    for token in re.findall(r"\\?.", pattern, re.DOTALL):
        if token == "%":
            pieces.append([])
        else:
            pieces[-1].append("." if token == "_" else re.escape(token[-1]))
    first, *rest = map("".join, pieces)
    if not first and len(rest) == 2 and not rest[1]:
        return re.compile(rest[0], re.DOTALL).search
    # The earliest place for a middle piece is always right, so atomic groups keep this from backtracking.
    middle = "".join(f"(?>.*?{piece})" for piece in rest[:-1])
    return re.compile(first + middle + (f".*{rest[-1]}" if rest else ""), re.DOTALL).fullmatch


_LOG = logging.getLogger("headrace.log")
_LEVELS = {
    "TRACE": logging.DEBUG,
    "DEBUG": logging.DEBUG,
    "INFO": logging.INFO,
    "WARN": logging.WARNING,
    "ERROR": logging.ERROR,
    "FATAL": logging.CRITICAL,
    "OFF": logging.NOTSET,
}
_LEVEL_NAMES = tuple(_LEVELS)


@CORE.stream_function(
    "log(level string, message string [, showEvent bool])",
    takes_row=True,
    has_effect=True,
    check=choice_at(0, _LEVEL_NAMES),
)
def log(row: Row, level: str, message: str | None, show_event: bool = True) -> list[tuple[()]]:
    """Writes to the process's log and passes the event on. The level is TRACE, DEBUG, INFO (the default), WARN, ERROR,
    FATAL or OFF."""
    number = _LEVELS[chosen(level, _LEVEL_NAMES)]
    if _LOG.isEnabledFor(number):
        parts = [message, to_text(row[:-1]) if show_event else None]
        # Escaped, so that a row can't forge a line of the log.
        _LOG.log(number, "%s", " ".join(filter(None, parts)).replace("\n", "\\n").replace("\r", "\\r"))
    return [()]


@CORE.stream_function("log(message string [, showEvent bool])", takes_row=True, has_effect=True)
def log_message(row: Row, message: str | None, show_event: bool = True) -> list[tuple[()]]:
    return log(row, "INFO", message, show_event)


@CORE.stream_function("log([showEvent bool])", takes_row=True, has_effect=True)
def log_event(row: Row, show_event: bool = True) -> list[tuple[()]]:
    return log(row, "INFO", None if show_event else "an event arrived", show_event)


@CORE.stream_function("pol2Cart(theta double, rho double, z double) -> x double, y double, z double")
@CORE.stream_function("pol2Cart(theta double, rho double) -> x double, y double")
def polar_to_cartesian(theta: float | None, rho: float | None, *z: float) -> list[tuple[float, ...]]:
    """Cartesian coordinates of a point. `theta` is in degrees."""
    if theta is None or rho is None:
        raise RowError("an argument is null")
    if not math.isfinite(rho):
        raise RowError("`rho` is not a finite number")
    return [(rho * math.cos(math.radians(theta)), rho * math.sin(math.radians(theta)), *z)]
