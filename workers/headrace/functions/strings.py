"""`str:`"""

import re
from functools import lru_cache
from typing import Any

from headrace.errors import ProgramError, RowError
from headrace.functions.core import coalesce
from headrace.functions.java_regex import compile_regex
from headrace.functions.limits import check_scatter, check_text
from headrace.functions.registry import Registry
from headrace.functions.signature import literal
from headrace.functions.values import to_text
from headrace.plan.expressions import Expr, Type

STR = Registry(
    "str",
    "A null argument fails the row, unless stated. Positions start at 0, and count Unicode characters.",
    nulls="fail",
)
_BLANKS = "".join(map(chr, range(33)))
_PLACEHOLDER = re.compile(r"\{\{([^{}]++)\}\}")

STR.function("length(s string) -> int", "The number of characters.")(len)
STR.function("lower(s string) -> string", "In lower case.")(str.lower)
STR.function("upper(s string) -> string", "In upper case.")(str.upper)
STR.function("coalesce(x T, ...) -> T", "The first argument that is not null.", nulls="pass")(coalesce)


@STR.function("concat(a any, b any, ...) -> string", nulls="pass")
def concat(*values: Any) -> str:
    """The values as one text. Nulls are skipped."""
    text = "".join([value if type(value) is str else to_text(value) for value in values if value is not None])
    check_text(len(text))
    return text


@STR.function("trim(s string) -> string")
def trim(text: str) -> str:
    """Without spaces and control characters at either end."""
    return text.strip(_BLANKS)


@STR.function("reverse(s string) -> string")
def reverse(text: str) -> str:
    """Back to front."""
    return text[::-1]


@STR.function("repeat(s string, times int) -> string")
def repeat(text: str, times: int) -> str:
    """`s`, that many times."""
    check_text(len(text) * times)
    return text * times


@STR.function("hex(s string) -> string")
def to_hex(text: str) -> str:
    """The code of each character in hexadecimal, at least two digits each."""
    return "".join([f"{ord(character):02x}" for character in text])


@STR.function("unhex(s string) -> string")
def from_hex(text: str) -> str:
    """The character for each pair of hexadecimal digits."""
    return bytes.fromhex(text).decode("latin-1")


@STR.function("charAt(s string, position int) -> string")
def char_at(text: str, position: int) -> str:
    """One character."""
    return substring(text, position, 1)


@STR.function("charFrequency(s string, character string) -> long")
def char_frequency(text: str, character: str) -> int:
    """How often a character occurs."""
    if len(character) != 1:
        raise RowError(f"expected one character to count, but got {len(character)}")
    return text.count(character)


@STR.function("contains(s string, part string) -> bool", nulls="null")
def contains(text: str, part: str) -> bool:
    """Whether `part` occurs in `s`. Null if either is null."""
    return part in text


@STR.function("locate(part string, s string [, from int]) -> int")
def locate(part: str, text: str, start: int = 0) -> int:
    """The first position of `part` in `s`, or -1."""
    return text.find(part, max(start, 0))


@STR.function("equalsIgnoreCase(a string, b string) -> bool", nulls="null")
def equals_ignore_case(a: str, b: str) -> bool:
    """Whether they differ only in case. Null if either is null."""
    return len(a) == len(b) and a.casefold() == b.casefold()


@STR.function("strcmp(a string, b string) -> int")
def compare(a: str, b: str) -> int:
    """Below 0 if `a` sorts first, 0 if they are equal, and otherwise above 0."""
    return next((ord(x) - ord(y) for x, y in zip(a, b, strict=False) if x != y), len(a) - len(b))


@STR.function("regexp(s string, re regex) -> bool", nulls="null")
def matches(text: str, pattern: str) -> bool:
    """Whether `re` matches all of `s`. Null if either is null."""
    return compile_regex(pattern).matches(text)


