"""A generated loop for each type of message, which parses into one message again and again and reads it in place.

Field names enter the generated text only as Python's literals or as identifiers that protoc has accepted.
"""

from collections.abc import Callable, Sequence
from keyword import iskeyword
from textwrap import indent
from typing import Any, Final

from google.protobuf.descriptor import FieldDescriptor as Described
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.unknown_fields import UnknownFieldSet

from headrace.formats.batches import batch_loop
from headrace.formats.protobuf import wire
from headrace.formats.protobuf.schemas import is_wrapper
from headrace.formats.protocol import ABSENT, Batching, DecodeBatch
from headrace.functions.instants import MAX_US, MIN_US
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

# A field that is not known may be one of the schema's, with bytes of another type. The long way finds out.
_PARSE: Final = """\
message = current[0]
try:
    message.ParseFromString({body})
except DecodeError:
    raise ValueError
if unknown(message):
    raise ValueError"""
_IF_SET: Final = """\
if message.HasField("{name}"):
    if unknown(held := message.{name}): raise ValueError
{read}
else: f{i} = None"""
_TIMESTAMP: Final = f"""\
us, ns = divmod(held.nanos, 1000)
if ns or not {MIN_US} <= (f{{i}} := held.seconds * 1000000 + us) <= {MAX_US}: raise ValueError"""


def _is_attribute(described: Any) -> bool:
    return not (described.is_repeated or iskeyword(described.name) or described.name.startswith("__"))


def _well_known(field: Field, described: Any) -> str | None:
    """The statements that read `held`, if it is a timestamp or a wrapper that the column takes as it is."""
    if not (_is_attribute(described) and (inner := described.message_type)):
        return None
    if inner.full_name == "google.protobuf.Timestamp":
        return _TIMESTAMP if field.type is Type.TIMESTAMP else None
    return "f{i} = held.value" if is_wrapper(inner) and _is_as_it_is(field, inner.fields_by_name["value"]) else None


def _is_as_it_is(field: Field, described: Any) -> bool:
    if not _is_attribute(described):
        return False
    if described.cpp_type == Described.CPPTYPE_STRING:
        return field.type is (Type.BYTES if described.type == Described.TYPE_BYTES else Type.STRING)
    return field.type in _READ_AS_IT_IS.get(described.cpp_type, ())


def message_loop(
    message: Any, prefix: bytes, fields: Sequence[Field], getters: Sequence[Any], batching: Batching
) -> DecodeBatch:
    """Takes the records that start with `prefix`."""
    statements = [f"if data[:{len(prefix)}] != {prefix!r}: raise ValueError"] if prefix else []
    members = [message.fields_by_name.get(field.name) for field in fields]
    if wire.is_small_and_flat(message) and all(members) and all(map(_is_as_it_is, fields, members)):
        variables = {field.name: f"f{i}" for i, field in enumerate(fields)}
        statements += wire.statements(message, len(prefix), variables)
        return batch_loop(statements, list(variables.values()), wire.NAMES, batching)
    new = GetMessageClass(message)
    current = [new()]
    names = {"current": current, "unknown": UnknownFieldSet, "DecodeError": DecodeError, "ABSENT": ABSENT}
    statements.append(_PARSE.format(body=f"data[{len(prefix)}:]" if prefix else "data"))
    # Only proto3 checks that a string is UTF-8. Otherwise one that is not comes as bytes.
    checks_text = FileDescriptorProto.FromString(message.file.serialized_pb).syntax == "proto3"
    values = []
    for i, (field, own) in enumerate(zip(fields, members, strict=True)):
        if own and _is_as_it_is(field, own) and (checks_text or field.type is not Type.STRING):
            can_be_null = own.has_presence and not own.has_default_value
            value = f"message.{field.name}"
            values.append(f"({value} if message.HasField({field.name!r}) else None)" if can_be_null else value)
        elif own and (read_in_place := _well_known(field, own)):
            statements.append(_IF_SET.format(i=i, name=own.name, read=indent(read_in_place.format(i=i), "    ")))
            values.append(f"f{i}")
        else:
            names[f"get{i}"] = getters[i]
            statements.append(f"if (f{i} := get{i}(message)) is ABSENT: raise ValueError")
            values.append(f"f{i}")
    loop = batch_loop(statements, values, names, batching)

    def read(records: Sequence[Any]) -> tuple[list[Any], bool]:
        # A message keeps all the memory that it has parsed into.
        current[0] = new()
        return loop(records)

    return read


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
