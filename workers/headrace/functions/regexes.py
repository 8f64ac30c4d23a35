"""`regex:`"""

from headrace.errors import RowError
from headrace.functions.java_regex import compile_regex
from headrace.functions.registry import Registry

REGEX = Registry("regex", "The expression comes first, unlike in `str:`. A null argument gives null.", "null")


@REGEX.function("matches(re regex, s string) -> bool")
def matches(pattern: str, text: str) -> bool:
    """Whether `re` matches all of `s`."""
    return compile_regex(pattern).matches(text)


@REGEX.function("lookingAt(re regex, s string) -> bool")
def looking_at(pattern: str, text: str) -> bool:
    """Whether `re` matches the start of `s`."""
    return compile_regex(pattern).starts(text)


@REGEX.function("find(re regex, s string [, from int]) -> bool")
def find(pattern: str, text: str, start: int = 0) -> bool:
    """Whether `re` matches anywhere in `s`, at or after the position `from`."""
    if not 0 <= start <= len(text):
        raise RowError(f"position {start} is outside a text of {len(text)} characters")
    return compile_regex(pattern).search(text, start) is not None


@REGEX.function("group(re regex, s string, n int) -> string")
def group(pattern: str, text: str, number: int) -> str | None:
    """Group `n` of the first match; null if there is none."""
    compiled = compile_regex(pattern)
    match = compiled.search(text)
    return match[number] if match and 0 <= number <= compiled.groups else None
