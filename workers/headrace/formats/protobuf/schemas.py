"""Protobuf schemas: a file's messages, a file derived from columns, and a message turned into columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Final

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message_factory import GetMessageClass

from headrace.formats.options import Options
from headrace.formats.protobuf.compiler import COUNTED
from headrace.formats.records import BadRecord
from headrace.plan.expressions import Type

_NAME: Final = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")
_DEEPEST_MESSAGE: Final = 32
_SCALARS: Final = {"int": "int32", "long": "int64"}
# By a type's kind: its message, and the file that has it.
_MESSAGES: Final = {
    "timestamp": ("google.protobuf.Timestamp", "google/protobuf/timestamp.proto"),
    "date": ("google.type.Date", "google/type/date.proto"),
    "decimal": ("confluent.type.Decimal", "confluent/type/decimal.proto"),
}
_COLUMN_TYPES: Final[dict[Any, Type]] = {
    FieldDescriptor.CPPTYPE_INT32: Type.INT,
    FieldDescriptor.CPPTYPE_INT64: Type.LONG,
    FieldDescriptor.CPPTYPE_UINT32: Type.LONG,
    FieldDescriptor.CPPTYPE_UINT64: Type.decimal(20, 0),
    FieldDescriptor.CPPTYPE_FLOAT: Type.FLOAT,
    FieldDescriptor.CPPTYPE_DOUBLE: Type.DOUBLE,
    FieldDescriptor.CPPTYPE_BOOL: Type.BOOL,
    "google.protobuf.Timestamp": Type.TIMESTAMP,
    "google.type.Date": Type.DATE,
    **dict.fromkeys(["google.type.Decimal", "confluent.type.Decimal"], Type("decimal")),
    **dict.fromkeys([f"google.protobuf.{name}" for name in ("Struct", "Value", "ListValue")], Type.OBJECT),
}


def is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def is_wrapper(message: Any) -> bool:
    return bool(message.file.name == "google/protobuf/wrappers.proto")


def is_list(message: Any) -> bool:
    """A list or a map can't hold another by itself, so the inner one stands alone in a message."""
    return [(field.name, field.is_repeated) for field in message.fields] == [("items_", True)]


def is_named(message: Any, name: str | None) -> bool:
    return name in (None, message.name, message.full_name)


def _inside(message: Any) -> list[Any]:
    """The registry counts the messages that are written, which the entry of a `map<>` is not."""
    return [
        inner for inner in message.nested_types if not (own := inner.GetOptions()).map_entry or getattr(own, COUNTED)
    ]


def _messages(among: Sequence[Any], path: tuple[int, ...] = ()) -> Iterator[tuple[tuple[int, ...], Any]]:
    yield from (((*path, index), message) for index, message in enumerate(among))
    for index, message in enumerate(among):
        yield from _messages(_inside(message), (*path, index))


def find_message(file: Any, name: str | None) -> tuple[bytes, Any]:
    """The message of that name or else the first, with the indexes that stand for it after a record's header."""
    for path, message in _messages(list(file.message_types_by_name.values())):
        if is_named(message, name):
            return b"\0" if path == (0,) else b"".join(map(_zigzag, (len(path), *path))), message
    raise ValueError(f"the schema has no message `{name}`" if name else "the schema has no message")


def _zigzag(number: int) -> bytes:
    return bytes([number << 1]) if number < 64 else bytes([number << 1 & 127 | 128, number >> 6])


def indexed_message(file: Any, data: bytes, at: int) -> tuple[Any, int]:
    """The message that the indexes at `at` name, and where they end. They are a count and a path; 0 is the first."""

    def next_number() -> int:
        nonlocal at
        low, at = data[at], at + 1
        if low > 127:
            low, at = low & 127 | data[at] << 7, at + 1
        if low & 1 or low >> 14:
            raise IndexError
        return low >> 1

    among = list(file.message_types_by_name.values())
    try:
        count = next_number()
        for _ in range(count or 1):
            message = among[next_number() if count else 0]
            among = _inside(message)
    except IndexError:
        raise BadRecord("invalid-protobuf", "the indexes after the schema id name no message of that schema") from None
    return message, at


