"""Compares results with an expected file, stream by stream."""

import json
import math
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any, Final

import msgspec

from headrace.formats.events import Event
from headrace.functions.typed import to_plain
from headrace.plan.model import Stream
from headrace.rows import Row

_CONTEXT_ROWS: Final = 2
_MAX_LINES: Final = 40
_encode: Final = msgspec.json.Encoder(decimal_format="number").encode


@dataclass(frozen=True)
class _Line:
    time_ms: int | None
    data: dict[str, Any]

    def text(self) -> str:
        data = msgspec.json.format(_encode(self.data), indent=0).decode()
        data = "".join(json.dumps(char)[1:-1] if _is_invisible(char) else char for char in data)
        return data if self.time_ms is None else f"{self.time_ms}  {data}"

    def key(self) -> bytes:
        return msgspec.json.encode([self.time_ms, _rounded(self.data)], order="sorted")


def _is_invisible(char: str) -> bool:
    """Such as a no-break space or a separate accent, with which two different rows would look the same."""
    return not char.isprintable() or unicodedata.combining(char) > 0


def _rounded(value: Any) -> Any:
    """Twelve digits, so that 0.1 + 0.2 is the 0.3 that a person writes down."""
    if isinstance(value, dict):
        return {str(name): _rounded(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_rounded(item) for item in value]
    return float(f"{value:.12g}") + 0.0 if isinstance(value, float) and math.isfinite(value) else value


def _line(stream: Stream, row: Row, time_ms: int | None) -> _Line:
    return _Line(time_ms, {field.name: to_plain(row[i], field.type) for i, field in enumerate(stream.fields)})


def differences(stream: Stream, expected: Iterable[Event], got: Sequence[Row]) -> list[str]:
    """A diff, empty if they agree. A time counts where the expected row in that place has one."""
    wanted = [_line(stream, row, event.time_ms) for event in expected for row in event.rows or ()]
    timed = [line.time_ms is not None for line in wanted] or [True]
    found = [_line(stream, row, row[-1] if timed[min(i, len(timed) - 1)] else None) for i, row in enumerate(got)]
    return _diff(stream, wanted, found)


def view_differences(view: Stream, expected: Iterable[Event], got: Sequence[Row]) -> list[str]:
    """The same for a view's last rows, in any order. The file may list them, or changes that lead to them."""
    standing: dict[bytes, list[_Line]] = {}
    for event in expected:
        for line in (_line(view, row, None) for row in event.rows or ()):
            copies = standing.setdefault(line.key(), [])
            if len(copies) + event.weight < 0:
                return [f"{event.file}, line {event.line} takes back a row that no line before it adds"]
            copies[:] = [line] * (len(copies) + event.weight)
    wanted = [line for key in sorted(standing) for line in standing[key]]
    return _diff(view, wanted, sorted((_line(view, row, None) for row in got), key=_Line.key))


def _diff(stream: Stream, wanted: Sequence[_Line], found: Sequence[_Line]) -> list[str]:
    wanted_keys, found_keys = ([line.key() for line in side] for side in (wanted, found))
    if wanted_keys == found_keys:
        return []
    diff = []
    for hunk in SequenceMatcher(None, wanted_keys, found_keys).get_grouped_opcodes(_CONTEXT_ROWS):
        diff.append(f"from row {hunk[0][1] + 1}:")
        for change, start, end, found_start, found_end in hunk:
            diff += [f"{' ' if change == 'equal' else '-'} {line.text()}" for line in wanted[start:end]]
            if change != "equal":
                diff += [f"+ {line.text()}" for line in found[found_start:found_end]]
    if len(diff) > _MAX_LINES:
        diff[_MAX_LINES:] = [f"... and {len(diff) - _MAX_LINES} more lines"]
    return [f"{stream.name}: {len(wanted)} rows expected (-), {len(found)} came (+)", *diff]
