"""The rows that an earlier run has left in the topics of views.

A view that starts again may never have such a row at any of its commits, and would then never take it back.
"""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Final

from headrace.connectors.kafka.log import Log, Outgoing, Partition
from headrace.deployment.live_keys import LiveKeys, live_keys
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
    for partition, offsets in _extents(log, topics).items():
        with _rows_left(log, partition, offsets) as keys:
            if keys:
                raise HeadraceError(
                    f"the view `{view}` starts anew in the topic {partition[0]}, which would keep rows that it no "
                    "longer has",
                    hint="delete the topic, or give the view another with WITH (topic='...')",
                )


def take_rows_back(log: Log, topics: Collection[str], now_ms: int) -> None:
    """Writes a tombstone for each row. The log's producer must have begun its session."""
    for (topic, number), offsets in _extents(log, topics).items():
        with _rows_left(log, (topic, number), offsets) as keys:
            rest = iter(keys)
            while some := list(islice(rest, _TOMBSTONES_A_COMMIT)):
                log.send(topic, Outgoing.to_partition(number, some, [None] * len(some), now_ms))
                log.commit({}, {})


def _extents(log: Log, topics: Collection[str]) -> dict[Partition, range]:
    """The offsets of each partition that has records."""
    found = log.describe_topics(topics) if topics else {}
    partitions = [(topic, number) for topic, info in found.items() for number in range(info.partitions)]
    starts, ends = (log.start_offsets(partitions), log.end_offsets(partitions)) if partitions else ({}, {})
    return {one: range(starts[one], ends[one]) for one in partitions if starts[one] < ends[one]}


@contextmanager
def _rows_left(log: Log, partition: Partition, offsets: range) -> Iterator[LiveKeys]:
    """The keys that a view may have written and that have no tombstone."""
    with live_keys(partition[0]) as keys:
        with closing(log.reader()) as reader:
            for records in read_range(reader, partition, offsets.start, offsets.stop):
                keys.update({key: one.value() is not None for one in records if (key := one.key()) and key[:1] == b"{"})
        yield keys
