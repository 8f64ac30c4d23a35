import json
import random
from datetime import date
from decimal import Decimal

import pytest

from headrace.errors import ProgramError
from headrace.formats.codec import BadRecord, decoder
from headrace.formats.events import Event
from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.testing import TopologyTest
from tests.formats.avro_records import avro, schema
from tests.formats.debezium.shop import ORDERS, amounts, before_the_truncate, captured, rows_after
from tests.formats.records import read, record, source, table
from tests.formats.test_contract import damaged
from tests.simulation.cluster import Cluster

DEBEZIUM = "map.type='debezium'"
UNSENT = "__debezium_unavailable_value"


def rows_of(fields, records, restarts=None, spaces=None):
    """The rows of a table that has read these records, by id."""
    names = ", ".join(field.split()[0] for field in fields.split(", "))
    topology = load_text(
        f"""CREATE TABLE T WITH (type='kafka', {DEBEZIUM}, primary.key='id') ({fields});
        CREATE STREAM Ask (question int); INSERT INTO Rows SELECT {names} FROM Ask JOIN T;"""
    )
    feed = topology.streams["T.feed"]
    reader = decoder(feed, feed.sources[0])
    with TopologyTest(topology) as test:
        for item in reader.decode_batch(records)[0]:
            if isinstance(item, BadRecord):
                raise item
            test._step(Event(feed.name, 1, [row[:-1] for row in ([item] if isinstance(item, tuple) else item)]))
            if restarts and restarts.random() < 0.05:
                test.restart()
        test.send("Ask", [0])
        if spaces is not None:
            spaces += [name.rpartition("/")[2] for name in test._runner.store.contents()]
        return {row["id"]: row for row in test.rows("Rows")}


def interleaved(partitions, draw):
    """Each partition in its own order, now and then going back as a connector that restarts does."""
    queues = []
    for records in partitions:
        stop = draw.randrange(len(records) + 1)
        queues.append(records[:stop] + records[draw.randrange(stop + 1) :])
    turns = [queue for queue in queues for _ in queue]
    draw.shuffle(turns)
    return [queue.pop(0) for queue in turns]


def as_record(line):
    return record(
        line["value"],
        key=line["key"] and line["key"].encode(),
        headers=[(n, v.encode()) for n, v in line["headers"].items()],
    )


@pytest.mark.parametrize("form", ["bare", "wrapped"])
@pytest.mark.parametrize("is_truncated", [False, True])
def test_real_records_give_the_right_table_however_partitions_interleave(form, is_truncated):
    lines = captured(form, "orders") if is_truncated else before_the_truncate(captured(form, "orders"))
    expected = amounts(rows_after(lines))
    assert expected == {401: 1} if is_truncated else 1003 in expected and 3 not in expected
    for seed in range(8):
        partitions = [[as_record(line) for line in lines if line["partition"] == number] for number in range(3)]
        rows = rows_of(ORDERS, interleaved(partitions, random.Random(seed)))
        assert {id: row["amount"] for id, row in rows.items()} == expected, seed


def change(op, lsn, after=None, before=None, **parts):
    return record(json.dumps({"before": before, "after": after, "source": {"lsn": lsn}, "op": op}), **parts)


@pytest.mark.parametrize("snapshot", ["false", "in a form that only the long way reads"])
@pytest.mark.parametrize(
    ("changes", "wanted"),
    [
        # Each is an operation, its place in the log, and that of the commit before its own.
        ([("c", 90, 80), ("d", 110, 95), ("c", 100, 115)], {1: 100}),
        ([("c", 90, 80), ("d", 110, 95), ("c", 100, 115), ("u", 120, 115)], {1: 120}),
        ([("c", 90, 80), ("d", 110, 95), ("c", 100, 115), ("d", 120, 125)], {}),
        # One long transaction.
        ([("c", 100, 500), ("d", 101, 500)], {}),
        # An older insert, read late from a partition that the key has left.
        ([("d", 110, 105), ("c", 100, 102)], {}),
    ],
)
def test_an_insert_that_waited_for_a_delete_is_new_though_it_was_logged_first(changes, wanted, snapshot):
    def sent(op, lsn, commit):
        source = {"lsn": lsn, "sequence": f'["{commit}","{lsn}"]', "snapshot": snapshot}
        return record(json.dumps({"before" if op == "d" else "after": {"id": 1, "n": lsn}, "source": source, "op": op}))

    for again_from in range(len(changes) + 1):
        records = [sent(*one) for one in changes + changes[again_from:]]
        assert {id: row["n"] for id, row in rows_of("id int, n int", records).items()} == wanted, again_from


