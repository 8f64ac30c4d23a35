"""Holds the app's own topics to the settings that its promises rest on, whoever made or changed them."""

import logging
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Final

from headrace.connectors.kafka.log import REPLICAS, REPLICATED, Admin, TopicInfo, TopicSpec
from headrace.errors import HeadraceError, Outage

_log = logging.getLogger(__name__)

# A replica that has fallen behind would lose committed records if it led.
_NO_STALE_LEADER: Final = {"unclean.leader.election.enable": "false"}
_MAY_BE_HIGHER: Final = ("delete.retention.ms", "min.insync.replicas")
# A smaller limit than the one that topics are made with will do, as long as it takes a part of an entry.
_LEAST_RECORD_BYTES: Final = 1_000_000


def enforce_settings(admin: Admin, specs: Collection[TopicSpec]) -> None:
    """Mend the settings that could lose records, or raise if that is not allowed. Missing topics are passed over."""
    for name, found, wanted in _mend(admin, specs, admin.alter_topic):
        _log.warning("%s had %s, which could lose records, and now has %s", name, found, wanted)


def validate_topics(admin: Admin, specs: Collection[TopicSpec]) -> None:
    """Raise what creating these topics and enforcing their settings would, and change nothing."""
    admin.validate_creation(specs)
    list(_mend(admin, specs, admin.validate_alteration))


def _mend(
    admin: Admin, specs: Collection[TopicSpec], alter: Callable[[str, Mapping[str, str]], None]
) -> Iterator[tuple[str, str, str]]:
    """Yields each topic that `alter` was called for, with the settings that were found and those that are wanted."""
    own = {spec.name: spec for spec in specs if spec.required}
    for name, topic in admin.describe_topics(own).items():
        if not (mends := _mends(own[name], topic)):
            continue
        found = ", ".join(f"{key}={topic.config[key]}" for key in mends)
        wanted = ", ".join(f"{key}={value}" for key, value in mends.items())
        try:
            alter(name, mends)
        except Outage:
            raise
        except HeadraceError as refusal:
            raise HeadraceError(
                f"the topic {name} has {found}, so it could lose records. {refusal.message}",
                hint=f"set {wanted} on the topic, or give the worker the right AlterConfigs on it",
            ) from None
        yield name, found, wanted


def safe_settings(replicas: int) -> dict[str, str]:
    """What keeps a topic's acknowledged records when a broker is lost."""
    return _NO_STALE_LEADER | (REPLICATED if replicas >= REPLICAS else {})


def _mends(spec: TopicSpec, topic: TopicInfo) -> dict[str, str]:
    wanted = {key: spec.config[key] for key in (*spec.required, *topic.inherited.intersection(spec.not_inherited))}
    wanted |= safe_settings(topic.replicas)
    return {
        key: value for key, value in sorted(wanted.items()) if not _will_do(key, topic.config.get(key, value), value)
    }


def _will_do(key: str, found: str, wanted: str) -> bool:
    if key == "max.message.bytes":
        return int(found) >= _LEAST_RECORD_BYTES
    return int(found) >= int(wanted) if key in _MAY_BE_HIGHER else found == wanted
