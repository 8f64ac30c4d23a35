"""What a running worker keeps an eye on: its topics' settings, its changelog's head, and transactions that hang."""

import logging

from headrace.connectors.kafka.log import Partition
from headrace.deployment.topic_settings import enforce_settings
from headrace.runtime.layout import Layout
from headrace.runtime.settings import Services
from headrace.runtime.status import STUCK_AFTER_MS
from headrace.state.errors import StaleState

_log = logging.getLogger(__name__)


class Watch:
    def __init__(self, layout: Layout, services: Services) -> None:
        self._log, self._clock_ms = services.log, services.clock_ms
        self._specs = [layout.names.plans_spec(), *layout.topic_specs()]
        self._topics = list(dict.fromkeys([*layout.written_topics(), *(source.topic for source in layout.sources)]))
        self._changelog = layout.names.changelog
        self._heads = self._log.start_offsets([(self._changelog, slot) for slot in range(layout.slot_count)])
        # For each partition with an undecided transaction: its first offset, and when that was first seen.
        self._undecided: dict[Partition, tuple[int, int]] = {}
        self._stuck: tuple[Partition, ...] = ()

    def look(self) -> tuple[Partition, ...]:
        """Returns the partitions whose last stable offset is stuck. Call it every few seconds."""
        enforce_settings(self._log, self._specs)
        topics = self._log.describe_topics(self._topics)
        if self._changelog in topics:
            self._check_heads()
        self._find_stuck([(name, number) for name, topic in topics.items() for number in range(topic.partitions)])
        return self._stuck

    def _check_heads(self) -> None:
        before, self._heads = self._heads, self._log.start_offsets(self._heads)
        if self._heads != before:
            # Recovery writes it whole again, while Redis still has the state.
            raise StaleState(f"records were deleted from the head of {self._changelog}")

    def _find_stuck(self, partitions: list[Partition]) -> None:
        # The ends first: a stable offset that is read later and is lower can only be a transaction's.
        ends = self._log.end_offsets(partitions)
        stable, now_ms = self._log.stable_offsets(partitions), self._clock_ms()
        before, self._undecided = self._undecided, {}
        for partition, offset in stable.items():
            if offset < ends[partition]:
                seen = before.get(partition)
                self._undecided[partition] = seen if seen and seen[0] == offset else (offset, now_ms)
        stuck = sorted(one for one, (_, since_ms) in self._undecided.items() if now_ms - since_ms >= STUCK_AFTER_MS)
        for topic, number in (one for one in stuck if one not in self._stuck):
            _log.error(
                "the last stable offset of %s partition %d is stuck at %d: a transaction hangs there, and no committed "
                "reader gets past it. See HeadraceTransactionStuck in docs/runbook.md",
                *(topic, number, stable[topic, number]),
                extra={"topic": topic, "partition": number, "offset": stable[topic, number]},
            )
        if self._stuck and not stuck:
            _log.info("no last stable offset is stuck any more")
        self._stuck = tuple(stuck)
