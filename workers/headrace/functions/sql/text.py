"""SQL's functions of text."""

import hashlib
import re
from functools import lru_cache, partial
from typing import Any
from unicodedata import combining, normalize

from headrace.errors import ProgramError, RowError
from headrace.functions.core import like
from headrace.functions.java_regex import Regex, compile_regex
from headrace.functions.limits import check_scatter, check_text
from headrace.functions.registry import Registry, call
from headrace.functions.sql.casts import cast
from headrace.functions.sql.collections import contains, joined_arrays
from headrace.plan.expressions import Expr, Type

TEXT = Registry(
    title="SQL: text",
    doc="A null argument gives null, unless stated. Positions start at 1, and count Unicode characters. `a || b` joins "
    "two arrays or two `bytes` into one, and other values as text. `s ~ re` is `regexp_matches`, `~*` ignores case, "
    "and `!~` negates.",
    nulls="null",
)

TEXT.function("length(s string) -> int", "The number of characters, bytes or items.", inline="len({0})")(len)
TEXT.function("length(b bytes) -> int", " ")(len)
TEXT.binder("length(items collection) -> int", " ")(lambda items: call("length", len, [items], Type.INT))
TEXT.function("octet_length(s string) -> int", "The number of bytes, in UTF-8.")(lambda text: len(text.encode()))
TEXT.function("octet_length(b bytes) -> int", " ")(len)
TEXT.function("lower(s string) -> string", "In lower case.", inline="{0}.lower()")(str.lower)
TEXT.function("upper(s string) -> string", "In upper case.", inline="{0}.upper()")(str.upper)
TEXT.function("reverse(s string) -> string", "Back to front.")(lambda text: text[::-1])
TEXT.function("starts_with(s string, start string) -> bool", "Whether `s` starts so.")(str.startswith)
TEXT.function("ends_with(s string, end string) -> bool", "Whether `s` ends so.")(str.endswith)
TEXT.function("contains(s string, part string) -> bool", "Whether `part` occurs in `s`.", inline="{1} in {0}")(
    str.__contains__
)
TEXT.binder("contains(items collection, x any) -> bool", "Or whether the array has the item.")(contains)
TEXT.function("ascii(s string) -> int", "The first character's code; 0 for no text.")(
    lambda text: ord(text[:1] or "\0")
)
TEXT.function("unicode(s string) -> int", "The same, but -1 for no text.")(lambda text: ord(text[0]) if text else -1)
TEXT.function("strip_accents(s string) -> string", "Without accents on its letters.")(
    lambda text: normalize("NFC", "".join(one for one in normalize("NFD", text) if not combining(one)))
)
for _name, _strip, _where in (
    ("trim", str.strip, "either end"),
    ("ltrim", str.lstrip, "its start"),
    ("rtrim", str.rstrip, "its end"),
):
    TEXT.function(f"{_name}(s string [, characters string]) -> string", f"Without spaces, or these, at {_where}.")(
        partial(lambda strip, text, characters=" ": strip(text, characters), _strip)
    )
for _name, _digest in (("md5", hashlib.md5), ("sha1", hashlib.sha1), ("sha256", hashlib.sha256)):
    TEXT.function(f"{_name}(s string) -> string", "The digest of its UTF-8, in hexadecimal.")(
        partial(lambda digest, text: digest(text.encode(), usedforsecurity=False).hexdigest(), _digest)
    )


def _joined(separator: str | None, *texts: str | None) -> str | None:
    if separator is None:
        return None
    present = [text for text in texts if text is not None]
    check_text(sum(map(len, present)) + len(separator) * len(present))
    return separator.join(present)


def _joined_bytes(first: bytes, second: bytes) -> bytes:
    check_text(len(first) + len(second))
    return first + second


def _as_texts(values: tuple[Expr, ...]) -> list[Expr]:
    return [cast(value, Type.STRING) for value in values]


@TEXT.binder("concat(x any, ...) -> string")
def concat(*values: Expr) -> Expr:
    """The values as one text. Nulls are skipped."""
    return call("concat", partial(_joined, ""), _as_texts(values), Type.STRING, "pass")


@TEXT.binder("concat_ws(separator string, x any, ...) -> string")
def concat_with(*values: Expr) -> Expr:
    """The values with the separator between them. Null values are skipped."""
    return call("concat_ws", _joined, _as_texts(values), Type.STRING, "pass")


