"""Schemas from a Confluent Schema Registry. Each answer is a schema, a verdict on one, or an outage."""

import re
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Final, NamedTuple, TypeVar

from headrace.errors import HeadraceError, Outage

T = TypeVar("T")

# The registry's own error codes that asking again can't change: no such subject, version or schema, and an invalid
# schema, version or subject. A 404 without one of them comes from a wrong address or a proxy.
_VERDICTS: Final = (40401, 40402, 40403, 42201, 42202, 42208)
_REFUSED: Final = (409, 422)
# An id is a Java int. For a larger one the web framework answers with a bare 404, before the registry sees it.
_LAST_ID: Final = 2**31 - 1
_UNTRUSTED: Final = "its certificate is not trusted: see `schema.registry.ssl.ca.location`"
# One short try. The worker does the retrying, and must keep polling Kafka meanwhile.
DEFAULTS: Final = {"timeout": 3.0, "max.retries": 0}


class UnknownSchema(HeadraceError):
    """The registry's verdict that it can't give this schema."""


class Definition(NamedTuple):
    """A schema's text. `kind` is AVRO, PROTOBUF or JSON."""

    kind: str
    text: str
    # The name and text of each schema that it refers to, directly or not. Each comes after those that it needs.
    references: tuple[tuple[str, str], ...] = ()
    # It is someone else's, and records have been written with it, so a flaw that they don't show must not refuse them.
    is_registered: bool = False


class Registry:
    """Whatever is not a verdict on one schema is an `Outage`: a wrong password must not dead-letter a topic."""

    def __init__(self, url: str, settings: Mapping[str, Any]) -> None:
        self._address = re.sub(r"//[^,]*@", "//", url)
        self._settings = {**DEFAULTS, **settings, "url": url}

    def schema(self, schema_id: int) -> Definition:
        if schema_id > _LAST_ID:
            raise UnknownSchema(f"no registry has the schema id {schema_id}, since ids end at {_LAST_ID}")
        return self._definition(self._ask(lambda client: client.get_schema(schema_id)))

    def version(self, subject: str, version: int | str) -> tuple[int, Definition]:
        """With its id. `version` is a number or "latest"."""
        found = self._ask(lambda client: client.get_version(subject, version))
        return found.schema_id, self._definition(found.schema)

    def register(self, subject: str, definition: Definition) -> int:
        from confluent_kafka.schema_registry import Schema

        schema = Schema(definition.text, definition.kind)
        return self._ask(lambda client: int(client.register_schema(subject, schema)), is_writing=True)

    def _definition(self, schema: Any) -> Definition:
        if not isinstance(schema.schema_str, str):
            raise Outage(f"the answer from {self._address} holds no schema", "check `schema.registry`")
        references = tuple(self._references(schema, set()))
        return Definition(schema.schema_type or "AVRO", schema.schema_str, references, is_registered=True)

    def _references(self, schema: Any, seen: set[tuple[str, str, int]]) -> list[tuple[str, str]]:
        found = []
        for reference in schema.references or ():
            if (identity := (reference.name, reference.subject, reference.version)) not in seen:
                seen.add(identity)
                referred = self._referred(reference.subject, reference.version)
                found += [*self._references(referred, seen), (reference.name, referred.schema_str)]
        return found

    def _referred(self, subject: str, version: int) -> Any:
        # Old records outlive a soft delete. Their schema is still found by its id, but its references only like this.
        return self._ask(lambda client: client.get_version(subject, version, deleted=True)).schema

    @cached_property
    def _client(self) -> Any:
        from confluent_kafka.schema_registry import SchemaRegistryClient

        try:
            return SchemaRegistryClient(self._settings)
        except (ValueError, TypeError, OSError) as error:
            raise HeadraceError(f"the settings for the schema registry at {self._address} are wrong: {error}") from None

    def _ask(self, question: Callable[[Any], T], is_writing: bool = False) -> T:
        from confluent_kafka.schema_registry.error import SchemaRegistryError

        client = self._client
        try:
            return question(client)
        except SchemaRegistryError as error:
            raise self._meaning(error.http_status_code, error.error_code, error.error_message, is_writing) from None
        # The client lets through whatever its HTTP library raises, and which library that is varies by release.
        except Exception as error:
            # Its own text is not shown, since it may quote a URL with a password.
            cause = _UNTRUSTED if "CERTIFICATE_VERIFY_FAILED" in str(error) else type(error).__name__
            raise Outage(f"can't reach the schema registry at {self._address} ({cause})") from None

    def _meaning(self, status: int, code: int, text: str, is_writing: bool) -> HeadraceError:
        if is_writing and status in _REFUSED:
            message = f"the schema registry at {self._address} refused the schema: {text}"
            return Outage(message, "make the sink's schema compatible, or name another `schema.subject`")
        if code in _VERDICTS and not is_writing:
            return UnknownSchema(f"the schema registry says: {text}")
        message = f"the schema registry at {self._address} answered with status {status}"
        if status in (401, 403):
            message += ", so it does not accept the credentials in `schema.registry.basic.auth.user.info`"
        return Outage(message, "check the address in `schema.registry`" if status == 404 else None)
