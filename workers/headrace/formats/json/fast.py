"""Generated code for the usual case: one JSON object a record, keyed by field name.

Field names never enter the generated text. They reach msgspec as renames of `f0`, `f1` and so on.
"""

from array import array
from collections.abc import Callable, Sequence
from typing import Annotated, Any, Final

import msgspec

from headrace.formats.fields import BOUNDS, from_data, printable_float
from headrace.formats.records import MAX_RECORD_BYTES, BadRecord
from headrace.formats.times import LAST_MS, event_time_ms
from headrace.plan.expressions import Field, Type

_FLOAT_MAX: Final = 3.4028234e38
_TYPES: Final[dict[Type, Any]] = {
    **{type: Annotated[int, msgspec.Meta(ge=low, le=high)] for type, (low, high) in BOUNDS.items()},
    Type.STRING: str | dict[str, Any] | list[Any],
    Type.FLOAT: Annotated[float, msgspec.Meta(ge=-_FLOAT_MAX, le=_FLOAT_MAX)],
    Type.DOUBLE: float,
    Type.BOOL: bool,
    Type.OBJECT: Any,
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


def batch_reader(
    fields: Sequence[Field], time: int | None, required: bool, careful: Callable[[Any], Any]
) -> Callable[[Sequence[Any]], tuple[list[Any], bool]]:
    scope: dict[str, Any] = {"careful": careful, "event_time_ms": event_time_ms, "narrow": array("f", [0.0])}
    scope["unusual"] = (msgspec.MsgspecError, ValueError, TypeError, RecursionError, BadRecord)
    default = () if required else (None,)
    members: list[Any] = [(f"f{i}", _TYPES[field.type] | None, *default) for i, field in enumerate(fields)]
    if not required:
        # Otherwise {"event": {...}} would pass for a row of nulls.
        members.append(("event", None, None))
    scope["decode"] = msgspec.json.Decoder(_struct(fields, members)).decode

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
        elif field.type is Type.OBJECT:
            scope[f"check{i}"] = from_data(field)
            values[i] = f"check{i}(event.f{i})"
    if time is None:
        time_ms = "record.timestamp()[1]"
    elif fields[time].type is Type.LONG:
        statements.append(f"if not 0 <= (time_ms := event.f{time}) <= {LAST_MS}: raise ValueError")
        time_ms = "time_ms"
    else:
        time_ms = f"event_time_ms({values[time]})"
    indented = "\n".join(" " * 12 + statement for statement in statements)
    exec(_READER.format(max_bytes=MAX_RECORD_BYTES, statements=indented, values=", ".join(values), time=time_ms), scope)
    return scope["read"]  # type: ignore[no-any-return]


def object_writer(fields: Sequence[Field]) -> Callable[[Sequence[Any]], bytes]:
    """Writes a row as an object in field order. JSON has no NaN or infinity, so those become null."""
    values = [f"short(row[{i}])" if field.type is Type.FLOAT else f"row[{i}]" for i, field in enumerate(fields)]
    scope: dict[str, Any] = {"encode": msgspec.json.Encoder().encode, "short": printable_float}
    if has_plain_names(fields):
        scope["Event"] = _struct(fields, [f"f{i}" for i in range(len(fields))])
    else:
        scope["Event"] = lambda *row: {field.name: value for field, value in zip(fields, row, strict=True)}
    return eval(f"lambda row: encode(Event({', '.join(values)}))", scope)  # type: ignore[no-any-return]
