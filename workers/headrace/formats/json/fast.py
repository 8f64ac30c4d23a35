"""Generated code for the usual case: one JSON object a record, keyed by field name.

Field names never enter the generated text. They reach msgspec as renames of `f0`, `f1` and so on.
"""

import re
from array import array
from collections.abc import Callable, Sequence
from itertools import accumulate
from operator import itemgetter
from typing import Annotated, Any, Final

import msgspec

from headrace.formats.batches import batch_loop, documents_loop, hopeful, time_text
from headrace.formats.fields import BOUNDS, from_data
from headrace.formats.json_text import non_finite_in, number
from headrace.formats.printing import may_hold_reals, present_json_form
from headrace.formats.protocol import Batching, DecodeBatch
from headrace.formats.records import MAX_NESTING
from headrace.formats.scalars import EXACT_UP_TO
from headrace.formats.times import PLAIN_MS
from headrace.functions.instants import FRACTION_TEXTS, SECOND_TEXTS
from headrace.functions.json_shapes import dict_type, python_type
from headrace.plan.expressions import Field, Type
from headrace.plan.physical import Reading

# msgspec checks these by itself. A value of any other type is parsed as it comes, and given to its converter.
_TYPES: Final[dict[Type, Any]] = {
    **{type: Annotated[int, msgspec.Meta(ge=low, le=high)] for type, (low, high) in BOUNDS.items()},
    **{type: Annotated[float, msgspec.Meta(gt=-most, lt=most)] for type, most in EXACT_UP_TO.items()},
    Type.STRING: str | dict[str, Any] | list[Any],
    Type.BOOL: bool,
}
# What nearly all topics hold, which leaves less to test in Python.
_STRICT_TYPES: Final[dict[Type, Any]] = {
    **_TYPES,
    Type.STRING: str,
    Type.TIMESTAMP: Annotated[int, msgspec.Meta(ge=PLAIN_MS.start, lt=PLAIN_MS.stop)] | str,
}

# A string field takes an object or an array too. Those of an unused one are skipped over, and not built.
_SKIPPED: Final = msgspec.defstruct("Skipped", []) | list[msgspec.Raw]
_STRINGS: Final = re.compile(rb'"(?:[^"\\]|\\.)*+"')
_BRACKETS: Final = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_ALL_ELSE: Final = bytes(set(range(256)) - set(b"[{]}"))
_NOT_OPENING: Final = _ALL_ELSE + b"]}"


def _struct(fields: Sequence[Field], members: list[Any]) -> Any:
    names = {f"f{i}": field.name for i, field in enumerate(fields)}
    return msgspec.defstruct("Event", members, rename=names, gc=False)


def has_plain_names(fields: Sequence[Field]) -> bool:
    """msgspec refuses to rename a member to something that JSON would escape."""
    return not any(c in '"\\' or c < " " for field in fields for c in field.name)


def batch_reader(fields: Sequence[Field], required: bool, batching: Batching) -> DecodeBatch:
    lenient = _loop(fields, required, batching, is_strict=False)
    if batching.reading.documents or batching.reading.members:
        return lenient
    return hopeful(_loop(fields, required, batching, is_strict=True), lenient)


