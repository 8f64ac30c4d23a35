"""Finds where a view's query begins and ends. It is standard SQL, with quotes and operators of its own."""

import re
from collections.abc import Iterator, Sequence
from typing import Final

_PIECE: Final = re.compile(
    r"""
      (?P<skip>   --[^\n]* | /\*.*?(?:\*/|\Z) )
    | (?P<quoted> '[^']*+' | "[^"]*+" | `[^`]*+` )
    | (?P<variable> \$\{[^{}\n]*+\} )
    | (?P<end>    ; | \b emit \s+ final \b | \b with \s* \( )
    | (?P<open>   \( )
    | (?P<close>  \) )
    """,
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)
_OPENINGS: Final = [
    ["create", *replacing, *kept, "view"] for replacing in ([], ["or", "replace"]) for kept in ([], ["materialized"])
]


def opens_view(words: Sequence[str]) -> bool:
    """Whether the last words, in lower case, are `create view` or the like."""
    return any(list(words[-len(opening) :]) == opening for opening in _OPENINGS)


def pieces(text: str, start: int) -> Iterator[tuple[str, int, int]]:
    """The query from `start` on, as (kind, start, end). A kind is "quoted", "variable" or "plain"."""
    depth, at = 0, start
    for match in _PIECE.finditer(text, start):
        kind = match.lastgroup or ""
        if kind == "end" and (depth <= 0 or match[0] == ";"):
            yield "plain", at, match.start()
            return
        depth += match[0].endswith("(") * (kind != "skip") - (kind == "close")
        if kind in ("quoted", "variable"):
            yield "plain", at, match.start()
            yield kind, match.start(), (at := match.end())
    yield "plain", at, len(text)
