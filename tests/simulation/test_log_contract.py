"""One suite for real Kafka and for the log in memory, so that what the simulation shows holds on a broker."""

import time
from contextlib import closing, suppress
from itertools import count
from uuid import uuid4

import pytest
from confluent_kafka import TopicPartition

from headrace.connectors.kafka.client import KafkaLog
from headrace.connectors.kafka.config import Connection
from headrace.connectors.kafka.log import BY_KEY, Aborted, Outgoing, OutOfRange, TopicSpec
from headrace.errors import Outage
from tests.simulation.broker import Broker
from tests.simulation.memory_log import MemoryLog, partition_of

SLOTS = 2
AT_MS = time.time_ns() // 1_000_000 - 60_000


class World:
    """Two topics and a group of its own. The subclasses do to a connection what only an accident could."""

    def __init__(self):
        self.name = f"contract-{uuid4().hex[:8]}"
        self.topic, self.changelog = f"{self.name}.rows", f"{self.name}.changelog"
        self.first = (self.topic, 0)
        self._opened = []

    def open(self):
        self._opened.append(log := self.connect())
        log.create_topics([TopicSpec(self.topic, 3), TopicSpec(self.changelog, SLOTS)])
        log.begin_session(100_000)
        return log

    def member(self, slots=SLOTS):
        log = self.open()
        log.join(self.changelog)
        until(lambda: len(log.poll_group(lambda: None)) == slots)
        return log

    def reader(self, log, offsets):
        self._opened.append(reader := log.reader())
        reader.assign(offsets)
        return reader

    def leave(self, log):
        self._opened.remove(log)
        log.close()

    def close(self):
        for opened in reversed(self._opened):
            opened.close()


class InMemory(World):
    def __init__(self):
        super().__init__()
        self._broker = Broker()

    def connect(self):
        return MemoryLog(self._broker)

    def flush(self, log):
        """Records reach the broker as they are sent."""

    def drop(self, log):
        self._broker.group.drop(log.member)

    def send_marker_only(self, log, slot, number):
        self._broker.send_offsets(log.transaction, log.member, {(self.changelog, slot): (0, number)})


class OnKafka(World):
    def __init__(self, brokers):
        super().__init__()
        self._brokers = brokers

    def connect(self):
        return KafkaLog(Connection(self._brokers, {}), self.name, uuid4().hex, session_timeout_ms=6000)

    def flush(self, log):
        log._producer.flush(10)

    def drop(self, log):
        """The group forgets the member, which goes on with the credentials that it last saw."""
        log._member.unsubscribe()
        until(lambda: log._member.poll(0.05) is None and log.group_size() == 0)

    def send_marker_only(self, log, slot, number):
        marker = TopicPartition(self.changelog, slot, 0, f"checkpoint {number}")
        log._producer.send_offsets_to_transaction([marker], log._credentials, 10)


@pytest.fixture(params=["memory", pytest.param("kafka", marks=pytest.mark.services)])
def world(request):
    made = InMemory() if request.param == "memory" else OnKafka(request.getfixturevalue("brokers"))
    yield made
    made.close()


def until(condition):
    deadline = time.monotonic() + 30
    while time.monotonic() < deadline:
        with suppress(Outage):
            if result := condition():
                return result
        time.sleep(0.01)
    raise AssertionError("the condition never held")


def send(log, topic, *values):
    log.send(topic, Outgoing.to_partition(0, [None] * len(values), values, AT_MS))


def read_to(reader, partition, position):
    records = []

    def arrived():
        records.extend(record for batch in reader.read(100, 20) for record in batch.records)
        return reader.positions([partition])[partition] >= position

    until(arrived)
    return records


def test_validating_changes_nothing(world):
    log, names = world.open(), [world.topic, f"{world.name}.missing"]
    before = log.describe_topics(names)
    log.validate_creation([TopicSpec(name, 5) for name in names])
    log.validate_alteration(world.topic, {"max.message.bytes": "999"})

    # Another connection, since each remembers the settings for a while.
    assert world.open().describe_topics(names) == before


def test_creating_a_topic_again_changes_nothing(world):
    log = world.open()
    before = log.describe_topics([world.topic, f"{world.name}.missing"])
    log.create_topics(
        [TopicSpec(world.topic, 5), TopicSpec(small := f"{world.name}.small", 1, {"max.message.bytes": "999"})]
    )

    assert log.describe_topics([world.topic]) == before
    assert (before[world.topic].partitions, before[world.topic].max_record_bytes) == (3, 1_048_588)
    assert log.describe_topics([small])[small].max_record_bytes == 999
    assert log.describe_topics([small])[small].incarnation != before[world.topic].incarnation


