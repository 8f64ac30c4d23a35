"""Generated readers for flat Avro records, which is what most topics hold.

fastavro walks the schema and builds a dict for each record, at several times the cost. It still reads every other
schema, and every record that a generated reader gives up on, so it alone decides what is wrong with one.
"""

from collections.abc import Callable, Sequence
from struct import Struct
from typing import Any, Final

from headrace.functions.values import INT_MAX, INT_MIN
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

# Each leaves its value in `v`, and `at` after it. Integers and lengths are zigzag-coded, seven bits a byte.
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
_READ: Final = {
    "string": f"{_VARINT}if v & 1: raise ValueError\nend = at + (v >> 1); v = data[at:end].decode(); at = end",
    "boolean": "v = (False, True)[data[at]]; at += 1",
    "int": f"{_VARINT}v = (v >> 1) ^ -(v & 1)\nif not {INT_MIN} <= v <= {INT_MAX}: raise ValueError",
    "long": f"{_VARINT}v = (v >> 1) ^ -(v & 1)",
    "float": "(v,) = read_float(data, at); at += 4",
    "double": "(v,) = read_double(data, at); at += 8",
}


def _primitive(schema: Any) -> str | None:
    if isinstance(schema, dict):
        # Epoch ms is what a long field holds anyway.
        schema = schema["type"] if schema.get("logicalType") in (None, "timestamp-millis") else None
    return schema if isinstance(schema, str) and schema in _READ else None


def flat_reader(record: Any, fields: Sequence[Field], start: int) -> Callable[[bytes], tuple[Any, ...]] | None:
    """Reads the fields' values from the record that begins at `start`. None if the schema is not that simple."""
    wanted = {field.name: position for position, field in enumerate(fields)}
    if not wanted.keys() <= {member["name"] for member in record["fields"]}:
        return None
    lines = [f"at = {start}"]
    for member in record["fields"]:
        branches = member["type"] if isinstance(member["type"], list) else [member["type"]]
        types = [_primitive(branch) for branch in branches if branch != "null"]
        position = wanted.get(member["name"])
        if len(types) != 1 or types[0] is None:
            return None
        if position is not None and fields[position].type not in _FITS[types[0]]:
            return None
        read = _READ[types[0]].splitlines()
        if isinstance(member["type"], list):
            null = branches.index("null") if "null" in branches else None
            lines += ["branch = data[at]; at += 1", f"if branch == {2 if null == 0 else 0}:"]
            lines += [f"    {line}" for line in read]
            lines += [f"elif branch == {None if null is None else 2 * null}: v = None", "else: raise ValueError"]
        else:
            lines += read
        if position is not None:
            lines.append(f"f{position} = v")
    lines += ["if at != len(data): raise ValueError", f"return ({''.join(f'f{i}, ' for i in range(len(fields)))})"]
    scope: dict[str, Any] = {"read_float": Struct("<f").unpack_from, "read_double": Struct("<d").unpack_from}
    exec("def read(data):\n" + "".join(f"    {line}\n" for line in lines), scope)
    return scope["read"]  # type: ignore[no-any-return]
