"""Cuts what is typed into statements."""

import re
from collections.abc import Iterator
from typing import Final

# These are the shell's own, and end with their line.
COMMANDS: Final = ("describe", "drop", "exit", "help", "infer", "keep", "list", "quit", "save", "set", "show", "topics")

_COMMENT: Final = r"--[^\n]*+ | /\*.*?(?:\*/|\Z)"
_BLANK: Final = re.compile(rf"(?: \s | {_COMMENT} )*+", re.VERBOSE | re.DOTALL)
_COMMAND: Final = re.compile(rf"[\\.]?({'|'.join(COMMANDS)})\b((?:'[^'\n]*'|[^;\n])*+);?", re.IGNORECASE)
_TOKEN: Final = re.compile(
    rf"""{_COMMENT} | \"\"\".*?(?:\"\"\"|\Z) | '[^'\n]*+' | "[^"\n]*+" | `[^`\n]*+` | \w++ | [;{{}}()]""",
    re.VERBOSE | re.DOTALL,
)


def code_of(statement: str) -> str:
    """Without the comments in front."""
    blank = _BLANK.match(statement)
    return statement[blank.end() if blank else 0 :]


def as_command(statement: str) -> tuple[str, str] | None:
    """Its word in lower case, and the rest."""
    found = _COMMAND.match(code_of(statement))
    return (found[1].lower(), found[2].strip()) if found else None


def names_in(text: str) -> set[str]:
    """Every word and quoted name, in lower case."""
    return {token.strip('`"').lower() for token in _TOKEN.findall(text)}


def is_sorted(query: str) -> bool:
    """Whether it has an ORDER BY of its own, and not just one in a subquery or a call."""
    depth, before = 0, ""
    for token in map(str.lower, _TOKEN.findall(query)):
        depth += (token == "(") - (token == ")")
        if depth == 0 and (before, token) == ("order", "by"):
            return True
        before = token
    return False


def without_ending(statement: str) -> str:
    """Up to its `;`, and without a comment at its end."""
    tokens = [found for found in _TOKEN.finditer(statement) if found[0] == ";" or found[0].startswith(("--", "/*"))]
    for found in reversed(tokens):
        if statement[found.end() :].strip():
            break
        statement = statement[: found.start()]
    return statement.rstrip()


def is_complete(text: str) -> bool:
    return all(is_ended for _, is_ended in _pieces(text))


def split_statements(text: str) -> list[str]:
    """Each has the comments before it. The last need not be ended."""
    return [piece.strip() for piece, _ in _pieces(text)]


def _pieces(text: str) -> Iterator[tuple[str, bool]]:
    start = 0
    while (blank := _BLANK.match(text, start)) and blank.end() < len(text):
        command = _COMMAND.match(text, blank.end())
        end = command.end() if command else _end_of_statement(text, blank.end())
        yield text[start:end], end is not None
        start = end or len(text)


def _end_of_statement(text: str, start: int) -> int | None:
    """A `;` ends nothing inside a function's braces or a partition's block."""
    braces, blocks, is_partition, before = 0, 0, False, ""
    for found in _TOKEN.finditer(text, start):
        token = found[0].lower()
        braces += (token == "{") - (token == "}")
        is_partition |= (before, token) == ("partition", "with")
        if is_partition:
            blocks += (token in ("begin", "case")) - (token == "end")
        if token == ";" and braces <= 0 and blocks <= 0:
            return found.end()
        before = token
    return None