@TEXT.binder("||(a any, b any) -> string")
def join_two(*values: Expr) -> Expr:
    """Written `a || b`."""
    first, second = values
    if all(value.type.kind == "array" for value in values):
        return joined_arrays(first, second, "null")
    if any(value.type.kind == "array" for value in values):
        hint = "add an item with `array_append(items, x)`, or write the array with `array_to_string(items, ', ')`"
        raise ProgramError("`||` joins an array only to another array", hint)
    if first.type is second.type is Type.BYTES:
        return call("||", _joined_bytes, values, Type.BYTES)
    return call("||", partial(_joined, ""), _as_texts(values), Type.STRING)


@TEXT.function("substring(s string, from long [, length long]) -> string")
def substring(text: str, start: int, length: int | None = None) -> str:
    """Also written `substring(s FROM 2 FOR 3)`. As in DuckDB, a negative start counts from the end."""
    if length is not None and length < 0:
        raise RowError("the length is negative")
    first = start - 1 if start >= 0 else len(text) + start
    return text[max(first, 0) : None if length is None else max(first + length, 0)]


@TEXT.function("left(s string, n long) -> string")
def left(text: str, count: int) -> str:
    """The first `n` characters; if it is negative, all but the last `-n`."""
    return text[:count]


@TEXT.function("right(s string, n long) -> string")
def right(text: str, count: int) -> str:
    """The last `n` characters; if it is negative, all but the first `-n`."""
    return text[-count:] if count else ""


