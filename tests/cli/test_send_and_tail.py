"""`send` and `tail` on a real broker. The records between them are checked with a plain consumer."""

import json
import subprocess
import time

import pytest

from tests.cli.commands import beside, headrace
from tests.harness import HEADRACE, eventually

ROW = {"id": 7, "shop": 'a "b", c'}
FIELDS = "(id long, shop string)"


def source(deployment, options="", more=""):
    deployment.create_topic("S")
    return deployment.topology(f"CREATE SOURCE S WITH (type='kafka'{options}) {FIELDS}; {more}")


def data(outcome):
    assert outcome.status == 0, outcome.err
    return [event["data"] for event in outcome.events]


@pytest.mark.parametrize(
    ("options", "key", "value", "headers"),
    [
        (", key='id'", b"7", rb'{"id":7,"shop":"a \"b\", c"}', None),
        (", map.type='csv', map.attributes.id='1', map.attributes.shop='0'", None, b'"a ""b"", c",7', None),
        (", map.type='text'", None, b'id:7,\nshop:"a \\"b\\", c"', None),
        (
            ", map.enclosing.element='$.order', map.attributes.id='$.ref.no', map.attributes.shop='trp:shop'",
            None,
            b'{"order":{"ref":{"no": 7 }}}',
            [("shop", b'a "b", c')],
        ),
        (", map.type='avro', map.attributes.shop='trp:key'", b'a "b", c', b"\x02\x0e", None),
    ],
    ids=["keyed", "csv", "text", "paths", "avro"],
)
def test_a_row_is_sent_in_the_sources_format_and_read_back(deployment, options, key, value, headers):
    file, before_ms = source(deployment, options), time.time() * 1000 - 1
    assert beside(deployment, "send", file, "S", json.dumps(ROW)).err == f"sent 1 record to {deployment.prefix}S\n"
    (record,) = deployment.records("S", 1, linger_s=0)
    assert (record.key(), record.value(), record.headers() or None) == (key, value, headers)
    assert before_ms <= record.timestamp()[1] <= time.time() * 1000
    assert data(beside(deployment, "tail", file, "S", "--no-follow")) == [ROW]


def test_bad_events_are_reported_by_line_and_the_rest_are_sent(deployment, tmp_path):
    file = source(deployment, more="INSERT INTO Out SELECT * FROM S;")
    lines = [
        {"stream": "S", "time": 1000, "data": [1, "a"]},
        {"stream": "S", "time": 2000, "data": ["two", "a"]},
        {"stream": "Out", "time": 3000, "data": [3, "a"]},
        {"stream": "S", "time": 4000, "data": [4, "a" * 2_000_000]},
        {"time": 4500},
        {"stream": "S", "time": 5000, "data": [[5, "a"], [6, "a"]], "key": "chunk"},
    ]
    (events := tmp_path / "events.jsonl").write_text("\n".join(map(json.dumps, lines)))
    outcome = beside(deployment, "send", file, "--input", events)
    assert outcome.status == 3
    for words in (
        "line 2: `id` must be long",
        "line 3: no topic feeds `Out`",
        "line 4: the record has 2,000,018 bytes",
    ):
        assert words in outcome.err
    assert "sent 2 records" in outcome.err
    assert "retention.ms" not in outcome.err
    assert [record.key() for record in deployment.records("S", 2, linger_s=0)] == [None, b"chunk"]
    assert beside(deployment, "tail", file, "S", "--no-follow").rows == [[1000, 1, "a"], [5000, 5, "a"], [5000, 6, "a"]]


def test_a_tables_rows_and_tombstones_share_a_key_in_a_topic_that_is_created(deployment, tmp_path):
    file = deployment.topology(
        f"CREATE TABLE T WITH (type='kafka') {FIELDS}; CREATE UNIQUE INDEX k ON TABLE T (id, shop);"
    )
    assert "with 2 partitions" in beside(deployment, "send", file, "T", '[1, "a"]', "--partitions", 2).err
    (events := tmp_path / "e.jsonl").write_text('{"stream":"T", "time":5, "data":null, "key":{"shop":"a", "id":1}}')
    assert beside(deployment, "send", file, "--input", events, "--now").status == 0
    assert [record.key() for record in deployment.records("T", 2, linger_s=0)] == [b'{"id":1,"shop":"a"}'] * 2
    row, tombstone = beside(deployment, "tail", file, "T", "--no-follow").events
    assert (row["stream"], row["data"]) == ("T", {"id": 1, "shop": "a"})
    assert (tombstone["data"], tombstone["key"]) == (None, '{"id":1,"shop":"a"}')
    assert tombstone["time"] >= row["time"]


