"""A view's text as SQLGlot's syntax tree, and the places in the program that its nodes came from."""

from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Any, ClassVar

from sqlglot import exp
from sqlglot.dialects.duckdb import DuckDB
from sqlglot.errors import ParseError, TokenError
from sqlglot.tokenizer_core import Token, TokenType

from headrace.errors import ProgramError, Span
from headrace.language import tree
from headrace.language.window_spellings import window_hint

# The calls that have a syntax of their own. All others stay as written, and are looked up in the catalog.
_SPECIAL_CALLS = ("CAST", "TRY_CAST", "EXTRACT", "POSITION", "SUBSTRING", "TRIM")
_TREE_CALLS = ("EXISTS",)
# Keywords only of other statements. In a query they name a column or a function.
_NAMES = ("SESSION", "DEFAULT", "FORCE", "INSTALL", "LOCK", "XOR")

_ALTERNATIVES = {
    "rollup": "write `GROUP BY ROLLUP (a, b)`",
    "cube": "write `GROUP BY CUBE (a, b)`",
    "pivots": "write an aggregate for each column, as in `sum(x) FILTER (WHERE kind = 'a')`",
    "sample": "filter on a key, as in `WHERE id % 10 = 0`",
    "match": "write an event query with a pattern",
    "into": "a view is written to the topic of its name, or as its `WITH (...)` says",
    "version": "use an `ASOF JOIN` to a stream of the versions",
    "by_name": "select the columns in the same order on both sides",
    "exclude": "leave it out, or subtract the current row's value",
}


class _ViewSql(DuckDB):
    def to_json_path(self, path: Any) -> Any:
        """The key after `->` stays as it is written."""
        return path

    class Tokenizer(DuckDB.Tokenizer):
        IDENTIFIERS: ClassVar[Any] = ['"', "`"]
        KEYWORDS: ClassVar[Any] = {word: kind for word, kind in DuckDB.Tokenizer.KEYWORDS.items() if word not in _NAMES}

    class Parser(DuckDB.Parser):  # type: ignore[misc,valid-type]
        FUNCTIONS: ClassVar[Any] = {name: DuckDB.Parser.FUNCTIONS[name] for name in _TREE_CALLS}
        FUNCTION_PARSERS: ClassVar[Any] = {name: DuckDB.Parser.FUNCTION_PARSERS[name] for name in _SPECIAL_CALLS}
        # In a call too, `->` reads JSON.
        LAMBDAS: ClassVar[Any] = {kind: own for kind, own in DuckDB.Parser.LAMBDAS.items() if kind != TokenType.ARROW}
        TYPE_CONVERTERS: ClassVar[Any] = {}


class ViewText:
    def __init__(self, written: tree.ViewDefinition) -> None:
        self._written = written
        dialect = _ViewSql()
        try:
            tokens = list(_with_namespaces(dialect.tokenize(written.sql)))
            statements = dialect.parser().parse(tokens, written.sql)
        except TokenError:
            raise ProgramError("this query has a quote or comment that is not closed", None, written.body) from None
        except ParseError as error:
            raise self._syntax_error(error, tokens) from None
        if len(statements) != 1 or not isinstance(statements[0], exp.Query | exp.Values):
            raise ProgramError("a view is one `SELECT`", "write `CREATE VIEW V AS SELECT ...;`", written.body)
        self.query: Any = statements[0]

    def span(self, node: Any) -> Span:
        """Only names, literals and calls know their place, so a node's is that of those inside it."""
        while node is not None:
            # The `*` that a bare `FROM` stands for claims to be at 0.
            if places := [(part.meta["start"], part.meta["end"]) for part in node.walk() if part.meta.get("start")]:
                return self._written.span_of(min(places)[0], max(end for _, end in places) + 1)
            node = node.parent
        return self._written.body

    def _syntax_error(self, error: ParseError, tokens: list[Token]) -> ProgramError:
        details = error.errors[0] if error.errors else {}
        at = next((t for t in tokens if (t.line, t.col) == (details.get("line"), details.get("col"))), None)
        span = self._written.span_of(at.start, at.end + 1) if at else self._written.body
        words = {token.text.upper() for token in tokens if token.token_type is not TokenType.STRING}
        hint = "a view is standard SQL, as PostgreSQL reads it; docs/views.md has examples"
        if "DESCRIPTOR" in words:
            hint = "write a window as `FROM TUMBLE(T, at, INTERVAL '1' MINUTE)`, without `TABLE` and `DESCRIPTOR`"
        elif spelling := next(filter(None, (window_hint(name.text) for name in _after_window(tokens))), None):
            hint = spelling
        elif "EMIT" in words:
            hint = "a view gives its changes with no `EMIT`, and `EMIT FINAL` goes last"
        elif "CREATE" in words or "INSERT" in words:
            hint = "end the view with `;`"
        elif "#" in words or "WINDOW" in words:
            hint = "an event query's windows have no place in a view; use `TUMBLE`, `HOP` or `SESSION` in `FROM`"
        cause = "a `)` is missing, or this" if details.get("description") == "Expecting )" else "this"
        return ProgramError(f"{cause} is not what SQL expects here", hint, span)


def _after_window(tokens: list[Token]) -> Iterator[Token]:
    return (token for before, token in pairwise(tokens) if before.token_type is TokenType.WINDOW)


def _with_namespaces(tokens: list[Token]) -> Iterator[Token]:
    """`str:concat(` is one name."""
    at = 0
    while at < len(tokens):
        first, *rest = tokens[at : at + 4]
        if len(rest) == 3 and (rest[0].text, rest[2].text) == (":", "(") and first.end + 2 == rest[1].start:
            name = rest[1]
            yield Token(TokenType.VAR, f"{first.text}:{name.text}", name.line, name.col, first.start, name.end)
            at += 3
        else:
            yield first
            at += 1


def parts_of_row(node: Any) -> list[Any]:
    """`a` and `b` of `(a, b)`. Any other value is a row of one."""
    return list(node.expressions) if isinstance(node, exp.Tuple) and node.expressions else [node]


def unsupported(what: str, alternative: str) -> ProgramError:
    return ProgramError(f"a view can't use {what}", alternative)


def only_with(node: Any, known: Collection[str]) -> None:
    """Refuse any part of the node that the caller does not read, so that none is ignored."""
    for part, value in node.args.items():
        if value and part not in known:
            words = {"pivots": "pivot", "sample": "tablesample", "version": "for system_time", "locks": "for update"}
            name = words.get(part, part).strip("_").replace("_", " ").upper()
            raise unsupported(f"`{name}`", _ALTERNATIVES.get(part, "leave it out; docs/views.md lists what it can use"))