def random_history(draw):
    """Changes on three partitions, and the table that they leave."""
    rows, partitions = {}, [[], [], []]

    def delete(lsn, id, **parts):
        partitions[id % 3] += [change("d", lsn, before={"id": id}, **parts), record(None, key=b'{"id":%d}' % id)]

    for lsn in range(1, 60):
        id, other, roll = draw.randrange(6), draw.randrange(6), draw.random()
        if roll < 0.04:
            rows.clear()
            partitions[draw.randrange(3)].append(change("t", lsn))
        elif id not in rows or roll < 0.2:
            op, rows[id] = "u" if id in rows else "c", {"id": id, "n": lsn, "body": f"text {lsn}"}
            partitions[id % 3].append(change(op, lsn, rows[id]))
        elif roll < 0.35:
            del rows[id]
            delete(lsn, id)
        elif roll < 0.6 and other not in rows:
            rows[other] = rows.pop(id) | {"id": other}
            delete(lsn, id, headers=[("__debezium.newkey", b'{"id":%d}' % other)])
            headers = [("__debezium.oldkey", b'{"id":%d}' % id)]
            unsent = {"body": UNSENT} if roll < 0.5 else {}
            partitions[other % 3].append(change("c", lsn, rows[other] | unsent, headers=headers))
        else:
            rows[id] = rows[id] | {"n": lsn}
            partitions[id % 3].append(change("u", lsn, rows[id] | {"body": UNSENT}))
    return partitions, rows


@pytest.mark.parametrize("seeds", [range(25), pytest.param(range(25, 500), marks=pytest.mark.soak)], ids=len)
def test_a_table_equals_its_source_under_moves_truncates_repeats_and_unsent_values(seeds):
    for seed in seeds:
        partitions, expected = random_history(draw := random.Random(seed))
        assert rows_of("id int, n int, body string", interleaved(partitions, draw), draw) == expected, seed


@pytest.mark.parametrize("written", [int, float, str])
def test_a_change_that_is_sent_again_never_moves_a_row_back(written):
    old, new = change("c", written(9), {"id": 1, "n": 1}), change("u", written(10), {"id": 1, "n": 2})
    assert rows_of("id int, n int", [old, new, old]) == {1: {"id": 1, "n": 2}}
    assert rows_of("id int, n int", [old, change("d", written(11), before={"id": 1}), old, new]) == {}


@pytest.mark.parametrize("written", [float, str])
def test_a_binlogs_place_may_be_written_as_reals_or_in_quotes(written):
    def at(pos):
        origin = {"file": "binlog.000001", "pos": written(pos), "row": written(0)}
        return record(json.dumps({"op": "u", "after": {"id": 1, "n": pos}, "source": origin}))

    assert rows_of("id int, n int", [at(9), at(10), at(9)]) == {1: {"id": 1, "n": 10}}


@pytest.mark.parametrize("order", [1, -1], ids=["delete first", "create first"])
@pytest.mark.parametrize("body", ["text", UNSENT])
def test_a_change_of_primary_key_leaves_no_copy_of_the_row_behind(body, order):
    move = [
        change("d", 2, before={"id": 1}, headers=[("__debezium.newkey", b'{"id":2}')]),
        change("c", 2, {"id": 2, "body": body}, headers=[("__debezium.oldkey", b'{"id":1}')]),
    ]
    rows = rows_of(
        "id int, body string", [change("c", 1, {"id": 1, "body": "text"}), *move[::order]], None, spaces := []
    )

    assert rows == {2: {"id": 2, "body": "text"}}
    assert "histories" in spaces and "moves" not in spaces


