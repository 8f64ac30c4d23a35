"""A search through an index or a memo gives and fails the rows that a scan would, and no others."""

from random import Random

import pytest

from headrace.load import load_text
from headrace.operators.tables import memo
from tests.rules.driver import assert_rules_change_nothing, fired, plan_of

STREAMS = """create stream A (k string, v int); create stream B (k string, v int);
    @PrimaryKey('v') create table Keyed (k string, v int); insert into Keyed select * from B;
    create table Plain (k string, v int); insert into Plain select * from B;"""
HUGE = 2**20
EVENTS = [
    ("A", ("x", HUGE, 1), 1),
    *(("B", ("x", v, 2), 2) for v in range(40)),
    ("A", ("y", HUGE, 3), 3),
    ("A", ("x", 3, 4), 4),
    ("A", ("x", HUGE, 5), 5),
]


@pytest.mark.parametrize("test", ["b.v == a.v * a.v", "b.v >= a.v * a.v and b.v <= a.v * a.v"])
@pytest.mark.parametrize("searched", ["Keyed", "Plain", "B#window.length(50)"])
def test_a_sought_value_that_overflows_fails_a_row_only_if_the_condition_gets_to_it(searched, test):
    query = f"insert into Out select a.k, b.v from A as a left outer join {searched} as b on a.k <= b.k and {test}"

    seen, _ = assert_rules_change_nothing(load_text(STREAMS + query), EVENTS, 10)

    assert seen.chunks == [repr(("Out", row, 0)) for row in [("x", None, 1), ("y", None, 3), ("x", 9, 4)]]
    assert seen.failures.total() == 1


@pytest.mark.parametrize("most_keys", [1, 100])
@pytest.mark.parametrize("join", ["join", "left outer join"])
def test_remembered_totals_follow_inserts_updates_deletes_and_expiry(join, most_keys, monkeypatch):
    monkeypatch.setattr(memo, "MOST_KEYS", most_keys)
    topology = load_text(f"""create stream A (k string, v int); create stream B (k string, v int);
        create table T with (ttl = '60 milliseconds') (k string, v int);
        insert into T select * from B[v is null or v < 6];
        from B[v == 6] select k update T set T.v = T.v + 1 on T.k == k;
        from B[v == 7] select k delete T on T.k == k and T.v < 3;
        insert into Out select a.k, count() as n, count(t.v) as c, avg(t.v) as mean, max(t.v) * a.v as product
        from A as a {join} T as t on a.k == t.k""")
    random, values = Random(4), [None, *range(8)]
    events = [
        (stream, (random.choice(["x", "y", None]), random.choice(values + [2**30] * (stream == "A")), time_ms), time_ms)
        for time_ms, stream in enumerate(random.choices("AB", [4, 1], k=900))
    ]

    seen, _ = assert_rules_change_nothing(topology, events, 10_000, keyed=True)

    assert "remember-totals" in fired(plan_of(topology, keyed=True))
    assert seen.chunks
    assert seen.failures
