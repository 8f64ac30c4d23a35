"""Where a schema comes from, in any format that has one: the program, the columns, or a registry."""

from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache
from typing import Any, Final, Generic, TypeVar

from headrace.connectors.registry.client import DEFAULTS, Definition, Registry, UnknownSchema
from headrace.errors import Outage, did_you_mean
from headrace.formats.options import Options
from headrace.formats.protocol import Paths
from headrace.formats.records import HEADER_BYTES, BadRecord

Schema = TypeVar("Schema")

_OPTIONS: Final = ("schema.def", "schema.registry", "schema.id", "schema.subject", "schema.version", "record.name")
_TITLES: Final = {"AVRO": "an Avro schema", "PROTOBUF": "a Protobuf schema", "JSON": "a JSON Schema"}


def registry_of(options: Options) -> Registry | None:
    if (url := options.get("schema.registry")) is None:
        for name in ("schema.id", "schema.version"):
            if options.get(name) is not None:
                raise options.error(f"`{name}` needs `schema.registry`")
        return None
    if not all(part.strip().startswith(("http://", "https://")) for part in url.split(",")):
        raise options.error("`schema.registry` must be an http:// or https:// address")
    settings: dict[str, Any] = options.under("schema.registry.")
    return Registry(
        url, settings | {name: options.number(f"schema.registry.{name}") for name in settings.keys() & DEFAULTS}
    )


def check_members(options: Options, paths: Paths, members: Collection[str]) -> None:
    """A field that is found by its name must be in the program's own schema."""
    for field, path in zip(options.fields, paths, strict=True):
        if not path and field.name not in members and field.name not in options.optional:
            raise options.error(f"the schema has no field `{field.name}`", did_you_mean(field.name, members))


class Schemas(Generic[Schema]):
    """The schemas of one source or sink. `parse` raises `ValueError` for a definition that it can't use."""

    def __init__(self, options: Options, kind: str, parse: Callable[[Definition], Schema], *also_allowed: str) -> None:
        options.allow(*_OPTIONS, *also_allowed, prefixes=("schema.registry.",))
        self._options, self._kind, self._parse = options, kind, parse
        self.registry = registry_of(options)
        self._id = options.number("schema.id")
        self._version = "latest" if options.get("schema.version") == "latest" else options.number("schema.version")
        # Whether the program names a schema that is in the registry already.
        self.is_named = self._id is not None or self._version is not None
        self._by_header: dict[bytes, Schema | str] = {}
        text = options.get("schema.def")
        self.written = None if text is None else self._own(text, "`schema.def`")

    def own(self, derive: Callable[[Options], str]) -> Schema:
        """`schema.def`, or else the schema that `derive` makes from the columns."""
        return self._own(derive(self._options), "what the columns give") if self.written is None else self.written

    def of_record(self, data: bytes) -> Schema:
        """The schema that a framed record names. It is fetched once."""
        assert self.registry
        if (found := self._by_header.get(header := data[:HEADER_BYTES])) is None:
            try:
                definition = self.registry.schema(schema_id := int.from_bytes(header))
            except UnknownSchema as error:
                # Not remembered: a registry that is being restored may have it later.
                raise BadRecord("unknown-schema", error.message) from None
            try:
                found = self._fetched(schema_id, definition)
            except UnknownSchema as error:
                found = error.message
            self._by_header[header] = found
        if isinstance(found, str):
            raise BadRecord("unknown-schema", found)
        return found

    def for_sink(
        self, derive: Callable[[Options], str], check_change: Callable[[Schema, Schema], None] | None = None
    ) -> Callable[[], tuple[bytes, Schema]]:
        """The result gives the header of each record, and its schema. The registry is first asked when it is called.

        `check_change` is given the subject's latest schema and a derived one, and raises if that must not follow it.
        """
        own = None if self.is_named else self.own(derive)

        @cache
        def resolved() -> tuple[bytes, Schema]:
            if own is None:
                try:
                    schema_id, schema = self._named()
                except UnknownSchema as error:
                    # This is no fault of the rows, so it holds them back rather than dead-lettering them.
                    raise Outage(error.message, "check the sink's `schema.id` or `schema.subject`") from None
                return schema_id.to_bytes(HEADER_BYTES), schema
            if self.registry is None:
                return b"", own
            if check_change and self.written is None:
                # A new subject has no schema to compare with.
                with suppress(UnknownSchema):
                    check_change(self._named()[1], own)
            definition = Definition(self._kind, self._options.get("schema.def") or derive(self._options))
            return self.registry.register(self._options.values["schema.subject"], definition).to_bytes(
                HEADER_BYTES
            ), own

        return resolved

    def for_columns(self) -> Schema:
        if self.written is not None:
            return self.written
        if self.registry is None:
            raise self._options.error("there is no schema to take the columns from", "list them, or give `schema.def`")
        try:
            return self._named()[1]
        except (UnknownSchema, Outage) as error:
            hint = "name the schema with `schema.subject` or `schema.id`, or list the columns"
            raise self._options.error(f"the columns can't be taken from the registry: {error.message}", hint) from None

    def _named(self) -> tuple[int, Schema]:
        assert self.registry
        if self._id is not None:
            return self._id, self._fetched(self._id, self.registry.schema(self._id))
        schema_id, definition = self.registry.version(self._options.values["schema.subject"], self._version or "latest")
        return schema_id, self._fetched(schema_id, definition)

    def _fetched(self, schema_id: int, definition: Definition) -> Schema:
        if definition.kind != self._kind:
            found = _TITLES.get(definition.kind, definition.kind)
            raise UnknownSchema(f"schema {schema_id} is {found}, not {_TITLES[self._kind]}")
        try:
            return self._parse(definition)
        except (ValueError, RecursionError) as error:
            raise UnknownSchema(f"schema {schema_id} can't be read: {error}") from None

    def _own(self, text: str, origin: str) -> Schema:
        try:
            return self._parse(Definition(self._kind, text))
        except (ValueError, RecursionError) as error:
            raise self._options.error(f"{origin} is not {_TITLES[self._kind]}: {error}") from None
