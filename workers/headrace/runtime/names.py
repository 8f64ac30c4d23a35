"""The names of an app's topics, and the settings of those that are Headrace's own."""

import re
from dataclasses import dataclass
from typing import Final

from headrace.connectors.kafka.log import TopicSpec
from headrace.errors import HeadraceError

# Managed brokers refuse much more.
MAX_INTERNAL_RECORD_BYTES: Final = 8 * 2**20
TOMBSTONE_RETENTION_MS: Final = 24 * 3_600_000

_LEGAL: Final = re.compile(r"[A-Za-z0-9._-]{1,249}")
_LARGE_RECORDS: Final = {"max.message.bytes": str(MAX_INTERNAL_RECORD_BYTES)}
_UNLIMITED: Final = {"retention.ms": "-1", "retention.bytes": "-1"}
_NOT_COMPACTED: Final = {"cleanup.policy": "delete"}
_KEPT: Final = _NOT_COMPACTED | _UNLIMITED
# Only a closed segment is compacted or deleted.
_SMALL_SEGMENTS: Final = {"segment.bytes": str(64 * 2**20), "segment.ms": "3600000"}


@dataclass(frozen=True)
class Names:
    app: str
    prefix: str = ""
    # A rescale writes a new changelog and new shuffles beside the old ones.
    generation: int = 0

    def topic(self, name: str) -> str:
        full = self.prefix + name
        if not _LEGAL.fullmatch(full):
            raise HeadraceError(
                f"`{full}` can't be the name of a Kafka topic",
                hint="use at most 249 letters, digits, dots, underscores and hyphens in --name, --topic-prefix and "
                "`topic=`",
            )
        return full

    @property
    def changelog(self) -> str:
        return self._of_generation(f"{self.app}.changelog")

    @property
    def plans(self) -> str:
        return self.topic(f"{self.app}.plans")

    @property
    def clock(self) -> str:
        return self.topic(f"{self.app}.clock")

    @property
    def dead_letters(self) -> str:
        return self.topic(f"{self.app}.dead-letters")

    @property
    def detour(self) -> str:
        return self._of_generation(f"{self.app}.detour")

    @property
    def late_letters(self) -> str:
        return self._of_generation(f"{self.app}.late-letters")

    def shuffle(self, receiver: str, fingerprint: str) -> str:
        readable = re.sub(r"[^A-Za-z0-9]+", "-", receiver)[:40]
        return self._of_generation(f"{self.app}.shuffle.{readable}.{fingerprint}")

    def holds_state(self, topic: str) -> bool:
        """Whether it is a changelog of this app or carries rows between its slots, of any generation."""
        kinds = r"\.(changelog|detour|late-letters|shuffle\.[A-Za-z0-9-]+\.[0-9a-f]{10})(\.\d+)?"
        return re.fullmatch(re.escape(self.prefix + self.app) + kinds, topic) is not None

    def plans_spec(self) -> TopicSpec:
        return TopicSpec(self.plans, 1, _KEPT, required=tuple(_KEPT))

    def changelog_spec(self, slot_count: int) -> TopicSpec:
        config = {"cleanup.policy": "compact", "delete.retention.ms": str(TOMBSTONE_RETENTION_MS)}
        return TopicSpec(
            self.changelog, slot_count, config | _SMALL_SEGMENTS | _LARGE_RECORDS, (*config, *_LARGE_RECORDS)
        )

    def clock_spec(self) -> TopicSpec:
        config = {"cleanup.policy": "delete", "retention.ms": "3600000"} | _SMALL_SEGMENTS
        return TopicSpec(self.clock, 1, config, required=("cleanup.policy",))

    def dead_letters_spec(self) -> TopicSpec:
        return TopicSpec(self.dead_letters, 1, _KEPT | _LARGE_RECORDS, tuple(_NOT_COMPACTED), tuple(_UNLIMITED))

    def receipts_spec(self) -> TopicSpec:
        """Of the dead letters that were sent again."""
        return TopicSpec(f"{self.dead_letters}.resent", 1, _KEPT, required=tuple(_KEPT))

    def _of_generation(self, name: str) -> str:
        return self.topic(f"{name}.{self.generation}" if self.generation else name)


def stream_spec(topic: str, partitions: int) -> TopicSpec:
    """A source or a sink. Retention goes by event time, so any limit could delete replayed history at once."""
    return TopicSpec(topic, partitions, _UNLIMITED)


def view_spec(topic: str, partitions: int, *, is_required: bool) -> TopicSpec:
    """The sink of a view whose records are keyed by row. Retention would delete the rows that have not changed."""
    return TopicSpec(topic, partitions, {"cleanup.policy": "compact"}, ("cleanup.policy",) * is_required)


def shuffle_spec(topic: str, partitions: int) -> TopicSpec:
    return TopicSpec(topic, partitions, _KEPT | _SMALL_SEGMENTS | _LARGE_RECORDS, (*_KEPT, *_LARGE_RECORDS))
