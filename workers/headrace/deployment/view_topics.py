"""The rows that an earlier run has left in the topics of views.

A view that starts again may never have such a row at any of its commits, and would then never take it back.
"""

from collections.abc import Collection, Iterator
from contextlib import closing
from itertools import islice
from typing import Final

from headrace.connectors.kafka.log import Log, Outgoing, Partition
from headrace.errors import HeadraceError
from headrace.plan.views.outputs import is_compacted
from headrace.runtime.checkpoint.recovery import read_range
from headrace.runtime.layout import Layout

_TOMBSTONES_A_COMMIT: Final = 20_000


def changing_topics(layout: Layout, view: str) -> tuple[str, ...]:
    """The topics that hold this view's rows, if those can change."""
    topology = layout.plan.topology
    plan, sinks = topology.views[view], topology.streams[view].sinks
    return tuple(layout.names.topic(sink.topic) for sink in sinks if not plan.adds_only and is_compacted(plan, sink))


def check_no_rows_left(view: str, topics: Collection[str], log: Log) -> None:
    for (topic, _), keys in _rows_left(log, topics):
        if keys:
            raise HeadraceError(
                f"the view `{view}` starts anew in the topic {topic}, which would keep rows that it no longer has",
                hint="delete the topic, or give the view another with WITH (topic='...')",
            )


def take_rows_back(log: Log, topics: Collection[str], now_ms: int) -> None:
    """Writes a tombstone for each row. The log's producer must have begun its session."""
    for (topic, number), keys in _rows_left(log, topics):
        rest = iter(keys)
        while some := list(islice(rest, _TOMBSTONES_A_COMMIT)):
            log.send(topic, Outgoing.to_partition(number, some, [None] * len(some), now_ms))
            log.commit({}, {})


def _rows_left(log: Log, topics: Collection[str]) -> Iterator[tuple[Partition, set[bytes]]]:
    """For each partition that has records, the keys that a view may have written and that have no tombstone."""
    found = log.describe_topics(topics) if topics else {}
    partitions = [(topic, number) for topic, info in found.items() for number in range(info.partitions)]
    starts, ends = (log.start_offsets(partitions), log.end_offsets(partitions)) if partitions else ({}, {})
    for partition in (one for one in partitions if starts[one] < ends[one]):
        keys: set[bytes] = set()
        with closing(log.reader()) as reader:
            for records in read_range(reader, partition, starts[partition], ends[partition]):
                for record in records:
                    if (key := record.key()) and key.startswith(b"{"):
                        (keys.discard if record.value() is None else keys.add)(key)
        yield partition, keys
