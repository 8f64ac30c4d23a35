"""How large a program may be. Past these it is refused, so that no later pass runs out of stack or time."""

from headrace.errors import ProgramError, Span
from headrace.language.tree import Node

MAX_CHARACTERS = 1_000_000
MAX_NESTING = 100
MAX_FIELDS = 2_000
MAX_PATTERN_STEPS = 100
# `between`, `in (...)` and `case x` repeat their operand, so nested ones grow faster than the text.
MAX_NODES = 1_000_000


def too_large(file: str) -> ProgramError:
    return ProgramError(
        f"{file} is longer than {MAX_CHARACTERS:,} characters, the limit for a program",
        "check that it is a topology and not a file of data",
    )


def too_deep(span: Span) -> ProgramError:
    return ProgramError(
        f"this is nested more than {MAX_NESTING} levels deep", "compute a part of it in a query of its own", span
    )


def check_field_count(count: int, span: Span) -> None:
    if count > MAX_FIELDS:
        hint = "keep the rarely used ones together in one field, as JSON"
        raise ProgramError(f"this has {count:,} fields, and the limit is {MAX_FIELDS:,}", hint, span)


def check_nesting(root: Node) -> None:
    # The statement, its clause and the like sit above an expression, and a call's name below it.
    headroom = 8
    pending: list[tuple[object, int]] = [(root, 0)]
    nodes = 0
    while pending:
        item, depth = pending.pop()
        if isinstance(item, tuple):
            pending.extend((element, depth) for element in item)
        elif isinstance(item, Node):
            nodes += 1
            if depth > MAX_NESTING + headroom or nodes > MAX_NODES:
                raise too_deep(item.span)
            pending.extend((child, depth + 1) for child in vars(item).values() if isinstance(child, Node | tuple))
