"""JSONPath. A path of plain names and indexes is walked directly, and the library reads the rest."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from typing import Any, Final

from headrace.functions.java_regex import compile_regex

# What a path reads when nothing is there, as opposed to a null.
MISSING: Final[Any] = object()

Location = Sequence[str | int]

_STEP = re.compile(r"""\.([^\s.\[\]()*'"?,]++)|\.?\[(?:'([^'\\]++)'|"([^"\\]++)"|(-?\d{1,9}))\]""")
# The library takes `@` for the current node even after a dot. Quoted text and patterns are passed over.
_PASSED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|=~\s*+/(?:[^/\\]|\\.)*+/"""
_AT_NAME = re.compile(rf"{_PASSED}|(\.\.?)(@[\w:@-]++)")
# SQL writes `$."a b"` for `$["a b"]`.
_QUOTED_NAME = re.compile(rf"""{_PASSED}|(\.\.?)("(?:[^"\\]|\\.)*+")""")


class Path:
    """Names one place."""

    def __init__(self, steps: Location) -> None:
        self.steps = steps

    def read(self, document: Any) -> Any:
        """The value, or MISSING."""
        try:
            for step in self.steps:
                if type(document) is str:
                    return MISSING
                document = document[step]
        except (LookupError, TypeError):
            return MISSING
        return document

    def locate(self, document: Any) -> list[Location]:
        """The steps to each place that exists."""
        return [] if self.read(document) is MISSING else [self.steps]


class _Length(Path):
    """`.length()`, which Siddhi's JSONPath library adds to the standard."""

    def __init__(self, of: Path) -> None:
        self._of = of

    def read(self, document: Any) -> Any:
        found = self._of.read(document)
        return len(found) if isinstance(found, list | dict) else MISSING

    def locate(self, document: Any) -> list[Location]:
        return []


class _Query(Path):
    """May name many places, by wildcard, slice or filter. It reads the list of their values."""

    def __init__(self, text: str) -> None:
        from jsonpath import JSONPathError

        try:
            self._query = _environment().compile(text)
        except (JSONPathError, re.error, RecursionError) as error:
            raise ValueError(f"the JSONPath is faulty: {str(error).partition(chr(10))[0]}") from None

    def read(self, document: Any) -> Any:
        values = [match.obj for match in self._matches(document)]
        if getattr(self._query, "singular_query", bool)():
            return values[0] if values else MISSING
        return values

    def locate(self, document: Any) -> list[Location]:
        return [match.parts for match in self._matches(document)]

    def _matches(self, document: Any) -> Any:
        # The library would take a string for JSON text.
        return self._query.finditer(document) if isinstance(document, list | dict) else ()


@cache
def _environment() -> Any:
    """The library would run regular expressions with no time limit, so each of its three ways to do so is replaced."""
    from jsonpath import JSONPathEnvironment
    from jsonpath.function_extensions import ExpressionType, FilterFunction

    class Match(FilterFunction):
        arg_types = [ExpressionType.VALUE, ExpressionType.VALUE]  # noqa: RUF012
        return_type = ExpressionType.LOGICAL

        def __init__(self, whole: bool) -> None:
            self.whole = whole

        def __call__(self, text: object, pattern: object) -> bool:
            if not (isinstance(text, str) and isinstance(pattern, str)):
                return False
            compiled = compile_regex(pattern)
            return compiled.matches(text) if self.whole else compiled.search(text) is not None

    class Environment(JSONPathEnvironment):
        def compare(self, left: object, operator: str, right: Any) -> bool:
            if operator != "=~":
                return super().compare(left, operator, right)
            if not (isinstance(left, str) and hasattr(right, "pattern")):
                return False
            flags = "".join(f"(?{name})" for name in "ims" if right.flags & re.RegexFlag[name.upper()])
            return compile_regex(flags + right.pattern).matches(left)

    environment = Environment()
    environment.function_extensions.update(match=Match(whole=True), search=Match(whole=False))
    return environment


def _bracketed(found: re.Match[str]) -> str:
    if not (name := found[2]):
        return found[0]
    return f"{'..' if found[1] == '..' else ''}[{repr(name) if name.startswith('@') else name}]"


def member_named(text: str) -> str | None:
    """The name, if the path is just one member of an object."""
    path = compile_path(text)
    return path.steps[0] if type(path) is Path and len(path.steps) == 1 and isinstance(path.steps[0], str) else None


@lru_cache(maxsize=512)
def compile_path(text: str) -> Path:
    """The leading `$.` is optional. Raises ValueError for a faulty path."""
    text = text.strip()
    if not text:
        raise ValueError("the JSONPath is empty; `$` is the whole document")
    if text != "$" and not text.startswith(("$.", "$[")):
        text = f"${text}" if text.startswith("[") else f"$.{text}"
    if text.endswith(".length().length()"):
        raise ValueError("a length has no length")
    if text.endswith(".length()"):
        return _Length(compile_path(text.removesuffix(".length()")))
    text = _QUOTED_NAME.sub(_bracketed, text)
    if _STEP.sub("", text) != "$":
        return _Query(_AT_NAME.sub(_bracketed, text))
    return Path([name or single or double or int(index) for name, single, double, index in _STEP.findall(text)])
