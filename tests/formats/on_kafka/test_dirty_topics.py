"""What a worker does with records that it can't use, and with nulls."""

import json
import time

import pytest
from confluent_kafka import Producer

from headrace.formats.records import MAX_EVENTS_PER_RECORD, MAX_NESTING, MAX_RECORD_BYTES
from headrace.functions.limits import MAX_SCATTER_ROWS
from tests.harness import eventually

PROGRAM = """
CREATE STREAM Dirty (id int, extra object);
INSERT INTO Clean SELECT id FROM Dirty;

CREATE SOURCE Lines WITH (type='kafka', map.type='csv') (id int);
CREATE SOURCE Timed WITH (type='kafka', time='at') (at string);
CREATE SOURCE Optional WITH (type='kafka', map.fail.on.missing.attribute='false') (id int, note string);
INSERT INTO Clean SELECT id FROM Lines;
INSERT INTO Times SELECT at FROM Timed;
INSERT INTO Notes SELECT * FROM Optional;

-- The partition puts a shuffle between these records and the queries that fail on them.
CREATE STREAM Lists (owner string, items string);
PARTITION WITH (owner OF Lists)
BEGIN
    @info(name='scatter') INSERT INTO #Items SELECT owner, token FROM Lists#str:tokenize(items, ',');
    INSERT INTO Sizes SELECT owner, count() AS size FROM #Items WINDOW batch();
    INSERT INTO Small SELECT owner, count() AS seen, items FROM Lists[owner == 'wide' OR owner == 'narrow'];
END;

CREATE TABLE Shops WITH (type='kafka') (shop string, town string);
CREATE UNIQUE INDEX k ON TABLE Shops (shop);
CREATE STREAM Visits (n int, shop string);
INSERT INTO Towns SELECT v.n, s.town FROM Visits AS v LEFT OUTER JOIN Shops AS s ON v.shop == s.shop;

CREATE STREAM Asks (n int, item string);
CREATE STREAM Offers (item string, price int);
INSERT INTO Quotes SELECT a.n, o.price
FROM Asks AS a LEFT OUTER JOIN Offers WINDOW sliding_time(1 hour) AS o ON a.item == o.item;

CREATE STREAM Changes (shop string, closed bool);
CREATE SINK Directory WITH (type='kafka', key='shop', tombstone='closed') (shop string, closed bool);
INSERT INTO Directory SELECT * FROM Changes;
"""
START_MS = 1_700_000_000_000
HEADERS = [("trace", b"\x00\xff"), ("empty", None), ("trace", b"again")]
ROOMY = {"max.message.bytes": str(2 * MAX_RECORD_BYTES)}


def nested(depth):
    return b'{"id":0,"extra":%s}' % (b"[" * depth + b"]" * depth)


# Each record's key is its name here.
BAD = {
    "cut short": ("Dirty", b'{"id": 1, "ext', "invalid-json"),
    "empty": ("Dirty", b"", "invalid-json"),
    "latin-1": ("Dirty", b'{"id": 1, "extra": "caf\xe9"}', "invalid-utf8"),
    "text for a number": ("Dirty", b'{"id": "1", "extra": null}', "wrong-type"),
    "no object": ("Dirty", b"17", "wrong-type"),
    "beyond int": ("Dirty", b'{"id": 2147483648, "extra": null}', "out-of-range"),
    "no id": ("Dirty", b'{"extra": null}', "missing-field"),
    "one bad event in an array": ("Dirty", b'[{"id": -1, "extra": null}, {"extra": null}]', "missing-field"),
    "one level too deep": ("Dirty", nested(MAX_NESTING + 1), "too-deep"),
    "far too deep": ("Dirty", nested(200_000), "too-deep"),
    "too many events": ("Dirty", b"[%s{}]" % (b"{}," * MAX_EVENTS_PER_RECORD), "too-large"),
    "open quote": ("Lines", b'"1', "invalid-csv"),
    "no time": ("Timed", b'{"at": "soon"}', "bad-time"),
    "next century": ("Timed", b'{"at": "2200-01-01T00:00:00Z"}', "future"),
    "scatter": ("Lists", json.dumps({"owner": "a", "items": "x," * MAX_SCATTER_ROWS + "x"}).encode(), "query"),
    "result": ("Lists", json.dumps({"owner": "wide", "items": "x" * 6000}).encode(), "too-large"),
    "tombstone without a key": ("Changes", b'{"shop": null, "closed": true}', "unwritable"),
}
LETTERS = len(BAD) + 1


