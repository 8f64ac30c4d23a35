"""What can go wrong with brokers. `rigs` are the apps that run on them. Each fault ends with all up and in sync."""

import random
import signal
import time
from collections import Counter
from contextlib import suppress

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from headrace.connectors.kafka.groups import describe_group
from tests.cluster.rig import PATIENCE_S
from tests.harness import eventually


def kill_a_leader(cluster, rigs):
    """The broker that leads most partitions. Results must flow while it is gone."""
    victim = _busiest(cluster)
    cluster.brokers[victim].kill()
    _wait_for_output_without(victim, cluster, rigs)
    _bring_back([victim], cluster)


def kill_a_coordinator(cluster, rigs):
    """That of an app's group, which also holds the markers of its commits."""

    def coordinator():
        admin, group = _admin(cluster), rigs[0].deployment.name
        with suppress(KafkaException):
            return describe_group(admin, group, 5).result().coordinator.id

    victim = eventually(coordinator, PATIENCE_S, "the group's coordinator")
    cluster.brokers[victim].kill()
    _wait_for_output_without(victim, cluster, rigs)
    _bring_back([victim], cluster)


def freeze_a_leader(cluster, rigs):
    """It wakes with requests in hand, and believes that it still leads."""
    victim = _busiest(cluster)
    cluster.brokers[victim].signal(signal.SIGSTOP)
    try:
        eventually(lambda: _leads_nothing(victim, cluster), PATIENCE_S, f"others to lead in place of broker {victim}")
    finally:
        cluster.brokers[victim].signal(signal.SIGCONT)
    _bring_back([], cluster)


def restart_each_broker(cluster, rigs):
    for number, broker in cluster.brokers.items():
        broker.stop()
        _wait_for_output_without(number, cluster, rigs)
        _bring_back([number], cluster)


def kill_every_broker(cluster, rigs):
    for broker in cluster.brokers.values():
        broker.kill()
    _bring_back(cluster.brokers, cluster)


def kill_the_only_broker(broker, rigs):
    broker.kill()
    broker.start()


def freeze_the_only_broker(broker, rigs):
    """For longer than the workers' sessions last, and at times longer than their transactions may."""
    broker.signal(signal.SIGSTOP)
    try:
        time.sleep(random.uniform(3.5, 7))
    finally:
        broker.signal(signal.SIGCONT)


def _admin(cluster, without=None):
    addresses = [broker.address for number, broker in cluster.brokers.items() if number != without]
    return AdminClient({"bootstrap.servers": ",".join(addresses), "log_level": 0})


def _partitions(cluster, without=None):
    """Empty if no broker tells."""
    with suppress(KafkaException):
        topics = _admin(cluster, without).list_topics(timeout=2).topics.values()
        return [partition for topic in topics for partition in topic.partitions.values()]
    return []


def _busiest(cluster):
    partitions = eventually(lambda: _partitions(cluster), PATIENCE_S, "the leaders")
    return Counter(partition.leader for partition in partitions if partition.leader > 0).most_common(1)[0][0]


def _leads_nothing(number, cluster):
    partitions = _partitions(cluster, without=number)
    return partitions and all(partition.leader != number for partition in partitions)


def _wait_for_output_without(number, cluster, rigs):
    eventually(lambda: _leads_nothing(number, cluster), PATIENCE_S, f"others to lead in place of broker {number}")
    for rig in rigs:
        rig.wait_for_output()


def _bring_back(numbers, cluster):
    def in_sync():
        partitions = _partitions(cluster)
        return partitions and all(len(partition.isrs) == len(cluster.brokers) for partition in partitions)

    cluster.start(numbers)
    eventually(in_sync, PATIENCE_S, "every replica to be in sync")
