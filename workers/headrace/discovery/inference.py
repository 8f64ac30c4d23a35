"""From a topic's sample to a source that reads it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Final

from headrace.connectors.registry.client import Definition, UnknownSchema
from headrace.discovery.changes import has_envelope, infer_changes, with_operation
from headrace.discovery.delimited import infer_csv, infer_text
from headrace.discovery.detection import likely_kind
from headrace.discovery.documents import infer_json
from headrace.discovery.keys import add_key, changed_tables_key
from headrace.discovery.registered import Version, infer_registered, registry_for, versions_in
from headrace.discovery.source import Inferred, is_writable
from headrace.errors import HeadraceError, did_you_mean
from headrace.formats.records import Record
from headrace.language.types import Type

# A column whose type fails a record is tried as these, on so many of the records.
_FALLBACKS: Final = (Type.LONG, Type.STRING, Type.OBJECT)
_TRIED_RECORDS: Final = 50
_TIME_TYPES: Final = (Type.LONG, Type.INT, Type.DOUBLE, Type.STRING, Type.TIMESTAMP, Type.DATE)


@dataclass(frozen=True)
class Wishes:
    # The options that reach the Schema Registry.
    registry: Mapping[str, str] = field(default_factory=dict)
    # For bare Avro or Protobuf.
    schema: Definition | None = None
    as_table: bool = False
    time: str | None = None


def infer(topic: str, records: Sequence[Record], wishes: Wishes) -> Inferred:
    """The result has been tried on the records, and its notes tell of those that it can't read."""
    inferred = _from_values(topic, [value for record in records if (value := record.value())], wishes)
    _loosen(inferred, records)
    if inferred.format != "debezium":
        inferred = add_key(inferred, records, wishes.registry, is_table=wishes.as_table)
    elif wishes.as_table:
        inferred.primary_key = changed_tables_key(records, wishes.registry)
    else:
        inferred = with_operation(inferred)
    if wishes.as_table and not inferred.primary_key:
        raise HeadraceError(f"the records of {topic} have no key to make a table by", "leave out --table")
    _choose_time(inferred, wishes)
    _note_unread(topic, inferred, records)
    return inferred


def _from_values(topic: str, values: Sequence[bytes], wishes: Wishes) -> Inferred:
    if schema := wishes.schema:
        inferred = infer_registered([Version({"schema.def": schema.text}, schema, list(values))], {})
        inferred.options["schema.def"] = schema.text
        return inferred
    match likely_kind(values):
        case "debezium":
            return infer_changes(values)
        case "json":
            return infer_json(values)
        case "json-schema":
            return _with_json_schemas(infer_json(values), values, wishes)
        case "xml":
            from headrace.discovery.elements import infer_xml

            return infer_xml(values)
        case "csv":
            return infer_csv(values)
        case "text":
            return infer_text()
        case "binary":
            hint = "for Avro or Protobuf with no registry, pass its schema: --schema FILE.avsc or FILE.proto"
            raise HeadraceError(f"the records of {topic} are binary, and name no schema", hint)
    return _from_registry(topic, values, wishes)


def _from_registry(topic: str, values: Sequence[bytes], wishes: Wishes) -> Inferred:
    """An empty topic may have a schema all the same."""
    versions, registry = [], registry_for(wishes.registry)
    if registry and values:
        versions = versions_in(values, registry)
    elif registry:
        with suppress(UnknownSchema):
            schema_id, definition = registry.version(f"{topic}-value", "latest")
            versions = [Version({"schema.id": str(schema_id)}, definition, [])]
    if not values and not versions:
        raise HeadraceError(f"{topic} holds no record with a value to infer from", "send one first, or check the name")
    if not registry:
        hint = "pass its address: --schema-registry http://HOST:8081"
        raise HeadraceError(f"the records of {topic} are Avro or Protobuf, with their schema in a registry", hint)
    if not versions:
        raise HeadraceError(f"the registry has none of the schemas that {topic} names", "check --schema-registry")
    return infer_registered(versions, wishes.registry, "debezium" if all(map(has_envelope, versions)) else None)


def _with_json_schemas(inferred: Inferred, values: Sequence[bytes], wishes: Wishes) -> Inferred:
    """The data has the first word, since a schema's `number` may be money, and records may hold more than it lists."""
    registry = registry_for(wishes.registry)
    if not registry or not (versions := versions_in(values, registry)) or versions[0].definition.kind != "JSON":
        return inferred
    known = {column.name: column for column in inferred.columns}
    for column in infer_registered(versions, wishes.registry).columns:
        if column.name not in known and is_writable(column.name):
            inferred.columns.append(column)
            inferred.options["fail.on.missing.attribute"] = "false"
        elif column.name in known and known[column.name].remark == "always null":
            known[column.name].type, known[column.name].remark = column.type, ""
        elif column.type is Type.DOUBLE and column.name in known and known[column.name].type is Type.LONG:
            known[column.name].type = Type("decimal")
    return replace(inferred, format="json-schema", options={**wishes.registry, **inferred.options})


def _loosen(inferred: Inferred, records: Sequence[Record]) -> None:
    """A schema's type may not hold every value: a time can be finer than a microsecond, or infinite."""
    failed = [record for record, error in inferred.failures(records) if error.cause in ("wrong-type", "out-of-range")]
    if inferred.format in ("csv", "xml", "text") or not (failed := failed[:_TRIED_RECORDS]):
        return
    for column in inferred.columns:
        if count := len(list(inferred.only(column).failures(failed))):
            for type in _FALLBACKS[column.type is not Type.TIMESTAMP :]:
                if len(list(inferred.only(replace(column, type=type)).failures(failed))) < count:
                    column.remark, column.type = f"some values do not fit {column.type.kind}", type
                    break


def _choose_time(inferred: Inferred, wishes: Wishes) -> None:
    """A field is never taken unasked: a birthday or a due date would put every event in the wrong window."""
    columns = {column.name: column for column in inferred.columns}
    if wishes.time is None:
        times = [name for name, one in columns.items() if one.type is Type.TIMESTAMP or one.remark.startswith("epoch")]
        if times and not inferred.primary_key:
            note = f"an event's time is its record's timestamp. To take it from `{times[0]}`, add time='{times[0]}'"
            inferred.notes.append(note)
    elif wishes.time not in columns or columns[wishes.time].type not in _TIME_TYPES:
        usable = [name for name, column in columns.items() if column.type in _TIME_TYPES]
        raise HeadraceError(f"there is no column `{wishes.time}` that holds a time", did_you_mean(wishes.time, usable))
    inferred.time = wishes.time


def _note_unread(topic: str, inferred: Inferred, records: Sequence[Record]) -> None:
    failures = list(inferred.failures(records))
    tombstones = sum(record.value() is None for record in records)
    if failures and len(failures) == len(records) - tombstones:
        message = f"the records of {topic} look like {inferred.format}, but none can be read: {failures[0][1].message}"
        raise HeadraceError(message, "`headrace tail --raw` shows them")
    if tombstones and not inferred.primary_key and inferred.format != "debezium":
        inferred.notes.append(f"{tombstones:,} are tombstones, which a stream skips. With --table they delete rows")
    if inferred.primary_key and inferred.format == "debezium":
        # A table keeps the large values that a stream lacks.
        failures = [(record, error) for record, error in failures if error.cause != "missing-field"]
    for cause, count in Counter(error.cause for _, error in failures).items():
        record, error = next(failure for failure in failures if failure[1].cause == cause)
        where = f"partition {record.partition()} offset {record.offset()}"
        inferred.warnings.append(f"{count:,} of the sampled records can't be read, such as {where}: {error.message}")
