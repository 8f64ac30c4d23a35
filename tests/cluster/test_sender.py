"""What the commands' producer reports as delivered is in Kafka."""

from contextlib import closing

import pytest
from confluent_kafka.admin import NewTopic

from headrace.connectors.kafka.admin import KafkaAdmin
from headrace.connectors.kafka.config import Connection
from headrace.connectors.kafka.topics import Sender

PARTITIONS = 48


@pytest.mark.soak
def test_no_record_is_lost_in_a_topic_that_someone_else_has_just_made(deployment, brokers):
    """It is a race, which a producer with several requests in flight loses in about one attempt of eight."""
    # A record to a batch, so that each partition has many on their way.
    connection = Connection(brokers, {"batch.num.messages": "1", "linger.ms": "0"})
    with closing(KafkaAdmin(connection, deployment.name)) as admin:
        for attempt in range(50):
            sender, topic = Sender(connection), f"{deployment.prefix}new-{attempt}"
            deployment.admin.create_topics([NewTopic(topic, PARTITIONS)])[topic].result(60)
            while not admin.describe_topics([topic]):
                pass
            for number in range(10 * PARTITIONS):
                sender.send(topic, value=b"", partition=number % PARTITIONS)
            sender.flush()
            ends = admin.end_offsets([(topic, number) for number in range(PARTITIONS)])
            assert sum(ends.values()) == sender.delivered == 10 * PARTITIONS
            deployment.admin.delete_topics([topic])[topic].result(60)
