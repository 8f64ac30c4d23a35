"""JSON Schemas: checked against, derived from columns, and turned into columns."""

import json
from collections.abc import Iterator
from decimal import Decimal
from fractions import Fraction
from itertools import islice
from math import isfinite
from types import NoneType
from typing import Any, Final
from urllib.parse import urljoin

import regex
from jsonschema import Draft7Validator, SchemaError, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT7

from headrace.connectors.registry.client import Definition
from headrace.formats.json_schema.defaults import Place, is_null
from headrace.formats.json_text import number
from headrace.formats.options import Options
from headrace.formats.records import MAX_NESTING, BadRecord
from headrace.language.types import MAX_PRECISION
from headrace.plan.expressions import Type

_LONGEST_SEARCH_S: Final = 1.0
# Only one is reported, and a long array may have one for each item.
_MOST_FAULTS: Final = 100
_DEEPEST_TYPE: Final = 30
_DERIVED: Final[dict[str, dict[str, Any]]] = {
    "string": {"type": "string"},
    "int": {"type": "integer", "connect.type": "int32"},
    "long": {"type": "integer", "connect.type": "int64"},
    "float": {"type": "number", "connect.type": "float32"},
    "double": {"type": "number", "connect.type": "float64"},
    "bool": {"type": "boolean"},
    "timestamp": {"type": "string", "format": "date-time"},
    "date": {"type": "string", "format": "date"},
    "bytes": {"type": "string", "contentEncoding": "base64"},
}
_COLUMN_TYPES: Final = {
    "string": Type.STRING,
    "integer": Type.LONG,
    "number": Type.DOUBLE,
    "boolean": Type.BOOL,
    "int32": Type.INT,
    "float32": Type.FLOAT,
    "bytes": Type.BYTES,
    "base64": Type.BYTES,
    "date-time": Type.TIMESTAMP,
    "date": Type.DATE,
}
_TYPES_OF_CONSTANTS: Final = {str: "string", int: "integer", bool: "boolean", NoneType: "null"}
_CONNECT_DECIMAL: Final = "org.apache.kafka.connect.data.Decimal"


def _connect_decimal(parameters: dict[str, Any]) -> Type:
    """Its `connect.type` is `bytes`, also where it is written as a number."""
    precision, scale = int(parameters.get("connect.decimal.precision", MAX_PRECISION)), int(parameters.get("scale", 0))
    if 0 <= scale <= precision <= MAX_PRECISION:
        return Type.decimal(precision, scale)
    return Type.decimal(MAX_PRECISION, min(max(scale, 0), MAX_PRECISION))


