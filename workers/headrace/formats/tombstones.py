"""A topic feeds a table through a stream whose last field says that the row is a deletion."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from headrace.formats.fields import from_anything, shown
from headrace.formats.json.mapper import parse
from headrace.formats.records import BadRecord
from headrace.plan.expressions import Field
from headrace.plan.model import Source, Stream
from headrace.rows import Row


def record_fields(stream: Stream, source: Source | None) -> Sequence[Field]:
    """The fields that a record holds."""
    return stream.fields[:-1] if source and source.deletes_by else stream.fields


def deletion(fields: Sequence[Field], primary_key: Sequence[int], key: Any) -> Row:
    """`key` is the value of a one-field primary key, or an object with the key's fields, or that as JSON text."""
    names = [fields[position].name for position in primary_key]
    members = key
    if isinstance(key, str) and key.startswith("{"):
        with suppress(BadRecord):
            members = parse(key)
    if not (isinstance(members, dict) and all(name in members for name in names)):
        if len(names) > 1 or isinstance(key, dict):
            raise BadRecord("missing-field", f"a tombstone's key must hold {', '.join(names)}; it is {shown(key)}")
        members = {names[0]: key}
    return (*(from_anything(field)(members[field.name]) if field.name in names else None for field in fields), True)
