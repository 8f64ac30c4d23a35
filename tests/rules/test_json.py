"""Fused queries and folded paths, from a record's bytes on, with documents that fit their shapes and that don't."""

import json
from random import Random

import pytest
from confluent_kafka import Message

from headrace.formats.codec import BadRecord, decoder
from headrace.load import load_text
from headrace.plan.physical import RULES, Reading, reading
from headrace.state.packing import pack, unpack
from tests.rules.driver import fired, plan_of, run
from tests.simulation.cluster import APP, EPOCH_MS, Cluster

SOURCE = "create stream In (id string, doc string, note string);"
LINES = """insert into Lines select id, json:getString(jsonElement, '$.name') as name,
    json:getInt(jsonElement, 'n') as n, json:getDouble(jsonElement, '$.price.net') as net
    from In#json:tokenize(doc, '$.lines');"""
TOTALS = "count() as c, count(n) as k, sum(n) as s, avg(net) as a, max(n) as m, str:groupConcat(name, '+') as g"
BOTH = {"fuse-scatter-gather", "fold-json-paths"}
PROGRAMS = {
    f"{LINES} insert into Out select id, {TOTALS} from Lines#window.batch()": BOTH,
    f"{LINES} insert into Big select id, name, n * 1000000 as n, net from Lines[n > 1];"
    f"insert into Out select name, n + 1 as m1, {TOTALS} from Big[net < 5]#window.batch() having c > 1": BOTH,
    f"{LINES} insert into Out select name, n / 2 as half from Lines having half > 0": BOTH,
    f"{LINES} insert into Out select name, sum(n) as s from Lines#window.batch() group by name": {"fold-json-paths"},
    f"{LINES} insert into Out select sum(n) as s from Lines; insert into Too select * from Lines": {"fold-json-paths"},
    "insert into Out select id, count() as c, sum(json:getLong(jsonElement, 'n')) as s "
    "from In#json:tokenize(doc, 'lines')#window.batch()": BOTH,
    "insert into Out select json:getBool(doc, '$.paid') as paid from In[json:getInt(doc, '$.shop.no') > 1]": {
        "fold-json-paths"
    },
    "insert into Out select doc, json:getInt(doc, '$.shop.no') as no from In": {"fold-json-paths"},
    "insert into Parts select id, jsonElement as part from In#json:tokenize(doc, '$.lines');"
    "insert into Out select id, json:group(part) as parts from Parts#window.batch()": {"fuse-scatter-gather"},
    "insert into Words select id, token from In#str:tokenize(note, ' ');"
    "insert into Out select id, distinctCount(token) as d, count() as m from Words#window.batch()": {
        "fuse-scatter-gather"
    },
    "insert into Out select json:getString(doc, '$.shop') as a, json:getInt(doc, '$.shop.no') as b from In": set(),
}
ODD = [None, "3", 2.5, 2**31, 2**70, True, [], [4], {}, "text", [None], [[1]]]


def document(random):
    def mostly(value):
        return random.choice(ODD) if random.random() < 0.03 else value

    def members(**values):
        return mostly({name: mostly(value) for name, value in values.items() if random.random() < 0.95})

    def line():
        n, price = random.choice([0, 1, 2, 3, 3000]), members(net=random.choice([0.1, 2, 7.25]))
        return members(name=random.choice("abé"), n=n, price=price, other=[1, {"x": 2.50}])

    doc = members(lines=[line() for _ in range(random.randrange(4))], paid=True, shop=members(no=random.randrange(4)))
    return random.choice(
        [doc, doc, doc, doc, json.dumps(doc), json.dumps(doc).replace('"', "'")[: random.choice([9, 999])]]
    )


def from_bytes(plan, values, spilled=False):
    stream = plan.topology.streams["In"]
    records = [Message(value=value, timestamp=(1, time_ms)) for time_ms, value in enumerate(values)]
    items, _ = decoder(stream, stream.sources[0], reading(plan, stream)).decode_batch(records)
    if spilled:
        items = [tuple(unpack(pack(item))) if type(item) is tuple else item for item in items]
    causes = [item.cause if isinstance(item, BadRecord) else None for item in items]
    return causes, run(plan, [("In", item, item[-1]) for item in items if type(item) is tuple], len(values))[0]


