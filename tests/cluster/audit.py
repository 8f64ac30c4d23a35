"""Follows the topics of ledger.sql as a `read_committed` reader, and holds every record against `Books`."""

import json
import threading
import time
from collections import Counter, defaultdict

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition
from confluent_kafka.admin import AdminClient

from tests.cluster.books import Books
from tests.harness import eventually

KEYS = {"Debits": "payer", "Credits": "payee", "Statements": "payee"}
_PATIENCE_S = 180
# librdkafka can lose its brokers for good when all of them pause, so a client that hears nothing is replaced.
_LONGEST_SILENCE_S = 30


class Audit:
    """Threads may share one. `checked` counts the records that were found right, by topic."""

    def __init__(self, deployment):
        self.checked = Counter()
        self._deployment, self._books, self._lock = deployment, Books(), threading.Lock()
        self._topics = ["Payments", *KEYS, "Receipts", deployment.dead_letters]
        self._unchecked, self._reached = defaultdict(list), {}
        self._torn, self._published = Counter(), Counter()
        # By partition of Credits: the id of its latest payment.
        self._credited = dict.fromkeys(deployment.partitions("Credits"), 0)
        partitions = [(deployment.prefix + topic, n) for topic in self._topics for n in deployment.partitions(topic)]
        self._positions = dict.fromkeys(partitions, OFFSET_BEGINNING)
        self._connect()

    def _connect(self):
        deployment = self._deployment
        settings = {"group.id": f"{deployment.name}-audit", "enable.auto.commit": False, "log_level": 0}
        settings |= {"isolation.level": "read_committed", "enable.partition.eof": True, "auto.offset.reset": "error"}
        self._consumer = Consumer({**deployment.client, **settings, "reconnect.backoff.max.ms": 1000})
        self._consumer.assign([TopicPartition(*partition, offset) for partition, offset in self._positions.items()])
        self._heard_s = time.monotonic()

    def close(self):
        self._consumer.close()

    def has_credited_after(self, payment_id):
        """Whether later payments have come through both shuffles, to every partition."""
        self._read()
        return min(self._credited.values()) > payment_id

    def check(self):
        """The load has stopped. Waits for all that it must give, and fails at the first record that is not due."""
        self._read_to_end("Payments")
        for record in sorted(self._unchecked.pop("Payments", ()), key=lambda record: record.timestamp()):
            self.checked["Payments"] += 1
            if record.value().startswith(b"torn"):
                self._torn[record.value()] += 1
            else:
                self._books.enter(record.timestamp()[1], json.loads(record.value()))
        try:
            eventually(lambda: not self._missing(), _PATIENCE_S, "every result")
        except AssertionError as error:
            raise AssertionError(f"{error}; still missing: {self._missing()}") from None

    def check_nothing_more(self):
        """Once no worker runs: what is left in the topics would be one too many."""
        for topic in self._topics:
            self._read_to_end(topic)
        assert not self._missing()

    def _missing(self):
        self._read()
        for topic in self._topics[1:]:
            for record in self._unchecked.pop(topic, ()):
                self._check_record(topic, record)
                self.checked[topic if topic != self._deployment.dead_letters else "dead letters"] += 1
        missing = Counter({topic: sum(map(len, due.values())) for topic, due in self._books.due.items()})
        missing["Receipts"] = sum(len(rows) - self._published[payee] for payee, rows in self._books.receipts.items())
        missing["dead letters"] = self._torn.total()
        return +missing

    def _check_record(self, topic, record):
        place = f"{record.topic()} partition {record.partition()} at {record.offset()} has {record.value()}"
        if topic == self._deployment.dead_letters:
            assert self._torn[record.value()] > 0, f"{place}, which is not due"
            self._torn[record.value()] -= 1
            return
        row = json.loads(record.value())
        if topic == "Receipts":
            payee, count = row["payee"], row["payments"]
            assert count > self._published[payee], f"{place}, after {self._published[payee]} payments were shown"
            assert [row] == self._books.receipts[payee][count - 1 : count], f"{place}, which the view never held"
            self._published[payee] = count
        else:
            due = self._books.due[topic][row[KEYS[topic]]]
            wanted = due.popleft() if due else "nothing"
            assert (record.timestamp()[1], row) == wanted, f"{place} of {record.timestamp()[1]}, and {wanted} is due"

    def _read_to_end(self, topic):
        def ask_for_ends():
            if not (ends := self._deployment.ends_if_led(topic)):
                self._deployment.admin = AdminClient(self._deployment.client)
            return ends

        ends = eventually(ask_for_ends, _PATIENCE_S, f"leaders of {topic}")

        def is_read():
            self._read()
            return all(self._reached.get((topic, number), 0) >= end for number, end in ends.items())

        eventually(is_read, _PATIENCE_S, f"the end of {topic}")

    def _read(self):
        with self._lock:
            if records := self._consumer.consume(100_000, 0):
                self._heard_s = time.monotonic()
            elif time.monotonic() > self._heard_s + _LONGEST_SILENCE_S:
                self._consumer.close()
                self._connect()
            for record in records:
                topic, error = (record.topic() or "").removeprefix(self._deployment.prefix), record.error()
                if not error:
                    self._unchecked[topic].append(record)
                    self._positions[record.topic(), record.partition()] = record.offset() + 1
                    if topic == "Credits":
                        self._credited[record.partition()] = json.loads(record.value())["id"]
                elif error.code() == KafkaError._PARTITION_EOF:
                    self._reached[topic, record.partition()] = record.offset()
                else:
                    assert error.code() != KafkaError._AUTO_OFFSET_RESET, f"Kafka has lost records of {topic}: {error}"
