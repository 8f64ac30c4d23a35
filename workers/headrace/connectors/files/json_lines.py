"""Event files: one JSON object a line."""

from collections.abc import Iterable, Iterator
from typing import Any

from headrace.connectors.files.csv_header import is_time_name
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
    may_lack_time = shape is not None and shape.time is None
    for number, line in enumerate(lines, 1):
        if not (text := line.strip()):
            continue
        if is_first and (text == "{" or (text[0] == "[" and not shape)):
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
                _warn_of_unread_time(parsed, f"{file}, line {number}", reading)
            yield event


def _bare(data: Any, shape: Shape, reading: Reading) -> Event:
    time = data.get(reading.time_column or "time") if isinstance(data, dict) else None
    return shape.event(data, time, None, reading.time_ms)


def _warn_of_unread_time(data: dict[str, Any], place: str, reading: Reading) -> None:
    """Rows with no time suit a table, so only those that seem meant to have one get a warning."""
    wanted = reading.time_column or "time"
    other = next((name for name in data if name != wanted and is_time_name(name)), None)
    if other or reading.time_column:
        cure = f"; pass --time-column {shown(other)} if that is its time" if other else ""
        reading.warn(f"{place} has no `{wanted}`, so it does not move the clock{cure}")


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
    return shapes[line["stream"]].event(line["data"], line.get("time"), line.get("key"), reading.time_ms)