def _loop(fields: Sequence[Field], required: bool, batching: Batching, *, is_strict: bool) -> DecodeBatch:
    reading = batching.reading
    names: dict[str, Any] = {"narrow": array("f", [0.0]), "depth": _depth, "not_opening": _NOT_OPENING}
    statements, time_ms = [], None
    types = [(_STRICT_TYPES if is_strict else _TYPES).get(field.type) for field in fields]
    values = [f"event.f{i}" for i in range(len(fields))]
    # For each field whose nested parts may be skipped: the test for whether it has any.
    skips: list[str] = []
    for i, field in enumerate(fields):
        if field.type is Type.STRING and not is_strict and (nested := _nested_type(i, reading)):
            types[i] = str | nested
            skips.append(f"type(event.f{i}) is not str")
            continue
        if field.type is Type.FLOAT:
            statements.append(f"if (f{i} := event.f{i}) is not None: narrow[0] = f{i}; f{i} = narrow[0]")
        elif field.type is Type.STRING and not is_strict:
            statements.append(f"if type(f{i} := event.f{i}) is not str: f{i} = convert{i}(f{i})")
        elif field.type is Type.TIMESTAMP and is_strict and i == batching.time:
            values[i], time_ms = f"f{i}", "time_ms"
            statements.append(f"if type(time_ms := event.f{i}) is int: f{i} = time_ms * 1000")
            statements.append(f"else: f{i} = convert{i}(time_ms); time_ms = {time_text(values, batching)}")
        elif field.type is Type.TIMESTAMP:
            is_ms = f"type(f{i} := event.f{i}) is int"
            is_ms += "" if is_strict else f" and {PLAIN_MS.start} <= f{i} < {PLAIN_MS.stop}"
            statements.append(f"f{i} = f{i} * 1000 if {is_ms} else convert{i}(f{i})")
        elif types[i] is None:
            statements.append(f"f{i} = convert{i}(event.f{i})")
        else:
            continue
        names[f"convert{i}"], values[i] = from_data(field), f"f{i}"
    if skips:
        # The length or the number of brackets mostly shows that there can't be too many levels.
        statements.append(f"if len(data) > {2 * MAX_NESTING} and ({' or '.join(skips)}):")
        statements.append(
            f"    if len(data.translate(None, not_opening)) > {MAX_NESTING} < depth(data): raise ValueError"
        )

    default = () if required else (None,)
    members: list[Any] = [(f"f{i}", Any if type is None else type | None, *default) for i, type in enumerate(types)]
    if not required:
        # Otherwise {"event": {...}} would pass for a row of nulls.
        members.append(("event", None, None))
    # A real inside what a string field takes is only printed again, so its text is enough.
    keep_digits = msgspec.Raw if all(field.type in _TYPES for field in fields) else number
    names["decode"] = msgspec.json.Decoder(_struct(fields, members), float_hook=keep_digits).decode
    if is_strict:
        return documents_loop(statements, values, names, batching, time_ms)
    # msgspec does not check the UTF-8 of members that it skips, hence the `decode()`.
    parse = "event = decode(data if data.isascii() else data.decode())"
    return batch_loop([parse, *statements], values, names, batching)


def _nested_type(position: int, reading: Reading) -> Any:
    """What a string field's object or array is decoded to, if it need not be printed again."""
    if position in reading.documents:
        return python_type(reading.documents[position])
    if position in reading.members:
        return dict_type(reading.members[position])
    return _SKIPPED if position in reading.unused else None


def _depth(text: bytes) -> int:
    """The number of levels of valid JSON."""
    return max(accumulate(array("b", _STRINGS.sub(b"", text).translate(_BRACKETS, _ALL_ELSE))))


def _object_text(fields: Sequence[Field]) -> tuple[str, dict[str, Any]]:
    """An expression that encodes `row`, and the names that it uses."""
    forms = [present_json_form(field.type) for field in fields]
    scope: dict[str, Any] = {"encode": msgspec.json.Encoder().encode}
    scope |= {"seconds": SECOND_TEXTS, "fractions": FRACTION_TEXTS, "Raw": msgspec.Raw}
    scope |= {f"form{i}": form for i, form in enumerate(forms)}
    if has_plain_names(fields):
        scope["Event"] = _struct(fields, [f"f{i}" for i in range(len(fields))])
    else:
        scope["Event"] = lambda *row: {field.name: value for field, value in zip(fields, row, strict=True)}
    values = []
    for i, (field, form) in enumerate(zip(fields, forms, strict=True)):
        present = f"form{i}(value)"
        if field.type is Type.TIMESTAMP:
            present = "seconds[value // 1000000] + fractions[value % 1000000]"
        elif field.type.is_decimal and (scale := field.type.scale):
            present = f"Raw(b'%d.%0{scale}d' % divmod(value, {10**scale})) if value >= 0 else {present}"
        values.append(f"None if (value := row[{i}]) is None else {present}" if form else f"row[{i}]")
    return f"encode(Event({', '.join(values)}))", scope


def object_writer(fields: Sequence[Field]) -> Callable[[Sequence[Any]], bytes]:
    """Writes a row as an object in field order. JSON has no NaN or infinity, so those become null."""
    text, scope = _object_text(fields)
    return eval(f"lambda row: {text}", scope)  # type: ignore[no-any-return]


def objects_writer(fields: Sequence[Field]) -> Callable[[Sequence[Sequence[Any]]], list[bytes]]:
    """For a sink's batch. It raises where a row holds NaN or infinity."""
    text, scope = _object_text(fields)
    write_all = eval(f"lambda rows: [{text} for row in rows]", scope)
    reals = [itemgetter(position) for position, field in enumerate(fields) if may_hold_reals(field.type)]

    def write(rows: Sequence[Sequence[Any]]) -> list[bytes]:
        values: list[bytes] = write_all(rows)
        # msgspec writes such a real as null.
        if reals and b"null" in b"".join(values) and any(non_finite_in(list(map(real, rows))) for real in reals):
            raise ValueError("a real is not finite")
        return values

    return write
