"""Keeps the control characters in users' data and programs from steering the terminal."""

import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import Any, Final, TextIO

# All control characters but tab and newline, and those that reverse the direction of text.
_STEERING: Final = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class _Escaping:
    """Writes them as JSON does, so that a result keeps its value."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        self.stream.write(_STEERING.sub(lambda found: f"\\u{ord(found[0]):04x}", text))
        return len(text)

    def writelines(self, lines: Iterable[str]) -> None:
        for line in lines:
            self.write(line)

    def isatty(self) -> bool:
        """Libraries must not try colours."""
        return False

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def unescaped(stream: TextIO) -> TextIO:
    """For what Headrace draws itself."""
    return stream.stream if isinstance(stream, _Escaping) else stream


@contextmanager
def escaped_output() -> Iterator[None]:
    output: Any = _Escaping(sys.stdout)
    errors: Any = _Escaping(sys.stderr)
    with redirect_stdout(output), redirect_stderr(errors):
        yield
