"""Finding and taking back the rows in a view's topic, in memory that does not grow with them."""

import sqlite3
import tracemalloc

import pytest

from headrace.deployment.live_keys import live_keys
from headrace.deployment.view_topics import check_no_rows_left, take_rows_back
from headrace.errors import HeadraceError
from tests.simulation.broker import Broker
from tests.simulation.memory_log import MemoryLog, Message


def log_with(records):
    broker = Broker()
    broker.create("V", 1)
    for key, value in records:
        broker.partition(("V", 0)).append(key, value, 1)
    return MemoryLog(broker)


def test_the_last_record_of_a_key_decides_and_others_keys_are_left_alone():
    records = [
        (b"{a", b"1"),
        (b"{a", None),
        (b"{b", None),
        (b"{b", b""),
        (b"{\0\xff", b"1"),
        (b"c", b"1"),
        (None, b"1"),
    ]
    log = log_with(records)
    with pytest.raises(HeadraceError, match="would keep rows"):
        check_no_rows_left("V", ["V"], log)
    take_rows_back(log, ["V"], 1)
    assert log.end_offsets([("V", 0)])["V", 0] <= len(records) + 3
    check_no_rows_left("V", ["V"], log)


def test_the_keys_of_a_partition_are_not_held_in_memory(monkeypatch):
    count, key_bytes = 40_000, 500
    log = log_with((b"{%d" % number, b"1") for number in range(count))
    # As from a real broker, each read makes the keys anew.
    monkeypatch.setattr(Message, "key", lambda message: message._stored.key.ljust(key_bytes))
    monkeypatch.setattr("headrace.deployment.view_topics._TOMBSTONES_A_COMMIT", 1000)
    sent = []
    monkeypatch.setattr(log, "send", lambda _, records: sent.append(len(records.keys)))
    monkeypatch.setattr(log, "commit", lambda *_: None)
    tracemalloc.start()
    try:
        take_rows_back(log, ["V"], 1)
        with pytest.raises(HeadraceError, match="would keep rows"):
            check_no_rows_left("V", ["V"], log)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert sum(sent) == count
    assert peak_bytes < count * key_bytes / 2


def test_a_full_disk_is_named_with_its_cure(monkeypatch):
    small = sqlite3.connect("")
    small.execute("PRAGMA max_page_count = 3")
    monkeypatch.setattr(sqlite3, "connect", lambda _: small)
    with pytest.raises(HeadraceError, match=r"topic V .* disk is full") as refusal, live_keys("V") as keys:
        keys.update({b"{%d" % number: True for number in range(5000)})
    assert "TMPDIR" in refusal.value.hint
