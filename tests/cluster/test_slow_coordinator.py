"""A broker that names a group's coordinator only after the client has stopped waiting."""

import signal
import time
from contextlib import closing, suppress

import pytest
from confluent_kafka import Consumer, KafkaException, TopicPartition

from headrace.connectors.kafka import admin
from headrace.connectors.kafka.config import Connection
from headrace.connectors.kafka.rights import Right
from headrace.errors import Outage
from stack.kafka import Kafka
from tests.harness import eventually


def has_coordinator(consumer):
    with suppress(KafkaException):
        return consumer.committed([TopicPartition("any", 0)], 5)


def test_an_answer_after_the_time_out_does_not_abort_the_process(monkeypatch):
    with Kafka() as broker:
        # This waits until the new broker can name a coordinator.
        with closing(Consumer({"bootstrap.servers": broker.address, "group.id": "first"})) as consumer:
            eventually(lambda: has_coordinator(consumer))
        for number in range(3):
            with closing(admin.KafkaAdmin(Connection(broker.address), group := f"app-{number}")) as client:
                client.check()
                broker.signal(signal.SIGSTOP)
                with monkeypatch.context() as patched:
                    patched.setattr(admin, "REQUEST_TIMEOUT_S", 0.3)
                    assert not client.missing_rights([Right("group", group, "Read")])
                    if number:
                        with pytest.raises(Outage):
                            client.group_size()
                broker.signal(signal.SIGCONT)
                time.sleep(0.5)

                assert client.group_size() == 0
