"""The texts that query names, shuffle topics and plan fingerprints are digests of.

These are a stored format: a change to any of them cuts running apps off from their state. So the tables below, and not
the classes, say what is written and in which order. tests/identity pins the results.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from hashlib import sha256
from typing import Any, Final

from headrace.language import tree
from headrace.plan import expressions as ex

# Version 1. For each class: its word in the text, and then its fields.
_SYNTAX: Final[Mapping[type, str]] = {
    tree.Name: "Name text",
    tree.Constant: "Constant value type",
    tree.Field: "Field name owner pick",
    tree.PickedEvent: "PickedEvent owner pick",
    tree.Call: "Call name arguments on_all",
    tree.Binary: "Binary operator left right",
    tree.Unary: "Unary operator operand",
    tree.Like: "Like text pattern",
    tree.Choice: "Choice condition then otherwise",
    tree.InTable: "InTable condition table",
    tree.Option: "Option key value",
    tree.Annotation: "Annotation name options",
    tree.Filter: "Filter condition",
    tree.StreamFunction: "StreamFunction call",
    tree.InlineWindow: "InlineWindow call",
    tree.Source: "Source stream handlers alias unidirectional",
    tree.BucketRange: "BucketRange start end per",
    tree.Join: "Join left kind right on buckets",
    tree.Repeat: "Repeat least most by_sign",
    tree.Step: "Step reference source repeat",
    tree.Absent: "Absent source for_ms",
    tree.Logical: "Logical operator left right",
    tree.Every: "Every body",
    tree.Chain: "Chain links connective",
    tree.Pattern: "Pattern body within_ms",
    tree.Selected: "Selected expression alias",
    tree.Ordering: "Ordering field descending",
    tree.Rate: "Rate kind every_ms every_events",
    tree.Selection: "Selection select group_by where having order_by limit offset rate",
    tree.Assignment: "Assignment field value",
    tree.Action: "Action verb target kind assignments on",
    tree.Query: "Query annotations input selection action",
    tree.Range: "Range condition label",
    tree.PartitionKey: "PartitionKey stream by",
    tree.Partition: "Partition annotations keys queries",
    tree.Column: "Column name type",
    tree.StreamDefinition: "StreamDefinition annotations name columns",
    tree.TableDefinition: "TableDefinition annotations name columns",
    tree.IndexDefinition: "IndexDefinition annotations name table fields unique options",
    tree.WindowDefinition: "WindowDefinition annotations name columns window kind",
    tree.TriggerDefinition: "TriggerDefinition annotations name at",
    tree.FunctionDefinition: "FunctionDefinition annotations name language returns body",
    tree.Buckets: "Buckets time granularities is_range",
    tree.AggregationDefinition: "AggregationDefinition annotations name input selection buckets",
}
_EXPRESSIONS: Final[Mapping[type, str]] = {
    ex.Constant: "Constant type value",
    ex.Column: "Column type side index",
    ex.Timestamp: "Timestamp type side",
    ex.StepColumn: "StepColumn type step position index",
    ex.OutputColumn: "OutputColumn type index",
    ex.TableColumn: "TableColumn type table index",
    ex.AggregateValue: "AggregateValue type index",
    ex.Arithmetic: "Arithmetic type operator left right",
    ex.Comparison: "Comparison type operator left right",
    ex.Logical: "Logical type operator left right",
    ex.Not: "Not type operand",
    ex.IsNull: "IsNull type operand",
    ex.Choice: "Choice type condition then otherwise",
    ex.InTable: "InTable type table condition",
    ex.Call: "Call type name arguments reads_clock repeatable",
}
_FORMS: Final = {kind: form.split() for kind, form in {**_SYNTAX, **_EXPRESSIONS}.items()}

# Of a connector's options, only these decide which rows come and go. The rest say how to connect, and may be secrets.
_CONNECTORS: Final = ("source", "sink", "store")
_DECISIVE_OPTIONS: Final = (
    *("type", "topic", "stream", "collection", "key", "time", "lateness", "on.", "ttl", "replicated", "preload"),
    *("map.type", "map.attributes", "map.payload", "attributes", "payload"),
)


@dataclass(frozen=True)
class Pairs:
    """In a fingerprint, the tuple of all pairs of these numbers, which is too long to build."""

    firsts: Sequence[int]
    seconds: Sequence[int]

    def text(self) -> str:
        ends = [f"{second})" for second in self.seconds]
        items = ", ".join([f"({first}, " + f", ({first}, ".join(ends) for first in self.firsts])
        return f"({items}{',' * (len(self.firsts) * len(ends) == 1)})"


def digest(text: str, length: int = 10) -> str:
    return sha256(text.encode("utf-8", "surrogatepass")).hexdigest()[:length]


def statement_digest(statement: tree.Statement) -> str:
    """Tells apart queries that would have the same name. Both spellings of a statement give the same digest."""
    return digest(_text(statement, ascii), 6)


def program_digest(program: tree.Program) -> str:
    """Comments, layout, spelling, the app's name and connection options are no part of it."""
    settings = tuple(one for one in program.annotations if one.name not in ("app:name", "app:description"))
    statements = tuple(
        replace(statement, annotations=tuple(map(_without_connection, statement.annotations)))
        for statement in program.statements
    )
    return digest(_text((settings, statements), ascii), 64)


