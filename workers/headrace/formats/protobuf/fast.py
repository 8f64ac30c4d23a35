"""A generated loop for each type of message, which parses into one message again and again and reads it in place.

Field names enter the generated text only as Python's literals or as identifiers that protoc has accepted.
"""

from collections.abc import Callable, Sequence
from keyword import iskeyword
from typing import Any, Final

from google.protobuf.descriptor import FieldDescriptor as Described
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.unknown_fields import UnknownFieldSet

from headrace.formats.protocol import ABSENT, Batching, DecodeBatch
from headrace.formats.records import MAX_RECORD_BYTES, BadRecord
from headrace.plan.expressions import Field, Type

# The column types that hold every value of a scalar as it is.
_READ_AS_IT_IS: Final = {
    Described.CPPTYPE_INT32: (Type.INT, Type.LONG),
    Described.CPPTYPE_UINT32: (Type.LONG,),
    Described.CPPTYPE_INT64: (Type.LONG,),
    Described.CPPTYPE_FLOAT: (Type.FLOAT, Type.DOUBLE),
    Described.CPPTYPE_DOUBLE: (Type.DOUBLE,),
    Described.CPPTYPE_BOOL: (Type.BOOL,),
}

# A message keeps all the memory that it has parsed into, so each batch has a new one.
_LOOP: Final = """
def read(records):
    message = Message()
    parse, has = message.ParseFromString, message.HasField
    rows = []
    plain = True
    for record in records:
        value = record.value()
        try:
            if len(value) > {max_bytes}{has_other_prefix}:
                raise ValueError
            parse({body})
            if {is_in_doubt}:
                raise ValueError
            rows.append(({values}, {time}))
        except unusual:
            rows.append(found := other(record))
            plain = plain and type(found) is tuple
    return rows, plain
"""


def _is_as_it_is(field: Field, described: Any) -> bool:
    if described.is_repeated or iskeyword(described.name) or described.name.startswith("__"):
        return False
    if described.cpp_type == Described.CPPTYPE_STRING:
        return field.type is (Type.BYTES if described.type == Described.TYPE_BYTES else Type.STRING)
    return field.type in _READ_AS_IT_IS.get(described.cpp_type, ())


def message_loop(
    message: Any, prefix: bytes, fields: Sequence[Field], getters: Sequence[Any], batching: Batching, is_trusted: bool
) -> DecodeBatch:
    """Takes the records that start with `prefix`. `is_trusted` says that they were written with this very schema."""
    scope = {"Message": GetMessageClass(message), "unknown": UnknownFieldSet, "to_ms": batching.time_ms}
    scope |= {"other": batching.careful, "unusual": (DecodeError, ValueError, TypeError, BadRecord), "text": _text}
    # Only proto3 checks that a string is UTF-8, and keeps an enum's number that it does not know.
    is_proto3 = b"b\x06proto3" in message.file.serialized_pb
    values = []
    for i, field in enumerate(fields):
        described = message.fields_by_name.get(field.name)
        if described and _is_as_it_is(field, described):
            value = (
                f"message.{field.name}" if is_proto3 or field.type is not Type.STRING else f"text(message.{field.name})"
            )
            can_be_null = described.has_presence and not described.has_default_value
            values.append(f"{value} if has({field.name!r}) else None" if can_be_null else value)
        else:
            scope[f"get{i}"] = _present(getters[i])
            values.append(f"get{i}(message)")
    time = "record.timestamp()[1]"
    if batching.time is not None:
        values[batching.time], time = f"(time := {values[batching.time]})", "to_ms(time)"
    text = _LOOP.format(
        max_bytes=MAX_RECORD_BYTES,
        has_other_prefix=f" or value[:{len(prefix)}] != {prefix!r}" if prefix else "",
        body=f"value[{len(prefix)}:]" if prefix else "value",
        is_in_doubt="False" if is_trusted and is_proto3 else "unknown(message)",
        values=", ".join(values),
        time=time,
    )
    exec(text, scope)
    return scope["read"]  # type: ignore[no-any-return]


def _text(value: Any) -> str:
    return value if type(value) is str else value.decode()  # type: ignore[no-any-return]


def _present(get: Callable[[Any], Any]) -> Callable[[Any], Any]:
    def checked(message: Any) -> Any:
        if (value := get(message)) is ABSENT:
            raise ValueError
        return value

    return checked


def flat_writer(message: Any, fields: Sequence[Field], prefix: bytes) -> Callable[[Sequence[Any]], bytes] | None:
    """For rows with no null. None unless each column is a scalar field of the same type, and not one of a oneof."""
    members = [message.fields_by_name.get(field.name) for field in fields]
    for field, own in zip(fields, members, strict=True):
        if not (own and _is_as_it_is(field, own)) or len(getattr(own.containing_oneof, "fields", ())) > 1:
            return None
        if own.type == Described.TYPE_FLOAT and field.type is not Type.FLOAT:
            return None
        if own.type == Described.TYPE_DOUBLE and field.type is not Type.DOUBLE:
            return None
    if any(own.is_required and own not in members for own in message.fields):
        return None
    arguments = ", ".join(f"{field.name}=row[{i}]" for i, field in enumerate(fields))
    scope = {"Message": GetMessageClass(message), "prefix": prefix}
    return eval(f"lambda row: prefix + Message({arguments}).SerializeToString()", scope)  # type: ignore[no-any-return]
