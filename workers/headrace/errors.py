"""Faults that are the user's to mend. The command line prints these without a traceback."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from difflib import get_close_matches

# A password that is written out in a program: as an option's value, in a URL, or as a URL's parameter.
_SECRET = re.compile(
    r"""(?:(?:password|passphrase|secret|token|user\.info|jaas\.config)`?\s*=\s*(?:'([^']*)|"([^"]*)|([^\s'",&;)]+)))"""
    r"""|://[^\s:/'"]*:([^\s'"]*)@""",
    re.IGNORECASE,
)


def _starred(match: re.Match[str]) -> str:
    """As long as the secret, so that a caret stays in its place."""
    start, end = (at - match.start() for at in match.span(match.lastindex or 0))
    return match[0] if match[0][start:].startswith("${") else match[0][:start] + "*" * (end - start) + match[0][end:]


def holds_secret(text: str) -> bool:
    return _SECRET.sub(_starred, text) != text


@dataclass(frozen=True, slots=True)
class Span:
    """A stretch of a program's text, in characters."""

    file: str
    text: str = field(repr=False)
    start: int
    end: int

    @property
    def line(self) -> int:
        return self.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.text.rfind("\n", 0, self.start)

    @property
    def written(self) -> str:
        """The stretch, with any password in it starred."""
        return _SECRET.sub(_starred, self.text[self.start : self.end])

    def excerpt(self) -> str:
        """The place, its line and a caret under the stretch."""
        line = self.text[self.start - self.column + 1 :].partition("\n")[0].replace("\t", " ")
        line = _SECRET.sub(_starred, line)
        width = max(1, min(self.end - self.start, len(line) - self.column + 1))
        gutter = " " * len(str(self.line))
        return (
            f"{gutter} --> {self.file}:{self.line}:{self.column}\n"
            f" {self.line} | {line}\n"
            f" {gutter} | {' ' * (self.column - 1)}{'^' * width}"
        )


class HeadraceError(Exception):
    """A fault in the user's program, data or services: the cause, and a hint at the cure."""

    def __init__(self, message: str, hint: str | None = None, span: Span | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint
        self.span = span

    @property
    def in_a_line(self) -> str:
        return f"{self.message} ({self.hint})" if self.hint else self.message

    def render(self) -> str:
        lines = [f"error: {self.message}"]
        if self.span:
            lines.append(self.span.excerpt())
        if self.hint:
            lines.append(f"hint: {self.hint}")
        return "\n".join(lines)


class ProgramError(HeadraceError):
    """The topology does not parse, type or plan."""


class RowError(HeadraceError):
    """One row or record can't be used. It is dead-lettered and its neighbours go on."""


class LateRow(RowError):
    """The row came after the window that holds its time had closed."""

    def __init__(self, late_by_ms: int) -> None:
        super().__init__(f"the event is {late_by_ms:,} ms late, and its window has closed")


class Interruption(HeadraceError):
    """Not the row's fault, so never dead-lettered: an outage, a lost slot, corrupt state.

    Generated code lets it through. The caller must then drop the task's uncommitted state.
    """


class Outage(Interruption):
    """A service is out of reach. A worker pauses and tries again."""


def did_you_mean(name: str, candidates: Iterable[str]) -> str | None:
    """A hint that names the closest candidate, if any is close."""
    by_lower = {candidate.lower(): candidate for candidate in candidates}
    close = get_close_matches(name.lower(), by_lower, n=1)
    return f"did you mean `{by_lower[close[0]]}`?" if close else None
