"""Finds a CSV file's header, its delimiter and the column of each field."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from headrace.errors import HeadraceError
from headrace.formats.events import Shape

_DELIMITERS = ",;\t|"
_TIME_COLUMNS = ("time", "timestamp", "eventtime", "datetime", "date")


@dataclass(frozen=True)
class Header:
    line: int
    delimiter: str
    cells: list[str]
    # For each field; None where an optional one is absent.
    columns: list[int | None]
    time: int | None
    # The column with the day, where `time` has only the time of day.
    date: int | None


def _plain(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


@lru_cache(maxsize=256)
def time_members(names: tuple[str, ...], fields: tuple[str, ...]) -> tuple[str, ...]:
    """The members of a JSON object that hold its time, chosen as a header's columns are. A day comes first."""
    times = {wanted: name for wanted in _TIME_COLUMNS for name in names if _plain(name) == wanted}
    spare = {wanted: name for wanted, name in times.items() if wanted not in map(_plain, fields)}
    if "time" in spare and "date" in spare:
        return spare["date"], spare["time"]
    time = next(iter(spare.values()), times.get("time", times.get("timestamp")))
    return (time,) if time else ()


def _matches(name: str, cells: Sequence[str]) -> list[int]:
    """`Room No` and `room_no` stand for `roomNo`, unless a column has exactly that name."""
    exact = [i for i, cell in enumerate(cells) if cell.strip() == name]
    return exact or [i for i, cell in enumerate(cells) if _plain(cell) == _plain(name)]


def find_header(head: Sequence[str], file: str, shape: Shape, time_column: str | None) -> Header:
    """The header is the first of the lines that name the most fields. Whatever is above it is a title."""
    names = [field.name for field in shape.fields]
    found, line, delimiter, cells = 0, 0, ",", list[str]()
    for number, text in enumerate(head, 1):
        for candidate in _DELIMITERS:
            row = next(csv.reader([text.rstrip("\r\n")], delimiter=candidate, skipinitialspace=True), [])
            if (count := sum(bool(_matches(name, row)) for name in names)) > found:
                found, line, delimiter, cells = count, number, candidate, row
        if found == len(names):
            break
    if not found and head and head[0].lstrip().startswith("{"):
        raise HeadraceError(f"{file} looks like JSON, but is read as CSV", "put it in a file whose name ends in .jsonl")
    if not found:
        raise HeadraceError(f"{file} has no header for `{shape.name}`", f"add a line that names {', '.join(names)}")
    hint = f"its header, on line {line}, has {', '.join(cell.strip() for cell in cells)}"

    def column(name: str, required: bool) -> int | None:
        matches = _matches(name, cells)
        if len(matches) > 1 or (required and not matches):
            count = f"{len(matches)} columns" if matches else "no column"
            raise HeadraceError(f"{file} has {count} for `{name}`", hint)
        return matches[0] if matches else None

    columns = [column(name, shape.required) for name in names]
    for name, at in zip(names, columns, strict=True):
        if at is not None and (first := names[columns.index(at)]) != name:
            raise HeadraceError(f"{file} has one column for both `{first}` and `{name}`", hint)
    if shape.time is not None:
        return Header(line, delimiter, cells, columns, column(names[shape.time], True), None)
    if time_column:
        return Header(line, delimiter, cells, columns, column(time_column, True), None)
    # A field called `date` or `time` may mean anything, so a column that is no field is preferred.
    times = {name: at for name in _TIME_COLUMNS if (at := column(name, False)) is not None}
    spare = {name: at for name, at in times.items() if at not in columns}
    time = next(iter(spare.values()), times.get("time", times.get("timestamp")))
    return Header(line, delimiter, cells, columns, time, spare.get("date") if time == spare.get("time") else None)
