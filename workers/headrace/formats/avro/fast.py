"""Generated readers for flat Avro records, which is what most topics hold.

fastavro walks the schema and builds a dict for each record, at five times the cost. It still reads every other
schema, and every record that a generated reader gives up on, so it alone decides what is wrong with one.
"""

from collections.abc import Sequence
from struct import Struct
from textwrap import indent
from typing import Any, Final

from headrace.formats.batches import batch_loop
from headrace.formats.protocol import Batching, DecodeBatch
from headrace.plan.expressions import Field, Type

# The field types that take a value of each Avro type as it is.
_FITS: Final = {
    "string": (Type.STRING,),
    "boolean": (Type.BOOL,),
    "int": (Type.INT, Type.LONG),
    "long": (Type.LONG,),
    "float": (Type.FLOAT, Type.DOUBLE),
    "double": (Type.DOUBLE,),
}

# These leave a number in `v`. Integers and lengths are zigzag-coded, seven bits a byte.
_VARINT: Final = """\
v = data[at]; at += 1
if v > 127:
    v &= 127; shift = 7
    while (byte := data[at]) > 127:
        v |= (byte & 127) << shift; shift += 7; at += 1
        if shift > 63: raise ValueError
    v |= byte << shift; at += 1
    if v >> 64: raise ValueError
"""
_TEXT: Final = f"""\
if (v := short_lengths[data[at]]) is not None: at += 1
else:
{indent(_VARINT, "    ")}    if v & 1: raise ValueError
    v >>= 1
"""
# Each leaves its value in the variable that fills the braces, and `at` after it.
_READ: Final = {
    "string": _TEXT + "{0} = data[at:(at := at + v)].decode()",
    "boolean": "{0} = (False, True)[data[at]]; at += 1",
    "int": _VARINT + "if v >> 32: raise ValueError\n{0} = (v >> 1) ^ -(v & 1)",
    "long": _VARINT + "{0} = (v >> 1) ^ -(v & 1)",
    "float": "({0},) = read_float(data, at); at += 4",
    "double": "({0},) = read_double(data, at); at += 8",
}
_NAMES: Final = {
    "read_float": Struct("<f").unpack_from,
    "read_double": Struct("<d").unpack_from,
    # The lengths that take one byte, by that byte.
    "short_lengths": tuple(byte // 2 if byte < 128 and byte % 2 == 0 else None for byte in range(256)),
}


def _primitive(schema: Any) -> str | None:
    if isinstance(schema, dict):
        # Epoch ms is what a long field holds anyway.
        schema = schema["type"] if schema.get("logicalType") in (None, "timestamp-millis") else None
    return schema if isinstance(schema, str) and schema in _READ else None


def flat_reader(record: Any, fields: Sequence[Field], header: bytes, batching: Batching) -> DecodeBatch | None:
    """Reads the records that begin with `header`. None if the schema is not that simple."""
    wanted = {field.name: position for position, field in enumerate(fields)}
    if not wanted.keys() <= {member["name"] for member in record["fields"]}:
        return None
    lines = [*["if not data.startswith(header): raise ValueError"] * bool(header), f"at = {len(header)}"]
    for member in record["fields"]:
        branches = member["type"] if isinstance(member["type"], list) else [member["type"]]
        types = [_primitive(branch) for branch in branches if branch != "null"]
        position = wanted.get(member["name"])
        if len(types) != 1 or types[0] is None:
            return None
        if position is not None and fields[position].type not in _FITS[types[0]]:
            return None
        target = "skipped" if position is None else f"f{position}"
        read = _READ[types[0]].format(target).splitlines()
        if isinstance(member["type"], list):
            null = branches.index("null") if "null" in branches else None
            lines += ["branch = data[at]; at += 1", f"if branch == {2 if null == 0 else 0}:"]
            lines += [f"    {line}" for line in read]
            lines += [f"elif branch == {None if null is None else 2 * null}: {target} = None", "else: raise ValueError"]
        else:
            lines += read
    lines.append("if at != end: raise ValueError")
    return batch_loop(lines, [f"f{i}" for i in range(len(fields))], {**_NAMES, "header": header}, batching)