def test_a_placeholder_keeps_its_value_when_a_replay_begins_with_an_old_tombstone():
    born, changed = change("c", 3, {"id": 1, "n": 1, "s": "long"}), change("u", 4, {"id": 1, "n": 2, "s": UNSENT})
    records = [born, changed, record(None, key=b'{"id":1}'), born, changed]
    assert rows_of("id int, n int, s string", records) == {1: {"id": 1, "n": 2, "s": "long"}}


def test_a_transaction_that_was_open_during_the_snapshot_counts():
    snapshot = change("r", 100, {"id": 1, "n": 1})
    assert rows_of("id int, n int", [snapshot, change("u", 90, {"id": 1, "n": 2}), snapshot])[1]["n"] == 2


def test_a_tombstone_whose_delete_was_compacted_away_deletes():
    assert rows_of("id int", [change("c", 1, {"id": 1}), record(None, key=b'{"id":1}')]) == {}


@pytest.mark.parametrize("key", [b'{"id":1}', b'{"id":1,"more":2}', b'{"schema":null,"payload":{"id":1}}', b"1"])
def test_a_tombstone_among_changes_names_its_row(key):
    records = [change("c", 1, {"id": 1}), record(None, key=key), change("c", 2, {"id": 2})]
    assert rows_of("id int", records) == {2: {"id": 2}}


def connect(name, type, **more):
    return {"type": type, "name": name, **more}


@pytest.mark.parametrize("is_wrapped", [False, True])
@pytest.mark.parametrize(
    ("described", "sent", "type", "expected"),
    [
        (
            connect("org.apache.kafka.connect.data.Decimal", "bytes", parameters={"scale": "2"}),
            "AJ4=",
            "decimal(5,2)",
            158,
        ),
        (
            connect("io.debezium.data.VariableScaleDecimal", "struct"),
            {"scale": 1, "value": "/w=="},
            "decimal(5,2)",
            -10,
        ),
        (connect(None, "string"), "1.5", "decimal(5,2)", 150),
        (connect("io.debezium.time.Date", "int32"), 20_513, "date", 20_513),
        (connect("io.debezium.time.Timestamp", "int64"), 1_772_407_800_250, "timestamp", 1_772_407_800_250_000),
        (
            connect("io.debezium.time.MicroTimestamp", "int64"),
            1_772_407_800_250_001,
            "timestamp",
            1_772_407_800_250_001,
        ),
        (connect("io.debezium.time.NanoTimestamp", "int64"), 1_772_407_800_250_001_001, "timestamp", "wrong-type"),
        (connect("io.debezium.time.ZonedTimestamp", "string"), "1970-01-01T00:00:01.000002Z", "timestamp", 1_000_002),
        (connect("io.debezium.time.MicroTime", "int64"), 1_000_002, "long", 1_000_002),
        (connect("io.debezium.data.Json", "string"), '{"a": [1]}', "struct<a array<int>>", [[1]]),
        (connect(None, "array", items=connect("io.debezium.time.Date", "int32")), [1, None], "array<date>", [1, None]),
        (connect(None, "bytes"), "/w==", "bytes", b"\xff"),
        (connect(None, "string"), UNSENT, "string", "missing-field"),
    ],
)
def test_logical_types_arrive_as_ours(is_wrapped, described, sent, type, expected):
    value = {"op": "c", "after": {"x": sent}}
    if is_wrapped:
        value = {"schema": {"fields": [{"field": "after", "fields": [described | {"field": "x"}]}]}, "payload": value}
    found = read(source(f"x {type}", DEBEZIUM), json.dumps(value))
    assert found == (expected if isinstance(expected, str) else [(expected,)])


