"""Values to text, by a pattern."""

import re
from collections.abc import Callable
from decimal import ROUND_HALF_UP, Context, Decimal, localcontext
from functools import partial
from operator import methodcaller
from typing import Any, Final

from headrace.errors import ProgramError
from headrace.functions.decimals import to_decimal
from headrace.functions.limits import check_text
from headrace.functions.registry import Registry, call
from headrace.functions.signature import literal
from headrace.functions.sql.casts import cast
from headrace.functions.sql.time_formats import TIME_FORMATS
from headrace.plan.coercion import is_number
from headrace.plan.expressions import Expr, Type

FORMATTING = Registry(title="SQL: formatting", doc="A null argument gives null, unless stated.", nulls="null")

_BRACES: Final = re.compile(r"\{\{|\}\}|\{(\d{0,3})(?::([^{}]*))?\}")
_PERCENTS: Final = re.compile(r"%%|%([-+0,]*)(\d*)(\.\d+)?(.?)")
_PICTURE: Final = re.compile(r"(FM)?(\$?)([90][90,]{0,60})(\.[90]{0,38})?(%?)")
# A format with a fixed number of places, or one that only pads and groups.
_FIXED: Final = re.compile(r"((?:.?[<>=^])?[-+ ]?\d{0,3})([,_]?)(?:(\.\d{1,3})?([fF%]))?")
# Holds every digit of any double.
_EXACT: Final = Context(prec=400, rounding=ROUND_HALF_UP)


def _filled(name: str, syntax: re.Pattern[str], pattern: Expr, *values: Expr) -> Expr:
    text = str(literal(pattern))
    writers: list[Callable[[Any], str]] = []
    texts, arguments, end = [""], [], 0
    for place in syntax.finditer(text):
        texts[-1] += text[end : place.start()]
        end = place.end()
        if place[0] in ("{{", "}}", "%%"):
            texts[-1] += place[0][0]
            continue
        index = int(place[1]) if syntax is _BRACES and place[1] else len(writers)
        if index >= len(values):
            raise ProgramError(f"`{place[0]}` has no value", "add an argument", pattern.span)
        spec = (place[2] or "") if syntax is _BRACES else _as_spec(*place.groups(""))
        exact = _decimal_writer(values[index].type, spec)
        arguments.append(values[index] if exact else _formattable(values[index], spec, place[0]))
        writers.append(exact or methodcaller("__format__", spec))
        texts.append("")
    texts[-1] += text[end:]
    keeps_nulls = name == "format" and syntax is _PERCENTS

    def fill(_: str, *held: Any) -> str:
        parts = ["" if value is None else write(value) for value, write in zip(held, writers, strict=True)]
        check_text(sum(map(len, parts)))
        return texts[0] + "".join(map(str.__add__, parts, texts[1:]))

    return call(name, fill, [pattern, *arguments], Type.STRING, "pass" if keeps_nulls else "null")


def _as_spec(flags: str, width: str, places: str, code: str) -> str:
    align = "<" if "-" in flags else "" if "0" in flags else ">"
    marks = "".join(flag for flag in "+0" if flag in flags and not (flag == "0" and align))
    return f"{align}{marks}{width}{',' * (',' in flags)}{places}{'d' if code == 'i' else code or '?'}"


def _decimal_writer(type: Type, spec: str) -> Callable[[int], str] | None:
    """Rounds as `round` does. By way of a double, 1.005 would print as 1.00, and a large amount would lose digits."""
    if not (type.is_decimal and spec and (parts := _FIXED.fullmatch(spec))):
        return None
    padding, grouping, places, code = parts.groups("")
    # With a code and no places a real gets six, where a `Decimal` would keep its own.
    exact_spec = f"{padding}{grouping and ','}{places or (code and '.6')}{code or 'f'}"
    try:
        format(Decimal(0), exact_spec)
    except ValueError:
        return None

    def write(unscaled: int) -> str:
        with localcontext(_EXACT):
            text = format(to_decimal(unscaled, type.scale), exact_spec)
        return text.replace(",", "_") if grouping == "_" else text

    return write


def _formattable(value: Expr, spec: str, written: str) -> Expr:
    if not is_number(value.type) or not spec or spec.endswith("s"):
        value = cast(value, Type.STRING)
    elif value.type.is_decimal:
        value = cast(value, Type.DOUBLE)
    sample = "" if value.type is Type.STRING else 0 if value.type in (Type.INT, Type.LONG) else 0.0
    try:
        format(sample, "?" if re.search(r"\d{4}", spec) else spec)
    except ValueError:
        hint = "use `s` for text, `d` for a whole number or `.2f` for any number, and a width below 1000"
        raise ProgramError(f"`{written}` does not suit this value", hint, value.span) from None
    return value


@FORMATTING.binder("format(pattern constant string, x any, ...) -> string")
def format_values(pattern: Expr, *values: Expr) -> Expr:
    """Fills DuckDB's `{}`, `{0}` and `{:,.2f}`. With none of those it fills PostgreSQL's `%s`, where null is empty."""
    return _filled("format", _BRACES if _BRACES.search(str(literal(pattern))) else _PERCENTS, pattern, *values)


FORMATTING.binder("printf(pattern constant string, x any, ...) -> string", "Fills `%s`, `%05d`, `%.2f` and the like.")(
    partial(_filled, "printf", _PERCENTS)
)


@TIME_FORMATS.binder("to_char(x decimal, picture constant string) -> string", " ")
@TIME_FORMATS.binder("to_char(x number, picture constant string) -> string")
def number_to_char(value: Expr, picture: Expr) -> Expr:
    """A number takes a picture such as `FM9,990.00`: `9` is a digit, `0` one that is always shown, and `FM` leaves
    the padding out. A number too large for it fails the row."""
    parts = _PICTURE.fullmatch(str(literal(picture)).upper().translate(str.maketrans("GD", ",.")))
    if parts is None:
        raise ProgramError("this is no picture of a number", "write one like 'FM$9,990.00'", picture.span)
    is_unpadded, currency, whole, fraction, percent = parts.groups("")
    places, slots = max(len(fraction) - 1, 0), whole.replace(",", "")

    def write(held: Any, _: str) -> str:
        number = Decimal(str(held)).scaleb(-value.type.scale, _EXACT).quantize(Decimal(10) ** -places, context=_EXACT)
        before, _, after = f"{number.copy_abs():f}".partition(".")
        if is_unpadded:
            after = after.rstrip("0").ljust(fraction.rfind("0"), "0")
        digits = list((before.lstrip("0") if after else before).zfill(len(slots.lstrip("9"))))
        if len(digits) > len(slots):
            raise ValueError("the number has more digits than the picture")
        shown = "".join([mark if mark == "," else digits.pop() for mark in reversed(whole) if digits])[::-1]
        signed = ("-" * (number < 0) + shown).rjust(0 if is_unpadded else len(whole) + 1)
        return f"{currency}{signed}{fraction[:1]}{after}{percent}"

    return call("to_char", write, [value, picture], Type.STRING)