def test_a_record_comes_back_whole_from_the_partition_that_its_key_hashes_to(world):
    log = world.open()
    homes = {key: partition_of(key, 3) for key in (b"", b"a", b"ab", b"abc", b"abcd", b"room-17", "größe".encode())}
    count = len(homes)
    log.send(
        world.topic,
        Outgoing([None] * count, list(homes), [BY_KEY] * count, [AT_MS] * count, [[("why", b"because")]] * count),
    )
    log.commit({}, {})

    found = {}
    for partition in [(world.topic, number) for number in range(3)]:
        end = list(homes.values()).count(partition[1])
        for record in read_to(world.reader(log, {partition: 0}), partition, end):
            assert (record.value(), record.timestamp()[1], record.headers()) == (None, AT_MS, [("why", b"because")])
            found[record.key()] = record.partition()
    assert found == homes


def test_the_offset_at_a_time_is_that_of_the_first_record_that_is_not_earlier(world):
    log, empty = world.open(), (world.topic, 1)
    log.send(world.topic, Outgoing([b"x"] * 4, [None] * 4, [0] * 4, [AT_MS, AT_MS + 20, AT_MS + 10, AT_MS + 30]))
    log.commit({}, {})

    found = [log.offsets_at([world.first, empty], AT_MS + ms) for ms in (-5, 10, 30, 10**9)]

    assert found == [{world.first: 0}, {world.first: 1}, {world.first: 3}, {}]


def test_markers_and_aborted_records_leave_gaps_that_the_position_passes(world):
    log = world.open()
    send(log, world.topic, b"kept")
    log.commit({}, {})
    send(log, world.topic, b"lost", b"lost too")
    world.flush(log)
    log.begin_session(100_000)
    send(log, world.topic, b"kept too")
    log.commit({}, {})

    end = until(lambda: (offset := log.end_offsets([world.first])[world.first]) >= 7 and offset)
    records = read_to(world.reader(log, {world.first: 0}), world.first, end)
    assert [record.value() for record in records] == [b"kept", b"kept too"]
    assert records[1].offset() >= 5


def test_an_open_transaction_counts_towards_the_end_and_hides_what_follows_it(world):
    slow, quick = world.open(), world.open()
    send(slow, world.topic, b"first")
    world.flush(slow)
    quick.announce(world.topic, b"second", wait=True)
    reader = world.reader(quick, {world.first: 0})

    assert quick.end_offsets([world.first]) == {world.first: 2}
    assert reader.read(10, 300) == []
    assert reader.positions([world.first]) == {world.first: 0}
    slow.commit({}, {})
    assert [record.value() for record in read_to(reader, world.first, 3)] == [b"first", b"second"]


def test_a_paused_partition_gives_nothing_and_resumes_where_it_was(world):
    log = world.open()
    for value in (b"1", b"2", b"3"):
        log.announce(world.topic, value, wait=True)
    reader = world.reader(log, {world.first: 0})
    [batch] = until(lambda: reader.read(1, 20))
    reader.pause([world.first])

    assert [record.value() for record in batch.records] == [b"1"]
    assert reader.read(10, 200) == []
    assert reader.positions([world.first]) == {world.first: 1}
    reader.resume([world.first])
    assert [record.value() for record in read_to(reader, world.first, 3)] == [b"2", b"3"]

    reader.pause([world.first])
    reader.unassign([world.first])
    reader.assign({world.first: 0})
    assert reader.positions([world.first]) == {world.first: 0}
    assert len(read_to(reader, world.first, 3)) == 3


def test_a_pause_that_outlasts_the_room_for_parked_records_loses_and_repeats_none(world, monkeypatch):
    monkeypatch.setattr("headrace.connectors.kafka.reader._PARKED_BYTES", 1000)
    log, values = world.open(), [b"%d" % number for number in range(100)]
    send(log, world.topic, *values)
    log.commit({}, {})
    reader = world.reader(log, {world.first: 0})
    [batch] = until(lambda: reader.read(1, 20))
    reader.pause([world.first])

    assert [reader.read(10, 20) for _ in range(3)] == [[]] * 3
    assert reader.positions([world.first]) == {world.first: 1}
    reader.resume([world.first])
    assert [record.value() for record in [*batch.records, *read_to(reader, world.first, 101)]] == values