@pytest.fixture(scope="module")
def worker(cluster):
    cluster.create_topic("Dirty", config=ROOMY)
    cluster.create_topic("Small", config={"max.message.bytes": "5000"})
    times_ms = iter(range(START_MS, START_MS + 1000))

    def send(topic, value, **record):
        cluster.send(topic, value, timestamp=next(times_ms), flush=False, **record)

    for number, (name, (topic, value, _)) in enumerate(BAD.items(), 1):
        send(topic, value, key=name, headers=HEADERS)
        send("Dirty", {"id": number, "extra": None, "unknown": {"to": "the stream"}})
    send("Dirty", None, key="a null")
    send("Dirty", nested(MAX_NESTING))
    send("Lines", b"100")
    send("Optional", {"id": 1})
    send("Lists", {"owner": "a", "items": "x,y"})
    send("Lists", {"owner": "narrow", "items": "x"})

    send("Shops", {"shop": "quay", "town": "Leith"}, key="quay")
    send("Visits", {"n": 1, "shop": "quay"})
    send("Shops", None, key="quay")
    send("Visits", {"n": 2, "shop": "quay"})
    send("Visits", {"n": 3, "shop": None})
    send("Offers", {"item": None, "price": 9})
    send("Offers", {"item": "oar", "price": 30})
    send("Asks", {"n": 1, "item": None})
    send("Asks", {"n": 2, "item": "oar"})
    send("Changes", {"shop": "quay", "closed": False})
    send("Changes", {"shop": "quay", "closed": True})
    cluster.flush()

    producer = Producer({**cluster.client, "message.max.bytes": 2 * MAX_RECORD_BYTES})
    producer.produce(cluster.prefix + "Dirty", b" " * (MAX_RECORD_BYTES + 1), timestamp=next(times_ms))
    assert producer.flush(60) == 0
    send("Dirty", {"id": 200, "extra": None})
    cluster.flush()

    started = cluster.start_worker(cluster.topology(PROGRAM), "--partitions", 2).wait_ready()
    eventually(lambda: started.metric("headrace_dead_letters_total") >= LETTERS, what="the dead letters")
    return started


@pytest.fixture(scope="module")
def letters(cluster, worker):
    records = cluster.records(cluster.dead_letters, LETTERS)
    assert len(records) == LETTERS
    return {record.key(): record for record in records}


@pytest.mark.parametrize("name", BAD)
def test_a_dead_letter_has_its_cause_and_the_original_bytes(cluster, letters, name):
    topic, value, cause = BAD[name]
    letter = letters[name.encode()]
    notes = dict(letter.headers()[len(HEADERS) :])
    assert (notes["cause"].decode(), notes["topic"].decode()) == (cause, cluster.prefix + topic)
    assert (letter.value(), letter.headers()[: len(HEADERS)]) == (value, HEADERS)
    assert (notes["partition"], int(notes["timestamp"])) == (b"0", START_MS + 2 * [*BAD].index(name))
    assert int(notes["offset"]) == offset_of(name)
    assert notes["error"]
    # By the event's own old time, retention would delete it at once.
    assert letter.timestamp()[1] > time.time() * 1000 - 3_600_000


def offset_of(name):
    earlier = [topic for topic, _, _ in BAD.values()][: [*BAD].index(name)]
    return [*earlier, *["Dirty"] * len(earlier)].count(BAD[name][0])


def test_a_record_too_large_to_copy_leaves_a_letter_that_says_where_it_is(letters):
    notes = dict(letters[None].headers())
    assert (letters[None].value(), notes["cause"]) == (None, b"too-large")
    assert b"16,777,216" in notes["error"]
    assert {"omitted", "topic", "partition", "offset"} <= notes.keys()


def test_the_neighbours_go_on_and_unknown_fields_are_ignored(cluster, worker):
    expected = [0, *range(1, len(BAD) + 1), 100, 200]
    assert sorted(row["id"] for row in cluster.rows("Clean", len(expected))) == expected
    sizes = sorted((row["owner"], row["size"]) for row in cluster.rows("Sizes", 3, linger_s=0))
    assert sizes == [("a", 2), ("narrow", 1), ("wide", 1)]
    assert cluster.rows("Small", 1, linger_s=0) == [{"owner": "narrow", "seen": 1, "items": "x"}]
    assert cluster.rows("Notes", 1, linger_s=0) == [{"id": 1, "note": None}]


def test_the_metrics_count_letters_by_cause_and_skipped_nulls(worker):
    eventually(lambda: worker.metric("headrace_dead_letter_causes_total", cause="too-deep") == 2)
    eventually(lambda: worker.metric("headrace_tombstones_skipped_total", stream="Dirty") == 1)
    assert worker.metric("headrace_tombstones_skipped_total") == 1


def test_a_tombstone_deletes_a_tables_row_and_outer_joins_keep_a_null_key(cluster, worker):
    def by_n(topic, count):
        return dict(tuple(row.values()) for row in cluster.rows(topic, count, linger_s=0))

    assert by_n("Towns", 3) == {1: "Leith", 2: None, 3: None}
    assert by_n("Quotes", 2) == {1: None, 2: 30}


def test_a_sink_writes_a_tombstone(cluster, worker):
    records = [(record.key(), record.value()) for record in cluster.records("Directory", 2, linger_s=0)]
    assert records == [(b"quay", b'{"shop":"quay","closed":false}'), (b"quay", None)]
