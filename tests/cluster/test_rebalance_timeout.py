"""A rebalance waits only briefly for a member that does not come, and yet a slow worker keeps its slots."""

import time
from contextlib import ExitStack, closing

import pytest

from headrace.connectors.kafka import groups
from headrace.connectors.kafka.client import KafkaLog
from headrace.connectors.kafka.config import Connection
from headrace.connectors.kafka.groups import RebalanceTimeout
from tests.harness import eventually

_TIMEOUT_S = 3


@pytest.fixture
def join(brokers, deployment, monkeypatch):
    monkeypatch.setattr(groups, "REBALANCE_TIMEOUT_MS", 1000 * _TIMEOUT_S)
    monkeypatch.setattr(groups, "_KEEP_ALIVE_EVERY_S", 0.2)
    deployment.create_topic("slots", 2)
    with ExitStack() as held:

        def join(options=None):
            log = KafkaLog(Connection(brokers, options or {}), deployment.name, "worker", 1000 * _TIMEOUT_S)
            held.enter_context(closing(log)).join(deployment.prefix + "slots")
            return log

        yield join


def slots_of(log):
    return log.poll_group(lambda: None)


def keeps_its_slots(log, held_s):
    before = eventually(lambda: slots_of(log))
    time.sleep(held_s)
    return slots_of(log) == before


def test_a_member_whose_session_never_ends_holds_a_rebalance_up_only_briefly(join):
    # It sends heartbeats, but with its first grant not taken up, it does not join again.
    join()
    time.sleep(2)
    newcomer = join()

    eventually(lambda: len(slots_of(newcomer)) == 2, 10 * _TIMEOUT_S)


def test_a_slow_loop_keeps_its_slots(join):
    assert keeps_its_slots(join(), 2 * _TIMEOUT_S)


def test_a_slow_loop_still_commits_before_a_slot_is_revoked(join):
    slow, commits = join(), []
    eventually(lambda: slots_of(slow))
    slow.poll_group(lambda: commits.append("while the loop was away"))
    join()
    time.sleep(2 * _TIMEOUT_S)

    eventually(lambda: len(slow.poll_group(lambda: commits.append("in the loop"))) == 1)
    assert commits == ["in the loop"]


def test_a_stuck_loop_loses_its_slots(join, monkeypatch):
    monkeypatch.setattr(groups, "LONGEST_HOLD_MS", 1000 * (_TIMEOUT_S + 1))

    assert not keeps_its_slots(join(), 2 * _TIMEOUT_S)


def test_a_poll_interval_that_the_user_sets_is_the_limit(join):
    assert not keeps_its_slots(join({"max.poll.interval.ms": str(1000 * _TIMEOUT_S)}), _TIMEOUT_S + 2)


def test_a_worker_whose_threads_all_stand_still_is_given_longer(join, monkeypatch):
    # As under C code that holds the interpreter's lock.
    monkeypatch.setattr(RebalanceTimeout, "is_worth_waiting_for", lambda _: False)
    log = join()

    assert [keeps_its_slots(log, _TIMEOUT_S + 2) for _ in range(3)] == [False, False, True]


@pytest.mark.parametrize(
    ("held_s", "calm_s", "timeout_ms"),
    [(30, 60, 300_000), (5, 60, 20_000), (30, 3600, 20_000)],
    ids=["slow twice", "dropped for another reason", "slow only rarely"],
)
def test_the_time_out_grows_only_for_a_worker_that_it_keeps_dropping(held_s, calm_s, timeout_ms):
    now_s = 0
    timeout = RebalanceTimeout(10_000, lambda: now_s)
    for _ in range(2):
        for _ in range(calm_s):
            now_s += 1
            timeout.note_poll()
        now_s += held_s
        timeout.note_poll()
        timeout.note_loss()

    assert timeout.current_ms == timeout_ms


def test_the_time_out_is_never_shorter_than_the_session():
    assert RebalanceTimeout(45_000).current_ms == 45_000
