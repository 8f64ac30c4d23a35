"""What the records' keys add to their values."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from headrace.discovery.detection import payload_of, texts_in
from headrace.discovery.documents import documents_in, shape_of
from headrace.discovery.registered import FORMATS, infer_registered, registry_for, versions_in
from headrace.discovery.source import Column, Inferred
from headrace.errors import HeadraceError
from headrace.formats.keys import KEY_TYPES, WIDTHS
from headrace.formats.printing import text_writer
from headrace.formats.records import Record, is_framed
from headrace.language.types import Type


class Key(NamedTuple):
    """One way to read the keys. With no format, they are taken as they are."""

    format: str | None
    type: Type


def _candidates(keys: Sequence[bytes], registry: Mapping[str, str]) -> Iterator[Key]:
    if all(map(is_framed, keys)) and (client := registry_for(registry)) and (versions := versions_in(keys, client)):
        columns = infer_registered(versions, registry).columns
        is_record = not columns[0].path
        type = Type.struct((one.name, one.type) for one in columns) if is_record else columns[0].type
        yield Key(FORMATS[versions[0].definition.kind], type)
    documents = list(map(payload_of, documents_in(keys)))
    if len(documents) == len(keys) and all(isinstance(found, dict | list | str) for found in documents):
        yield Key("json", shape_of(documents).type("key") or Type.STRING)
    if len(texts_in(keys)) == len(keys):
        yield Key(None, Type.STRING)
    for format, width in WIDTHS.items():
        if {*map(len, keys)} == {width}:
            yield Key(format, KEY_TYPES[format])


def _with_key(inferred: Inferred, key: Key, registry: Mapping[str, str]) -> Inferred:
    """The same source, with the whole key as its last column."""
    options = inferred.options | ({"key.format": key.format} if key.format else {})
    if key.format in FORMATS.values() and "schema.registry" not in options:
        options |= {f"key.{name}": value for name, value in registry.items()}
    column = Column(inferred.unused_name("key"), key.type, "trp:key", "the record's key")
    return Inferred(inferred.format, [*inferred.columns, column], options, inferred.notes)


def add_key(inferred: Inferred, records: Sequence[Record], registry: Mapping[str, str], *, is_table: bool) -> Inferred:
    """A key that only repeats columns of the value gets no column of its own. A table is keyed by those columns."""
    failed = {id(record) for record, _ in inferred.failures(records)}
    keyed = [one for one in records if one.key() is not None and one.value() is not None and id(one) not in failed]
    if not keyed:
        return inferred
    keys = [record.key() for record in keyed]
    for key in (*_candidates(keys, registry), Key(None, Type.BYTES)):
        with_key = _with_key(inferred, key, registry)
        if not any(with_key.failures(keyed)):
            break
    repeated = _repeated_columns(with_key, keyed)
    if repeated:
        inferred.notes.append(f"the records' key is {', '.join(f'`{name}`' for name in repeated)}")
        inferred.primary_key = repeated if is_table else []
        return inferred
    if is_table:
        _key_table(with_key)
    return with_key


def _repeated_columns(with_key: Inferred, records: Sequence[Record]) -> list[str]:
    """The columns that the key is a copy of, in every record."""
    *columns, key = with_key.columns
    rows = with_key.rows(records)

    def texts(type: Type, values: Iterator[Any]) -> list[str]:
        return list(map(text_writer(type), values))

    if key.type.members:
        parts = [
            (name, texts(type, (row[-2][at] if row[-2] else None for row in rows)))
            for at, (name, type) in enumerate(key.type.members)
        ]
    else:
        parts = [("", texts(key.type, (row[-2] for row in rows)))]
    found = []
    for name, wanted in parts:
        alike = (
            column.name
            for at, column in enumerate(columns)
            if name in ("", column.name) and texts(column.type, (row[at] for row in rows)) == wanted
        )
        found.append(next(alike, ""))
    return found if all(found) else []


def _key_table(with_key: Inferred) -> None:
    """Each member of the key that the value lacks becomes a column."""
    if not (members := with_key.columns[-1].type.members):
        with_key.primary_key = [with_key.columns[-1].name]
        return
    with_key.columns.pop()
    for name, type in members:
        with_key.columns.append(Column(own := with_key.unused_name(name), type, f"trp:key.{name}"))
        with_key.primary_key.append(own)


def changed_tables_key(records: Sequence[Record], registry: Mapping[str, str]) -> list[str]:
    """Debezium's key is a record of the primary key's columns."""
    keys = [key for record in records if (key := record.key())]
    with suppress(HeadraceError, StopIteration):
        return [name for name, _ in next(_candidates(keys, registry)).type.members] if keys else []
    return []
