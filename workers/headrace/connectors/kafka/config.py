"""librdkafka's settings: the user's, passed through, over our defaults and under those that the promises rest on."""

import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Final, TypeVar

from headrace.errors import HeadraceError

T = TypeVar("T")

_log = logging.getLogger(__name__)

_VARIABLE_PREFIX: Final = "HEADRACE_KAFKA_"
_VARIABLES_OF_FLAGS: Final = {"HEADRACE_KAFKA_OPTION", "HEADRACE_KAFKA_CONFIG"}
_RESERVED: Final = {
    "acks",
    "assignor",
    "auto.offset.reset",
    "bootstrap.servers",
    "enable.auto.commit",
    "enable.idempotence",
    "enable.partition.eof",
    "group.id",
    "group.instance.id",
    "group.protocol",
    "isolation.level",
    "metadata.broker.list",
    "partition.assignment.strategy",
    "partitioner",
    "request.required.acks",
    "session.timeout.ms",
    "transactional.id",
}
_SECRET_WORDS: Final = ("password", "secret", "key.pem", "jaas", "passphrase", "token", "oauthbearer.config")
_DEFAULTS: Final = {
    # The pause before a transaction may follow another.
    "retry.backoff.ms": 5,
    "reconnect.backoff.max.ms": 1000,
    "socket.nagle.disable": True,
    "socket.keepalive.enable": True,
    "enable.metrics.push": False,
    "client.id": "headrace",
    # A topic that a broker made on being asked about it would have the wrong partitions and settings.
    "allow.auto.create.topics": False,
}
# A broker that is just becoming a partition's leader may refuse a producer's first batch, and take the next if that is
# already on its way (KAFKA-15591). librdkafka then reports both as delivered.
ONE_REQUEST_IN_FLIGHT: Final = {"max.in.flight.requests.per.connection": 1}


def read_options(file: Path | None, environment: Mapping[str, str], pairs: Iterable[str]) -> dict[str, str]:
    """From a properties file, then from variables such as HEADRACE_KAFKA_SASL_PASSWORD, then from NAME=VALUE pairs."""
    options: dict[str, str] = {}
    if file:
        try:
            lines = file.read_text("utf-8-sig").splitlines()
        except (OSError, UnicodeDecodeError) as error:
            raise HeadraceError(f"can't read the Kafka settings in {file}: {error}") from None
        settings = ((n, line) for n, line in enumerate(lines, 1) if line.strip()[:1] not in ("", "#"))
        for number, line in settings:
            name, value = _split(line, f"line {number} of {file}")
            if len(value) > 1 and value[0] == value[-1] and value[0] in "'\"":
                _log.warning("the quotes in line %d of %s are taken as part of the value", number, file)
            options[name] = value
    for name, value in environment.items():
        # Kubernetes sets HEADRACE_KAFKA_PORT and the like beside a service that is called headrace-kafka.
        setting = name.removeprefix(_VARIABLE_PREFIX).lower().replace("_", ".")
        ours = name.startswith(_VARIABLE_PREFIX) and name not in _VARIABLES_OF_FLAGS
        if ours and setting.partition(".")[0] not in ("port", "service"):
            # A Kubernetes Secret that is made from a file ends with that file's line break.
            options[setting] = value.rstrip("\r\n")
    options.update(_split(pair, "each --kafka-option") for pair in pairs)
    if reserved := sorted(_RESERVED.intersection(options)):
        raise HeadraceError(
            f"the Kafka setting `{reserved[0]}` can't be changed",
            hint="exactly-once rests on it, or a flag sets it: see --brokers, --name and --session-timeout",
        )
    return options


def _split(pair: str, where: str) -> tuple[str, str]:
    name, equals, value = pair.partition("=")
    if not equals:
        raise HeadraceError(f"{where} must be NAME=VALUE", hint="for example: security.protocol=SASL_SSL")
    return name.strip(), value.strip()


@dataclass(frozen=True)
class Connection:
    brokers: str
    options: Mapping[str, str] = field(default_factory=dict, repr=False)

    def client(
        self, kind: Callable[[dict[str, Any]], T], defaults: Mapping[str, Any], fixed: Mapping[str, Any] | None = None
    ) -> T:
        """A Producer, Consumer or AdminClient. The user's options override `defaults`, and `fixed` overrides them."""
        from confluent_kafka import KafkaException

        logged = {"logger": _Relay(self.hide_secrets), "bootstrap.servers": self.brokers}
        try:
            return kind({**_DEFAULTS, **defaults, **self.options, **(fixed or {}), **logged})
        except KafkaException as error:
            raise HeadraceError(
                f"the Kafka settings are not valid: {self.hide_secrets(error.args[0].str())}",
                hint="they are librdkafka's, whose names differ in part from Java's: see docs/security.md",
            ) from None

    def hide_secrets(self, text: str) -> str:
        for name, value in self.options.items():
            if value and any(word in name for word in _SECRET_WORDS):
                text = text.replace(value, "***")
        return text


class _Relay:
    """librdkafka reports each failed attempt of each client. The worker says once what is wrong, so these are debug."""

    def __init__(self, hide_secrets: Callable[[str], str]) -> None:
        self._hide_secrets = hide_secrets

    def log(self, _level: int, template: str, *arguments: object) -> None:
        logging.getLogger("headrace.kafka").debug("%s", self._hide_secrets(template % arguments))