@STR.function("replaceAll(s string, re regex, with string) -> string")
def replace_all(text: str, pattern: str, replacement: str) -> str:
    r"""Replaces each match. In `with`, `$1` and `${name}` are groups, and `\$` is a dollar sign."""
    return compile_regex(pattern).replace(text, replacement)


@STR.function("replaceFirst(s string, re regex, with string) -> string")
def replace_first(text: str, pattern: str, replacement: str) -> str:
    """Replaces the first match."""
    return compile_regex(pattern).replace(text, replacement, 1)


@STR.function("substr(s string, from int [, length int]) -> string")
def substring(text: str, start: int, length: int | None = None) -> str:
    """A slice by position. The row fails if it reaches outside `s`."""
    end = len(text) if length is None else start + length
    if not 0 <= start <= end <= len(text):
        raise RowError(f"positions {start} to {end} are outside a text of {len(text)} characters")
    return text[start:end]


@STR.function("substr(s string, re regex [, group int]) -> string")
def first_match(text: str, pattern: str, group: int = 0) -> str | None:
    """With a regular expression: its first match or a group of that, or else the empty text."""
    compiled = compile_regex(pattern)
    if not 0 <= group <= compiled.groups:
        raise RowError(f"the expression has no group {group}")
    return match[group] if (match := compiled.search(text)) else ""


@STR.function("split(s string, re regex, position int) -> string")
def split(text: str, pattern: str, position: int) -> str:
    """One of the pieces between matches. The row fails if there is no such piece."""
    pieces = compile_regex(pattern).split(text)
    if not 0 <= position < len(pieces):
        raise RowError(f"there is no piece {position}: the text has {len(pieces)}, counted from 0")
    return pieces[position]


@lru_cache(maxsize=256)
def _template(text: str) -> tuple[list[str], list[str]]:
    """The text cut at its placeholders, which stand at the odd positions; and their names."""
    parts = _PLACEHOLDER.split(text)
    return parts, [name.strip() for name in parts[1::2]]


def _check_template(template: Expr, *values: Expr) -> None:
    text = literal(template)
    if isinstance(text, str) and (len(values) > 1 or values[0].type is not Type.OBJECT):
        for name in _template(text)[1]:
            if name not in map(str, range(1, len(values) + 1)):
                hint = f"the values are numbered from {{{{1}}}} to {{{{{len(values)}}}}}"
                raise ProgramError(f"no value fills {{{{{name}}}}}", hint, template.span)


@STR.function("fillTemplate(template string, x any, ...) -> string", nulls="pass", check=_check_template)
def fill_template(template: str | None, *values: Any) -> str:
    """Fills `{{1}}`, `{{2}}` and so on with the values, or `{{key}}` from one map. Nothing is escaped, and a null
    or absent value is written `null`."""
    if template is None:
        raise RowError("the template is null")
    parts, names = _template(template)
    if isinstance(values[0], dict) and len(values) == 1:
        chosen = [values[0].get(name) for name in names]
    else:
        chosen = [values[position] for position in _positions(template, len(values))]
    filled = parts.copy()
    filled[1::2] = [value if type(value) is str else to_text(value) for value in chosen]
    check_text(sum(map(len, filled)))
    return "".join(filled)


@lru_cache(maxsize=256)
def _positions(template: str, count: int) -> list[int]:
    positions = {str(position + 1): position for position in range(count)}
    names = _template(template)[1]
    if not positions.keys() >= set(names):
        raise RowError(f"without a map, each placeholder must be a number from 1 to {count}")
    return [positions[name] for name in names]


@STR.stream_function("tokenize(s string, re regex [, distinct bool]) -> token string")
def tokenize(text: str | None, pattern: str | None, distinct: bool = False) -> list[tuple[str]]:
    """An event for each piece between matches. Empty pieces at the end are dropped, and with `distinct` repeats."""
    if text is None or pattern is None:
        raise RowError("an argument is null")
    pieces = compile_regex(pattern).split(text)
    check_scatter(len(pieces))
    return list(zip(dict.fromkeys(pieces) if distinct else pieces))
