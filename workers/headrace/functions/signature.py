"""A signature is written once, as the manual prints it, and calls are checked against that text.

    substr(s string, from int [, length int]) -> string

A last parameter `...` repeats the one before it, and `constant` before a kind asks for a literal.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from headrace.errors import ProgramError, RowError
from headrace.functions.date_format import compile_format
from headrace.functions.java_regex import compile_regex
from headrace.functions.json_path import compile_path
from headrace.functions.zones import find_zone
from headrace.plan.coercion import is_null as is_null
from headrace.plan.expressions import NUMERIC, SIMPLE, Constant, Expr, Field, Type


@dataclass(frozen=True)
class Kind:
    """What a parameter accepts."""

    types: tuple[Type, ...]
    doc: str = ""
    # Raises for a faulty literal, so that `check` finds it and not the first row.
    check: Callable[[str], object] | None = None
    # All parameters of this kind have one type, which the result may name.
    shared: bool = False
    # The kinds of type with arguments that it accepts too, such as "decimal".
    families: tuple[str, ...] = ()

    def accepts(self, type: Type) -> bool:
        return type in self.types or type.kind in self.families


_FAMILIES = ("decimal", "struct", "array", "map", "interval")
KINDS = {
    **{type.value: Kind((type,)) for type in SIMPLE},
    "long": Kind((Type.INT, Type.LONG), "an int or a long"),
    "number": Kind(NUMERIC, "an int, long, float or double"),
    "decimal": Kind((Type("decimal"),), "a decimal of any size", families=("decimal",)),
    "span": Kind((Type.INTERVAL, Type.CALENDAR_INTERVAL), "an interval, which may have months"),
    "months": Kind((Type.CALENDAR_INTERVAL,), "an interval with months or years in it"),
    "any": Kind(SIMPLE, "a value of any type", families=_FAMILIES),
    "scalar": Kind(SIMPLE[:-1], "any type but object, struct, array and map", families=("decimal",)),
    "T": Kind(SIMPLE, "any type, the same for each `T` of the call", shared=True, families=_FAMILIES),
    "ordered": Kind(
        (Type.STRING, Type.TIMESTAMP, Type.DATE, Type.INTERVAL, *NUMERIC),
        "a number, decimal, string, timestamp, date or interval, the same for each `ordered` of the call",
        shared=True,
        families=("decimal",),
    ),
    "N": Kind(NUMERIC, "any numeric type, the same for each `N` of the call", shared=True),
    "interval": Kind((Type.INTERVAL,), "an interval with no months or years in it"),
    "collection": Kind((Type("array<string>"),), "an array or a map", families=("array", "map")),
    "list": Kind((Type.OBJECT,), "an object that holds a list"),
    "map": Kind((Type.OBJECT,), "an object that holds a map"),
    "json": Kind((Type.STRING, Type.OBJECT), "JSON text, or an object"),
    "path": Kind((Type.STRING,), "a JSONPath; the leading `$.` is optional", compile_path),
    "regex": Kind((Type.STRING,), "a regular expression in Java's syntax", compile_regex),
    "format": Kind((Type.STRING,), "a date pattern of Java's `SimpleDateFormat`", compile_format),
    "zone": Kind((Type.STRING,), "a time zone such as `Asia/Tokyo`, `UTC` or `+05:30`", find_zone),
}
_SUFFIXES = {Type.LONG: "L", Type.FLOAT: "F", Type.DOUBLE: ".0"}


# Cuts at each comma that is not inside a type's own brackets.
_PIECE = re.compile(r"[(<)>,]|[^(<)>,]+")


def _split(text: str) -> list[str]:
    parts, depth = [""], 0
    for piece in _PIECE.findall(text):
        depth += (piece in "(<") - (piece in ")>")
        if piece == "," and not depth:
            parts.append("")
        else:
            parts[-1] += piece
    return [part.strip() for part in parts if part.strip()]


def kind_named(name: str) -> Kind:
    """One of `KINDS`, or any type. Raises `ValueError` for another name."""
    return KINDS.get(name) or Kind((Type(name),))


def literal(argument: Expr) -> object:
    return argument.value if isinstance(argument, Constant) else None


def choice(argument: Expr, options: Sequence[str]) -> str:
    """The one of `options` that a constant names, whatever its case."""
    for option in options:
        if option.lower() == str(literal(argument)).lower():
            return option
    raise ProgramError(f"'{literal(argument)}' is not allowed here", f"use one of {', '.join(options)}", argument.span)


def choice_at(position: int, options: Sequence[str]) -> Callable[..., None]:
    """A `check` for an argument that may be a field. If it is, the function must call `chosen`."""

    def check(*arguments: Expr) -> None:
        if position < len(arguments) and isinstance(arguments[position], Constant):
            choice(arguments[position], options)

    return check


def chosen(value: str | None, options: Sequence[str]) -> str:
    """The one of `options`, which are in upper case, that a row's value names."""
    if (upper := (value or "").upper()) not in options:
        raise RowError(f"expected one of {', '.join(options)}")
    return upper


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: str
    constant: bool = False


