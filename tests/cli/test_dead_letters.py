"""On a real broker: a worker refuses records, the topology is mended, and they are sent again."""

import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import OffsetSpec

from headrace.runtime.dataflow.hashing import slot_of
from tests.cli.commands import beside
from tests.harness import Deployment, eventually

PROGRAM = """
CREATE SOURCE Orders WITH (type='kafka') (id int, units {units}, note string);
CREATE TABLE Shops WITH (type='kafka') (shop string, staff {units});
CREATE UNIQUE INDEX k ON TABLE Shops (shop);
INSERT INTO Seen SELECT id, units FROM Orders;
@info(name='split') INSERT INTO Words SELECT id, token FROM Orders#str:tokenize(note, ',');
"""
LARGE = 3_000_000_000
HEADERS = [("trace", b"t1"), ("error", b"theirs"), ("original.topic", None), ("trace", b"t2")]


@pytest.fixture(scope="module")
def story(brokers, redis_url, tmp_path_factory):
    with Deployment(brokers, redis_url, tmp_path_factory.mktemp("letters")) as deployment:
        deployment.create_topic("Orders", 2)
        deployment.send("Orders", {"id": 1, "units": 1, "note": ""})
        deployment.send(
            "Orders", {"id": 2, "units": LARGE, "note": ""}, key=b"\xff", partition=1, timestamp=1234, headers=HEADERS
        )
        deployment.send("Orders", {"id": 3, "units": LARGE, "note": ""})
        deployment.send("Orders", b"\x1b[2J not JSON")
        deployment.send("Orders", {"id": 5, "units": 1, "note": "a," * 100_001})
        deployment.send("Shops", {"shop": "quay", "staff": LARGE})
        old, mended = (deployment.topology(PROGRAM.format(units=units)) for units in ("int", "long"))
        worker = deployment.start_worker(old, "--partitions", 2).wait_ready()
        eventually(lambda: worker.metric("headrace_dead_letters_total") == 5)
        assert worker.stop() == 0
        yield deployment, old, mended


def letters(story, *flags, mended=True):
    outcome = beside(story[0], "dead-letters", story[2 if mended else 1], *flags)
    assert outcome.status == 0, outcome.err
    return outcome


def test_letters_are_counted_by_cause_and_shown(story):
    heading, *lines = letters(story).out.splitlines()
    assert heading.split()[:3] == ["CAUSE", "LETTERS", "RESENT"]
    assert sorted(line.split()[:2] for line in lines) == [["invalid-json", "1"], ["out-of-range", "3"], ["query", "1"]]
    (failed,) = letters(story, "--show", "--cause", "query").events
    assert (failed["failed-in"], failed["query"], failed["stream"]) == ("query", "split", "Orders")
    (keyed,) = [letter for letter in letters(story, "--show").events if letter["key"]]
    assert (keyed["key"], keyed["partition"], keyed["timestamp"]) == ({"base64": "/w=="}, 1, 1234)
    assert keyed["headers"] == [[name, data and data.decode()] for name, data in HEADERS]
    assert letters(story, "--show", "--letter", keyed["letter"]).events == [keyed]
    assert letters(story, "--cause", "late").out == "no dead letters\n"


def test_records_are_sent_again_once_and_only_when_it_is_safe(story):
    deployment, _, mended = story
    assert letters(story, "--resend", mended=False).out.splitlines()[:2] == [
        "sent 0 records again",
        "left 4 letters: this topology would refuse it again",
    ]
    assert letters(story, "--resend", "--dry-run").out.splitlines() == [
        "would send 2 records again",
        "left 1 letter: this topology would refuse it again",
        "left 1 letter: other queries or streams may have used it, and would count it twice; --force sends it",
        "left 1 letter: it could overwrite a newer row of a table; --force sends it",
    ]

    assert letters(story, "--resend").out.startswith("sent 2 records again")
    assert "left 2 letters: already sent again" in letters(story, "--resend").out

    records = deployment.records("Orders", 7)
    assert len(records) == 7
    first, second = [(r.partition(), r.value(), r.timestamp(), r.headers()) for r in records if r.key() == b"\xff"]
    assert first == second
    assert second[3] == HEADERS
    assert ["out-of-range", "3", "2"] in [line.split()[:3] for line in letters(story).out.splitlines()]

    assert letters(story, "--resend", "--force", "--cause", "out-of-range").out.startswith("sent 1 record again")
    assert deployment.rows("Shops", 2, linger_s=0) == [{"shop": "quay", "staff": LARGE}] * 2

    deployment.start_worker(mended, "--reset", "Shops").wait_ready()
    assert sorted((row["id"], row["units"]) for row in deployment.rows("Seen", 4)) == [
        (1, 1),
        (2, LARGE),
        (3, LARGE),
        (5, 1),
    ]


def test_letters_that_cannot_go_back_are_left_and_a_keyed_record_follows_its_key(deployment):
    file = deployment.topology("CREATE SOURCE S WITH (type='kafka', key='id', on.late='dead-letter') (id string);")
    deployment.create_topic("S", 4)
    partition = slot_of("a", 4)

    def letter(offset, **changed):
        notes = {"cause": "wrong-type", "failed-in": "source", "stream": "S", "topic": deployment.prefix + "S"}
        notes |= {"partition": (partition + 1) % 4, "offset": offset, "timestamp": 1000, **changed}
        headers = {name: str(text) for name, text in notes.items() if text is not None}
        deployment.send(deployment.dead_letters, {"id": "a"}, key="a", headers=headers)

    letter(0)
    letter(0)
    letter(1, topic="another-apps-topic")
    letter(2, omitted="9000000 bytes")
    letter(3, timestamp=None)
    letter(4, cause="late")
    letter(5, cause="future", timestamp=7_000_000_000_000)
    assert beside(deployment, "dead-letters", file, "--resend", "--force").out.splitlines() == [
        "sent 1 record again",
        "left 1 letter: already sent again",
        "left 2 letters: the letter does not hold the original record",
        "left 1 letter: this topology does not read the topic that it came from",
        "left 2 letters: this topology would refuse it again",
    ]
    assert [record.partition() for record in deployment.records("S", 1)] == [partition]


@pytest.mark.soak
def test_a_run_that_is_overtaken_midway_is_fenced_and_no_record_goes_twice(deployment):
    file, count = deployment.topology("CREATE STREAM S (id int); INSERT INTO Out SELECT * FROM S;"), 10_000
    deployment.create_topic("S")
    notes = {"cause": "wrong-type", "failed-in": "source", "stream": "S", "topic": deployment.prefix + "S"}
    for n in range(count):
        headers = {**notes, "partition": "0", "offset": str(n), "timestamp": "1000"}
        deployment.send(deployment.dead_letters, {"id": n}, headers=headers, flush=False)
    deployment.flush()
    flags = ["--brokers", deployment.brokers, "--name", deployment.name, "--topic-prefix", deployment.prefix]
    start = TopicPartition(deployment.prefix + "S", 0)

    first = deployment.launch(["dead-letters", file, "--resend", *flags], 0)
    eventually(lambda: deployment.admin.list_offsets({start: OffsetSpec.latest()})[start].result(30).offset)
    first.freeze()
    assert beside(deployment, "dead-letters", file, "--resend").status == 0
    first.thaw()
    first.wait()
    assert "Traceback" not in first.log
    assert [row["id"] for row in deployment.rows("S", count)] == list(range(count))