def test_raw_bytes_pass_unchecked_and_tail_steps_over_what_it_cannot_read(deployment):
    file = source(deployment)
    command = [HEADRACE, "send", file, "S", "--raw", "--key", "k", "--brokers", deployment.brokers]
    subprocess.run([*command, "--topic-prefix", deployment.prefix], input=b'\xff\n{"id":1,"shop":"a"}\n', check=True)
    outcome = beside(deployment, "tail", file, "S", "--no-follow")
    assert data(outcome) == [{"id": 1, "shop": "a"}]
    assert "offset 0: byte 0 is not valid UTF-8" in outcome.err
    (first,) = beside(deployment, "tail", file, "S", "--from-start", "--raw", "-n", 1).events
    assert (first["offset"], first["key"], first["value"]) == (0, "k", {"base64": "/w=="})


def test_tail_follows_from_the_end_and_prints_a_template_as_it_is(deployment, tmp_path):
    file = deployment.topology(
        f"CREATE SINK S WITH (type='kafka', map.type='text', map.payload='no. {{{{id}}}}') {FIELDS};"
    )
    deployment.send("S", b"no. 1")
    command = [HEADRACE, "tail", file, "-n", "1", "--brokers", deployment.brokers, "--topic-prefix", deployment.prefix]
    log = tmp_path / "stderr"
    with log.open("w") as err, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=err) as tail:
        try:
            eventually(lambda: "watching" in log.read_text())
            deployment.send("S", b"no. 2")
            assert json.loads(tail.communicate(timeout=60)[0])["value"] == "no. 2"
        finally:
            tail.kill()


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        (["send"], 2, "give either a STREAM"),
        (["send", "s", "{}"], 1, "did you mean `S`"),
        (["send", "Out", "{}"], 1, "the sources are S"),
        (["send", "S", '[1, "a"]'], 1, "pass --raw"),
        (["tail", "Middle"], 1, "`Middle` has no topic"),
        (["tail"], 1, "check --topic-prefix"),
        (["dead-letters"], 1, "check --topic-prefix and --name"),
        (["dead-letters", "--cause", "json"], 2, "invalid-json"),
    ],
)
def test_a_mistake_gets_a_message(deployment, arguments, status, words):
    file = deployment.topology(
        f"CREATE SOURCE S WITH (type='kafka', map.attributes.id='$.ids[0]') {FIELDS};"
        "INSERT INTO Middle SELECT * FROM S; INSERT INTO Out SELECT * FROM Middle;"
    )
    outcome = beside(deployment, arguments[0], file, *arguments[1:])
    assert (outcome.status, outcome.out) == (status, "")
    assert words in outcome.err


def test_a_record_that_the_broker_refuses_is_an_error(deployment):
    deployment.create_topic("S", config={"cleanup.policy": "compact"})
    file = deployment.topology(f"CREATE SOURCE S WITH (type='kafka') {FIELDS};")
    outcome = headrace(
        "send", file, "S", '[1, "a"]', "--brokers", deployment.brokers, "--topic-prefix", deployment.prefix
    )
    assert outcome.status == 1
    assert "sent 0 records" in outcome.err
    assert f"could not write to {deployment.prefix}S" in outcome.err


def test_send_refuses_times_that_the_topic_would_soon_delete(deployment):
    deployment.create_topic("S", 1, {"retention.ms": "86400000"})
    file = deployment.topology("CREATE STREAM S (id long); INSERT INTO Out SELECT id FROM S;")
    (events := deployment.folder / "old.jsonl").write_text('{"stream": "S", "time": 1000, "data": {"id": 1}}\n')
    outcome = beside(deployment, "send", file, "--input", events, "--time-unit", "seconds")
    assert (outcome.status, deployment.all_records("S")) == (3, [])
    assert "older than the retention.ms of" in outcome.err
    assert beside(deployment, "send", file, "--input", events, "--now").status == 0
