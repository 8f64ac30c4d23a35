"""Event files: one JSON object a line."""

from collections.abc import Iterable, Iterator
from typing import Any

from headrace.connectors.files.csv_header import time_members
from headrace.connectors.files.reading import Reading
from headrace.errors import HeadraceError, RowError
from headrace.formats.events import Event, Shape, Shapes
from headrace.formats.fields import shown
from headrace.formats.json_text import parse
from headrace.formats.records import BadRecord

_MEMBERS = frozenset({"stream", "time", "data", "key"})
_EXAMPLE = 'a line looks like {"stream": "Orders", "time": 1772357400000, "data": {"id": 7}}'


def read_events(
    lines: Iterable[str], file: str, shapes: Shapes, shape: Shape | None, reading: Reading
) -> Iterator[Event]:
    """With a `shape`, each line is that stream's data alone, as on its topic."""
    is_first = True
    may_lack_time = shape is not None and shape.time is None and reading.time_column is not None
    for number, line in enumerate(lines, 1):
        if not (text := line.strip()):
            continue
        if is_first and (text in ("{", "[", "[{") or (text[0] == "[" and not shape)):
            hint = "write one object a line, as `jq -c '.[]'` does for an array and `jq -c .` for objects"
            raise HeadraceError(f"{file} is not JSON Lines: line {number} starts an array or a longer object", hint)
        is_first = False
        try:
            parsed = parse(text)
            event = _bare(parsed, shape, reading) if shape else _enveloped(parsed, shapes, reading)
        except RowError as error:
            reading.fail(file, number, error)
        else:
            event.file, event.line = file, number
            if may_lack_time and event.time_ms is None and isinstance(parsed, dict):
                may_lack_time = False
                reading.warn(f"{file}, line {number} has no `{reading.time_column}`, so it does not move the clock")
            yield event


def _bare(data: Any, shape: Shape, reading: Reading) -> Event:
    has_time = isinstance(data, dict) and shape.time is None
    return shape.event(data, _time_of(data, shape, reading.time_column) if has_time else None, None, reading.time_ms)


def _time_of(data: dict[str, Any], shape: Shape, time_column: str | None) -> Any:
    if time_column:
        return data.get(time_column)
    time = data.get("time")
    if time is not None and not _is_time_of_day(time):
        return time
    values = [data[name] for name in time_members(tuple(data), tuple(field.name for field in shape.fields))]
    if len(values) == 2 and _is_time_of_day(values[1]):
        return f"{values[0]} {values[1]}"
    return values[-1] if values else None


def _is_time_of_day(value: Any) -> bool:
    return isinstance(value, str) and ":" in value[:4]


def _enveloped(line: Any, shapes: Shapes, reading: Reading) -> Event:
    if not isinstance(line, dict):
        raise BadRecord("wrong-type", f"a line must be a JSON object, not {shown(line)}", _EXAMPLE)
    if not _MEMBERS.issuperset(line):
        line = {name.strip().lower(): value for name, value in line.items()}
        # A misspelt `time` must not pass for "now".
        if "time" not in line and not _MEMBERS.issuperset(line):
            raise BadRecord("missing-field", "the line has no `time`", _EXAMPLE)
    if line.keys() == {"time"}:
        return Event(None, reading.time_ms(line["time"]))
    if not isinstance(line.get("stream"), str) or "data" not in line:
        raise BadRecord("missing-field", "the line needs `stream` and `data`", _EXAMPLE)
    event = shapes[line["stream"]].event(line["data"], line.get("time"), line.get("key"), reading.time_ms)
    if type(weight := line.get("weight")) is int:
        if reading.has_weights:
            event.weight = weight
        elif weight < 0:
            hint = "`headrace run --final` prints a view's rows, and not its changes"
            raise BadRecord("wrong-type", "the line takes a view's row back, which an input can't", hint)
    return event
