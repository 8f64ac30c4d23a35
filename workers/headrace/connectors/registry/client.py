"""Schemas from a Confluent Schema Registry."""

import json
import re
from collections.abc import Callable
from functools import cached_property
from typing import Any, Final, TypeVar

from headrace.errors import HeadraceError, Outage
from headrace.formats.options import Options
from headrace.formats.records import BadRecord

T = TypeVar("T")

_SCHEMA_NOT_FOUND: Final = 40403
_REFUSED: Final = (409, 422)
_UNTRUSTED: Final = "its certificate is not trusted: see `schema.registry.ssl.ca.location`"
# One short try. The worker does the retrying, and must keep polling Kafka meanwhile.
_DEFAULTS: Final = {"timeout": 3.0, "max.retries": 0}


class Registry:
    """Whatever is not a verdict on one schema is an `Outage`: a wrong password must not dead-letter a topic."""

    def __init__(self, url: str, options: Options) -> None:
        if not all(part.strip().startswith(("http://", "https://")) for part in url.split(",")):
            raise options.error("`schema.registry` must be an http:// or https:// address")
        self._address = re.sub(r"//[^,]*@", "//", url)
        self._settings: dict[str, Any] = {**_DEFAULTS, **options.under("schema.registry."), "url": url}
        for name in _DEFAULTS:
            if (number := options.number(f"schema.registry.{name}")) is not None:
                self._settings[name] = number

    @cached_property
    def _client(self) -> Any:
        from confluent_kafka.schema_registry import SchemaRegistryClient

        try:
            return SchemaRegistryClient(self._settings)
        except (ValueError, TypeError, OSError) as error:
            raise HeadraceError(f"the settings for the schema registry at {self._address} are wrong: {error}") from None

    def _ask(self, question: Callable[[Any], T]) -> T:
        from confluent_kafka.schema_registry.error import SchemaRegistryError

        client = self._client
        try:
            return question(client)
        except SchemaRegistryError as error:
            status = error.http_status_code
            if error.error_code == _SCHEMA_NOT_FOUND:
                raise BadRecord("unknown-schema", f"the schema registry says: {error.error_message}") from None
            if status in _REFUSED:
                message = f"the schema registry at {self._address} refused the schema: {error.error_message}"
                raise Outage(message, "make the sink's schema compatible, or name another `schema.subject`") from None
            message = f"the schema registry at {self._address} answered with status {status}"
            if status in (401, 403):
                message += ", so it does not accept the credentials in `schema.registry.basic.auth.user.info`"
            raise Outage(message) from None
        # The client lets through whatever its HTTP library raises, and which library that is varies by release.
        except Exception as error:
            # Its own text is not shown, since it may quote a URL with a password.
            cause = _UNTRUSTED if "CERTIFICATE_VERIFY_FAILED" in str(error) else type(error).__name__
            raise Outage(f"can't reach the schema registry at {self._address} ({cause})") from None

    def schemas(self, schema_id: int) -> list[Any]:
        """The schema with this id, after the schemas that it refers to."""
        schema = self._ask(lambda client: client.get_schema(schema_id))
        if schema.schema_type not in (None, "AVRO"):
            raise BadRecord("unknown-schema", f"schema {schema_id} is {schema.schema_type}, not Avro")
        return self._with_references(schema, set())

    def _with_references(self, schema: Any, seen: set[tuple[str, int]]) -> list[Any]:
        found = []
        for reference in schema.references or ():
            if (version := (reference.subject, reference.version)) not in seen:
                seen.add(version)
                found += self._with_references(self._version(*version), seen)
        return [*found, json.loads(schema.schema_str)]

    def _version(self, subject: str, version: int) -> Any:
        return self._ask(lambda client: client.get_version(subject, version)).schema

    def register(self, subject: str, schema: Any) -> int:
        from confluent_kafka.schema_registry import Schema

        return int(self._ask(lambda client: client.register_schema(subject, Schema(json.dumps(schema), "AVRO"))))
