"""Keeps a derived schema from renumbering its fields, which a registry takes for a harmless change of names."""

from typing import Any

from headrace.errors import Outage


def check_numbers(latest: Any, derived: Any) -> None:
    """Both are files. A reader with the latest schema would take one field's values for another's."""
    for name, message in derived.message_types_by_name.items():
        if name in latest.message_types_by_name:
            _check_message(latest.message_types_by_name[name], message)


def _check_message(latest: Any, derived: Any) -> None:
    for field in derived.fields:
        if (before := latest.fields_by_name.get(field.name)) is None:
            continue
        if before.number != field.number:
            message = f"the sink's columns would renumber the field `{field.name}`, {before.number} to {field.number}"
            raise Outage(message, "keep the columns' order and add new ones at the end, or give a `schema.def`")
        if before.message_type and field.message_type:
            _check_message(before.message_type, field.message_type)
