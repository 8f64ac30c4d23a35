"""Generated code for the usual case: one JSON object a record, keyed by field name.

Field names never enter the generated text. They reach msgspec as renames of `f0`, `f1` and so on.
"""

import math
from array import array
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Annotated, Any, Final

import msgspec

from headrace.formats.fields import BOUNDS, REALS, from_data
from headrace.formats.json_text import number
from headrace.formats.printing import json_form
from headrace.formats.protocol import Batching, DecodeBatch
from headrace.formats.records import MAX_RECORD_BYTES, BadRecord
from headrace.formats.scalars import EXACT_UP_TO, SURELY_MS
from headrace.plan.expressions import Field, Type

# msgspec checks these by itself. A value of any other type is parsed as it comes, and given to its converter.
_TYPES: Final[dict[Type, Any]] = {
    **{type: Annotated[int, msgspec.Meta(ge=low, le=high)] for type, (low, high) in BOUNDS.items()},
    **{type: Annotated[float, msgspec.Meta(gt=-most, lt=most)] for type, most in EXACT_UP_TO.items()},
    Type.STRING: str | dict[str, Any] | list[Any],
    Type.BOOL: bool,
}

# Whatever the fast path does not take goes to `careful`, which alone decides what is wrong with a record.
# msgspec does not check the UTF-8 of members that it skips, hence the `decode()`.
_READER: Final = """
def read(records):
    rows = []
    plain = True
    for record in records:
        value = record.value()
        try:
            if len(value) > {max_bytes}:
                raise ValueError
            event = decode(value if value.isascii() else value.decode())
{statements}
            rows.append(({values}, {time}))
        except unusual:
            rows.append(found := careful(record))
            plain = plain and type(found) is tuple
    return rows, plain
"""


def _struct(fields: Sequence[Field], members: list[Any]) -> Any:
    names = {f"f{i}": field.name for i, field in enumerate(fields)}
    return msgspec.defstruct("Event", members, rename=names, gc=False)


def has_plain_names(fields: Sequence[Field]) -> bool:
    """msgspec refuses to rename a member to something that JSON would escape."""
    return not any(c in '"\\' or c < " " for field in fields for c in field.name)


def batch_reader(fields: Sequence[Field], required: bool, batching: Batching) -> DecodeBatch:
    time = batching.time
    scope: dict[str, Any] = {"careful": batching.careful, "to_ms": batching.time_ms, "narrow": array("f", [0.0])}
    scope["unusual"] = (msgspec.MsgspecError, ValueError, TypeError, RecursionError, BadRecord)
    default = () if required else (None,)
    members: list[Any] = [
        (f"f{i}", _TYPES[f.type] | None if f.type in _TYPES else Any, *default) for i, f in enumerate(fields)
    ]
    if not required:
        # Otherwise {"event": {...}} would pass for a row of nulls.
        members.append(("event", None, None))
    # A real inside what a string field takes is only printed again, so its text is enough.
    keep_digits = msgspec.Raw if all(field.type in _TYPES for field in fields) else number
    scope["decode"] = msgspec.json.Decoder(_struct(fields, members), float_hook=keep_digits).decode

    statements = []
    values = [f"event.f{i}" for i in range(len(fields))]
    for i, field in enumerate(fields):
        if field.type is Type.FLOAT:
            statements.append(f"if (f{i} := event.f{i}) is not None: narrow[0] = f{i}; f{i} = narrow[0]")
            values[i] = f"f{i}"
        elif field.type is Type.STRING:
            scope[f"as_text{i}"] = from_data(field)
            statements.append(f"if type(f{i} := event.f{i}) is not str: f{i} = as_text{i}(f{i})")
            values[i] = f"f{i}"
        elif field.type not in _TYPES:
            scope[f"check{i}"] = from_data(field)
            statements.append(f"f{i} = check{i}(event.f{i})")
            values[i] = f"f{i}"
    if time is None:
        time_ms = "record.timestamp()[1]"
    elif fields[time].type is Type.LONG:
        statements.append(f"if not {SURELY_MS.start} <= (ms := event.f{time}) < {SURELY_MS.stop}: ms = to_ms(ms)")
        time_ms = "ms"
    else:
        time_ms = f"to_ms({values[time]})"
    indented = "\n".join(" " * 12 + statement for statement in statements)
    exec(_READER.format(max_bytes=MAX_RECORD_BYTES, statements=indented, values=", ".join(values), time=time_ms), scope)
    return scope["read"]  # type: ignore[no-any-return]


def _object_text(fields: Sequence[Field]) -> tuple[str, dict[str, Any]]:
    """An expression that encodes `row`, and the names that it uses."""
    forms = [json_form(field.type) for field in fields]
    scope: dict[str, Any] = {"encode": msgspec.json.Encoder().encode}
    scope |= {f"form{i}": form for i, form in enumerate(forms)}
    if has_plain_names(fields):
        scope["Event"] = _struct(fields, [f"f{i}" for i in range(len(fields))])
    else:
        scope["Event"] = lambda *row: {field.name: value for field, value in zip(fields, row, strict=True)}
    values = [f"form{i}(row[{i}])" if form else f"row[{i}]" for i, form in enumerate(forms)]
    return f"encode(Event({', '.join(values)}))", scope


def object_writer(fields: Sequence[Field]) -> Callable[[Sequence[Any]], bytes]:
    """Writes a row as an object in field order. JSON has no NaN or infinity, so those become null."""
    text, scope = _object_text(fields)
    return eval(f"lambda row: {text}", scope)  # type: ignore[no-any-return]


def objects_writer(fields: Sequence[Field]) -> Callable[[Sequence[Sequence[Any]]], list[bytes]]:
    """For a sink's batch. It raises where a row may hold NaN or infinity."""
    text, scope = _object_text(fields)
    write_all = eval(f"lambda rows: [{text} for row in rows]", scope)
    reals = [itemgetter(position) for position, field in enumerate(fields) if field.type in REALS]

    def write(rows: Sequence[Sequence[Any]]) -> list[bytes]:
        if not all(math.isfinite(sum(filter(None, map(real, rows)))) for real in reals):
            raise ValueError("a real is not finite")
        return write_all(rows)  # type: ignore[no-any-return]

    return write
