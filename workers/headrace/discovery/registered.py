"""Columns for records that have a schema, in a registry or in a file."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Final, NamedTuple

from headrace.connectors.registry.client import Definition, Registry, UnknownSchema
from headrace.discovery.source import Column, Inferred
from headrace.errors import HeadraceError
from headrace.formats import codec
from headrace.formats.options import Options
from headrace.formats.records import HEADER_BYTES, BadRecord, is_framed
from headrace.formats.schemas import registry_of
from headrace.language.types import MAX_PRECISION, Type
from headrace.plan import model
from headrace.plan.expressions import Field

FORMATS: Final = {"AVRO": "avro", "PROTOBUF": "protobuf", "JSON": "json-schema"}
# Bytes that only look like a header would otherwise cost a request each.
_MOST_SCHEMAS: Final = 100
_WIDER: Final = {
    frozenset([Type.INT, Type.LONG]): Type.LONG,
    frozenset([Type.INT, Type.FLOAT]): Type.DOUBLE,
    frozenset([Type.INT, Type.DOUBLE]): Type.DOUBLE,
    frozenset([Type.LONG, Type.DOUBLE]): Type.DOUBLE,
    frozenset([Type.FLOAT, Type.DOUBLE]): Type.DOUBLE,
}


class Version(NamedTuple):
    """A schema, with the options that name it and the sampled records that have it."""

    options: dict[str, str]
    definition: Definition
    values: list[bytes]


def _endpoint(format: str, options: Mapping[str, str]) -> model.Source:
    return model.Source(("topic",), model.Mapper(format, True, options))


def registry_for(options: Mapping[str, str]) -> Registry | None:
    return registry_of(Options(_endpoint("avro", options), ()))


def versions_in(values: Iterable[bytes], registry: Registry) -> list[Version]:
    """Those of the most common format, oldest first."""
    by_id: dict[int, list[bytes]] = {}
    for value in filter(is_framed, values):
        by_id.setdefault(int.from_bytes(value[:HEADER_BYTES]), []).append(value)
    versions, kinds = [], Counter[str]()
    for schema_id in sorted(sorted(by_id, key=lambda one: -len(by_id[one]))[:_MOST_SCHEMAS]):
        with suppress(UnknownSchema):
            versions.append(Version({"schema.id": str(schema_id)}, registry.schema(schema_id), by_id[schema_id]))
            kinds[versions[-1].definition.kind] += len(by_id[schema_id])
    return [one for one in versions if one.definition.kind == kinds.most_common(1)[0][0]]


def infer_registered(versions: Sequence[Version], registry: Mapping[str, str], format: str | None = None) -> Inferred:
    """`registry` has the options that reach it. Several versions or record types give the columns of them all."""
    format = format or FORMATS[versions[0].definition.kind]
    inferred, lists, names = Inferred(format, options=dict(registry)), [], []
    for version in versions:
        for name in _record_names(format, version):
            options = {**registry, **version.options, **({"record.name": name} if name else {})}
            lists.append(codec.columns(_endpoint(format, options)))
            names.append(name)
    inferred.columns = merged_columns(lists)
    if any(len(fields) < len(inferred.columns) for fields in lists):
        inferred.options["fail.on.missing.attribute"] = "false"
    if len(types := list(dict.fromkeys(filter(None, names)))) > 1:
        inferred.notes.append(f"it holds {', '.join(types)}. To read one of them alone, add `record.name`")
    if format == "avro" and not any(names):
        # The schema is not a record's.
        inferred.columns[0].path = "$"
    return inferred


def _record_names(format: str, version: Version) -> list[str | None]:
    """The record types that a schema's records have."""
    try:
        if format == "avro":
            from headrace.formats.avro.schemas import is_named, parse

            return [one["name"] for one in parse(version.definition).branches if is_named(one, None)] or [None]
        if format == "protobuf":
            from headrace.formats.protobuf.compiler import compile_file
            from headrace.formats.protobuf.schemas import find_message, indexed_message

            file, names = compile_file(version.definition), dict[str | None, None]()
            for value in filter(is_framed, version.values):
                with suppress(BadRecord):
                    names[indexed_message(file, value, HEADER_BYTES)[0].full_name] = None
            return list(names) or [find_message(file, None)[1].full_name]
    except ValueError as error:
        raise HeadraceError(f"the schema can't be read: {error}") from None
    return [None]


def merged_columns(lists: Iterable[Sequence[Field]]) -> list[Column]:
    types: dict[str, Type] = {}
    for field in (field for fields in lists for field in fields):
        types[field.name] = _common(types.get(field.name, field.type), field.type)
    return [Column(name, type) for name, type in types.items()]


def _common(one: Type, other: Type) -> Type:
    if one is other:
        return one
    match one.kind, other.kind:
        case "struct", "struct":
            members = merged_columns([Field(*member) for member in type.members] for type in (one, other))
            return Type.struct((member.name, member.type) for member in members)
        case "array", "array":
            return Type.array(_common(one.element, other.element))
        case "map", "map":
            return Type.map(_common(one.element, other.element))
        case "decimal", "decimal":
            scale = max(one.scale, other.scale)
            whole = max(one.precision - one.scale, other.precision - other.scale)
            return Type.decimal(min(MAX_PRECISION, whole + scale), scale)
    return _WIDER.get(frozenset([one, other]), Type.OBJECT)
