"""Wording shared by the checker's errors."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from headrace.errors import ProgramError, Span, did_you_mean
from headrace.plan.expressions import Type

_MOST_LISTED = 12


def listed(names: Iterable[str]) -> str:
    """`a`, `b` and `c`."""
    quoted = [f"`{name}`" for name in dict.fromkeys(names)]
    if len(quoted) > _MOST_LISTED:
        quoted[_MOST_LISTED - 1 :] = [f"{len(quoted) - _MOST_LISTED + 1} more"]
    return f"{', '.join(quoted[:-1])} and {quoted[-1]}" if len(quoted) > 1 else "".join(quoted)


def choices(name: str, candidates: Iterable[str], noun: str) -> str:
    """The closest candidate, if one is close, and then all of them."""
    names = list(dict.fromkeys(candidates))
    if not names:
        return f"there are no {noun} here"
    close = did_you_mean(name, names)
    return f"{close} The {noun} are {listed(names)}." if close else f"the {noun} are {listed(names)}"


def a(type: Type) -> str:
    """`an int`, `a long`."""
    return f"{'an' if type.value[0] in 'aio' else 'a'} {type.value}"


@contextmanager
def located(span: Span, hint: str | None = None) -> Iterator[None]:
    """Give an error from the catalog the place, and the hint, that it lacks."""
    try:
        yield
    except ProgramError as error:
        error.span = error.span or span
        error.hint = error.hint or hint
        raise
