"""Where in a change a column's value is, and what the schema says of that place."""

import re
from collections.abc import Callable, Iterable
from typing import Any, Final

from headrace.formats.debezium.envelopes import Change, Encodings
from headrace.formats.debezium.values import PLAIN, Encoding
from headrace.formats.json.mapper import path_reader
from headrace.formats.options import Options
from headrace.formats.protocol import ABSENT
from headrace.formats.records import BadRecord
from headrace.functions.json_path import MISSING, Location, Path, compile_path
from headrace.plan.expressions import Field

_SIDES: Final = ("before", "after")
_FIRST_NAME: Final = re.compile(r"""\$?\.?(?:after\.|\[['"]after['"]\]\.?)?(?:(\w+)|\[['"]([^'"]+)['"]\])""")


class Origin:
    """A column is found in the changed row. Only a path, or a name such as `_op`, also leads into the envelope."""

    def __init__(self, field: Field, path: str | None, options: Options) -> None:
        self._name, self._has_path = field.name, bool(path)
        self._read = path_reader(path, options) if path else _reader([field.name])
        self._path = compile_path("$" if path == "." else path) if path else Path([field.name])
        # A wildcard, a filter or a function, whose places differ from one change to the next.
        self.is_query = type(self._path) is not Path
        self._steps = [] if self.is_query else list(self._path.steps)
        self.envelope_steps: list[str | int] | None = None
        if path:
            self.envelope_steps = self._steps
        elif field.name.startswith("_") or (field.name in _SIDES and field.type.members and not options.primary_key):
            self.envelope_steps = [field.name.lstrip("_")]
        self._read_envelope = self._read if path else _reader(self.envelope_steps or [])
        self._is_in_a_side = bool(path) and len(self._steps) > 1 and self._steps[0] in _SIDES
        # The database's name for it.
        self.name = path if path and self.is_query else ".".join(map(str, self._steps[self._is_in_a_side :]))
        self._members = [name for name, _ in field.type.members]
        self.is_whole_row = not self.is_query and self.envelope_steps in ([], ["after"])
        self._outer = _outer_column(path, self._steps, self.is_query) if path else []
        self.is_compound = self.is_whole_row or bool(self._outer)

    def columns_behind(self, row: dict[str, Any]) -> Iterable[str]:
        """The row's columns that the value is a part of, or is made of, if `is_compound`."""
        return (self._members or row) if self.is_whole_row else self._outer

    def find(self, change: Change) -> Any:
        """The value as it was sent, or ABSENT."""
        if (value := self._read(change.row)) is not ABSENT:
            return value
        if self._may_be_in_envelope(change.encodings) and (value := self._read_envelope(change.envelope)) is not ABSENT:
            return value
        # A delete may hold just the key, and a truncate has no row.
        return None if change.op in "dt" or (self._has_path and self._is_cut_short(change)) else ABSENT

    def in_row(self, row: Any) -> Any:
        """The value in a row that stands alone, such as a key, or None."""
        if (value := self._read(row)) is ABSENT and self._is_in_a_side:
            value = _reader(self._steps[1:])(row)
        return None if value is ABSENT else value

    def encoding(self, encodings: Encodings) -> Encoding | None:
        """None only where there is no schema. For a query, see `encoding_of_matches`."""
        if encodings is None:
            return None
        row = Encoding(members=encodings)
        envelope = Encoding(members=tuple((side, row) for side in _SIDES))
        return row.at(self._steps) or (self.envelope_steps and envelope.at(self.envelope_steps)) or PLAIN

    def encoding_of_matches(self, change: Change, value: Any) -> Encoding:
        """Of the `value` that a query has found in a change with a schema."""
        row, places = Encoding(members=change.encodings or ()), self._path.locate(change.row)
        found = {row.at(place) or PLAIN for place in places} or {PLAIN}
        if len(found) > 1:
            raise BadRecord("wrong-type", f"the path of `{self._name}` leads to values that are encoded differently")
        is_single = len(places) == 1 and Path(places[0]).read(change.row) is value
        return found.pop() if is_single else Encoding(item=found.pop())

    def _may_be_in_envelope(self, encodings: Encodings) -> bool:
        if self.envelope_steps is None:
            return False
        return self.is_query or not (encodings and Encoding(members=encodings).at(self._steps))

    def _is_cut_short(self, change: Change) -> bool:
        """Whether the path ends early at a null, as opposed to naming something that does not exist."""
        if self._is_in_a_side:
            # `before` is often null or partial, so the row shows whether there is such a column.
            return self._steps[1] in change.row
        parents = [Path(self._steps[:end]) for end in range(1, len(self._steps))]
        return any(parent.read(part) is None for parent in parents for part in (change.row, change.envelope))


def _outer_column(path: str, steps: Location, is_query: bool) -> list[str]:
    if is_query:
        return [first[1] or first[2]] if (first := _FIRST_NAME.match(path)) else []
    in_row = steps[1:] if steps and steps[0] == "after" else steps
    return [str(in_row[0])] if len(in_row) > 1 else []


def _reader(steps: Location) -> Callable[[Any], Any]:
    read = Path(steps).read
    return lambda document: ABSENT if (value := read(document)) is MISSING else value
