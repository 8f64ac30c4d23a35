"""The room join over a year-old backlog gives the file runner's rows, however its topics are laid out."""

import random
import time

import pytest

from tests.cluster.reference import YEAR_MS, assert_same, from_file
from tests.harness import ROOT, eventually

ROOMS = ROOT / "topologies/rooms/topology.sql"
FLAGS = ["--partitions", 4, "--session-timeout", 3, "-X", "transaction.timeout.ms=5000"]
EVENTS = 20_000


@pytest.fixture(scope="module")
def events():
    """Temperatures are keyed, for librdkafka's own partitioner. Humidities are not, and leave partition 2 empty."""
    dice, time_ms, events = random.Random(3), time.time_ns() // 1_000_000 - YEAR_MS, []
    for number in range(EVENTS):
        # Halfway, a gap that outlasts any pause of a test.
        time_ms += 3_600_000 if number == EVENTS // 2 else dice.randint(1, 2000)
        room = f"room-{dice.randrange(50)}"
        if dice.random() < 0.5:
            event = {"stream": "Temperatures", "key": room, "data": {"roomNo": room, "celsius": number / 4}}
        else:
            partition = dice.choice([0, 1, 3, 4])
            event = {"stream": "Humidities", "partition": partition, "data": {"roomNo": room, "percent": number / 4}}
        events.append({**event, "time": time_ms})
    return events


@pytest.fixture(scope="module")
def expected(events, tmp_path_factory):
    return from_file(ROOMS, events, tmp_path_factory.mktemp("rooms"))


@pytest.fixture
def rooms(deployment):
    deployment.create_topic("Temperatures", 3)
    deployment.create_topic("Humidities", 5)
    # A result bears its event's time, so the default retention would soon delete these.
    for topic in ("RoomClimate", "TemperatureLog"):
        deployment.create_topic(topic, 2)
    return deployment


def assert_results(deployment, expected):
    for topic in ("RoomClimate", "TemperatureLog"):
        assert_same(deployment, topic, expected[topic], "roomNo")


@pytest.mark.soak
def test_two_workers_give_the_file_runners_rows_in_order_for_each_room(rooms, events, expected):
    workers = [rooms.start_worker(ROOMS, *FLAGS) for _ in range(2)]
    eventually(lambda: [worker.wait_ready().metric("headrace_slot_owned") for worker in workers] == [2, 2])
    with rooms.transaction():
        rooms.send_events(events)

    assert_results(rooms, expected)
    assert rooms.ends("Humidities")[2] == 0
    eventually(lambda: sum(worker.metric("headrace_events_in_total") for worker in workers) == EVENTS)
    for worker in workers:
        assert worker.metric("headrace_events_out_total") > 0
        assert worker.metric("headrace_late_events_total") == 0


def test_a_worker_that_is_killed_and_started_again_neither_loses_nor_repeats(rooms, events, expected):
    rooms.send_events(events[: EVENTS // 2])
    first = rooms.start_worker(ROOMS, *FLAGS).wait_ready()
    eventually(lambda: first.metric("headrace_events_out_total"))
    with rooms.transaction():
        rooms.send_events(events[EVENTS // 2 :])
    first.kill()

    second = rooms.start_worker(ROOMS, *FLAGS)
    assert_results(rooms, expected)
    assert 0 < eventually(lambda: second.metric("headrace_events_out_total")) < sum(map(len, expected.values()))
