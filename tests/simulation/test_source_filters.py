"""Rows that no view has a use for are dropped where they are read, and nothing else shows it."""

import json
import sys
from dataclasses import replace

import pytest

from headrace.errors import HeadraceError
from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.plan.physical import source_filter
from headrace.runtime.dataflow.codecs import Codecs
from headrace.runtime.dataflow.decoding import EventDecoder
from headrace.runtime.layout import Layout
from headrace.runtime.meter import Meter
from headrace.runtime.names import Names
from tests.formats.records import record
from tests.simulation.cluster import APP, Cluster
from tests.simulation.views import latest

SOURCE = "CREATE SOURCE A (k int, v int, s text, at timestamp);"
COUNTS = "CREATE VIEW {} AS SELECT k, count(*) AS n FROM A WHERE {} GROUP BY k;"


def without(plan, rules):
    return split(replace(plan.topology, rules_off=frozenset(rules)))


def run(text, rows, off=()):
    cluster = Cluster(SOURCE + text, slots=2)
    cluster.plan = without(cluster.plan, off)
    cluster.broker.create("A", 2)
    for number, row in enumerate(rows):
        cluster.produce("A", number % 2, {"k": 1, "v": 0, "s": "1", "at": None} | row, cluster.now_ms - 100 + number)
    worker = cluster.add_worker()
    cluster.run(7000)
    assert not any(one.lag_records for slot in worker.worker._session.slots.values() for one in slot.sources)
    return cluster


def test_only_the_rows_of_some_view_are_shuffled_and_all_are_counted():
    text, rows = COUNTS.format("Low", "v < 2") + COUNTS.format("Odd", "v = 5"), [{"v": v} for v in range(10)]
    cluster, unfiltered = run(text, rows), run(text, rows, off=["filter-at-source"])

    assert (set(latest(cluster, "Low")), set(latest(cluster, "Odd"))) == ({(1, 2)}, {(1, 1)})
    assert [one.total("shuffled_chunks").total() for one in (cluster, unfiltered)] == [3, 10]
    assert cluster.total("query_rows_in") == unfiltered.total("query_rows_in") == {"Low": 10, "Odd": 10}


def test_a_row_whose_condition_fails_is_still_a_dead_letter():
    cluster = run(COUNTS.format("V", "CAST(s AS int) > 1"), [{"s": "1"}, {"s": "x"}, {"s": "2"}])

    assert set(latest(cluster, "V")) == {(1, 1)}
    assert len(cluster.records(f"{APP}.dead-letters")) == 1


@pytest.mark.parametrize(
    "other",
    [
        "CREATE VIEW W AS SELECT k, max(v) AS v FROM A GROUP BY k;",
        "INSERT INTO Out SELECT k FROM A;",
        "CREATE VIEW W AS SELECT count(*) AS n FROM TUMBLE(A, at, INTERVAL 1 HOUR) WHERE v = 1 GROUP BY window_end "
        "EMIT FINAL;",
        "CREATE FUNCTION f[python] return int { return data[0] };" + COUNTS.format("W", "f(v) = 1"),
    ],
    ids=["a view of all rows", "an event query", "a view that refuses late events", "a user's function"],
)
def test_nothing_is_dropped_that_another_reader_must_see(other):
    plans = [split(load_text(SOURCE + COUNTS.format("V", "v < 2") + more)) for more in ("", other)]

    assert [source_filter(plan, plan.topology.streams["A"]) is None for plan in plans] == [False, True]


def test_a_worker_that_would_name_a_shuffle_otherwise_is_refused_while_rows_are_in_it():
    cluster = Cluster(SOURCE + COUNTS.format("V", "v < 2"), slots=2)
    filtering, cluster.plan = cluster.plan, without(cluster.plan, ["filter-at-source"])
    cluster.broker.create("A", 2)
    first, second = cluster.add_worker(), cluster.add_worker()
    cluster.run(2000)
    first.kill()
    for k in range(10):
        for partition in range(2):
            cluster.produce("A", partition, {"k": k, "v": 0, "s": "", "at": None}, cluster.now_ms)
    cluster.run(100)
    second.stop()
    cluster.run(2000)
    cluster.plan = filtering

    with pytest.raises(HeadraceError, match="rows"):
        cluster.add_worker().turn()


def test_a_field_that_no_view_reads_is_null_whichever_way_its_record_is_decoded():
    plan = split(load_text(SOURCE + COUNTS.format("V", "v < 2")))
    [decoder] = Codecs(Layout(plan, Names(APP), 2)).decoders.values()
    usual = b'{"k": 1, "v": 0, "s": "long", "at": null}'

    rows, _ = decoder.decode_batch([record(usual), record(b'{"event": %b}' % usual)])

    assert [row[:4] for row in rows] == [(1, 0, None, None)] * 2


def test_rows_that_passed_another_filter_are_in_another_shuffle():
    layouts = [Layout(split(load_text(SOURCE + COUNTS.format("V", f"v < {n}"))), Names(APP), 2) for n in (2, 3)]

    assert layouts[0].shuffles[0].topic != layouts[1].shuffles[0].topic


@pytest.mark.parametrize(("width", "read"), [(4, 4), (50, 50), (200, 1)])
def test_a_held_row_is_sized_by_the_fields_that_are_read(width, read):
    names = [f"f{at}" for at in range(width)]
    source = f"CREATE SOURCE A ({', '.join(f'{name} long' for name in names)});"
    plan = split(load_text(f"{source} CREATE VIEW V AS SELECT DISTINCT {', '.join(names[:read])} FROM A;"))
    [decoder] = Codecs(Layout(plan, Names(APP), 2)).decoders.values()
    records = [record(json.dumps(dict.fromkeys(names, 1000)).encode())]

    events = EventDecoder("A", decoder, None, Meter(), 0).decode_again(records, 0, lambda _: False, lambda _: False)

    [row] = events.chunks
    row_bytes = sys.getsizeof(row) + sum(sys.getsizeof(value) for value in row if value is not None)
    assert row_bytes < events.chunk_bytes < 1.5 * row_bytes + 200
