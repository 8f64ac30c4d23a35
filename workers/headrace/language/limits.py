"""How large a program may be. Past these it is refused, so that no later pass runs out of stack or time."""

from collections.abc import Sequence

from headrace.errors import ProgramError, Span
from headrace.language.tree import Node

MAX_CHARACTERS = 1_000_000
MAX_NESTING = 100
MAX_FIELDS = 2_000
MAX_PATTERN_STEPS = 100
MAX_QUERIES = 1_000
MAX_KEY_FIELDS = 100
# A query calls the next one, so a chain of them takes up Python's stack.
MAX_CHAINED_QUERIES = 100
# On one input. Each nests the generated code deeper, and Python allows 100 levels, of which 20 may be loops.
MAX_FILTERS = 40
MAX_STREAM_FUNCTIONS = 8
# `between`, `in (...)` and `case x` repeat their operand, so nested ones grow faster than the text.
_NODES_PER_LEXEME = 20


def too_large(file: str) -> ProgramError:
    return ProgramError(
        f"{file} is longer than {MAX_CHARACTERS:,} characters, the limit for a program",
        "check that it is a topology and not a file of data",
    )


def too_deep(span: Span) -> ProgramError:
    return ProgramError(
        f"this is nested more than {MAX_NESTING} levels deep", "compute a part of it in a query of its own", span
    )


def too_repetitive(span: Span) -> ProgramError:
    message = "this value is used so many times over that the query is too large to compile"
    return ProgramError(message, "select it under a name in a query before this one", span)


def check_field_count(count: int, span: Span) -> None:
    if count > MAX_FIELDS:
        hint = "keep the rarely used ones together in one field, as JSON"
        raise ProgramError(f"this has {count:,} fields, and the limit is {MAX_FIELDS:,}", hint, span)


def check_count(nodes: Sequence[Node], most: int, what: str, hint: str) -> None:
    if len(nodes) > most:
        raise ProgramError(f"there are {len(nodes):,} {what}, and the limit is {most:,}", hint, nodes[most].span)


def check_nesting(root: Node, lexemes: int) -> None:
    # The statement, its clause and the like sit above an expression, and a call's name below it.
    headroom = 8
    pending: list[tuple[object, int]] = [(root, 0)]
    nodes_left = _NODES_PER_LEXEME * (lexemes + 100)
    while pending:
        item, depth = pending.pop()
        if isinstance(item, tuple):
            pending.extend((element, depth) for element in item)
        elif isinstance(item, Node):
            if depth > MAX_NESTING + headroom:
                raise too_deep(item.span)
            if (nodes_left := nodes_left - 1) < 0:
                raise too_repetitive(item.span)
            pending.extend((child, depth + 1) for child in vars(item).values() if isinstance(child, Node | tuple))
