"""Binds what reads JSON, and follows JSON text through a view's columns."""

from collections.abc import Callable, Iterable
from functools import cache, partial
from itertools import filterfalse
from typing import Any

from sqlglot import exp

from headrace.errors import ProgramError
from headrace.language.json_keys import json_path
from headrace.plan.check.json_text import JsonText
from headrace.plan.coercion import is_null
from headrace.plan.expressions import Column, Constant, Expr, Type
from headrace.plan.views import json_values, terms
from headrace.plan.views import relations as rel
from headrace.plan.views.json_values import Places
from headrace.plan.views.lineage import origins
from headrace.plan.views.sql.parsing import unsupported
from headrace.plan.views.sql.scope import Block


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
    return block.derived(places_finder)(value)


def json_text(block: Block) -> JsonText:
    return JsonText(block.binding.context.catalog, partial(_places, block))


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
    path = json_path(str(key.to_py()), is_position=key.is_int)
    return _read(block, name, block.raw_value(node.this), Constant(path, type=Type.STRING))


def _read(block: Block, name: str, document: Expr, path: Expr) -> Expr:
    """Step by step only where a part on the way is what the rows were grouped by."""
    text = json_text(block)
    direct = text.read_directly(name, document, path)
    is_grouped = terms.used(terms.substituted(document, block.group_keys)) != terms.used(document)
    return text.read(name, document, path) if is_grouped and direct not in block.group_keys else direct


def for_cast(block: Block, value: Expr, type: Type) -> Expr:
    return json_text(block).for_cast(value, type, partial(_read, block))
