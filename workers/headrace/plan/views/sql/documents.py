"""Binds what reads JSON. A part of a document is JSON text, since an object can't tell JSON's null from SQL's."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from itertools import filterfalse
from typing import Any, Final

from sqlglot import exp

from headrace.errors import ProgramError
from headrace.language.json_keys import json_path
from headrace.plan.catalog import Entry
from headrace.plan.coercion import is_null
from headrace.plan.expressions import Call, Column, Constant, Expr, Type
from headrace.plan.views import json_values, terms
from headrace.plan.views import relations as rel
from headrace.plan.views.json_values import Places
from headrace.plan.views.lineage import origins
from headrace.plan.views.sql.parsing import unsupported
from headrace.plan.views.sql.scope import Block

_BUILDERS: Final = ("to_json", "json_array", "json_object", "json_build_array", "json_build_object")
_OF_OBJECTS: Final = ("list:", "map:", "instanceof", "json:tostring", "json:setelement")
_ONE_PLACE: Final = re.compile(r"\$(\['[^'\\]+'\]|\[-?\d{1,9}\]|\.\w+)*")


def places_finder(relations: Iterable[rel.Relation]) -> Callable[[Expr], Places]:
    """Tells where there is JSON text in a value over the columns of these relations."""
    relations = list(relations)
    known = origins(relations)
    given: dict[Column, Places] = {}
    gathered: dict[Column, Column] = {}
    unnested: dict[Column, Expr] = {}
    for node in (node for relation in relations for node in rel.descendants(relation)):
        if isinstance(node, rel.Scan):
            given |= node.json_places
        elif isinstance(node, rel.Unnest):
            unnested[node.item] = node.items
        elif isinstance(node, rel.Keyed):
            gathered |= {column: own.arguments[0] for column, own in node.measures if own.function == "array_agg"}

    @cache
    def of_column(column: Column) -> Places:
        if column in gathered:
            return json_values.under(0, of_column(gathered[column]))
        if column in unnested:
            return json_values.inside(0, json_values.places_in(unnested[column], of_column))
        return given.get(column) or json_values.shared(filterfalse(is_only_null, known.get(column, ())), of_column)

    @cache
    def is_only_null(value: Expr) -> bool:
        sources = known.get(value) if isinstance(value, Column) else None
        return all(map(is_only_null, sources)) if sources else is_null(value)

    return lambda value: json_values.places_in(value, of_column)


def _places(block: Block, value: Expr) -> Places:
    if value.type is not Type.STRING and not value.type.is_nested:
        return json_values.NOWHERE
    return places_finder(own.relation for own in block.with_outers())(value)


def is_json(block: Block, value: Expr) -> bool:
    return _places(block, value) == json_values.WHOLE


def alike(block: Block, values: list[Expr]) -> list[Expr]:
    """Beside JSON a literal is JSON too, as in `coalesce(doc -> 'tags', '[]')`."""
    literals = [isinstance(value, Constant) and isinstance(value.value, str) for value in values]
    others = [value for value, is_literal in zip(values, literals, strict=True) if not (is_literal or is_null(value))]
    if not (any(literals) and others and all(is_json(block, value) for value in others)):
        return values
    # Text that is no JSON, as in `coalesce(doc -> 'a', 'none')`, leaves the result plain text.
    return [
        json_values.marked(value) if is_literal and _holds_json(block, value) else value
        for value, is_literal in zip(values, literals, strict=True)
    ]


def _holds_json(block: Block, literal: Expr) -> bool:
    return terms.folded(_call(block, "json_valid", literal)) == terms.TRUE


def member(block: Block, node: Any) -> Expr:
    """`->` or `->>`."""
    key = node.expression
    if not (key.is_string or key.is_int):
        hint = "follow `->` with a name or a position, or give `json_extract` a path; for a lambda, use `UNNEST`"
        raise unsupported("a lambda, or `->` with a computed key", hint)
    if isinstance(node.this, exp.DPipe):
        raise ProgramError(
            "here `->` would read from the joined text", "put it in parentheses, as in `a || (b ->> 'c')`"
        )
    name = "json_query" if isinstance(node, exp.JSONExtract) else "json:getString"
    path = "$" if key.to_py() == "$" else json_path(str(key.to_py()), is_position=key.is_int)
    return _read(block, name, block.raw_value(node.this), path)


def _read(block: Block, name: str, document: Expr, path: str) -> Expr:
    """A chain reads its document once, and writes out only its last part."""
    document = _parsed(block, document) if document.type.is_nested else document
    stepwise = _call(block, name, document, Constant(path, type=Type.STRING))
    match document:
        case Call(name="json", arguments=[whole]):
            direct = _call(block, name, whole, Constant(path, type=Type.STRING))
        case Call(name="json_query", arguments=[whole, Constant(value=str(first))]) if all(
            map(_ONE_PLACE.fullmatch, (first, path))
        ):
            direct = _call(block, name, whole, Constant(first + path[1:], type=Type.STRING))
        case _:
            return stepwise
    is_grouped = terms.used(terms.substituted(document, block.group_keys)) != terms.used(document)
    return stepwise if is_grouped and direct not in block.group_keys else direct


def as_json(block: Block, value: Expr, is_lenient: bool) -> Expr:
    """`value::json`."""
    if value.type is Type.OBJECT or is_json(block, value):
        return value
    if value.type is not Type.STRING:
        return _call(block, "to_json", _parsed(block, value))
    return _call(block, "try_json" if is_lenient else "json", value)


def for_cast(block: Block, value: Expr, type: Type) -> Expr:
    """What a cast reads: of JSON, the value that it spells."""
    if not is_json(block, value):
        return _parsed(block, value)
    if type is Type.STRING:
        return Call("plain text", (value,), lambda text: text, inline="{0}", type=type)
    if terms.is_scalar(type):
        return _read(block, "json:getString", value, "$")
    return _call(block, "json:toObject", value)


def bound(block: Block, entry: Entry[Expr], arguments: list[Expr]) -> Expr:
    """A call, with any JSON in the form that the function takes it in."""
    name = entry.name.lower()
    if name in _BUILDERS:
        return entry.bind([_embedded(block, value) for value in arguments])
    if (objects := as_objects(block, arguments)) != arguments:
        with suppress(ProgramError):
            value = entry.bind(objects)
            if name.startswith(_OF_OBJECTS) or (isinstance(value, Call) and (value.module_digest or value.body)):
                return value
    return entry.bind(arguments)


def as_objects(block: Block, arguments: Iterable[Expr]) -> list[Expr]:
    return [_parsed(block, value) for value in arguments]


def _embedded(block: Block, value: Expr) -> Expr:
    return json_values.marked(value) if is_json(block, value) else _parsed(block, value)


def _parsed(block: Block, value: Expr) -> Expr:
    """With an object in place of any JSON text in it."""
    if not (places := _places(block, value)):
        return value
    parse = _call(block, "json:toObject", value if places == json_values.WHOLE else terms.null(Type.STRING))
    assert isinstance(parse, Call)
    if places == json_values.WHOLE:
        return parse
    type, convert = _parser(value.type, places, parse.function)
    return Call(f"parsed at {sorted(places)}", (value,), convert, type=type)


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


def _call(block: Block, name: str, *arguments: Expr) -> Expr:
    return block.binding.context.catalog.functions[name].bind(arguments)