def _padding(text: str, length: int, fill: str) -> str:
    check_text(length)
    missing = max(length - len(text), 0)
    return (fill * (missing // max(len(fill), 1) + 1))[:missing]


@TEXT.function("lpad(s string, length long [, fill string]) -> string")
def pad_left(text: str, length: int, fill: str = " ") -> str:
    """Filled on the left, or cut, to that length."""
    return _padding(text, length, fill) + text[: max(length, 0)]


@TEXT.function("rpad(s string, length long [, fill string]) -> string")
def pad_right(text: str, length: int, fill: str = " ") -> str:
    """Filled on the right, or cut, to that length."""
    return text[: max(length, 0)] + _padding(text, length, fill)


@TEXT.function("repeat(s string, times long) -> string")
def repeat(text: str, times: int) -> str:
    """`s`, that many times."""
    check_text(len(text) * times)
    return text * times


@TEXT.function("replace(s string, old string, new string) -> string")
def replace_all(text: str, old: str, new: str) -> str:
    """With every `old` replaced."""
    if not old:
        return text
    check_text(len(text) + text.count(old) * (len(new) - len(old)))
    return text.replace(old, new)


@TEXT.function("translate(s string, old string, new string) -> string")
def translate(text: str, old: str, new: str) -> str:
    """With each character of `old` replaced by that of `new`, or dropped if there is none."""
    return text.translate({ord(letter): new[at : at + 1] for at, letter in reversed(list(enumerate(old)))})


@TEXT.function("strpos(s string, part string) -> int")
def position(text: str, part: str) -> int:
    """Where `part` first occurs, or 0. Also written `position(part IN s)`."""
    return text.find(part) + 1


@TEXT.function("initcap(s string) -> string")
def capitalise(text: str) -> str:
    """Each word with a capital."""
    return re.sub(r"[^\W_]+", lambda word: word[0].capitalize(), text)


@TEXT.function("chr(code long) -> string")
def character(code: int) -> str:
    """The character with this code."""
    return chr(code).encode().decode()


@TEXT.function("string_split(s string, separator string) -> array<string>")
def split(text: str, separator: str) -> list[str]:
    """The pieces between the separators."""
    check_scatter(text.count(separator))
    return text.split(separator) if separator else list(text) or [""]


@TEXT.function(
    "split_part(s string, separator string, n long) -> string",
    inline="{t}[{2} - 1] if {1} and {2} > 0 and len({t} := {0}.split({1}, {2})) >= {2} else {call}",
)
def split_part(text: str, separator: str, place: int) -> str:
    """Piece `n`, counted from the end if it is negative. Empty if there is none."""
    if separator and place > 0:
        pieces = text.split(separator, place)
        return pieces[place - 1] if place <= len(pieces) else ""
    pieces = split(text, separator)
    return pieces[place - (place > 0)] if 0 < abs(place) <= len(pieces) else ""


@TEXT.function("like_escape(s string, pattern string, escape string) -> bool")
def like_escaped(text: str, pattern: str, escape: str) -> bool:
    """`s LIKE pattern ESCAPE '!'`."""
    return like(text, _with_backslashes(pattern, escape))


@TEXT.function("ilike(s string, pattern string) -> bool", "`s ILIKE pattern`: `LIKE` without regard to case.")
@TEXT.function("ilike_escape(s string, pattern string, escape string) -> bool", "`s ILIKE pattern ESCAPE '!'`.")
def like_in_any_case(text: str, pattern: str, escape: str = "\\") -> bool:
    return like(text.lower(), _with_backslashes(pattern, escape).lower())


@lru_cache(maxsize=256)
def _with_backslashes(pattern: str, escape: str) -> str:
    if len(escape) > 1:
        raise RowError("an escape is one character")
    escaped = f"{re.escape(escape)}(.)|" if escape else "(?!)(.)|"
    return re.sub(rf"(?s){escaped}\\", lambda match: "\\" + (match[1] or "\\"), pattern)


def _regex(pattern: str, options: str) -> Regex:
    if set(options) - set("gics"):
        raise RowError("the options are g (all matches), i (any case), c (this case) and s (`.` matches a new line)")
    flags = "".join(flag for flag in "is" if flag in options)
    return compile_regex(f"(?{flags}){pattern}" if flags else pattern)


@TEXT.function("regexp_matches(s string, re regex [, options string]) -> bool")
def has_match(text: str, pattern: str, options: str = "") -> bool:
    """Whether `re` matches anywhere. The option `i` ignores case."""
    return _regex(pattern, options).search(text) is not None


@TEXT.function("regexp_full_match(s string, re regex [, options string]) -> bool")
def matches_all(text: str, pattern: str, options: str = "") -> bool:
    """Whether `re` matches all of `s`."""
    return _regex(pattern, options).matches(text)


@TEXT.function("similar_to(s string, pattern string) -> bool")
def is_similar(text: str, pattern: str) -> bool:
    """`s SIMILAR TO pattern`: a regular expression for all of `s`, in which `%` and `_` are as in `LIKE`. As in
    DuckDB, `.` is any character."""
    wildcards = {"%": ".*", "_": "."}
    return matches_all(
        text, re.sub(r"\\.|\[[^\]]*+\]?|[%_]", lambda part: wildcards.get(part[0], part[0]), pattern), "s"
    )


@TEXT.function("regexp_extract(s string, re regex [, group long]) -> string")
def extract(text: str, pattern: str, group: int = 0) -> Any:
    """The first match, or a group of it. Empty if there is none."""
    return ((match := _with_group(pattern, group).search(text)) and match[group]) or ""


def _with_group(pattern: str, group: int) -> Regex:
    if not 0 <= group <= (compiled := compile_regex(pattern)).groups:
        raise RowError(f"the expression has no group {group}")
    return compiled


@TEXT.function("regexp_extract_all(s string, re regex [, group long]) -> array<string>")
def extract_all(text: str, pattern: str, group: int = 0) -> list[Any]:
    """Every match, or a group of each."""
    return [match[group] for match in _with_group(pattern, group).every_match(text)]


@TEXT.function("regexp_split_to_array(s string, re regex) -> array<string>")
def split_at_matches(text: str, pattern: str) -> list[str]:
    """The pieces between the matches. An empty match at either end cuts nothing."""
    spans = [match.span() for match in compile_regex(pattern).every_match(text)]
    cuts = [at for start, end in spans if end and start < len(text) for at in (start, end)]
    return [text[start:end] for start, end in zip([0, *cuts[1::2]], [*cuts[::2], len(text)], strict=True)]


@TEXT.function("regexp_replace(s string, re regex, new string [, options string]) -> string")
def replace_matches(text: str, pattern: str, new: str, options: str = "") -> str:
    r"""With the first match replaced, or with the option `g` all. In `new`, `\1` is a group."""
    in_java = re.sub(r"(?s)\\(\d)|\\\\|[\\$]", lambda match: f"${match[1]}" if match[1] else "\\" + match[0][0], new)
    return _regex(pattern, options).replace(text, in_java, 0 if "g" in options else 1)


TEXT.aliases = {
    "length": ("char_length", "character_length", "len"),
    "lower": ("lcase",),
    "upper": ("ucase",),
    "octet_length": ("strlen",),
    "starts_with": ("prefix",),
    "ends_with": ("suffix",),
    "regexp_split_to_array": ("string_split_regex",),
    "trim": ("btrim",),
    "substring": ("substr",),
    "strpos": ("instr",),
    "string_split": ("string_to_array", "str_split", "split"),
    "regexp_matches": ("regexp_like",),
}