@pytest.mark.parametrize(
    ("type", "sent"), [("decimal", "AJ4="), ("decimal(5,0)", "123"), ("decimal(9,0)", "1234"), ("timestamp", 1500)]
)
def test_a_bare_value_that_is_in_doubt_is_refused(type, sent):
    assert read(source(f"x {type}", DEBEZIUM), json.dumps({"op": "c", "after": {"x": sent}})) == "wrong-type"


@pytest.mark.parametrize(("mode", "expected"), [("string", 1234), ("precise", -2_658_824)])
def test_the_connectors_mode_tells_digits_from_base64(mode, expected):
    reader = source("x decimal(9,0)", f"{DEBEZIUM}, map.decimal.handling.mode='{mode}'")
    assert read(reader, json.dumps({"op": "c", "after": {"x": "1234"}})) == [(expected,)]


@pytest.mark.parametrize("type", ["decimal", "decimal(2,1)", "double", "long"])
def test_a_bare_decimal_that_does_not_fit_asks_for_the_databases_scale(type):
    with pytest.raises(BadRecord, match="declare exactly the database's"):
        source(f"x {type}", DEBEZIUM).decode(record(json.dumps({"op": "c", "after": {"x": "AJ4="}})))


MONEY = connect("org.apache.kafka.connect.data.Decimal", "bytes", parameters={"scale": "2"})


def struct(**members):
    return {"type": "struct", "fields": [described | {"field": name} for name, described in members.items()]}


def wrapped(row, **envelope):
    return json.dumps({"schema": struct(after=row), "payload": {"op": "c", "source": {"lsn": 1}} | envelope})


@pytest.mark.parametrize(
    ("column", "path", "expected"),
    [
        *[("p decimal(12,3)", path, 1580) for path in ("t", "$['t']", "m.t", "$.m['t']", "a[0]", "by.x", "after.m.t")],
        ("p decimal(12,3)", "before.t", 470),
        ("p decimal(12,3)", "none.t", None),
        ("p decimal(12,3)", "m.text", 1_234_000),
        ("p decimal(12,3)", "m.a", "missing-field"),
        ("p decimal(12,3)", "unlisted", "wrong-type"),
        ("p array<decimal(12,3)>", "a[*]", [1580]),
        ("p array<decimal(12,3)>", "$..t", [1580, 1580]),
        ("p array<decimal(12,3)>", "m.*", "wrong-type"),
        ("p int", "a.length()", 1),
        ("m struct<t decimal(12,3), text decimal(12,3)>", None, [1580, 1_234_000]),
        ("by map<string, decimal(12,3)>", None, {"x": 1580}),
        ("before struct<t decimal(12,3)>", None, [470]),
        ("unlisted decimal(12,3)", None, "wrong-type"),
    ],
)
def test_a_schema_holds_wherever_a_value_is(column, path, expected):
    inner = struct(t=MONEY, text={"type": "string"})
    row = struct(t=MONEY, m=inner, none=inner, a={"type": "array", "items": MONEY}, by={"type": "map", "values": MONEY})
    after = {"t": "AJ4=", "m": {"t": "AJ4=", "text": "1234"}, "none": None, "a": ["AJ4="], "by": {"x": "AJ4="}}
    value = wrapped(row, op="u", before={"t": "Lw=="}, after=after | {"unlisted": "AJ4="})
    found = read(source(column, DEBEZIUM + f', map.attributes.p="{path}"' * bool(path)), value)
    assert found == (expected if isinstance(expected, str) else [(expected,)])


@pytest.mark.parametrize("path", ["n", "$['n']", "after.n"])
def test_a_delete_finds_a_primary_key_that_has_a_path(path):
    reader = table("id decimal(12,3)", "id", f'{DEBEZIUM}, map.attributes.id="{path}"')
    assert read(reader, wrapped(struct(n=MONEY), op="d", before={"n": "AJ4="}))[0][0] == 1580


