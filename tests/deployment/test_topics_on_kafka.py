"""The settings and replicas of the app's own topics, on real brokers."""

import re
from contextlib import ExitStack, closing
from uuid import uuid4

import pytest
from confluent_kafka.admin import AdminClient, ConfigResource, NewTopic

from headrace.connectors.kafka.admin import KafkaAdmin
from headrace.connectors.kafka.config import Connection
from headrace.deployment.topic_settings import enforce_settings
from headrace.runtime.names import Names
from stack.kafka import Kafka
from tests.harness import eventually


def settings_of(brokers, topic):
    admin = AdminClient({"bootstrap.servers": brokers})
    [entries] = admin.describe_configs([ConfigResource("topic", topic)]).values()
    return {name: entry.value for name, entry in entries.result(30).items()}


def has_settings(brokers, topic, wanted):
    return eventually(lambda: wanted.items() <= settings_of(brokers, topic).items(), 20, f"{topic} to have {wanted}")


def test_topics_made_beforehand_are_mended_and_a_persons_limit_on_dead_letters_stays(brokers):
    names, client = Names(f"test-{uuid4().hex[:8]}"), AdminClient({"bootstrap.servers": brokers})
    made = [
        NewTopic(names.changelog, 1, config={"segment.ms": "7000"}),
        NewTopic(names.dead_letters, 1, config={"retention.bytes": "9000000"}),
    ]
    for created in client.create_topics(made).values():
        created.result(60)
    specs = [names.changelog_spec(1), names.dead_letters_spec()]
    with closing(KafkaAdmin(Connection(brokers), names.app)) as admin:
        admin.create_topics(specs)
        assert {"retention.ms", "retention.bytes"} & admin.describe_topics([names.dead_letters])[
            names.dead_letters
        ].inherited == {"retention.ms"}
        enforce_settings(admin, specs)
    assert has_settings(brokers, names.changelog, {"cleanup.policy": "compact", "segment.ms": "7000"})
    assert has_settings(brokers, names.dead_letters, {"retention.ms": "-1", "retention.bytes": "9000000"})


def joining(first, number):
    """A broker whose controller is `first`."""
    shared = {"controller.quorum.voters": first.settings["controller.quorum.voters"]}
    broker = Kafka(settings={"node.id": str(number), "process.roles": "broker", **shared})
    broker.settings["listeners"] = broker.settings["listeners"].partition(",CONTROLLER")[0]
    data = broker.folder / "data"
    data.mkdir()
    meta = (first.folder / "data/meta.properties").read_text().replace("node.id=1", f"node.id={number}")
    (data / "meta.properties").write_text(re.sub(r"directory\.id=.*\n", "", meta))
    return broker


@pytest.mark.soak
def test_three_brokers_give_three_replicas_even_while_one_is_down():
    with ExitStack() as running:
        first = running.enter_context(Kafka())
        *_, last = [running.enter_context(joining(first, number)) for number in (2, 3)]
        admin = running.enter_context(closing(KafkaAdmin(Connection(first.address), "app")))
        for name in ("all-up", "one-down"):
            specs = [Names(name).changelog_spec(2), Names(name).plans_spec(), Names(name).dead_letters_spec()]
            admin.create_topics(specs)
            found = admin.describe_topics([spec.name for spec in specs]).values()
            assert [(topic.replicas, topic.config["min.insync.replicas"]) for topic in found] == [(3, "2")] * 3
            last.stop()
