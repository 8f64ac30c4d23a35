"""Each mapper, between real topics. One worker runs them all."""

import csv
import json

import pytest

from tests.harness import eventually

PROGRAM = '''
CREATE SOURCE Baskets WITH (
    type='kafka', map.type='json', map.enclosing.element='$.basket.lines',
    map.attributes.item='$.product.name', map.attributes.units='count',
    map.attributes.buyer='trp:key', map.attributes.trace='trp:trace', map.attributes.place='trp:offset'
) (item string, units int, buyer string, trace string, place long);
CREATE SINK Totals WITH (type='kafka', key='by-{{buyer}}', headers.trace='{{trace}}', partition.no='1')
    (buyer string, trace string, place long, units long);
INSERT INTO Totals SELECT buyer, trace, place, sum(units) AS units FROM Baskets WINDOW batch();
CREATE SINK Items WITH (type='kafka', map.type='json') (item string);
INSERT INTO Items SELECT item FROM Baskets;

@source(type='kafka', topic.list='json-a,json-b', bootstrap.servers='localhost:9092', group.id='theirs',
        threading.option='single.thread', @map(type='json'))
@source(type='kafka', topic.list='csv', @map(type='csv', delimiter=';', header.present='true'))
@source(type='kafka', topic.list='pairs', @map(type='text'))
@source(type='kafka', topic.list='prose',
        @map(type='text', regex.A='no\\. (\\d+) says (.*)', @attributes(id='A[1]', note='A[2]')))
define stream Notes (id int, note string);

@sink(type='kafka', topic='as-json', bootstrap.servers='localhost:9092',
      @map(type='json', @payload("""{"n": {{id}}, "said": "<{{note}}>", "bare": {{note}}}""")))
@sink(type='kafka', topic='as-csv', @map(type='csv', @payload('{{id}},<{{note}}>')))
@sink(type='kafka', topic='as-text', @map(type='text', @payload('{{id}} says {{note}}')))
@sink(type='log', prefix='copied', priority='warn')
define stream Copies (id int, note string);
from Notes select * insert into Copies;

CREATE SOURCE Theirs WITH (type='stream', stream.list='c8locals.in', replication.type='local', map.type='json') (n int);
CREATE SINK STREAM Doubled (n int);
CREATE SINK Named WITH (type='stream', stream='c8locals.out', map.type='json') (n int);
INSERT INTO Doubled SELECT 2 * n AS n FROM Theirs;
INSERT INTO Named SELECT n FROM Theirs;
'''
AWKWARD = 'a "quote", a \\, {{id}} and\na line: é'
NOTES = {1: AWKWARD, 2: "wrapped", 3: "semi;colon", 4: "", 5: "in, pairs", 6: "hello there"}


@pytest.fixture(scope="module")
def worker(cluster):
    cluster.create_topic("Totals", 2)
    lines = [{"product": {"name": "rope"}, "count": 2}, {"product": {"name": "oar"}, "count": "3"}]
    cluster.send("Baskets", {"basket": {"lines": []}})
    cluster.send("Baskets", {"basket": {"lines": lines}}, key="ada", headers={"trace": "t-1"})
    cluster.send("json-a", {"id": 1, "note": AWKWARD})
    cluster.send("json-b", {"event": {"id": 2, "note": "wrapped"}})
    cluster.send("csv", b'id;note\r\n3;"semi;colon"\r\n4;\r\n')
    cluster.send("pairs", b'id:5,\nnote:"in, pairs"')
    cluster.send("prose", b"no. 6 says hello there")
    cluster.send("c8locals.in", {"n": 21})
    return cluster.start_worker(cluster.topology(PROGRAM), "--partitions", 2).wait_ready()


def values(cluster, topic, count):
    return [record.value().decode() for record in cluster.records(topic, count, linger_s=0.1)]


def test_an_enclosed_array_is_one_chunk_and_keys_and_headers_pass_in_and_out(cluster, worker):
    (total,) = cluster.records("Totals", 1)
    assert json.loads(total.value()) == {"buyer": "ada", "trace": "t-1", "place": 1, "units": 5}
    assert (total.key(), total.headers(), total.partition()) == (b"by-ada", [("trace", b"t-1")], 1)


def test_the_json_mapper_writes_a_chunk_as_one_array(cluster, worker):
    assert cluster.rows("Items", 1) == [[{"event": {"item": "rope"}}, {"event": {"item": "oar"}}]]


def test_four_sources_feed_a_stream_and_text_cannot_break_out_of_a_json_template(cluster, worker):
    rows = [row for value in cluster.rows("as-json", 5) for row in (value if isinstance(value, list) else [value])]
    assert sorted(rows, key=lambda row: row["n"]) == [{"n": n, "said": f"<{t}>", "bare": t} for n, t in NOTES.items()]


def test_each_sink_of_a_stream_gets_every_row(cluster, worker):
    assert sorted(csv.reader(values(cluster, "as-csv", 6))) == [[str(n), f"<{note}>"] for n, note in NOTES.items()]
    assert sorted(values(cluster, "as-text", 6)) == [f"{n} says {note}" for n, note in NOTES.items()]
    eventually(lambda: worker.log.count("copied: ") == len(NOTES))
    assert 'copied: {"id":6,"note":"hello there"}' in worker.log


def test_upstream_options_that_have_no_effect_are_named(worker):
    assert "`bootstrap.servers` is ignored" in worker.log
    assert "`group.id` is ignored" in worker.log


def test_macrometas_streams_are_topics(cluster, worker):
    assert cluster.rows("Doubled", 1, linger_s=0) == [{"n": 42}]
    assert cluster.rows("c8locals.out", 1, linger_s=0) == [{"event": {"n": 21}}]
    assert worker.metric("headrace_dead_letters_total") == 0
