"""The types of values, their names, and how a row holds each.

A row holds only what msgpack holds, so state and shuffles need no conversion, and Python's own `==`, `<` and `hash`
are right for two values of one scalar type. The price is that a value can't be printed without its type.

    string, bool, bytes   str, bool, bytes
    int, long             int, within 32 or 64 bits
    float, double         float; a `float` is rounded to 32 bits
    decimal(p,s)          int: the digits without the point, so 12.50 in decimal(12,2) is 1250
    timestamp             int: microseconds since 1970-01-01T00:00Z, in the years 1 to 9999
    date                  int: days since 1970-01-01
    struct<a T, ...>      list: the members' values, in order
    array<T>              list
    map<string, T>        dict
    object                any of None, bool, int, float, str, bytes, and lists and dicts of those

Two more exist only inside an expression, and no field has them:

    interval              int: microseconds
    interval of months    a pair: months and microseconds

Null is None, at any depth. A type's `value` is its canonical text, which is part of the names of stored state.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import Any, ClassVar, Final

MAX_PRECISION: Final = 38
MAX_TYPE_DEPTH: Final = 32
# Of `decimal` with no numbers after it.
DEFAULT_SCALE: Final = 9

INT_BITS: Final = 32
NARROW_BITS: Final = {"smallint": 16, "int2": 16, "tinyint": 8}
_WITH_ZONE: Final = re.compile(r"(?i)timestamptz|timestamp\b.*\bwith\s+time\s+zone")

SQL_NAMES: Final = {
    **dict.fromkeys(["text", "varchar", "char", "character", "character varying"], "string"),
    **dict.fromkeys(["integer", "smallint", "tinyint", "int2", "int4"], "int"),
    **dict.fromkeys(["timestamptz", "timestamp with time zone", "timestamp without time zone"], "timestamp"),
    **dict.fromkeys(["bytea", "blob"], "bytes"),
    **dict.fromkeys(["bigint", "int8"], "long"),
    **dict.fromkeys(["real", "float4"], "float"),
    **dict.fromkeys(["double precision", "float8"], "double"),
    "boolean": "bool",
    "numeric": "decimal",
}
_TOKEN: Final = re.compile(r"`[^`]+`|\w+|\S")
_PLAIN_NAME: Final = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


class UnknownTypeError(ValueError):
    def __init__(self, name: str) -> None:
        super().__init__(f"`{name}` is not a type")
        self.name = name


class Type:
    """`Type(text)` reads any spelling, or raises `ValueError`. Equal types are one object, so `is` compares them."""

    __slots__ = ("element", "kind", "members", "precision", "scale", "value")

    STRING: ClassVar[Type]
    INT: ClassVar[Type]
    LONG: ClassVar[Type]
    FLOAT: ClassVar[Type]
    DOUBLE: ClassVar[Type]
    BOOL: ClassVar[Type]
    OBJECT: ClassVar[Type]
    TIMESTAMP: ClassVar[Type]
    DATE: ClassVar[Type]
    BYTES: ClassVar[Type]
    INTERVAL: ClassVar[Type]
    CALENDAR_INTERVAL: ClassVar[Type]

    value: str
    # "decimal", "struct", "array" or "map". For any other type, its `value`.
    kind: str
    # Of a decimal: its digits in all, and those after the point. Otherwise 0.
    precision: int
    scale: int
    # Of an array, its items. Of a map, its values.
    element: Type
    members: tuple[tuple[str, Type], ...]

    def __new__(cls, text: str) -> Type:
        return _KNOWN.get(text) or _Reader(text).whole()

    def __repr__(self) -> str:
        return f"Type({self.value!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        if self.kind == "interval":
            return getattr, (Type, "INTERVAL" if self is Type.INTERVAL else "CALENDAR_INTERVAL")
        return Type, (self.value,)

    @property
    def is_decimal(self) -> bool:
        return self.kind == "decimal"

    @property
    def is_nested(self) -> bool:
        return self.kind in ("struct", "array", "map")

    @staticmethod
    def decimal(precision: int, scale: int) -> Type:
        if not 1 <= precision <= MAX_PRECISION:
            raise ValueError(f"a decimal has from 1 to {MAX_PRECISION} digits, not {precision}")
        if not 0 <= scale <= precision:
            raise ValueError(f"a decimal of {precision} digits can't have {scale} after the point")
        return _made(f"decimal({precision},{scale})", "decimal", precision=precision, scale=scale)

    @staticmethod
    def array(element: Type) -> Type:
        return _made(f"array<{element.value}>", "array", element=element)

    @staticmethod
    def map(element: Type) -> Type:
        return _made(f"map<string, {element.value}>", "map", element=element)

    @staticmethod
    def struct(members: Iterable[tuple[str, Type]]) -> Type:
        by_name: dict[str, Type] = {}
        for name, type in members:
            if name in by_name:
                raise ValueError(f"a struct has two members called `{name}`")
            by_name[name] = type
        inside = ", ".join(f"{quoted_name(name)} {type.value}" for name, type in by_name.items())
        return _made(f"struct<{inside}>", "struct", members=tuple(by_name.items()))


def quoted_name(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else f"`{name}`"


_KNOWN: Final[dict[str, Type]] = {}


def _made(text: str, kind: str, **parts: Any) -> Type:
    type = object.__new__(Type)
    for name, part in {"value": text, "kind": kind, "precision": 0, "scale": 0, "members": (), **parts}.items():
        setattr(type, name, part)
    return _KNOWN.setdefault(text, type)


# The types that take no arguments.
SIMPLE: Final = tuple(
    _made(name, name)
    for name in ("string", "int", "long", "float", "double", "bool", "timestamp", "date", "bytes", "object")
)
for _type in SIMPLE:
    setattr(Type, _type.value.upper(), _type)
# Taken out of the known names, so that no program can declare them.
Type.INTERVAL, Type.CALENDAR_INTERVAL = (
    _KNOWN.pop(_made(name, "interval").value) for name in ("interval", "interval of months")
)
KIND_NAMES: Final = (*(type.value for type in SIMPLE), "decimal", "struct", "array", "map")


class _Reader:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens: list[str] = _TOKEN.findall(text)[::-1]
        # Of each `int` that it has read, as that was spelled.
        self.bits: list[int] = []

    def whole(self) -> Type:
        type = self._type(0)
        if self._tokens:
            raise UnknownTypeError(self._text)
        return type

    def _type(self, depth: int) -> Type:
        if depth > MAX_TYPE_DEPTH:
            raise ValueError(f"a type can't be nested more than {MAX_TYPE_DEPTH} deep")
        written = self._words()
        name = SQL_NAMES.get(written.lower(), written.lower())
        if name not in KIND_NAMES:
            raise UnknownTypeError(written)
        if name == "int":
            self.bits.append(NARROW_BITS.get(written.lower(), INT_BITS))
        type = self._nested(name, depth + 1) if name in ("struct", "array", "map") else self._scalar(name)
        if self._skip("[", "]"):
            return Type.array(type)
        return type

    def _scalar(self, name: str) -> Type:
        numbers = []
        if self._skip("("):
            while (word := self._next()).isdecimal() and len(word) < 12:
                numbers.append(int(word))
                self._skip(",")
            if word != ")":
                raise UnknownTypeError(self._text)
        if name == "decimal" and len(numbers) <= 2:
            return Type.decimal(*[*numbers, 0][:2]) if numbers else Type.decimal(MAX_PRECISION, DEFAULT_SCALE)
        if name == "timestamp":
            _ = self._skip("with", "time", "zone") or self._skip("without", "time", "zone")
        if len(numbers) > (name in ("string", "timestamp")):
            raise ValueError(f"`{name}` does not take these numbers")
        if name == "timestamp" and numbers and numbers[0] > 6:
            raise ValueError("a timestamp has at most 6 digits after the second")
        return _KNOWN[name]

    def _nested(self, name: str, depth: int) -> Type:
        example = {"struct": "struct<id int, name string>", "array": "array<int>", "map": "map<string, int>"}[name]
        incomplete = ValueError(f"`{name}` must say what it holds, as in `{example}`")
        if not self._skip("<"):
            raise incomplete
        if name == "array":
            type = Type.array(self._type(depth))
        elif name == "map":
            if self._type(depth) is not Type.STRING or not self._skip(","):
                raise ValueError(f"a map's keys are strings, as in `{example}`")
            type = Type.map(self._type(depth))
        else:
            members: list[tuple[str, Type]] = []
            while not members or self._skip(","):
                member = self._next().strip("`")
                self._skip(":")
                if self._tokens[-1:] in ([], [","], [">"]):
                    raise incomplete
                members.append((member, self._type(depth)))
            type = Type.struct(members)
        if not self._skip(">"):
            raise incomplete
        return type

    def _words(self) -> str:
        pairs = (pair for pair in ("double precision", "character varying") if self._skip(*pair.split()))
        return next(pairs, None) or self._next()

    def _next(self) -> str:
        return self._tokens.pop() if self._tokens else ""

    def _skip(self, *words: str) -> bool:
        if [token.lower() for token in self._tokens[: -len(words) - 1 : -1]] != list(words):
            return False
        del self._tokens[-len(words) :]
        return True


class WithZone(str):
    """A type's usual name, where it was written as `timestamptz`. Queries are named by their text, which this keeps."""


class Narrow(str):
    """Likewise, where some part was written as `smallint` or `tinyint`, whose range a cast checks."""

    bits: tuple[int, ...]


def as_spelled(type: Type, text: str) -> str:
    """The type's usual name, which keeps what else the spelling says."""
    return WithZone(type.value) if names_instants(text) else with_bits(type, integer_bits(text))


def with_bits(type: Type, bits: Iterable[int]) -> str:
    """The type's usual name, given the width of each `int` in it."""
    name = Narrow(type.value)
    name.bits = tuple(bits)
    return name if set(name.bits) - {INT_BITS} else type.value


def integer_bits(spelling: object) -> tuple[int, ...]:
    """The width of each `int` in a type, at any depth, in the order in which they are written."""
    if isinstance(spelling, Narrow):
        return spelling.bits
    reader = _Reader(str(spelling))
    reader.whole()
    return tuple(reader.bits)


def names_instants(spelling: object) -> bool:
    """Whether a type is written as SQL's `timestamptz`, or as an array of those."""
    return isinstance(spelling, WithZone) or bool(_WITH_ZONE.match(str(spelling)))
