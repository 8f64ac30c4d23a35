"""Debezium's records as Confluent's Avro converter writes them."""

from collections.abc import Callable
from typing import Any, Final

from headrace.formats.avro.mapper import body_of, events_of
from headrace.formats.avro.schemas import Schema, column_type, parse
from headrace.formats.debezium.envelopes import ALONE, Encodings
from headrace.formats.debezium.values import Encoding
from headrace.formats.options import Options
from headrace.formats.records import HEADER_BYTES
from headrace.formats.schemas import Schemas
from headrace.plan.expressions import Field, Type

# By `Encoding.name`, where Avro's own type says less.
COLUMN_TYPES: Final = {
    **{f"{prefix}Timestamp": Type.TIMESTAMP for prefix in ("", "Micro", "Nano", "Zoned", "Iso")},
    **{f"{prefix}Time": Type.STRING for prefix in ("", "Micro", "Nano")},
    **dict.fromkeys(["Date", "IsoDate"], Type.DATE),
    "VariableScaleDecimal": Type("decimal"),
}


def _schemas(options: Options) -> Schemas[Schema]:
    # The mapper has checked its options already.
    return Schemas(options, "AVRO", parse, *options.mapper.options)


def _members(schema: Schema, member: str | None) -> list[Any]:
    members = (schema.record(None) or {}).get("fields", [])
    if member is None:
        return list(members)
    types: Any = next((own["type"] for own in members if own["name"] == member), [])
    branches = [
        schema.named.get(t) if isinstance(t, str) else t for t in (types if isinstance(types, list) else [types])
    ]
    return next((branch["fields"] for branch in branches if branch and "fields" in branch), [])


def avro_reader(options: Options) -> Callable[[bytes, str | None], tuple[Any, Encodings]]:
    schemas = _schemas(options)
    known: dict[tuple[bytes, str | None], Encodings] = {}

    def read(data: bytes, member: str | None) -> tuple[Any, Encodings]:
        schema = schemas.of_record(data)
        if (identity := (data[:HEADER_BYTES], member)) not in known:
            is_alone = member is None and not schema.record(None)
            members = [{"name": ALONE, "type": schema.branches}] if is_alone else _members(schema, member)
            known[identity] = Encoding.of({"fields": members}, schema.named).members
        return events_of(body_of(data, schema), schema)[0], known[identity]

    return read


def columns(options: Options) -> list[Field]:
    schema = _schemas(options).for_columns()
    return [Field(own["name"], _column_type(own["type"], schema)) for own in _members(schema, "after")]


def _column_type(described: Any, schema: Schema) -> Type:
    return _as_encoded(column_type(described, schema.named), Encoding.of(described, schema.named))


def _as_encoded(plain: Type, encoding: Encoding) -> Type:
    if plain.kind == "array" and encoding.item:
        return Type.array(_as_encoded(plain.element, encoding.item))
    type = COLUMN_TYPES.get(name := encoding.name, plain)
    # Avro has no decimal with a negative scale, or one beyond its precision, as a database may.
    return Type.STRING if name == "Decimal" and type is Type.BYTES else type
