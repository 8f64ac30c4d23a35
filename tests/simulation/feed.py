"""Random input for a program's sources, and the answer that one process gives for it."""

import json
from collections import defaultdict
from dataclasses import dataclass, replace

from headrace.formats.events import Event
from headrace.plan.physical.timing import split_streams
from headrace.runtime.local import Runner
from tests.simulation.memory_log import partition_of

# Ties in time are common, and so are times on the edge of a window.
_GAPS_MS = (0, 0, 1, 10, 30, 50, 100, 100, 200)
_NAMES = ("k", "g", "v", "ts")


@dataclass
class Sent:
    """One record. Without rows it is not JSON."""

    topic: str
    partition: int
    time_ms: int
    # When it is produced. Never later than the app's lateness allows.
    arrival_ms: int
    rows: list
    # Whether its source declares a key, and it is not in that key's partition.
    is_stray: bool = False
    offset: int = -1

    @property
    def value(self):
        objects = [dict(zip(_NAMES, row, strict=True)) for row in self.rows]
        return json.dumps(objects[0] if len(objects) == 1 else objects).encode() if objects else b"{broken"


def random_records(random, topology, partitions, start_ms, spread, lateness_ms, ahead_ms):
    """In the order of their arrival. `partitions` has the count of each source topic.

    With `spread`, the rows of one record may differ in time. Records come up to `lateness_ms` after their time,
    and a few, from clocks that are fast, up to `ahead_ms` before it.
    """
    keys = [*"abcdef"[: random.choice([2, 2, 3, 6])], *[None] * (random.random() < 0.4)]
    used = {topic: random.sample(range(count), random.randint(1, count)) for topic, count in partitions.items()}
    chunk_chance, records, time_ms = random.choice([0, 0.1, 0.4]), [], start_ms
    unkeyed_chance = random.choice([0, 0, 0.2])
    for _ in range(random.randint(15, 60)):
        time_ms += random.choice(_GAPS_MS) if random.random() < 0.98 else 1500
        topic = random.choice(list(partitions))
        [source] = topology.streams[topic].sources
        size = random.randint(2, 5) if random.random() < chunk_chance else int(random.random() < 0.98)
        rows = [[random.choice(keys), random.randrange(4), random.randrange(10), time_ms] for _ in range(size)]
        for row in rows:
            row[2] = None if random.random() < 0.03 else row[2]
        # A record's time is that of its latest row.
        for row in random.sample(rows, len(rows))[1:]:
            row[3] -= spread * random.choice([0, 0, 40, 250])
        partition, is_stray = random.choice(used[topic]), False
        if source.key is not None and rows:
            for row in rows:
                row[source.key] = key = rows[0][source.key]
            # A producer puts a record with a null key anywhere.
            is_stray = key is not None and random.random() < unkeyed_chance
            if key is not None and not is_stray:
                partition = partition_of(str(key).encode(), partitions[topic])
        slack_ms = lateness_ms - time_ms + min([time_ms, *(row[3] for row in rows)])
        delay_ms = random.randrange(max(slack_ms, 1)) if random.random() < 0.95 else -random.randint(0, ahead_ms)
        records.append(Sent(topic, partition, time_ms, time_ms + delay_ms, rows, is_stray))
    return sorted(records, key=lambda record: record.arrival_ms)


def _by_time(sent, source):
    if source.time is None:
        return [sent]
    times_ms = {row[3] for row in sent.rows}
    return [replace(sent, time_ms=at, rows=[row for row in sent.rows if row[3] == at]) for at in times_ms]


class OneProcess(Runner):
    """The file runner, on the records in the order (time, source, partition, offset)."""

    def __init__(self, topology, records):
        # By stream: when each row was emitted, and its values with its timestamp.
        self.emitted = defaultdict(list)
        # When each query failed on a record, and on which.
        self.failures = []
        # Those among them where the query's window had closed.
        self.late_failures = set()
        super().__init__(topology, None, self._collector, None)
        sources = list(topology.streams)
        split = {name: topology.streams[name].sources for name in split_streams(topology)}
        records = [
            part
            for sent in records
            for part in (_by_time(sent, split[sent.topic][0]) if sent.topic in split else [sent])
        ]
        for sent in sorted(records, key=lambda one: (one.time_ms, sources.index(one.topic), one.partition, one.offset)):
            if sent.rows:
                origin = sent.topic, sent.partition, sent.offset
                times_ms = None if topology.streams[sent.topic].sources[0].time is None else [r[3] for r in sent.rows]
                self.send(Event(sent.topic, sent.time_ms, list(map(tuple, sent.rows)), origin, times_ms=times_ms))

    def _collector(self, stream):
        return None

    def _write(self, stream, rows, origin):
        now_ms = self.task.now_ms if isinstance(origin, int) else origin.due_ms
        self.emitted[stream].extend((now_ms, row) for row in rows)

    def _failed(self, failure):
        if isinstance(at := self.task.origin, int) and self._events[at].key:
            self.failures.append((self._times_ms[at], letter := (*self._events[at].key, failure.query)))
            if failure.is_late:
                self.late_failures.add(letter)