@pytest.mark.services
def test_records_that_are_read_ahead_stay_within_their_room_and_come_once_in_order(brokers, monkeypatch):
    monkeypatch.setattr("headrace.connectors.kafka.reader._READ_AHEAD_BYTES", 1000)
    with closing(OnKafka(brokers)) as world:
        log, values = world.open(), [b"%d" % number for number in range(3000)]
        send(log, world.topic, *values)
        log.commit({}, {})
        reader = world.reader(log, {world.first: 0})

        def is_full_after_a_commit():
            log.send(world.changelog, Outgoing.to_partition(0, [b"key"], [b"value"], AT_MS))
            log.commit({}, {})
            return reader._surplus.size_bytes >= 1000

        until(is_full_after_a_commit)
        assert not reader.read_ahead() and len(reader._surplus.messages) < 1000
        assert reader.positions([world.first]) == {world.first: 0}
        reader.unassign([world.first])
        reader.assign({world.first: 7})
        until(is_full_after_a_commit)
        assert [record.value() for record in read_to(reader, world.first, 3001)] == values[7:]


def test_large_records_come_a_megabyte_at_a_time_and_a_pause_between_them_loses_none(world):
    log = world.open()
    values = [bytes([number]) * 300_000 for number in range(12)]
    send(log, world.topic, *values)
    log.commit({}, {})
    reader = world.reader(log, {world.first: 0})
    # So that the client has fetched more than one read may give.
    time.sleep(1)
    [batch] = until(lambda: reader.read(100, 20))

    assert len(batch.records) <= 4
    assert reader.positions([world.first]) == {world.first: len(batch.records)}
    reader.pause([world.first])
    assert reader.read(100, 20) == []
    reader.resume([world.first])
    assert [record.value() for record in [*batch.records, *read_to(reader, world.first, 13)]] == values


@pytest.mark.parametrize("offset", [0, 9], ids=["deleted", "past the end"])
def test_a_position_that_does_not_exist_is_an_error(world, offset):
    log = world.open()
    for value in (b"1", b"2"):
        log.announce(world.topic, value, wait=True)
    log.delete_before({world.first: 1})
    until(lambda: log.start_offsets([world.first]) == {world.first: 1})

    with pytest.raises(OutOfRange) as raised:
        read_to(world.reader(log, {world.first: offset}), world.first, 10)
    assert raised.value.partition == world.first


def test_a_marker_is_remembered_only_if_its_transaction_commits(world):
    log = world.member()
    assert log.marker(0) is None
    log.commit({(world.changelog, 0): 0}, {0: 7})
    assert until(lambda: log.marker(0)) == 7

    send(log, world.topic, b"undecided")
    world.send_marker_only(log, 0, 8)
    with pytest.raises(Outage):
        log.marker(0)
    assert log.marker(1) is None
    log.begin_session(100_000)
    assert until(lambda: log.marker(0)) == 7


def test_a_commit_works_while_it_waits_and_ends_before_the_work_does(world):
    log, steps = world.member(), count()
    send(log, world.topic, b"a")
    log.commit({(world.changelog, 0): 0}, {0: 7}, steps)
    assert next(steps) > 0
    assert until(lambda: log.marker(0)) == 7


def test_a_dropped_member_is_refused_with_a_marker_and_commits_freely_without(world):
    log = world.member()
    world.drop(log)
    send(log, world.topic, b"fenced")
    with pytest.raises(Aborted):
        log.commit({(world.changelog, 0): 0}, {0: 1})

    log.begin_session(100_000)
    send(log, world.topic, b"unfenced")
    log.commit({}, {})
    reader = world.reader(log, {world.first: 0})
    assert [record.value() for record in until(lambda: reader.read(10, 20))[0].records] == [b"unfenced"]


def test_a_member_that_sent_its_marker_before_it_was_dropped_can_still_commit(world):
    old = world.member()
    send(old, world.topic, b"late")
    world.send_marker_only(old, 0, 3)
    world.drop(old)
    new = world.member()
    with pytest.raises(Outage):
        new.marker(0)

    old.commit({}, {})
    assert until(lambda: new.marker(0)) == 3


def test_a_slot_is_handed_over_only_after_its_owner_has_had_its_say(world):
    old = world.member()
    grants = old.poll_group(lambda: None)
    new = world.open()
    new.join(world.changelog)
    revocations = []

    def before_revoke():
        revocations.append(dict(new.poll_group(lambda: None)))
        old.commit({(world.changelog, slot): 0 for slot in grants}, dict.fromkeys(grants, 5))

    def shared():
        kept, taken = old.poll_group(before_revoke), new.poll_group(lambda: None)
        assert kept.keys().isdisjoint(taken)
        return taken and (kept, taken)

    kept, [moved] = until(shared)
    assert revocations == [{}]
    assert kept == {1 - moved: grants[1 - moved]}
    assert until(lambda: new.marker(moved)) == 5
    assert old.group_size() == 2

    world.leave(new)
    regained = until(lambda: old.poll_group(lambda: None).get(moved))
    assert regained != grants[moved]