def _multiple_of(validator: Any, unit: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """The library divides doubles, and so finds that 19.99 is not a multiple of 0.01."""
    if validator.is_type(instance, "number"):
        is_sane = abs(Decimal(str(instance)).adjusted()) < 400 and isfinite(instance)
        if not is_sane or Fraction(str(instance)) % Fraction(str(unit)):
            yield ValidationError(f"it is not a multiple of {unit}")


def _pattern(validator: Any, pattern: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """The library's own search has no time limit."""
    if isinstance(instance, str) and not regex.search(pattern, instance, timeout=_LONGEST_SEARCH_S):
        yield ValidationError(f"it does not match {pattern}")


def _unique_items(validator: Any, is_unique: Any, instance: Any, schema: Any) -> Iterator[ValidationError]:
    """The library compares each object with every other."""
    if is_unique and isinstance(instance, list) and len(set(map(_hashable, instance))) < len(instance):
        yield ValidationError("it has an item twice")


def _hashable(value: Any) -> Any:
    if isinstance(value, dict):
        return frozenset((name, _hashable(held)) for name, held in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    # To Python, true is 1.
    return (bool, value) if type(value) is bool else value


class Schema:
    """A `$ref` leads within the schema or to a reference in the registry, and is never fetched from its address."""

    def __init__(self, definition: Definition) -> None:
        try:
            self.root = json.loads(definition.text, parse_float=number)
            referred = [(name, json.loads(text, parse_float=number)) for name, text in definition.references]
            draft = validators.validator_for(self.root, Draft7Validator) if type(self.root) is dict else Draft7Validator
            draft.check_schema(self.root, format_checker=None)  # type: ignore[call-arg]
        except json.JSONDecodeError as error:
            raise ValueError(f"it is not JSON: {error}") from None
        except (SchemaError, TypeError) as error:
            raise ValueError(getattr(error, "message", str(error))[:200]) from None
        own = Resource.from_contents(self.root, DRAFT7)
        named = [(name, Resource.from_contents(contents, DRAFT7)) for name, contents in referred]
        bases = ["", *(resource.id() or name for name, resource in [("", own), *named])]
        known: Any = Registry().with_resources((urljoin(base, name), held) for name, held in named for base in bases)
        self._resolver = known.resolver_with_root(own)
        keywords = {"multipleOf": _multiple_of, "pattern": _pattern, "uniqueItems": _unique_items}
        exact = validators.extend(draft, keywords)  # type: ignore[no-untyped-call]
        # The library would switch back to its own class wherever a schema names its draft.
        for contents in (self.root, *(contents for _, contents in referred)):
            if type(contents) is dict:
                contents.pop("$schema", None)
        self._validator = exact(self.root, registry=known)
        self.top = Place.of([(self.root, self._resolver)], {})
        self.has_defaults = any(
            '"default"' in text for text in (definition.text, *dict(definition.references).values())
        )

    def faults(self, document: Any, most: int | None = None) -> list[ValidationError]:
        try:
            return list(islice(self._validator.iter_errors(document), most))
        except Unresolvable as error:
            raise BadRecord("unknown-schema", f"the schema refers to `{error.ref}`, which it does not hold") from None
        except RecursionError:
            raise BadRecord("too-deep", f"the JSON is nested more than {MAX_NESTING} levels deep") from None
        # A reference is not checked when it is read, so the library may run into anything there.
        except Exception as error:
            raise BadRecord("schema-mismatch", f"the JSON can't be checked: {error!r:.200}") from None

    def check(self, document: Any) -> None:
        if faults := self.faults(document, _MOST_FAULTS):
            fault = best_match(faults)
            place = f"`{'.'.join(map(str, fault.absolute_path))}`" if fault.absolute_path else "the JSON"
            message = f"{place} breaks its schema: {fault.message:.200}"
            raise BadRecord("schema-mismatch", message.encode(errors="backslashreplace").decode())

    def members(self) -> list[tuple[str, Type]]:
        type = self._type(self.root, self._resolver, ())
        return list(type.members) or [("value", type)]

    def _followed(self, schema: Any, resolver: Any) -> tuple[dict[str, Any], Any]:
        """Past references, and past a choice between null and one other type."""
        for _ in range(_DEEPEST_TYPE):
            if not isinstance(schema, dict):
                break
            choices = [one for one in schema.get("oneOf") or schema.get("anyOf") or () if not is_null(one)]
            if "$ref" in schema:
                try:
                    found = resolver.lookup(schema["$ref"])
                except Unresolvable:
                    raise ValueError(f"it refers to `{schema['$ref']}`, which it does not hold") from None
                schema, resolver = found.contents, found.resolver
            elif len(choices) == 1 and "properties" not in schema:
                schema = choices[0]
            elif len(schema.get("allOf", ())) == 1 and not schema.keys() & {"properties", "type"}:
                # Before draft 2019, that is how a reference gets a description or a default.
                schema = schema["allOf"][0]
            else:
                return schema, resolver
        return {}, resolver

    def _properties(self, schema: Any, resolver: Any) -> dict[str, tuple[Any, Any]]:
        schema, resolver = self._followed(schema, resolver)
        found = {
            name: own for part in schema.get("allOf", ()) for name, own in self._properties(part, resolver).items()
        }
        return found | {name: (own, resolver) for name, own in schema.get("properties", {}).items()}

    def _type(self, schema: Any, resolver: Any, within: tuple[int, ...]) -> Type:
        """What may have several types, or holds itself, is an `object`."""
        schema, resolver = self._followed(schema, resolver)
        if id(schema) in within or len(within) > _DEEPEST_TYPE:
            return Type.OBJECT
        within = (*within, id(schema))
        if properties := self._properties(schema, resolver):
            return Type.struct((name, self._type(*own, within)) for name, own in properties.items())
        listed = [schema["const"]] if "const" in schema else schema.get("enum", ())
        stated = schema.get("type") or [_TYPES_OF_CONSTANTS.get(type(one), "") for one in listed]
        match list({stated} if isinstance(stated, str) else set(stated) - {"null"}):
            case ["array"]:
                return Type.array(self._type(schema.get("items"), resolver, within))
            case ["object"] if isinstance(schema.get("additionalProperties"), dict):
                return Type.map(self._type(schema["additionalProperties"], resolver, within))
            case ["number"] if schema.get("title") == _CONNECT_DECIMAL:
                return _connect_decimal(schema.get("connect.parameters") or {})
            case ["number"] if "multipleOf" in schema:
                if not isfinite(schema["multipleOf"]):
                    raise ValueError(f"`multipleOf` must be a finite number, not {schema['multipleOf']}")
                return Type.decimal(38, len(f"{Decimal(str(schema['multipleOf'])):f}".partition(".")[2].rstrip("0")))
            case [name]:
                hints = ("connect.type", *(("format", "contentEncoding") if name == "string" else ()))
                known = (_COLUMN_TYPES.get(str(word)) for word in (*map(schema.get, hints), name))
                return next(filter(None, known), Type.OBJECT)
        return Type.OBJECT


def derived_schema(options: Options) -> str:
    row = options.fields[0].type if options.is_bare else Type.struct((f.name, f.type) for f in options.fields)
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "title": options.record_name}
    return json.dumps(head | _derived(row))


def _derived(type: Type) -> dict[str, Any]:
    match type.kind:
        case "decimal":
            return {"type": "number", "multipleOf": float(f"1e-{type.scale}")}
        case "array":
            return {"type": "array", "items": _or_null(type.element)}
        case "map":
            return {"type": "object", "additionalProperties": _or_null(type.element)}
        case "struct":
            # Closed, since a registry refuses a new property of an open object as incompatible.
            properties = {name: _or_null(inner) for name, inner in type.members}
            return {"type": "object", "properties": properties, "additionalProperties": False}
    return _DERIVED.get(type.kind, {})


def _or_null(type: Type) -> dict[str, Any]:
    return {} if type is Type.OBJECT else {"oneOf": [{"type": "null"}, _derived(type)]}
