"""Turns the parse tree of a query into the syntax tree. A method builds the grammar's rule of its name."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from lark import Token

from headrace.errors import ProgramError, Span
from headrace.language import tree
from headrace.language.build_calls import CallBuilder
from headrace.language.build_expressions import balanced
from headrace.language.tree import Expression, Link, Name

_DIRECTIONS = ("asc", "desc")
_REPEAT_SIGNS = {"+": (1, None), "*": (0, None), "?": (0, 1)}


class Clause(NamedTuple):
    """One part of a `tree.Selection`, named as its field there."""

    span: Span
    name: str
    value: Any
    is_distinct: bool = False


def _is_star(selected: tree.Selected) -> bool:
    return selected.expression == tree.Field(selected.span, "*") and not selected.alias


class QueryBuilder(CallBuilder):
    null_order = CallBuilder._words
    direction = rate_kind = unidirectional = connective = logical_operator = repeat_sign = CallBuilder._words

    def query(self, span: Span, *parts: Any) -> tree.Query:
        (action,) = (part for part in parts if isinstance(part, tree.Action))
        return tree.Query(span, input_among(parts), selection_among(span, parts), action)

    def on_demand(self, span: Span, *parts: Any) -> tree.OnDemand:
        stored = next((part for part in parts if isinstance(part, tree.Stored)), None)
        action = next((part for part in parts if isinstance(part, tree.Action)), None)
        return tree.OnDemand(span, stored, selection_among(span, parts), action)

    def stored(self, span: Span, *parts: Any) -> tree.Stored:
        return tree.Stored(span, *parts)

    # Actions

    def kind(self, span: Span, *words: Token) -> str:
        return "current" if len(words) == 1 else words[0].lower()

    def insert(self, span: Span, kind: tree.Kind | None, target: Name) -> tree.Action:
        return tree.Action(span, "insert", target, kind)

    def delete(self, span: Span, target: Name, kind: tree.Kind | None, on: Expression | None) -> tree.Action:
        return tree.Action(span, "delete", target, kind, (), on)

    def update(self, span: Span, target: Name, kind: tree.Kind | None, assignments: Any, on: Expression) -> tree.Action:
        return tree.Action(span, "update", target, kind, assignments or (), on)

    def upsert(self, span: Span, *parts: Any) -> tree.Action:
        return replace(self.update(span, *parts), verb="upsert")

    def return_(self, span: Span, kind: tree.Kind | None) -> tree.Action:
        return tree.Action(span, "return", None, kind)

    def _all(self, span: Span, *parts: Any) -> tuple[Any, ...]:
        return parts

    assignments = partition_keys = _all

    def assignment(self, span: Span, field: Expression, value: Expression) -> tree.Assignment:
        return tree.Assignment(span, plain_field(field), value)

    # Clauses

    def select(self, span: Span, *selected: tree.Selected) -> Clause:
        return Clause(span, "select", None if len(selected) == 1 and _is_star(selected[0]) else selected)

    def select_distinct(self, span: Span, *selected: tree.Selected) -> Clause:
        return Clause(span, "select", selected, is_distinct=True)

    def all_fields(self, span: Span, owner: Name | None = None) -> tree.Selected:
        return tree.Selected(span, tree.Field(span, "*", owner.text if owner else None), None)

    def selected(self, span: Span, expression: Expression, alias: Name | None) -> tree.Selected:
        return tree.Selected(span, expression, alias)

    def selected_without_as(self, span: Span, expression: Expression, alias: Name) -> tree.Selected:
        if isinstance(expression, tree.Field):
            hint = "a comma or `as` may be missing before it"
            raise ProgramError("expected `,` or `as` before this name", hint, alias.span)
        return tree.Selected(span, expression, alias)

    def group_by(self, span: Span, *fields: Expression) -> Clause:
        return Clause(span, "group_by", tuple(map(_as_key, fields)))

    def having(self, span: Span, condition: Expression) -> Clause:
        return Clause(span, "having", condition)

    def where(self, span: Span, condition: Expression) -> Clause:
        return Clause(span, "where", condition)

    def order_by(self, span: Span, *orderings: tree.Ordering) -> Clause:
        return Clause(span, "order_by", orderings)

    def ordering(self, span: Span, field: Expression, direction: str | None, nulls: str | None) -> tree.Ordering:
        match field, direction:
            case tree.Unary(operator="not", operand=tree.Field(name=word, owner=None)), None if (
                word.lower() in _DIRECTIONS
            ):
                return tree.Ordering(
                    span, tree.Field(span, span.text[span.start : span.start + 3]), word.lower() == "desc"
                )
        return tree.Ordering(span, _as_key(field), direction == "desc", nulls == "nulls first")

    def limit(self, span: Span, count: Expression) -> Clause:
        return Clause(span, "limit", count)

    def offset(self, span: Span, count: Expression) -> Clause:
        return Clause(span, "offset", count)

    def rate_by_time(self, span: Span, kind: Any, period: tree.Constant) -> Clause:
        return Clause(span, "rate", tree.Rate(span, kind or "all", _ms(period), None))

    def rate_by_count(self, span: Span, kind: Any, count: Token) -> Clause:
        if kind == "snapshot":
            raise ProgramError("a snapshot is taken by time, not by count", "write `output snapshot every 1 sec`", span)
        return Clause(span, "rate", tree.Rate(span, kind or "all", None, self.whole(span, count)))

    # Partitions

    def partition(self, span: Span, keys: tuple[tree.PartitionKey, ...], *queries: tree.Query) -> tree.Partition:
        return tree.Partition(span, keys, queries)

    def value_key(self, span: Span, value: Expression, stream: Name) -> tree.PartitionKey:
        return tree.PartitionKey(span, stream, value)

    def range_key(self, span: Span, *parts: Any) -> tree.PartitionKey:
        return tree.PartitionKey(span, parts[-1], parts[:-1])

    def range(self, span: Span, condition: Expression, label: Token) -> tree.Range:
        return tree.Range(span, condition, str(label))

    # Single streams and joins

    def source(self, span: Span, stream: Name, *handlers: tree.Handler) -> tree.Source:
        return tree.Source(span, stream, handlers)

    def filter(self, span: Span, condition: Expression) -> tree.Filter:
        return tree.Filter(span, condition)

    def stream_function(self, span: Span, call: tree.Call) -> tree.StreamFunction:
        return tree.StreamFunction(span, call)

    def inline_window(self, span: Span, call: tree.Call) -> tree.InlineWindow:
        return tree.InlineWindow(span, call)

    def plain_side(self, span: Span, source: tree.Source) -> tree.Source:
        return source

    def marked_side(self, span: Span, source: tree.Source, *marks: Any) -> tree.Source:
        alias = next((mark for mark in marks if isinstance(mark, Name)), None)
        handlers = (*source.handlers, *(mark for mark in marks if isinstance(mark, tree.Handler)))
        return replace(source, span=span, handlers=handlers, alias=alias, unidirectional="unidirectional" in marks)

    def side_input(self, span: Span, source: tree.Source) -> tree.Source:
        if source.unidirectional:
            raise ProgramError("`unidirectional` belongs to a side of a join", "remove it", span)
        return source

    def join_kind(self, span: Span, first: Token, *others: Token) -> str:
        return {"join": "inner", "outer": "full"}.get(first.lower(), first.lower())

    def join(self, span: Span, *parts: Any) -> tree.Join:
        return tree.Join(span, *parts)

    def join_using(self, span: Span, left: tree.Source, kind: Any, right: tree.Source, names: Any) -> tree.Join:
        owners = [(side.alias or side.stream).text for side in (left, right)]
        pairs = ([tree.Field(name.span, name.text, owner) for owner in owners] for name in names)
        on = balanced("and", [tree.Binary(own.span, "==", own, other) for own, other in pairs])
        return tree.Join(span, left, kind, right, on, None)

    def bucket_range(self, span: Span, start: Expression, end: Expression | None, per: Expression) -> tree.BucketRange:
        return tree.BucketRange(span, start, end, per)

    # Patterns and sequences

    def chain_input(self, span: Span, body: Link, within: tree.Constant | None) -> tree.Input:
        if isinstance(body, tree.Step) and not (body.reference or body.repeat or within):
            return body.source
        return tree.Pattern(span, body, _ms(within))

    def chain(self, span: Span, *parts: Any) -> Link:
        links, connectives = parts[::2], set(parts[1::2])
        if len(connectives) > 1:
            raise mixed_connectives(span)
        return tree.Chain(span, links, connectives.pop()) if connectives else links[0]

    def every(self, span: Span, body: Link) -> tree.Every:
        return tree.Every(span, body)

    def logical(self, span: Span, left: Link, operator: Any, right: Link) -> tree.Logical:
        return tree.Logical(span, operator, left, right)

    def step(self, span: Span, source: tree.Source, repeat: tree.Repeat | None) -> tree.Step:
        return tree.Step(span, None, source, repeat)

    def named_step(self, span: Span, reference: Name, source: tree.Source, repeat: tree.Repeat | None) -> tree.Step:
        return tree.Step(span, reference, source, repeat)

    def absent(self, span: Span, source: tree.Source, period: tree.Constant | None) -> tree.Absent:
        return tree.Absent(span, source, _ms(period))

    def repeat(self, span: Span, sign: str) -> tree.Repeat:
        return tree.Repeat(span, *_REPEAT_SIGNS[sign], by_sign=True)

    def repeat_exactly(self, span: Span, count: Token) -> tree.Repeat:
        return self.repeat_between(span, count, count)

    def repeat_between(self, span: Span, least: Token | None, most: Token | None) -> tree.Repeat:
        return tree.Repeat(span, self.whole(span, least or "0"), None if most is None else self.whole(span, most))


def _as_key(key: Expression) -> Expression:
    """No one groups or orders by `true` or `null`, so there they are the names of fields."""
    is_word = isinstance(key, tree.Constant) and key.type in ("bool", "null")
    return tree.Field(key.span, key.span.text[key.span.start : key.span.end]) if is_word else key


def mixed_connectives(span: Span) -> ProgramError:
    return ProgramError(
        "one query can't be both a pattern and a sequence", "link all its steps with `->`, or all with `,`", span
    )


def plain_field(field: Expression) -> tree.Field:
    if not isinstance(field, tree.Field):
        raise ProgramError("expected a field here", "add the field's name, as in `step[0].price`", field.span)
    return field


def input_among(parts: Sequence[object]) -> tree.Input:
    return next(part for part in parts if isinstance(part, tree.Input))


def selection_among(span: Span, parts: Sequence[object]) -> tree.Selection:
    clauses: dict[str, Any] = {}
    for part in parts:
        if isinstance(part, Clause):
            if part.name in clauses:
                words = "output" if part.name == "rate" else part.name.replace("_", " ")
                raise ProgramError(f"this query has `{words}` twice", "merge the two clauses", part.span)
            clauses[part.name] = part.value
            if part.is_distinct:
                clauses["is_distinct"] = True
    return tree.Selection(span, **clauses)


def _ms(period: tree.Constant | None) -> int | None:
    return period.value if period and isinstance(period.value, int) else None
