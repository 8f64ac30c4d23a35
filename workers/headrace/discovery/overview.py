"""The size, rate and likely format of a cluster's topics."""

import re
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Final

from headrace.connectors.kafka.browser import Browser, Stretch
from headrace.connectors.kafka.log import Partition
from headrace.connectors.registry.client import Registry
from headrace.discovery.changes import has_envelope
from headrace.discovery.detection import likely_kind
from headrace.discovery.registered import FORMATS, versions_in
from headrace.errors import HeadraceError, Outage
from headrace.formats.records import Record

_RATE_WINDOW_S: Final = 60
_SAMPLED_RECORDS: Final = 20
_SAMPLED_BYTES: Final = 256 * 1024
_SAMPLED_PARTITIONS: Final = 3
_TOPICS_AT_ONCE: Final = 50
_APPS_OWN: Final = re.compile(
    r"(.*)\.(plans|clock|dead-letters\.resent|(changelog|detour|shuffle\.[\w-]+\.\w+)(\.\d+)?)"
)


@dataclass(frozen=True)
class TopicFigures:
    """All but the first two are None for a topic that the user may not read."""

    name: str
    partitions: int
    # By their offsets, which also count transactions' markers and what compaction has removed.
    records: int | None = None
    # Of keys and values, judged by the newest records.
    size_bytes: int | None = None
    # Over the last minute, by the records' timestamps.
    records_per_s: float | None = None
    newest_ms: int | None = None
    format: str | None = None


def is_internal(topic: str, all_topics: Collection[str]) -> bool:
    """Kafka's and its tools', and those in which Headrace keeps an app's state."""
    own = _APPS_OWN.fullmatch(topic)
    return topic.startswith("_") or bool(own and f"{own[1]}.plans" in all_topics and f"{own[1]}.clock" in all_topics)


def survey(kafka: Browser, counts: Mapping[str, int], registry: Registry | None) -> list[TopicFigures]:
    """`counts` has each topic's number of partitions."""
    names, figures = sorted(counts), []
    for start in range(0, len(names), _TOPICS_AT_ONCE):
        figures += _survey_some(
            kafka, {name: counts[name] for name in names[start : start + _TOPICS_AT_ONCE]}, registry
        )
    return figures


def _survey_some(kafka: Browser, counts: Mapping[str, int], registry: Registry | None) -> list[TopicFigures]:
    try:
        return _figures(kafka, counts, registry)
    except HeadraceError as error:
        if isinstance(error, Outage):
            # Unless Kafka itself is gone, one topic has no leader or was deleted meanwhile.
            kafka.check()
        if len(counts) == 1:
            return [TopicFigures(name, count) for name, count in counts.items()]
    return [one for name, count in counts.items() for one in _survey_some(kafka, {name: count}, registry)]


def _figures(kafka: Browser, counts: Mapping[str, int], registry: Registry | None) -> list[TopicFigures]:
    partitions = {name: [(name, number) for number in range(count)] for name, count in counts.items()}
    extents = kafka.extents([one for own in partitions.values() for one in own])
    recent = kafka.offsets_at(list(extents), round(1000 * (time.time() - _RATE_WINDOW_S)))
    fullest = {
        name: sorted(own, key=lambda one: -len(extents[one]))[:_SAMPLED_PARTITIONS] for name, own in partitions.items()
    }
    newest = kafka.read(
        {
            one: Stretch(extents[one][-_SAMPLED_RECORDS:], _SAMPLED_RECORDS, _SAMPLED_BYTES)
            for own in fullest.values()
            for one in own
        }
    )

    def figures(name: str, own: Sequence[Partition]) -> TopicFigures:
        sample = [record for one in fullest[name] for record in newest[one]]
        records = sum(len(extents[one]) for one in own)
        sample_bytes = sum(len(record.key() or b"") + len(record.value() or b"") for record in sample)
        rate = sum(max(0, extents[one].stop - recent[one]) for one in own if one in recent) / _RATE_WINDOW_S
        newest_ms = max((ms for record in sample if (ms := record.timestamp()[1]) >= 0), default=None)
        size_bytes = sample_bytes * records // max(1, len(sample))
        return TopicFigures(name, len(own), records, size_bytes, rate, newest_ms, _format(sample, registry))

    return [figures(name, own) for name, own in partitions.items()]


def _format(sample: Sequence[Record], registry: Registry | None) -> str | None:
    values = [value for record in sample if (value := record.value())]
    if (kind := likely_kind(values)) != "registry":
        return kind
    with suppress(Outage):
        if registry and (versions := versions_in(values, registry)):
            return "debezium" if has_envelope(versions[-1]) else FORMATS.get(versions[-1].definition.kind)
    return "avro or protobuf"
