"""Kafka Connect's logical types in a key that `key.format` reads, or that a tombstone has."""

from functools import partial
from typing import Any

from headrace.formats.debezium.values import Encoding, is_logical, logical_value
from headrace.formats.fields import BOUNDS, REALS
from headrace.formats.meanings import Meant
from headrace.formats.scalars import wrong_type
from headrace.plan.expressions import Field


def with_meanings(key: Any, encoding: Encoding) -> Any:
    if key is not None and is_logical(encoding) and isinstance(key, dict) == (encoding.name == "VariableScaleDecimal"):
        return Meant(key, partial(_for_column, key, encoding))
    if isinstance(key, dict) and encoding.members:
        return key | {name: with_meanings(key[name], own) for name, own in encoding.members if name in key}
    return key


def _for_column(value: Any, encoding: Encoding, field: Field) -> Any:
    """Any other column takes what was sent, as it does from a record's value."""
    is_number = "Decimal" in encoding.name and (field.type in BOUNDS or field.type in REALS)
    if not (is_number or field.type.kind in ("decimal", "date", "timestamp")):
        return value
    try:
        return logical_value(value, encoding)
    except (ValueError, TypeError, LookupError, ArithmeticError):
        raise wrong_type(field, value) from None