@pytest.mark.parametrize(
    ("mode", "sent", "expected"),
    [(None, "1234", -2_658_824), (None, "1234.00", 123_400), ("string", "1234", 123_400)],
)
def test_digits_alone_are_base64_to_a_column_with_a_scale(mode, sent, expected):
    reader = source("x decimal(12,2)", DEBEZIUM + f", map.decimal.handling.mode='{mode}'" * bool(mode))
    assert read(reader, json.dumps({"op": "c", "after": {"x": sent}})) == [(expected,)]


@pytest.mark.parametrize("is_wrapped", [False, True])
@pytest.mark.parametrize(
    ("name", "type", "sent"),
    [
        ("MicroTimestamp", "timestamp", 9223372036825200000),
        ("MicroTimestamp", "timestamp", -9223372036832400000),
        ("MicroTimestamp", "timestamp", -(2**63)),
        ("NanoTimestamp", "timestamp", 9223372036825200000),
        ("Timestamp", "timestamp", 9223372036825200),
        ("Timestamp", "timestamp", -9223372036832400),
        ("ZonedTimestamp", "timestamp", "infinity"),
        ("Date", "date", -2147472692),
        ("Date", "date", -2147472691),
    ],
)
def test_infinity_is_refused_by_name(is_wrapped, name, type, sent):
    row = struct(x=connect(f"io.debezium.time.{name}", "int64"))
    value = wrapped(row, after={"x": sent}) if is_wrapped else json.dumps({"op": "c", "after": {"x": sent}})
    (error,), _ = source(f"x {type}", DEBEZIUM).decode_batch([record(value)])
    assert "`x`" in error.message and "infinity" in error.message


@pytest.mark.parametrize("column", ["source string", "op string", "ts_ms long", "before string"])
def test_an_ordinary_name_is_never_the_envelopes(column):
    create = json.dumps({"op": "c", "before": None, "after": {"id": 1}, "source": {"lsn": 1}, "ts_ms": 9})
    delete = json.dumps({"op": "d", "before": {"id": 1}, "source": {"lsn": 1}, "ts_ms": 9})
    stream = source(f"id int, {column}", DEBEZIUM)
    assert read(table(f"id int, {column}", "id", DEBEZIUM), create) == read(stream, create) == "missing-field"
    assert read(stream, delete) == [(1, None)]


def test_an_underscore_or_a_path_leads_into_the_envelope_unless_the_schema_has_the_column():
    options = f"{DEBEZIUM}, map.attributes.lsn='source.lsn', map.attributes.shop='source'"
    value = wrapped(struct(id={"type": "int32"}, source={"type": "string"}), op="d", before={"id": 1}, ts_ms=9)
    assert read(source("_op string, _ts_ms long, lsn long, shop string", options), value) == [("d", 9, 1, None)]


