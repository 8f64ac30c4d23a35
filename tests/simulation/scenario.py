"""One seed's run: a topology, its input and accidents, and the comparison with one process."""

import json
from collections import Counter, defaultdict
from random import Random

from headrace.formats.events import Event
from headrace.plan.distribute.traits import QUEUES
from headrace.plan.physical.timing import split_streams
from headrace.runtime.time_rules import TimeRules
from tests.simulation.accidents import Accidents
from tests.simulation.cluster import APP, EPOCH_MS, Cluster
from tests.simulation.feed import OneProcess, random_records
from tests.simulation.programs import Program

# Longer than any window of a random program.
_AFTERMATH_MS = 2200


class Mismatch(AssertionError):
    """The workers' answer is not that of one process."""


class Scenario:
    """`text` replaces the random program, and `accidents` are passed on to `Accidents`."""

    def __init__(self, seed, text=None, slots=None, **accidents):
        self.seed, random = seed, Random(seed)
        self.text = text or Program(random, playback=random.random() < 0.3).text
        self.settings = {
            "slots": slots or random.choice([1, 2, 2, 3, 3, 4]),
            "cache_bytes": random.choice([1, 3000, 2**26]),
            "batch_records": random.choice([2, 7, 5000]),
            "send_ahead_bytes": random.choice([0, 128 * 1024]),
            "batch_timers": random.choice([1, 3, 5000]),
            "held_bytes": random.choice([2000, 2**26]),
            "commit_ms": random.choice([20, 200]),
            "live_wait_ms": random.choice([300, 1000]),
            "history_wait_ms": random.choice([1000, 2500]),
        }
        self.is_live = random.random() < 0.5
        self._random, self._accident_options = random, accidents

    def run(self):
        try:
            self._prepare()
            self._play()
            self._compare()
        except Exception as error:
            live = "live" if self.is_live else "a backlog"
            error.add_note(f"seed {self.seed}, {live}, {self.settings}\n{self.text}")
            raise
        return self

    @property
    def row_count(self):
        return sum(len(self.cluster.records(topic)) for topic in self._sinks.values())

    def _prepare(self):
        random, slots = self._random, self.settings["slots"]
        self.cluster = cluster = Cluster(self.text, random, **self.settings)
        cluster.oversleep, cluster.claims_databases = random.choice([1, 4, 4, 4]), self.seed % 3 == 1
        self._topology = topology = cluster.plan.topology
        self._sources = {name: stream.sources[0] for name, stream in topology.streams.items() if stream.sources}
        partitions = {
            name: random.randint(1, max(4, slots)) if source.key is None else slots * random.randint(1, 2)
            for name, source in self._sources.items()
        }
        self._sinks = {name: stream.sinks[0].topic for name, stream in topology.streams.items() if stream.sinks}
        # A sink has room for each source partition's keyless rows to lie apart.
        for name, count in (partitions | dict.fromkeys(self._sinks.values(), max(8, *partitions.values()))).items():
            cluster.broker.create(name, count)
        # Live or not, the events may be of any age.
        self._age_ms = random.choice([0, 86_400_000])
        first_ms = cluster.now_ms + random.choice([0, 700])
        # In a queue, a row that is older than its record is as good as late. docs/time.md has this limit.
        spread = not any(f"{name}(" in self.text for name in QUEUES)
        lateness_ms = TimeRules.of(cluster.plan, self.settings["live_wait_ms"]).lateness_ms
        # So is one that runs at its own time, where nothing waits.
        spread = spread and bool(lateness_ms or not split_streams(topology))
        # Only the wall clock can tell that a clock is fast.
        ahead_ms = 3000 if lateness_ms and not self._age_ms else 0
        start_ms = first_ms - self._age_ms
        self.records = random_records(random, topology, partitions, start_ms, spread, lateness_ms, ahead_ms)
        for sent in self.records:
            due_ms = sent.arrival_ms + self._age_ms if self.is_live else cluster.now_ms
            cluster.at(due_ms, lambda sent=sent: self._produce(sent))
        last_arrival_ms = self.records[-1].arrival_ms + self._age_ms - cluster.now_ms + 1
        self._span_ms = last_arrival_ms if self.is_live else 1500 + bool(lateness_ms) * self.settings["history_wait_ms"]
        self.accidents = Accidents(cluster, self._span_ms + random.choice([0, 2000]), **self._accident_options)
        for _ in range(random.randint(1, 3)):
            cluster.add_worker()

    def run_into_the_work(self):
        """Until rows are on their way, and a random while longer."""
        cluster = self.cluster
        for _ in range(500):
            if not (cluster.total("query_rows_in") or cluster.total("shuffled_chunks")):
                cluster.run(10)
        cluster.run(self._random.choice([0, 0, 20, 50, 100, 300, 800]))

    def _produce(self, sent):
        stamp_ms = sent.time_ms if self._sources[sent.topic].time is None else self.cluster.now_ms
        sent.offset = self.cluster.produce(sent.topic, sent.partition, sent.value, stamp_ms)

    def _play(self):
        cluster = self.cluster
        cluster.run(self._span_ms)
        # Most of what is left is waiting.
        cluster.oversleep = self._random.choice([1, 8, 8, 8])
        self._reference = OneProcess(self._topology, self.records)
        last_ms = max(sent.time_ms for sent in self.records if sent.rows)
        # Everything that one process emits by this time is owed. The workers' time may go further.
        self._owed_ms = last_ms if self._topology.playback else last_ms + _AFTERMATH_MS
        self._reference.send(Event(None, max(last_ms, self._owed_ms)))
        cluster.run_until(lambda: not self._missing())
        cluster.run(600)
        # Time never runs ahead of the wall clock's pace.
        if not self._topology.playback:
            self._reference.send(Event(None, last_ms + cluster.now_ms - EPOCH_MS))

    def _missing(self):
        missing = {name: self._expected(name, self._owed_ms) - Counter(self._rows(name)) for name in self._sinks}
        failures = {failure for at_ms, failure in self._reference.failures if at_ms <= self._owed_ms}
        read = {inlet.stream for stage in self.cluster.plan.stages for inlet in stage.inlets}
        broken = {(s.topic, s.partition, s.offset, None) for s in self.records if not s.rows and s.topic in read}
        missing["dead letters"] = set(map(self._letter_name, failures | broken)).difference(
            map(self._letter_name, self._dead_letters())
        )
        return {name: rows for name, rows in missing.items() if rows}

    def _letter_name(self, letter):
        """A late record has one letter, which names any of the queries that refused it."""
        return (*letter[:3], "late") if letter in self._reference.late_failures else letter

    def _expected(self, name, until_ms=None):
        return Counter(row for at_ms, row in self._reference.emitted[name] if until_ms is None or at_ms <= until_ms)

    def _rows(self, name):
        return list(map(_row, self.cluster.records(self._sinks[name])))

    def _dead_letters(self):
        topic = f"{APP}.dead-letters"
        letters = self.cluster.records(topic) if topic in self.cluster.broker.topics else []
        headers = ({name: text.decode() for name, text in letter.headers} for letter in letters)
        return [(h["topic"], int(h["partition"]), int(h["offset"]), h.get("query")) for h in headers if "topic" in h]

    def _most_late(self):
        """A query may still refuse rows as late, as it does in one process. Each task that does counts the record."""
        return Counter(query for *_, query in [*self._reference.late_failures] * self.settings["slots"])

    def _compare(self):
        if late := self.cluster.total("late_events") - self._most_late():
            raise Mismatch(f"no event was sent late, but some counted as late: {late}")
        extra = {name: rows for name in self._sinks if (rows := Counter(self._rows(name)) - self._expected(name))}
        letters, failures = Counter(self._dead_letters()), {failure for _, failure in self._reference.failures}
        # A record whose rows fail in several tasks is written by each.
        sizes = {(sent.topic, sent.partition, sent.offset): len(sent.rows) for sent in self.records}
        if wrong := [
            one for one, count in letters.items() if (one not in failures if one[3] else count > 1 or sizes[one[:3]])
        ]:
            extra["dead letters"] = wrong
        if (missing := self._missing()) or extra:
            raise Mismatch(f"missing {_some(missing)}\nunexpected {_some(extra)}")
        for name in self._sinks:
            self._compare_order(name)

    def _compare_order(self, name):
        [stage] = (stage for stage in self.cluster.plan.stages if name in stage.outlets)
        if stage.mode == "free" and len(stage.inlets) > 1:
            return  # Rows with no key keep the order of their own source partition only.
        if stage.mode == "free" and any(sent.is_stray for sent in self.records):
            return  # So do those of a record with a null key, where no state makes it take the detour.
        by_key = defaultdict(list)
        for partition, records in enumerate(self.cluster.broker.committed(self._sinks[name])):
            for record in records:
                by_key[record.key or partition].append(_row(record))
        for key, rows in by_key.items():
            expected = (row for _, row in self._reference.emitted[name])
            if strays := [row for row in rows if row not in expected]:
                raise Mismatch(f"in {name}, {strays[0]} is out of order for the key {key!r}")


def _row(record):
    return (*json.loads(record.value).values(), record.timestamp_ms)


def _some(rows_by_stream):
    return {name: (len(rows), list(rows)[:4]) for name, rows in rows_by_stream.items()}