@pytest.mark.parametrize("program", PROGRAMS)
def test_any_document_gives_what_the_functions_would(program):
    topology, random = load_text(SOURCE + program), Random(1)
    events = [{"id": f"e{n}", "doc": document(random), "note": random.choice(["a b a", "", None])} for n in range(300)]
    values = [json.dumps(event).encode() for event in events]
    plan = plan_of(topology, keyed=True)

    causes, seen = from_bytes(plan, values)

    assert fired(plan) & BOTH == PROGRAMS[program]
    assert seen.chunks
    assert (causes, seen) == from_bytes(plan, values, spilled=True)
    for off in RULES, ["fold-json-paths"], ["fuse-scatter-gather"]:
        assert (causes, seen) == from_bytes(plan_of(topology, off, keyed=True), values)


@pytest.mark.parametrize(
    "program",
    [
        "insert into Out select sum(json:getLong(doc, '$.shop.no')) as s from In[json:getBool(doc, 'paid')]",
        "insert into Out select avg(json:getDouble(doc, '$.shop.no')) as a from In#window.length(3);"
        "insert into Too select id, json:getBool(doc, '$.paid') as paid from In",
    ],
)
def test_paths_are_folded_for_queries_with_state_and_for_several_readers(program):
    source = "create source In with (type='kafka', key='id') (id string, doc string, note string);"
    topology, random = load_text(f"{source} partition with (id of In) begin {program} end"), Random(2)
    values = [json.dumps({"id": "e", "doc": document(random), "note": ""}).encode() for _ in range(300)]
    plan = plan_of(topology, keyed=True)

    causes, seen = from_bytes(plan, values)

    assert set(reading(plan, topology.streams["In"]).members) == {1}
    assert seen.chunks
    assert (causes, seen) == from_bytes(plan_of(topology, ["fold-json-paths"], keyed=True), values)


@pytest.mark.parametrize("field", ["doc", "note"])
@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ("7", "wrong-type"),
        ("true", "wrong-type"),
        (None, "missing-field"),
        ('{"x":' + "[" * 101 + "]" * 101 + "}", "too-deep"),
        ('{"x":"\\ud800"}', "invalid-utf8"),
        ('{"x":"\xff"}', "invalid-utf8"),
        ('{"x":tru}', "invalid-json"),
        ('{"x":[' + "{}," * 200 + '"' + "[" * 200 + '"]}', None),
        ("[1,{}]", None),
    ],
)
def test_a_field_that_is_skipped_is_checked_all_the_same(field, value, cause):
    topology = load_text(SOURCE + "insert into Out select id, json:getInt(doc, '$.n') as n from In")
    plan = plan_of(topology, keyed=True)
    members = {"id": '"a"', "doc": "{}", "note": '""', field: value}
    record = "{" + ",".join(f'"{name}":{text}' for name, text in members.items() if text) + "}"

    read = reading(plan, topology.streams["In"])

    assert (read.unused, set(read.documents)) == ({2}, {1})
    assert from_bytes(plan, [record.encode("latin-1")])[0] == [cause]


@pytest.mark.parametrize(
    "program",
    [
        "insert into Out select json:getInt(doc, '$.n') as n from In#window.time(1 sec)",
        "insert into Out select json:getInt(doc, '$.n') as n from In#log()",
        "insert into Out select id, sum(json:getInt(doc, '$.n')) as n from In group by id",
        "insert into Out select b.id from every a=In -> b=In",
    ],
)
def test_rows_that_are_stored_shown_or_shuffled_stay_whole(program):
    topology = load_text(SOURCE + program)
    assert reading(plan_of(topology, keyed=True), topology.streams["In"]) == Reading()


def test_a_worker_decodes_to_the_shape_and_dead_letters_what_fails():
    source = "create source In with (type='kafka', key='id') (id string, doc string);"
    cluster = Cluster(f"{source} {LINES} insert into Out select id, sum(n) as s from Lines#window.batch()", slots=1)
    cluster.broker.create("In", 1)
    cluster.broker.create("Out", 1)
    for name, counts in ("fits", [1, 2]), ("quoted", [1, "3"]), ("too large", [5, 2**31]):
        cluster.produce("In", 0, {"id": name, "doc": {"lines": [{"n": n} for n in counts]}}, EPOCH_MS - 1000)
    cluster.add_worker()

    assert cluster.run_until(lambda: len(cluster.records("Out")) == 3)

    assert cluster.rows("Out") == [{"id": "fits", "s": 3}, {"id": "quoted", "s": 4}, {"id": "too large", "s": 5}]
    [letter] = cluster.records(f"{APP}.dead-letters")
    assert json.loads(letter.value)["id"] == "too large"