def fingerprint(*parts: object) -> str:
    """Of plain values, typed expressions, and lists and tuples of them."""
    return digest(_text(parts, _quoted))


def module_digests(value: Any) -> set[str]:
    """Of the users' modules whose functions and aggregators are called anywhere in `value`."""
    if isinstance(value, list | tuple):
        return set().union(*map(module_digests, value))
    if not is_dataclass(value):
        return set()
    own = {getattr(value, "module_digest", "")} - {""}
    return own | module_digests([getattr(value, one.name) for one in fields(value)])


def _without_connection(annotation: tree.Annotation) -> tree.Annotation:
    if annotation.name not in _CONNECTORS:
        return annotation
    kept = (option for option in annotation.options if option.key.lower().startswith(_DECISIVE_OPTIONS))
    return replace(annotation, options=tuple(kept))


def _quoted(text: str) -> str:
    """As a Python string literal."""
    return f"{text!r}"


def _text(value: Any, quote: Callable[[str], str]) -> str:
    if isinstance(value, str):
        return quote(value)
    if value is None or isinstance(value, bool | int | float):
        return str(value)
    if isinstance(value, ex.Type):
        return f"<Type.{value.value.upper()}: '{value.value}'>"
    if isinstance(value, list | tuple):
        items = ", ".join([_text(item, quote) for item in value])
        return f"[{items}]" if isinstance(value, list) else f"({items}{',' * (len(value) == 1)})"
    if isinstance(value, Pairs):
        return value.text()
    if not is_dataclass(value):
        # The value of a constant, such as a decimal.
        return quote(str(value))
    word, *names = _FORMS.get(type(value), [type(value).__name__])
    # A field that was added to an expression is a fact about it, and changes no value.
    if type(value) not in _EXPRESSIONS:
        names += _later_fields(value, names)
    elif isinstance(value, ex.Call) and value.body:
        # A view calls the function again to take a row back, so other code would take back another row.
        names.append("body")
    return f"{word}({', '.join([f'{name}={_text(getattr(value, name), quote)}' for name in names])})"


def _later_fields(node: Any, listed: Iterable[str]) -> list[str]:
    """Syntax that came after version 1 is written only where a program uses it, so older programs keep their text."""
    others = (one for one in fields(node) if one.compare and one.name not in listed)
    values = ((one, getattr(node, one.name)) for one in others)
    return sorted(one.name for one, value in values if value != one.default and value not in (None, (), [], {}))
