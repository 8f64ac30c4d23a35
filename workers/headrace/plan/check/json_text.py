"""Binds what takes a part of a document. That is JSON text, since an object can't tell JSON's null from SQL's."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Final

from headrace.errors import ProgramError
from headrace.plan.catalog import Catalog, Entry
from headrace.plan.coercion import is_null
from headrace.plan.expressions import Call, Constant, Expr, Type
from headrace.plan.views import json_values, terms
from headrace.plan.views.json_values import Places

_BUILDERS: Final = ("to_json", "json_array", "json_object", "json_build_array", "json_build_object")
_OF_OBJECTS: Final = ("list:", "map:", "instanceof", "json:tostring", "json:setelement")
_ONE_PLACE: Final = re.compile(r"\$(\['[^'\\]+'\]|\[-?\d{1,9}\]|\.\w+)*")


@dataclass(frozen=True)
class JsonText:
    catalog: Catalog
    # Where a value has JSON text in it.
    places: Callable[[Expr], Places] = json_values.own_places

    def is_json(self, value: Expr) -> bool:
        return self.places(value) == json_values.WHOLE

    def alike(self, values: Sequence[Expr]) -> list[Expr]:
        """Beside JSON a literal is JSON too, as in `coalesce(doc -> 'tags', '[]')`."""
        others = [value for value in values if not (_is_literal(value) or is_null(value))]
        if not (any(map(_is_literal, values)) and others and all(map(self.is_json, others))):
            return list(values)
        # Text that is no JSON, as in `coalesce(doc -> 'a', 'none')`, leaves the result plain text.
        return [json_values.marked(value) if self._spells_json(value) else value for value in values]

    def _spells_json(self, value: Expr) -> bool:
        return _is_literal(value) and terms.folded(self._call("json_valid", value)) == terms.TRUE

    def read(self, name: str, document: Expr, path: Expr) -> Expr:
        return self._call(name, self._written(document) if document.type.is_nested else document, path)

    def _written(self, value: Expr) -> Expr:
        """As JSON text, where a decimal is a number. In an object it would be a string."""
        # Null has no parts, where JSON's `null` is a document.
        return terms.choose(terms.is_absent(value), terms.null(Type.STRING), self.as_json(value))

    def read_directly(self, name: str, document: Expr, path: Expr) -> Expr:
        """As `read`, but a chain reads its document once, and writes out only its last part."""
        match document, path:
            case Call(name="json", arguments=[whole]), _:
                return self._call(name, whole, path)
            case Call(name="json_query", arguments=[whole, Constant(value=str(first))]), Constant(value=str(last)):
                if _ONE_PLACE.fullmatch(first) and _ONE_PLACE.fullmatch(last):
                    return self._call(name, whole, Constant(first + last[1:], type=Type.STRING))
        return self.read(name, document, path)

    def as_json(self, value: Expr, is_lenient: bool = False) -> Expr:
        """`value::json`."""
        if value.type is Type.OBJECT or self.is_json(value):
            return value
        if value.type is not Type.STRING:
            return self._call("to_json", self._parsed(value))
        return self._call("try_json" if is_lenient else "json", value)

    def for_cast(self, value: Expr, type: Type, read: Callable[[str, Expr, Expr], Expr] | None = None) -> Expr:
        """What a cast reads: of JSON, the value that it spells."""
        if not self.is_json(value):
            return self._parsed(value)
        if type is Type.STRING:
            return Call("plain text", (value,), lambda text: text, inline="{0}", type=type)
        if terms.is_scalar(type):
            return (read or self.read_directly)("json:getString", value, Constant("$", type=Type.STRING))
        return self._call("json:toObject", value)

    def bound(self, entry: Entry[Expr], arguments: Sequence[Expr]) -> Expr:
        """A call, with any JSON in the form that the function takes it in."""
        name = entry.name.lower()
        if name in _BUILDERS:
            return entry.bind([json_values.marked(x) if self.is_json(x) else self._parsed(x) for x in arguments])
        if (objects := self._as_objects(arguments)) != tuple(arguments):
            with suppress(ProgramError):
                value = entry.bind(objects)
                is_users = isinstance(value, Call) and (value.module_digest or value.body)
                if name.startswith(_OF_OBJECTS) or is_users:
                    return value
        return entry.bind(arguments)

    def for_stream_function(self, entry: Entry[Any], arguments: tuple[Expr, ...]) -> tuple[Expr, ...]:
        if not entry.name.startswith("json:") and (objects := self._as_objects(arguments)) != arguments:
            with suppress(ProgramError):
                entry.bind(objects)
                return objects
        return arguments

    def _as_objects(self, arguments: Iterable[Expr]) -> tuple[Expr, ...]:
        return tuple(map(self._parsed, arguments))

    def _parsed(self, value: Expr) -> Expr:
        """With an object in place of any JSON text in it."""
        if not (places := self.places(value)):
            return value
        parse = self._call("json:toObject", value if places == json_values.WHOLE else terms.null(Type.STRING))
        assert isinstance(parse, Call)
        if places == json_values.WHOLE:
            return parse
        type, convert = _parser(value.type, places, parse.function)
        return Call(f"parsed at {sorted(places)}", (value,), convert, type=type)

    def _call(self, name: str, *arguments: Expr) -> Expr:
        return self.catalog.functions[name].bind(arguments)


def _is_literal(value: Expr) -> bool:
    return isinstance(value, Constant) and isinstance(value.value, str)


def _parser(type: Type, places: Places, parse: Callable[[Any], Any]) -> tuple[Type, Callable[[Any], Any]]:
    if not places:
        return type, lambda held: held
    if places == json_values.WHOLE:
        return Type.OBJECT, parse
    if type.kind == "array":
        element, each = _parser(type.element, json_values.inside(0, places), parse)
        return Type.array(element), lambda items: items and list(map(each, items))
    parts = {name: _parser(own, json_values.inside(at, places), parse) for at, (name, own) in enumerate(type.members)}
    struct = Type.struct((name, own) for name, (own, _) in parts.items())
    return struct, lambda held: held and [convert(one) for (_, convert), one in zip(parts.values(), held, strict=True)]
