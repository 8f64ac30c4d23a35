"""Java's regular expressions, run by the `regex` library under a time limit."""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any

from headrace.errors import RowError
from headrace.functions.limits import MAX_REGEX_SECONDS, MAX_REGEX_SIZE, MAX_SCATTER_ROWS, check_scatter, check_text

_TOKEN = re.compile(
    r"\\Q(?P<quoted>.*?)(?:\\E|\Z)|\\[pP]\{[^{}]*\}|\\x\{(?P<hex>[0-9a-fA-F]{1,6})\}|\\0(?P<octal>[0-3]?[0-7]{1,2})"
    r"|\\c.|\\k<\w+>|\\.|\(\?[a-zA-Z-]+[:)]|\{(?P<least>\d{1,9})(?:,\d{0,9})?\}|\[\^?\]?|.",
    re.DOTALL,
)
_LINE_ENDS = r"\n\r\x85\u2028\u2029"
_END_OF_INPUT = rf"(?=(?:\r\n|[{_LINE_ENDS}])?\Z)"
_END_OF_LINE = rf"(?=[{_LINE_ENDS}]|\Z)(?!(?<=\r)\n)"
_SPACES = {"h": r" \t\xa0\u1680\u180e\u2000-\u200a\u202f\u205f\u3000", "v": rf"{_LINE_ENDS}\x0b\f"}
# Java keeps these to ASCII unless the flag `U` is set.
_ASCII = {"d": "0-9", "w": "a-zA-Z0-9_", "s": r" \t\n\x0b\f\r"}
_POSIX = {
    "Lower": "a-z",
    "Upper": "A-Z",
    "Alpha": "a-zA-Z",
    "Digit": "0-9",
    "Alnum": "a-zA-Z0-9",
    "Punct": r"!-/:-@\[-`{-\~",
    "Graph": r"!-\~",
    "Print": r" -\~",
    "Blank": r" \t",
    "Cntrl": r"\x00-\x1f\x7f",
    "XDigit": "0-9a-fA-F",
    "Space": _ASCII["s"],
    "javaLowerCase": r"\p{Lowercase}",
    "javaUpperCase": r"\p{Uppercase}",
    "javaWhitespace": r"\s",
}
_ESCAPES = {r"\z": r"\Z", r"\Z": _END_OF_INPUT, r"\e": r"\x1b"}
# Java folds case one character at a time, so `ss` is never `ß`.
_SIMPLE_FOLDING = "(?-f)"
# A repeated group, a flag, a look-around, a back reference, or an escape that may match more than one character.
_MAY_BACKTRACK_DEEPLY = re.compile(r"\)[*+?{]|\((?:\*|\?(?!:))|\\[0-9gXR]|\{(?![0-9,]+\})")
_QUICK_STEPS = 10**8
_PLAIN = re.compile(r"(?:[^\\.\[\]{}()*+?^$|]|\\[^a-zA-Z0-9])++")
_REPLACEMENT = re.compile(r"\\(.)|\$\{(\w+)\}|\$(\d)(\d?)|([^\\$]+)|.", re.DOTALL)


def _escape(token: re.Match[str], flags: str) -> str:
    text = token[0]
    if token["quoted"] is not None:
        return re.escape(token["quoted"])
    if token["hex"] or token["octal"]:
        return re.escape(chr(int(token["hex"], 16) if token["hex"] else int(token["octal"], 8)))
    if text.startswith(r"\c") and len(text) == 3:
        return re.escape(chr(ord(text[2]) ^ 64))
    if text.startswith(r"\k"):
        return rf"\g{text[2:]}"
    letter = text[1:2].lower()
    members = _SPACES.get(letter)
    if "U" not in flags:
        members = members or (_POSIX.get(text[3:-1]) if letter == "p" else _ASCII.get(letter))
    if members:
        return f"[{'^' if text[1].isupper() else ''}{members}]"
    return _ESCAPES.get(text, text)


def _translate(source: str) -> Iterator[str]:
    """The same expression in the library's version 1 syntax, which has Java's nested sets and `&&`."""
    yield _SIMPLE_FOLDING
    flags, open_sets, previous = "", 0, ""
    # For each open group: its size so far with counted repeats written out, and that of its last item.
    sizes = [[0, 0]]
    for token in _TOKEN.finditer(source):
        text = written = token[0]
        item = 1
        if text[0] == "\\":
            text = _escape(token, flags)
        elif text[0] == "[":
            open_sets += 1
            text = text.replace("]", r"\]")
        elif open_sets:
            open_sets -= text == "]"
            # Doubled, these are set operators to the library and plain characters to Java.
            text = re.escape(text) if text in "|~" or text == previous == "-" else text
        elif text[0] == "(":
            if text != "(":
                flags += text[2:-1].partition("-")[0]
                text = re.sub("[duU]", "", text).replace("-)", ")").replace("-:", ":").replace("(?)", "")
            if not written.endswith(")"):
                sizes.append([0, 0])
        elif text == ")" and len(sizes) > 1:
            item = sizes.pop()[0]
        elif token["least"]:
            item = sizes[-1][1] * max(1, int(token["least"]))
        elif text == "{":
            raise ValueError(r"`{` must open a count such as {2,5}; write \{ for the character")
        elif text == "." and "s" not in flags:
            text = f"[^{_LINE_ENDS}]"
        elif text == "$":
            text = _END_OF_LINE if "m" in flags else _END_OF_INPUT
        sizes[-1] = [sizes[-1][0] + item, item]
        if sizes[-1][0] > MAX_REGEX_SIZE:
            raise ValueError(f"with its counts written out it is longer than {MAX_REGEX_SIZE:,} characters")
        previous = written
        yield text


