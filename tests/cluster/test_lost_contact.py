"""A client can lose its brokers for good. Here the first of each kind is given an address where nobody listens."""

from contextlib import closing, suppress
from dataclasses import dataclass, field, replace

import pytest
from confluent_kafka import Consumer, Producer
from confluent_kafka.admin import AdminClient

from headrace.connectors.kafka import admin, contact
from headrace.connectors.kafka.client import KafkaLog
from headrace.connectors.kafka.config import Connection
from headrace.connectors.kafka.reader import KafkaReader
from headrace.errors import Outage
from stack.server import HOST, free_port
from tests.harness import eventually


@dataclass(frozen=True)
class LosingConnection(Connection):
    lost_kinds: list = field(default_factory=list)

    def client(self, kind, defaults, fixed=None):
        if kind not in self.lost_kinds:
            return super().client(kind, defaults, fixed)
        self.lost_kinds.remove(kind)
        return replace(self, brokers=f"{HOST}:{free_port()}", lost_kinds=[]).client(kind, defaults, fixed)


@pytest.fixture
def topic(deployment, monkeypatch):
    monkeypatch.setattr(contact, "CHECK_EVERY_S", 0)
    for value in (b"first", b"second"):
        deployment.send("events", value)
    return deployment.prefix + "events"


def despite_outages(ask):
    def answer():
        with suppress(Outage):
            return ask()

    return eventually(answer)


def test_a_reader_goes_on_from_its_position(brokers, topic):
    with closing(KafkaReader(LosingConnection(brokers, lost_kinds=[Consumer]), topic)) as reader:
        reader.assign({(topic, 0): 1})

        [batch] = eventually(lambda: reader.read(10, 50))
        assert [record.value() for record in batch.records] == [b"second"]


def test_a_worker_joins_its_group(brokers, topic):
    with closing(KafkaLog(LosingConnection(brokers, lost_kinds=[Consumer]), topic, "worker")) as log:
        log.join(topic)

        assert list(eventually(lambda: log.poll_group(lambda: None))) == [0]


def test_a_worker_that_joins_anew_is_granted_its_slots_anew(brokers, topic):
    with closing(KafkaLog(Connection(brokers), topic, "worker")) as log:
        log.join(topic)
        before = eventually(lambda: log.poll_group(lambda: None))
        log.join_anew()

        assert eventually(lambda: log.poll_group(lambda: None))[0] > before[0]


@pytest.mark.parametrize("question", ["end_offsets", "describe_topics"])
def test_questions_are_answered(brokers, topic, monkeypatch, question):
    monkeypatch.setattr(admin, "REQUEST_TIMEOUT_S", 2)
    subject = (topic, 0) if question == "end_offsets" else topic
    with closing(admin.KafkaAdmin(LosingConnection(brokers, lost_kinds=[AdminClient]), topic)) as client:
        assert subject in despite_outages(lambda: getattr(client, question)([subject]))


def test_announcements_arrive(brokers, topic, monkeypatch):
    monkeypatch.setattr(admin, "REQUEST_TIMEOUT_S", 2)
    with closing(admin.KafkaAdmin(LosingConnection(brokers, lost_kinds=[Producer]), topic)) as client:

        def has_arrived():
            client.announce(topic, b"here", wait=False)
            return client.end_offsets([(topic, 0)])[topic, 0] > 2

        despite_outages(has_arrived)