def test_avro_encodings_are_found_through_named_records(registry):
    span = schema("Span", at={"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}, next=["null", "Span"])
    envelope = schema("Envelope", after=schema("Value", first=span, last="Span"), op="string")
    after = {"first": {"at": 5, "next": None}, "last": {"at": 6, "next": None}}
    value = avro(envelope, {"after": after, "op": "c"}, registry.add("T-value", envelope))
    assert read(source("last struct<at timestamp>", f"{DEBEZIUM}, {registry.option}"), value) == [([6],)]


def test_avro(registry):
    money = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2, "connect.name": "a.Decimal"}
    at = {"type": "long", "connect.name": "io.debezium.time.MicroTimestamp"}
    row = schema("Value", id={"type": "int", "logicalType": "date"}, amount=["null", money], at=at)
    envelope = schema(
        "Envelope", before=["null", row], after=["null", "Value"], source=schema("Source", lsn="long"), op="string"
    )
    after = {"id": date(1970, 1, 8), "amount": Decimal("-1.58"), "at": 5}
    value = avro(
        envelope, {"before": None, "after": after, "source": {"lsn": 9}, "op": "c"}, registry.add("T-value", envelope)
    )
    key = avro(key_schema := schema("Key", id=row["fields"][0]["type"]), after, registry.add("T-key", key_schema))
    feed = load_text(f"CREATE TABLE T WITH (type='kafka', {DEBEZIUM}, primary.key='id', {registry.option});").streams[
        "T.feed"
    ]
    assert [field.type.value for field in feed.fields[:-1]] == ["date", "decimal(12,2)", "timestamp"]
    assert read(decoder(feed, feed.sources[0]), value) == [(7, -158, 5, 9)]
    assert read(decoder(feed, feed.sources[0]), None, key=key) == [(7, None, None, True)]


@pytest.mark.parametrize("form", ["bare", "wrapped"])
def test_a_stream_has_each_change(form):
    lines = captured(form, "orders")
    items, _ = source("_op string, id long", DEBEZIUM).decode_batch(list(map(as_record, lines)))
    ops = {"snapshot": "r", "insert": "c", "update": "u", "delete": "d", "truncate": "t", "tombstone": None}
    assert [item and item[0] for item in items] == [ops[line["kind"]] for line in lines]


@pytest.mark.parametrize("form", ["bare", "wrapped"])
def test_a_stream_leaves_out_exactly_what_is_sent_again(form):
    reader = source("id long", DEBEZIUM)
    lines = [line for line in captured(form, "orders") if line["kind"] in ("insert", "update", "delete")]
    records = [as_record(line) for line in lines if line["partition"] == 0]
    items = reader.decode_batch(records)[0]
    for stop in range(1, len(records) + 1):
        before = reader.history(b"")
        assert not before.refused(records[:stop], items[:stop])
        for start in range(stop):
            again = reader.history(before.bits).refused(records[start:], items[start:])
            assert list(again) == list(range(stop - start))


def logged(id, transaction, lsn, previous, time_ms=5, db="shop"):
    place = {"txId": transaction, "lsn": lsn, "ts_ms": time_ms, "sequence": json.dumps([previous, str(lsn)])}
    origin = {"connector": "postgresql", "name": "shop", "db": db}
    return json.dumps({"op": "c", "after": {"id": id}, "source": origin | place}).encode()


@pytest.mark.parametrize(
    ("later", "parts", "is_repeat"),
    [
        (logged(1, 7, 100, "90"), {"key": b"1"}, True),
        (logged(0, 6, 80, "70"), {}, True),
        (logged(0, 6.0, 80.0, "70", time_ms="5"), {}, True),
        (logged(0, 6, 80, "70"), {"headers": [("headrace.replayed", b"")]}, False),
        (logged(2, 7, 100, "90"), {"key": b"2"}, False),
        (logged(1, 7, 100, "90"), {}, False),
        (logged(2, 7, 101, None), {}, False),
        (logged(2, 6, 50, "110", time_ms=4), {}, False),
        (logged(2, 3, 20, "10", time_ms=9), {}, False),
        (logged(0, 6, 80, "70", db="other"), {}, False),
    ],
    ids=["same", "older", "reals", "replayed", "copy", "no key", "restart", "long transaction", "restore", "other db"],
)
def test_only_a_change_that_has_come_before_is_a_repeat(later, parts, is_repeat):
    reader = source("id long", DEBEZIUM)
    records = [record(logged(1, 7, 100, "90"), key=parts.get("key") and b"1"), record(later, **parts)]
    assert list(reader.history(b"").refused(records, reader.decode_batch(records)[0])) == [1] * is_repeat


def test_a_table_refuses_the_changes_of_a_restored_log_and_not_those_sent_again():
    reader = table("id long", "id", DEBEZIUM)
    old = [record(logged(n, n, 10 * n, str(10 * n - 5), time_ms=60_000 * n)) for n in (1, 2, 3)]
    before = reader.history(b"")
    assert not before.refused(old, reader.decode_batch(old)[0])
    later = [*old[:2], record(logged(4, 2, 20, "15", time_ms=999_000)), record(None, key=b"4")]
    refused = reader.history(before.bits).refused(later, reader.decode_batch(later)[0])
    assert {at: error.cause for at, error in refused.items()} == {2: "bad-time"}


def test_a_table_refuses_the_changes_of_a_binlog_that_has_started_again():
    def change(file, pos, time_ms):
        origin = {"connector": "mysql", "name": "shop", "db": "shop", "row": 0, "snapshot": "false"}
        origin |= {"file": f"binlog.{file:06}", "pos": pos, "ts_ms": time_ms}
        return record(json.dumps({"op": "u", "after": {"id": 1}, "source": origin}).encode())

    reader = table("id long", "id", DEBEZIUM)
    old = [change(7, 900, 60_000), change(8, 4, 1000)]
    before = reader.history(b"")
    assert not before.refused(old, reader.decode_batch(old)[0])
    later = [*old, change(1, 950, 999_000)]
    refused = reader.history(before.bits).refused(later, reader.decode_batch(later)[0])
    assert {at: error.cause for at, error in refused.items()} == {2: "bad-time"}


def test_a_total_counts_a_change_once_across_the_restarts_of_connector_and_worker():
    cluster = Cluster(
        f"""CREATE SOURCE C WITH (type='kafka', {DEBEZIUM}) (id long);
        CREATE SINK Out WITH (type='kafka') (total long); INSERT INTO Out SELECT sum(id) AS total FROM C;""",
        slots=1,
    )
    cluster.broker.create("C", 1)
    for ids in (1, 2, 3, 2), (1, 2, 4):
        worker = cluster.add_worker()
        for id in ids:
            cluster.produce("C", 0, logged(id, id, 10 * id, str(10 * id - 5)), cluster.now_ms)
        cluster.run(15_000)
        worker.stop()
    assert [row["total"] for row in cluster.rows("Out")] == [1, 3, 6, 10]
    assert cluster.total("repeats_skipped") == {"C": 3}


@pytest.mark.parametrize("rounds", [300, pytest.param(30_000, marks=pytest.mark.soak)])
@pytest.mark.parametrize("form", ["bare", "wrapped"])
def test_damaged_changes_give_rows_or_dead_letters_and_the_batch_path_agrees(form, rounds):
    values, draw = [line["value"].encode() for line in captured(form, "orders") if line["value"]], random.Random(1)
    reader = table(ORDERS, "id", DEBEZIUM)
    for _ in range(rounds):
        value = damaged(draw.choice(values), draw)
        try:
            careful = [row[:-1] for row in reader.decode(record(value))]
        except BadRecord as error:
            careful = error.cause
        assert read(reader, value) == careful, value


def test_a_table_splits_by_its_key_after_one_shuffle():
    topology = load_text(f"CREATE TABLE T WITH (type='kafka', {DEBEZIUM}, key='id') (id int);")
    stages = split(topology).stages
    assert [(stage.mode, stage.inlets[0].routing) for stage in stages] == [("single", "local"), ("keyed", "keyed")]


def test_a_table_needs_its_primary_key():
    with pytest.raises(ProgramError, match="needs its primary key"):
        load_text(f"CREATE TABLE T WITH (type='kafka', {DEBEZIUM}) (id int);")


@pytest.mark.parametrize("first_lsn", [100, 2**63 - 10])
def test_a_history_that_is_overwritten_keeps_text_and_numbers_that_are_hard_to_store(first_lsn):
    values = [("plain", "1"), ("plain", "9" * 38), ("plain", "2"), ("last", "9" * 38), (UNSENT, None)]
    changes = [
        change("u" if at else "c", first_lsn + at, {"id": 1, "note": note, "large": large and int(large)})
        for at, (note, large) in enumerate(values)
    ]

    for count in range(1, len(changes) + 1):
        [row] = rows_of("id int, note string, large decimal(38,0)", [*changes[:count], changes[0]]).values()
        note, large = values[count - 1]
        assert (row["note"], row["large"]) == ("last" if note == UNSENT else note, large and Decimal(large))