class Regex:
    def __init__(self, source: str) -> None:
        import regex

        try:
            translated = "".join(_translate(source))
            self._pattern = regex.compile(translated, regex.VERSION1, cache_pattern=False)
        except (regex.error, ValueError, RecursionError) as error:
            raise ValueError(f"the regular expression is faulty: {getattr(error, 'msg', error)}") from None
        self._plain = re.sub(r"(?s)\\(.)", r"\1", source) if _PLAIN.fullmatch(source) else None
        self.groups: int = self._pattern.groups
        # Keeping the time costs more than a simple match does.
        self._untimed_chars = _surely_quick_chars(translated.removeprefix(_SIMPLE_FOLDING))

    def matches(self, text: str) -> bool:
        return self._find(self._pattern.fullmatch, text) is not None

    def starts(self, text: str) -> bool:
        return self._find(self._pattern.match, text) is not None

    def search(self, text: str, start: int = 0) -> Any:
        """The first match, or None."""
        return self._find(self._pattern.search, text, start)

    def split(self, text: str) -> list[str]:
        """As Java splits: groups add no pieces, and empty pieces at the end are dropped."""
        if self._plain:
            pieces = text.split(self._plain)
        else:
            pieces = _timed(self._pattern.split, text)[:: self.groups + 1]
            if len(pieces) > 1 and not pieces[0] and self.search(text).end() == 0:
                del pieces[0]
        while text and pieces and not pieces[-1]:
            pieces.pop()
        return pieces

    def every_match(self, text: str) -> list[Any]:
        def find(timeout: float) -> list[Any]:
            return list(islice(self._pattern.finditer(text, timeout=timeout), MAX_SCATTER_ROWS + 1))

        matches: list[Any] = _timed(find)
        check_scatter(len(matches))
        return matches

    def replace(self, text: str, replacement: str, count: int = 0) -> str:
        """`$1` and `${name}` stand for groups, and a backslash takes the next character literally. Count 0 is all."""
        parts = list(self._replacement_parts(replacement))
        chars = len(text)

        def fill(match: Any) -> str:
            nonlocal chars
            pieces = [part if isinstance(part, str) else match[part] or "" for part in parts]
            chars += sum(map(len, pieces)) - len(match[0])
            check_text(chars)
            return "".join(pieces)

        replaced: str = _timed(self._pattern.sub, fill, text, count)
        return replaced

    def _find(self, find: Callable[..., Any], text: str, start: int = 0) -> Any:
        return find(text, start) if len(text) < self._untimed_chars else _timed(find, text, start)

    def _replacement_parts(self, replacement: str) -> Iterator[str | int]:
        for escaped, name, digit, second_digit, plain in _REPLACEMENT.findall(replacement):
            if escaped or plain:
                yield escaped or plain
            elif name in self._pattern.groupindex:
                yield self._pattern.groupindex[name]
            elif digit and int(digit + second_digit) <= self.groups:
                yield int(digit + second_digit)
            elif digit and int(digit) <= self.groups:
                yield from (int(digit), second_digit)
            else:
                raise RowError("the replacement names no group of the expression", r"write \$ for a dollar sign")


def _surely_quick_chars(expression: str) -> int:
    """No shorter text can take long: the start, each repeat and each alternative have at most that many ways to go."""
    if _MAY_BACKTRACK_DEEPLY.search(expression):
        return 0
    choices = 1 + sum(map(expression.count, "*+?{|"))
    return int((_QUICK_STEPS / (1 + len(expression))) ** (1 / choices))


def _timed(run: Callable[..., Any], *arguments: Any) -> Any:
    try:
        return run(*arguments, timeout=MAX_REGEX_SECONDS)
    except (TimeoutError, MemoryError):
        raise RowError(
            f"the regular expression took more than {MAX_REGEX_SECONDS:g} s", "avoid nested repeats such as (a|aa)+"
        ) from None


# Raises ValueError for a faulty expression.
compile_regex = lru_cache(maxsize=256)(Regex)