def derived_schema(options: Options) -> str:
    """Every field is optional, so that it can be null."""
    imports: set[str] = set()

    def declaration(name: str, type: Type, number: int) -> Iterator[str]:
        if Type.OBJECT in (type, type.element if type.kind in ("array", "map") else None) or not _NAME.fullmatch(name):
            raise options.error(f"no Protobuf schema can be derived for `{name}`", "give one in `schema.def`")
        held = type.element if type.kind in ("array", "map") else type
        spelled, meta = _SCALARS.get(held.kind, held.kind), ""
        if held.is_nested:
            spelled = f"Field{number}_"
            yield from message(spelled, held.members or [("items_", held)])
        elif held.kind in _MESSAGES:
            spelled = f".{_MESSAGES[held.kind][0]}"
            imports.add(_MESSAGES[held.kind][1])
        if held.is_decimal:
            imports.add("confluent/meta.proto")
            params = [f'{{key: "{key}", value: "{getattr(held, key)}"}}' for key in ("precision", "scale")]
            meta = f" [(.confluent.field_meta) = {{params: [{', '.join(params)}]}}]"
        label = {"array": f"repeated {spelled}", "map": f"map<string, {spelled}>"}.get(type.kind, f"optional {spelled}")
        yield f"{label} {name} = {number}{meta};"

    def message(name: str, members: Sequence[tuple[str, Type]]) -> Iterator[str]:
        yield f"message {name} {{"
        for number, (member, type) in enumerate(members, 1):
            yield from (f"  {line}" for line in declaration(member, type, number))
        yield "}"

    package, _, name = options.record_name.rpartition(".")
    body = list(message(name, [(field.name, field.type) for field in options.fields]))
    head = ['syntax = "proto3";', *([f"package {package};"] if package else [])]
    return "\n".join([*head, *(f'import "{file}";' for file in sorted(imports)), "", *body, ""])


def lost_members(members: Iterable[tuple[str, Type]], message: Any) -> Iterator[str]:
    """The paths of the columns, and of their structs' members, that a message has no field for."""
    for name, type in members:
        if (field := message.fields_by_name.get(name)) is None:
            yield name
        else:
            yield from (f"{name}.{path}" for path in _lost_inside(type, field))


def _lost_inside(type: Type, field: Any) -> Iterator[str]:
    if field.is_repeated and type.kind in ("array", "map"):
        type, field = type.element, field.message_type.fields_by_name["value"] if is_map(field) else field
    if (message := field.message_type) and not is_map(field) and message.full_name not in _COLUMN_TYPES:
        yield from _lost_inside(type, message.fields[0]) if is_list(message) else lost_members(type.members, message)


def members_of(message: Any, within: tuple[Any, ...] = ()) -> list[tuple[str, Type]]:
    return [(field.name, _field_type(field, (*within, message))) for field in message.fields]


def _field_type(field: Any, within: tuple[Any, ...]) -> Type:
    if is_map(field):
        return Type.map(_item_type(field.message_type.fields_by_name["value"], within, field))
    item = _item_type(field, within, field)
    return Type.array(item) if field.is_repeated else item


def _item_type(field: Any, within: tuple[Any, ...], declared: Any) -> Type:
    """A message that holds itself is an `object`."""
    if (message := field.message_type) is None:
        return Type.BYTES if field.type == field.TYPE_BYTES else _COLUMN_TYPES.get(field.cpp_type, Type.STRING)
    if known := _COLUMN_TYPES.get(message.full_name):
        return _stated_decimal(declared) or known if known.is_decimal else known
    if message in within or not message.fields or len(within) > _DEEPEST_MESSAGE:
        return Type.OBJECT
    members = members_of(message, within)
    return members[0][1] if is_wrapper(message) or is_list(message) else Type.struct(members)


def _stated_decimal(field: Any) -> Type | None:
    """Kafka Connect, like a derived schema, gives the precision and scale in an option."""
    try:
        meta = field.file.pool.FindExtensionByName("confluent.field_meta")
    except KeyError:
        return None
    options = GetMessageClass(meta.containing_type).FromString(field.GetOptions().SerializeToString())
    params = options.Extensions[meta].params
    return Type.decimal(int(params.get("precision", 38)), int(params["scale"])) if "scale" in params else None
