"""What a running worker notices of its topics, and how it paces its commits."""

from concurrent.futures import Future
from unittest.mock import Mock

import pytest
from confluent_kafka import KafkaError, KafkaException

from headrace.connectors.kafka.admin import KafkaAdmin
from headrace.connectors.kafka.timeout import TransactionTimeout
from headrace.deployment.description import layout_after
from headrace.deployment.topic_settings import enforce_settings
from headrace.deployment.watch import STUCK_AFTER_MS, Watch
from headrace.errors import HeadraceError
from headrace.runtime.checkpoint.pace import CommitPace
from headrace.runtime.settings import Services
from headrace.state.errors import StaleState
from tests.deployment.test_state_is_kept import NAMES, add, lose_the_head, started
from tests.simulation.memory_log import MemoryLog


def watched():
    cluster = started()
    add(cluster, "old", 1)
    services = Services(MemoryLog(cluster.broker), cluster.hashes, lambda: cluster.now_ms)
    return cluster, Watch(layout_after(None, cluster.plan, NAMES, 1), services)


def test_a_changed_setting_is_mended_and_a_lost_head_starts_a_recovery():
    cluster, watch = watched()
    config = cluster.broker.topics[NAMES.changelog].config
    config["cleanup.policy"] = "delete"
    lose_the_head(cluster)
    with pytest.raises(StaleState):
        watch.look()
    assert (config["cleanup.policy"], watch.look()) == ("compact", ())


@pytest.mark.parametrize("topic", ["A", "Out", NAMES.changelog])
def test_a_stable_offset_is_stuck_only_while_one_transaction_hangs(topic, caplog):
    cluster, watch = watched()
    for _ in range(3):
        passing = cluster.broker.begin()
        cluster.produce(topic, 0, b"", 0, passing)
        assert watch.look() == ()
        cluster.now_ms += STUCK_AFTER_MS
        cluster.broker.finish(passing, "aborted")
    hanging = cluster.broker.begin()
    offset = cluster.produce(topic, 0, b"", 0, hanging)
    assert watch.look() == ()
    cluster.now_ms += STUCK_AFTER_MS
    assert watch.look() == ((topic, 0),)
    assert f"{topic} partition 0 is stuck at {offset}" in caplog.text
    cluster.broker.finish(hanging, "aborted")
    assert watch.look() == ()


@pytest.mark.parametrize(("brokers", "asked"), [(3, [(3, "2")]), (1, [(3, "2"), (-1, None)])])
def test_a_topic_gets_three_replicas_unless_the_controller_has_too_few_brokers(brokers, asked):
    requests = []

    def create_topics(topics, request_timeout, validate_only):
        [topic], outcome = topics, Future()
        requests.append((topic.replication_factor, topic.config.get("min.insync.replicas")))
        too_few = KafkaException(KafkaError(KafkaError.INVALID_REPLICATION_FACTOR))
        outcome.set_exception(too_few) if topic.replication_factor > brokers else outcome.set_result(None)
        return {topic.topic: outcome}

    KafkaAdmin(Mock(client=lambda *_: Mock(create_topics=create_topics)), "app")._create([NAMES.plans_spec()])
    assert requests == asked


def test_a_replicated_topic_that_takes_a_write_on_one_replica_is_mended():
    topic = Mock(config={"min.insync.replicas": "1"}, inherited=frozenset(), replicas=3)
    admin = Mock(describe_topics=lambda _: {NAMES.plans: topic})
    enforce_settings(admin, [NAMES.plans_spec()])
    admin.alter_topic.assert_called_once_with(NAMES.plans, {"min.insync.replicas": "2"})


def test_the_time_out_grows_while_transactions_use_it_up_and_the_tries_end():
    now_s = [0.0]
    timeout = TransactionTimeout(10_000, lambda: now_s[0])

    def fail_after(seconds):
        timeout.note_begin()
        now_s[0] += seconds
        timeout.note_failure()
        return timeout.for_new_producer()

    assert [fail_after(seconds) for seconds in (1, 10, 30, 90, 270, 270)] == [10_000, 30_000, 90_000, *[270_000] * 3]
    with pytest.raises(HeadraceError, match="even a small commit"):
        fail_after(270)
    now_s[0] += 3600
    assert timeout.for_new_producer() == 10_000


def test_outages_with_quick_commits_between_them_make_the_time_out_grow_slowly():
    now_s = [0.0]
    timeout = TransactionTimeout(10_000, lambda: now_s[0])
    for expected_ms in [30_000] * 5 + [90_000] * 5 + [270_000]:
        timeout.note_begin()
        timeout.note_commit()
        timeout.note_begin()
        now_s[0] += 100
        timeout.note_failure()
        assert timeout.for_new_producer() == expected_ms


def test_commits_shrink_while_they_are_slow_and_grow_while_they_write_many_entries():
    pace = CommitPace()
    pace.note(10_000, 50_000)
    assert pace.period_ms(500) < 100
    for _ in range(10):
        pace.note(50, 100)
    assert pace.period_ms(500) == 500
    pace.note(300, 1_000_000)
    assert pace.period_ms(500) == 2000