@dataclass(frozen=True)
class Signature:
    text: str
    name: str
    parameters: tuple[Parameter, ...]
    required: int
    repeats: bool
    returns: str

    @classmethod
    def parse(cls, text: str) -> "Signature":
        name, _, rest = text.partition("(")
        inside, _, returns = rest.partition(" -> ")
        inside = inside.removesuffix(")")
        written = _split(inside.replace("[", "").replace("]", ""))
        parameters = tuple(
            Parameter(own, kind.removeprefix("constant").strip(), kind.startswith("constant "))
            for own, kind in (part.split(None, 1) for part in written if part != "...")
        )
        required = sum(part != "..." for part in _split(inside.partition("[")[0]))
        return cls(text, name.lstrip("#"), parameters, required, "..." in written, returns)

    @property
    def adds(self) -> tuple[Field, ...]:
        """The fields after a stream function's arrow."""
        return tuple(Field(name, Type(type)) for name, type in (part.split(None, 1) for part in _split(self.returns)))

    def takes(self, count: int) -> bool:
        return self.required <= count and (self.repeats or count <= len(self.parameters))

    def parameter(self, position: int) -> Parameter:
        return self.parameters[min(position, len(self.parameters) - 1)]

    def shared_type(self, arguments: Sequence[Expr]) -> Type | None:
        shared = [argument for at, argument in enumerate(arguments) if kind_named(self.parameter(at).kind).shared]
        return min(shared, key=is_null).type if shared else None

    def result_type(self, arguments: Sequence[Expr]) -> Type:
        kind = kind_named(self.returns)
        return (self.shared_type(arguments) if kind.shared else None) or kind.types[-1]

    def fit(self, arguments: Sequence[Expr]) -> tuple[Expr, ...]:
        """The arguments, with each null given the type of its place. Raises if one does not fit."""
        shared = self.shared_type(arguments)
        return tuple(self._fit(argument, self.parameter(at), shared) for at, argument in enumerate(arguments))

    def _fit(self, argument: Expr, parameter: Parameter, shared: Type | None) -> Expr:
        kind = kind_named(parameter.kind)
        wanted = (shared,) if kind.shared and shared and kind.accepts(shared) else kind.types
        place = f"`{parameter.name}` of `{self.name}`"
        if parameter.constant and literal(argument) is None:
            raise ProgramError(f"{place} must be a constant", f"write {self.text}", argument.span)
        if is_null(argument):
            return argument if argument.type in wanted else replace(argument, type=wanted[-1])
        if argument.type not in wanted and (kind.shared or not kind.accepts(argument.type)):
            names = " or ".join(", ".join(type.value for type in wanted).rsplit(", ", 1))
            cure = f"{_cure(argument, wanted[-1])}the call is {self.text}"
            raise ProgramError(f"{place} must be {names}, not {argument.type.value}", cure, argument.span)
        return argument

    def check_literals(self, arguments: Sequence[Expr]) -> None:
        for at, argument in enumerate(arguments):
            kind, text = kind_named(self.parameter(at).kind), literal(argument)
            try:
                if kind.check and isinstance(text, str):
                    kind.check(text)
            except ValueError as error:
                raise ProgramError(str(error), f"`{self.name}` takes {kind.doc}", argument.span) from None


def _cure(argument: Expr, wanted: Type) -> str:
    if wanted is Type.OBJECT:
        return "json:toObject(s) makes an object of JSON text; " if argument.type is Type.STRING else ""
    if argument.type is Type.INT and isinstance(argument, Constant) and wanted in _SUFFIXES:
        return f"write {argument.value}{_SUFFIXES[wanted]}; "
    return f"write {'cast' if argument.type is Type.OBJECT else 'convert'}(..., '{wanted.value}'); "
