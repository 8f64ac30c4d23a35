"""A generated reader for small flat messages, for which a call into the library costs more than the parsing.

It takes a message as every serializer writes one: each field at most once, in the order of their numbers. The library
reads any other record, so it alone decides what is wrong with one.
"""

from collections.abc import Mapping
from struct import Struct
from textwrap import indent
from typing import Any, Final

from google.protobuf.descriptor import FieldDescriptor as Described

# With more, the library is as fast.
_MOST_FIELDS: Final = 6
# A field's tag is its number and its wire type, and takes one byte up to this number.
_LAST_SHORT_NUMBER: Final = 15
_VARINT, _EIGHT_BYTES, _SIZED, _FOUR_BYTES = 0, 1, 2, 5

# With `at` on a tag, this leaves the number that follows in `v`. It has seven bits a byte.
_NUMBER: Final = """\
v = data[at + 1]; at += 2
if v > 127:
    v &= 127; shift = 7
    while (byte := data[at]) > 127:
        v |= (byte & 127) << shift; shift += 7; at += 1
        if shift > 63: raise ValueError
    v |= byte << shift; at += 1
    if v >> 64 or not byte: raise ValueError
"""
_SIGNED: Final = _NUMBER + "    if v >> 63: v -= 1 << 64\n"
_ZIGZAG: Final = "{0} = (v >> 1) ^ -(v & 1)"
# Each type's wire type, and the code that leaves its value in the variable that fills the braces, and `at` after it.
_READ: Final = {
    Described.TYPE_STRING: (_SIZED, _NUMBER + "{0} = data[at:(at := at + v)].decode()"),
    Described.TYPE_BYTES: (_SIZED, _NUMBER + "{0} = data[at:(at := at + v)]"),
    Described.TYPE_BOOL: (_VARINT, "{0} = (False, True)[data[at + 1]]; at += 2"),
    Described.TYPE_INT64: (_VARINT, _SIGNED + "{0} = v"),
    Described.TYPE_INT32: (_VARINT, _SIGNED + "    if not -2**31 <= v < 2**31: raise ValueError\n{0} = v"),
    Described.TYPE_UINT32: (_VARINT, _NUMBER + "    if v >> 32: raise ValueError\n{0} = v"),
    Described.TYPE_SINT64: (_VARINT, _NUMBER + _ZIGZAG),
    Described.TYPE_SINT32: (_VARINT, _NUMBER + "    if v >> 32: raise ValueError\n" + _ZIGZAG),
    Described.TYPE_FLOAT: (_FOUR_BYTES, "({0},) = read_float(data, at + 1); at += 5"),
    Described.TYPE_DOUBLE: (_EIGHT_BYTES, "({0},) = read_double(data, at + 1); at += 9"),
}
NAMES: Final = {"read_float": Struct("<f").unpack_from, "read_double": Struct("<d").unpack_from}


def is_small_and_flat(message: Any) -> bool:
    return len(message.fields) <= _MOST_FIELDS and all(
        own.type in _READ
        and own.number <= _LAST_SHORT_NUMBER
        and not (own.is_repeated or own.is_required or own.has_default_value)
        and len(getattr(own.containing_oneof, "fields", ())) < 2
        for own in message.fields
    )


def statements(message: Any, start: int, variables: Mapping[str, str]) -> list[str]:
    """They read the message at `start` in `data`, and leave the fields that `variables` names in those."""
    lines: list[str] = []
    for own in sorted(message.fields, key=lambda own: own.number):
        (wire_type, read), variable = _READ[own.type], variables.get(own.name, "unread")
        tag, read = own.number << 3 | wire_type, read.format(variable)
        absent = f"{variable} = {None if own.has_presence else own.default_value!r}"
        if lines:
            lines += [f"if at < end and data[at] == {tag}:", indent(read, "    "), f"else: {absent}"]
            continue
        # Where the first field lies is known, which saves the sums.
        read = f"at = {start}\n{read}"
        if own.type == Described.TYPE_STRING:
            is_short = f"(at := data[{start + 1}] + {start + 2}) < {start + 2 + 128}"
            read = f"if {is_short}: {variable} = data[{start + 2}:at].decode()\nelse:\n{indent(read, '    ')}"
        lines += [
            f"if end > {start} and data[{start}] == {tag}:",
            indent(read, "    "),
            f"else: at = {start}; {absent}",
        ]
    return [*(lines or [f"at = {start}"]), "if at != end: raise ValueError"]
