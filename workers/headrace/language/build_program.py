"""Turns the parse tree of a program into the syntax tree. A method builds the grammar's rule of its name.

Worker SQL's `WITH (...)` becomes the annotations that the classic spelling would have.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from lark import Token

from headrace.errors import ProgramError, Span, did_you_mean
from headrace.language import tree
from headrace.language.build_queries import QueryBuilder, input_among, plain_field, selection_among
from headrace.language.durations import UNITS_HINT, duration_ms
from headrace.language.tree import Annotation, Name, Option, Statement
from headrace.language.types import KIND_NAMES, Type, UnknownTypeError, as_spelled, quoted_name

Columns = tuple[tree.Column, ...]
Options = tuple[Option, ...]

_NEAREST_TYPES = {
    "str": "string",
    "uuid": "string",
    "datetime": "timestamp",
    "number": "decimal",
    "money": "decimal(19,2)",
    "json": "object",
    "jsonb": "object",
    "list": "array<T>",
    "row": "struct<name T>",
}
# In `WITH`, `onError.action='log'` stands for `@OnError(action='log')`.
_ANNOTATIONS_IN_WITH = ("onerror", "purge", "partitionbyid", "async")


class ProgramBuilder(QueryBuilder):
    created = index_kind = QueryBuilder._words
    annotations = with_options = columns = names = QueryBuilder._all

    def program(self, span: Span, *groups: list[Statement | Annotation]) -> tree.Program:
        parts = [part for group in groups for part in group]
        annotations = tuple(part for part in parts if isinstance(part, Annotation))
        statements = tuple(part for part in parts if isinstance(part, Statement))
        return tree.Program(span, annotations, statements, self._lexer.variables)

    def statement(self, span: Span, annotations: Any, body: Any = None) -> list[Statement | Annotation]:
        """The app's annotations and the statements: `CREATE ... AS SELECT` is two."""
        of_app = [annotation for annotation in annotations if annotation.name.startswith("app:")]
        own = tuple(annotation for annotation in annotations if not annotation.name.startswith("app:"))
        if body is None:
            if own:
                raise ProgramError("this annotation has no statement", "remove any `;` after it", own[0].span)
            return of_app
        first, *others = body if isinstance(body, list) else [body]
        if others:
            of_query = tuple(annotation for annotation in own if annotation.name in ("info", "name"))
            own = tuple(annotation for annotation in own if annotation not in of_query)
            others = [replace(others[0], annotations=of_query)]
        return [*of_app, replace(first, annotations=own + first.annotations), *others]

    creation = statement
    annotations_only = QueryBuilder._all

    def member(self, span: Span, annotations: tuple[Annotation, ...], query: tree.Query) -> tree.Query:
        return replace(query, annotations=annotations)

    # Annotations and options

    def annotation(self, span: Span, name: str, *elements: Option | Annotation) -> Annotation:
        options: list[Option] = []
        for element in elements:
            if isinstance(element, Option):
                options.append(element)
            else:
                options += [replace(inner, key=f"{element.name}.{inner.key}".rstrip(".")) for inner in element.options]
        return Annotation(span, name.lower(), tuple(options))

    def key(self, span: Span, *parts: Token) -> str:
        return "".join(parts)

    text_key = key

    def option(self, span: Span, key: str, value: tree.Constant) -> Option:
        return Option(span, key, str(value.value).lower() if value.type == "bool" else str(value.value))

    def word_option(self, span: Span, key: str, word: str) -> Option:
        return Option(span, key, word)

    def bare_option(self, span: Span, value: Token) -> Option:
        return Option(span, "", str(value))

    # Streams and tables

    def spelled_type(self, span: Span, *words: str) -> str:
        return " ".join(words)

    def member_name(self, span: Span, name: Token) -> str:
        return quoted_name(str(name))

    def type(self, span: Span, text: str) -> str:
        listing = f"{', '.join(KIND_NAMES[:-1])} and {KIND_NAMES[-1]}"
        try:
            return as_spelled(Type(text), text)
        except UnknownTypeError as error:
            name = error.name.lower()
            close = f"write `{_NEAREST_TYPES[name]}`." if name in _NEAREST_TYPES else did_you_mean(name, KIND_NAMES)
            hint = f"{close} The types are {listing}." if close else f"the types are {listing}"
            # The text as written, since a variable's value may be a secret.
            written = span.text[span.start : span.end]
            raise ProgramError(
                f"`{error.name if error.name in written else written}` is not a type", hint, span
            ) from None
        except ValueError as error:
            raise ProgramError(str(error), "docs/types.md has the types and their limits", span) from None

    def column(self, span: Span, name: Name, type_name: str) -> tree.Column:
        return tree.Column(span, name, type_name)

    def define_stream(self, span: Span, name: Name, columns: Columns | None) -> tree.StreamDefinition:
        return tree.StreamDefinition(span, name, columns or ())

    def define_table(self, span: Span, name: Name, columns: Columns | None) -> tree.TableDefinition:
        return tree.TableDefinition(span, name, columns or ())

    def filling(self, span: Span, *parts: Any) -> tuple[tree.Input, tree.Selection]:
        return input_among(parts), selection_among(span, parts)

    def create(
        self, span: Span, what: str, name: Name, options: Options | None, columns: Columns = (), filling: Any = None
    ) -> list[Statement]:
        annotations, rest = _split(options or ())
        if what == "sink stream":
            what, rest = "sink", (Option(name.span, "type", "stream"), *rest)
        elif what == "query - worker":
            what, rest = "sink", (Option(name.span, "type", "query-worker"), *rest)
        elif what == "stream":
            what = "sink" if any(option.key.lower() == "sink.type" for option in rest) else "source" if rest else ""
        if rest or what in ("source", "sink", "store"):
            unprefixed = (replace(o, key="type") if o.key.lower() == f"{what}.type" else o for o in rest)
            annotations.append(Annotation(replace(span, end=name.span.end), what, tuple(unprefixed)))
        define = tree.TableDefinition if what in ("table", "store") else tree.StreamDefinition
        statements: list[Statement] = [define(span, name, columns, annotations=tuple(annotations))]
        if filling:
            statements.append(tree.Query(span, filling[0], filling[1], tree.Action(name.span, "insert", name)))
        return statements

    def index(
        self, span: Span, kind: str | None, name: Name, table: Name, options: Options | None, fields: tuple[Name, ...]
    ) -> tree.IndexDefinition:
        return tree.IndexDefinition(span, name, table, fields, kind == "unique", options or ())

    # Other definitions

    def window_output(self, span: Span, kind: str) -> str:
        return kind

    def window(
        self, span: Span, name: Name, columns: Columns, call: tree.Call, kind: tree.Kind | None
    ) -> tree.WindowDefinition:
        return tree.WindowDefinition(span, name, columns, call, kind or "all")

    def periodic_trigger(self, span: Span, name: Name, period: tree.Constant) -> tree.TriggerDefinition:
        return tree.TriggerDefinition(span, name, period)

    def cron_trigger(self, span: Span, name: Name, text: Token) -> tree.TriggerDefinition:
        return tree.TriggerDefinition(span, name, self.string(replace(span, start=text.start_pos or 0), text))

    def option_trigger(self, span: Span, name: Name, options: Options) -> tree.TriggerDefinition:
        if len(options) != 1 or options[0].key.lower() not in ("interval", "expression"):
            hint = "write `WITH (interval = 5 sec)`, or `WITH (expression = 'start')`, or a cron expression"
            raise ProgramError("a trigger takes one option, `interval` or `expression`", hint, span)
        (option,) = options
        if option.key.lower() == "expression":
            return tree.TriggerDefinition(span, name, tree.Constant(option.span, option.value, "string"))
        period_ms = duration_ms(option.value)
        if period_ms is None:
            raise ProgramError("`interval` must be a duration", UNITS_HINT, option.span)
        return tree.TriggerDefinition(span, name, tree.Constant(option.span, period_ms, "long"))

    def function(self, span: Span, name: Name, language: Name, returns: str, body: Token) -> tree.FunctionDefinition:
        return tree.FunctionDefinition(span, name, language, returns, str(body))

    def view_columns(self, span: Span, names: tuple[Name, ...]) -> list[Name]:
        return list(names)

    def emit_final(self, span: Span) -> bool:
        return True

    def view(self, span: Span, name: Name, *parts: Any) -> tree.ViewDefinition:
        query = next(part for part in parts if isinstance(part, Token))
        start, is_final = query.start_pos or 0, any(part is True for part in parts)
        columns = tuple(column for part in parts if isinstance(part, list) for column in part)
        options = tuple(option for part in parts if isinstance(part, tuple) for option in part)
        body = self._lexer.span(start + len(query) - len(query.lstrip()), query.end_pos or 0)
        return tree.ViewDefinition(span, name, columns, options, str(query), is_final, body, self._lexer.anchors[start])

    def granularities(self, span: Span, *names: Name) -> tree.Buckets:
        return tree.Buckets(span, None, names, is_range=False)

    def granularity_range(self, span: Span, *ends: Name) -> tree.Buckets:
        return tree.Buckets(span, None, ends, is_range=True)

    def buckets(self, span: Span, time: tree.Expression | None, buckets: tree.Buckets) -> tree.Buckets:
        return replace(buckets, time=plain_field(time) if time else None)

    def aggregation(self, span: Span, name: Name, options: Options | None, *parts: Any) -> tree.AggregationDefinition:
        annotations, rest = _split(options or (), also=["store"])
        if rest:
            annotations.append(Annotation(span, "aggregation", rest))
        return tree.AggregationDefinition(
            span, name, input_among(parts), selection_among(span, parts), parts[-1], annotations=tuple(annotations)
        )


def _split(options: Options, also: Iterable[str] = ()) -> tuple[list[Annotation], Options]:
    """The annotations that options stand for, and the remaining options."""
    groups: dict[str, list[Option]] = {name: [] for name in (*_ANNOTATIONS_IN_WITH, *also)}
    rest = []
    for option in options:
        head, _, tail = option.key.partition(".")
        if tail and head.lower() in groups:
            groups[head.lower()].append(replace(option, key=tail))
        else:
            rest.append(option)
    return [Annotation(group[0].span, name, tuple(group)) for name, group in groups.items() if group], tuple(rest)
