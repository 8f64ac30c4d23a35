"""Each rewrite rule fires where it should, changes no row when it alone is off, and leaves no state behind."""

import re
from pathlib import Path
from random import Random

import pytest

from headrace.load import load_text
from headrace.operators.structures import map, sorted
from headrace.plan.distribute import split
from headrace.plan.explain import as_text, explain
from headrace.plan.physical import RULES
from tests.rules.driver import assert_rules_change_nothing, fired, plan_of

STREAMS = "create stream A (k string, v int); create stream B (k string, v int);"
TOTALS = "count() as n, sum(v) as s, avg(v * 0.1) as a, max(v) as m, sum(ifThenElse(v > 4, 1, 0)) as big"
PAIRS = "select a.k, a.v as x, b.v as y"
QUERIES = [
    f"insert into Out select k, {TOTALS} from A#window.timeBatch(50) group by k",
    f"insert into Out select k, v, {TOTALS} from A[v > 1]#window.timeBatch(70, 13) having n > 1",
    f"insert into Out select v, {TOTALS} from A#window.timeBatch(200) group by v order by n desc limit 2",
    f"insert into Out select k, {TOTALS} from A#window.time(60) group by k",
    f"insert into Out select {TOTALS} from A#window.time(150)",
    f"insert into Out select {TOTALS} from A#window.timeLength(40, 3)",
    f"insert into Out select {TOTALS} from A#window.unique:time(k, 40)",
    f"insert into Out select k, {TOTALS} from A#window.unique:time(k, 40) group by k",
    f"insert into Out {PAIRS} from A#window.time(90) as a join B#window.time(30) as b on a.k == b.k",
    f"insert into Out {PAIRS} from A#window.time(200) as a left outer join B#window.time(200) as b on a.v == b.v",
    f"insert into Out {PAIRS} from A#window.time(50) as a join A#window.time(20) as b on a.v < b.v",
    f"insert into Out {PAIRS} from A#window.unique:time(k, 30) as a "
    "join B#window.unique:time(k, 50) as b on a.k == b.k",
    # Rows that are older than the window when they enter it.
    "insert into C select k, v from A#window.delay(45);"
    f"insert into Out {PAIRS} from C#window.time(25) as a join B#window.time(25) as b on a.k == b.k",
]
PROGRAMS = [*QUERIES, *(f"partition with (k of A, k of B) begin {text} end" for text in QUERIES[:-1])]
# It fails for some rows.
RISKY = "json:getInt(ifThenElse(v == 3, '{', '[1]'), '$[0]')"
LASTING = [
    "insert into Out select count() as n from A#window.length(1)",
    f"insert into Out select k, v, {TOTALS} from A#window.length(5) group by k, v",
    f"insert into Out select sum({RISKY}) as s, count() as n, min(v) as m from A#window.length(3)",
    f"insert into Out select {RISKY} as r, count() as n from A#window.length(3)",
    f"partition with (k of A) begin insert into Out select k, {TOTALS} from A#window.length(2) group by k end",
    f"insert into Out select {TOTALS} from A#window.length(3)",
    "insert into Out select count() as n, sum(v) as s from A#window.length(2)",
    f"partition with (k of A) begin insert into Out select k, {TOTALS} from A#window.unique:ever(k) end",
]


TABLE = """@PrimaryKey('k', 'v') create table T (k string, v int);
    from B[k is not null and v is not null] select k, v update or insert into T on T.k == k and T.v == v;"""
EXAMPLES = {
    "inline-aggregates": f"insert into Out select k, {TOTALS}, min(v * 0.5) as least from A group by k",
    "one-group": "insert into Out select k, count() as n from A#window.time(60) group by k",
    "local-aggregates": f"insert into Out select k, {TOTALS} from A#window.batch() group by k",
    "aggregate-by-column": f"{TABLE} insert into Out select a.k, count() as n, sum(t.v * 0.1) as s, "
    "avg(t.v + a.v) as m, max(t.v) as most from A as a left outer join T as t on a.k == t.k having n != 2",
    "short-window": f"insert into Out select {TOTALS} from A#window.length(3)",
    "total-on-arrival": QUERIES[0],
    "one-row-window": QUERIES[7],
    "lazy-expiry": QUERIES[3],
    "row-by-row": QUERIES[8],
    "use-primary-key": f"{TABLE} insert into Out {PAIRS} from A as a join T as b on a.k == b.k and a.v == b.v",
    "use-hash-index": f"insert into Out {PAIRS} from A as a join B#window.length(30) as b on a.v == b.v",
    "use-range-index": f"insert into Out {PAIRS} from A as a join B#window.length(30) as b on b.v > a.v and b.v < 7",
    "skip-key-equality": f"insert into Out {PAIRS} from A#window.time(90) as a "
    "full outer join B#window.time(90) as b on a.k == b.k and a.v != b.v",
    "single-result": f"insert into Out select a.k, {RISKY.replace('v ==', 'b.v ==')} as r from A as a "
    "left outer join B#window.unique:time(k, 50) as b on a.k == b.k where a.v > 1",
    "remember-totals": f"{TABLE} insert into Out select a.k, count() as n, sum(t.v) as s, max(t.v) + a.v as m "
    "from A as a left outer join T as t on a.k == t.k having n != 2",
    "one-row-table": "@PrimaryKey('k') create table T (k string, v int);"
    "from B[v != 8] select k, v update or insert into T on T.k == k;"
    "from B[v == 8] select k delete T on T.k == k;"
    "from A[v == 1] select k update T set T.v = T.v + 1 on T.k == k;"
    f"insert into Out {PAIRS} from A as a left outer join T as b on a.k == b.k",
}


def events(seed):
    random, now_ms, sent = Random(seed), 0, []
    for _ in range(250):
        now_ms += random.choice([0, 0, 1, 2, 5, 10, 10, 100])
        rows = [(random.choice(["x", "x", "y", "z", None]), random.choice([None, *range(9)]), now_ms) for _ in range(2)]
        sent.append((random.choice("AB"), rows if random.random() < 0.1 else rows[0], now_ms))
    return sent, now_ms + 10_000


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    monkeypatch.setattr(sorted, "PAGE_ITEMS", 4)
    monkeypatch.setattr(map, "INLINE_ITEMS", 3)


@pytest.mark.parametrize("program", PROGRAMS + LASTING)
def test_all_rules_change_no_row(program):
    seen, store = assert_rules_change_nothing(load_text(STREAMS + program), *events(0))
    assert seen.chunks
    assert store.entry_count() == 0 or program in LASTING


@pytest.mark.parametrize("rule", EXAMPLES)
def test_a_rule_fires_and_can_be_turned_off(rule):
    topology = load_text(STREAMS + EXAMPLES[rule])

    seen, _ = assert_rules_change_nothing(topology, *events(1), keyed=True, off=[rule])

    assert seen.chunks
    assert rule in fired(plan_of(topology, keyed=True)) - fired(plan_of(topology, [rule], keyed=True))
    assert rule in as_text(explain(split(topology)))


ONE_ROW = "#window.unique:time(k, 25)"
KEYED = [
    ("lazy-expiry", f"insert into Out {PAIRS} from A{ONE_ROW} as a full outer join B{ONE_ROW} as b on a.k == b.k"),
    ("lazy-expiry", f"insert into Out {PAIRS} from A as a join B{ONE_ROW} as b on a.k == b.k and a.v < b.v"),
    ("lazy-expiry", QUERIES[7]),
    (
        "lazy-expiry",
        "partition with (k of A, k of B) begin insert into #C select k, v from A#window.delay(45);"
        f"insert into Out {PAIRS} from #C{ONE_ROW} as a join B{ONE_ROW} as b on a.k == b.k end",
    ),
    ("single-result", f"insert into Out {PAIRS} from A{ONE_ROW} as a left outer join B{ONE_ROW} as b on a.k == b.k"),
    ("single-result", f"{QUERIES[0]} having n != 2"),
    ("single-result", f"insert into Out select k, {RISKY} as r, min(v) as m from A#window.timeBatch(50) group by k"),
    (
        "remember-totals",
        "@PrimaryKey('k', 'at') create table T (k string, at long, v int);"
        "from B[k is not null] select k, eventTimestamp() % 3 as at, v "
        "update or insert into T on T.k == k and T.at == at;"
        "from B[v > 5] select k delete T on T.k == k and T.v < 7;"
        "insert into Out select a.k, count() as n, count(t.v) as c, sum(t.v) as s, avg(t.v) as m "
        "from A as a left outer join T as t on a.k == t.k",
    ),
]


@pytest.mark.parametrize(("rule", "program"), KEYED)
def test_rules_for_state_that_is_kept_by_key_change_no_row(rule, program):
    topology = load_text(STREAMS + program)

    seen, store = assert_rules_change_nothing(topology, *events(2), keyed=True)

    assert seen.chunks
    assert rule in fired(plan_of(topology, keyed=True))
    assert store.entry_count() == 0 or rule == "remember-totals"


def test_a_number_that_routes_a_row_is_made_into_its_key_once():
    topology = load_text(f"{STREAMS} insert into Out select v, count() as n from A#window.time(60) group by v")
    sent, end_ms = events(3)
    single_rows = [event for event in sent if type(event[1]) is tuple]

    seen, _ = assert_rules_change_nothing(topology, single_rows, end_ms, keyed=True, off=["fuse-queries"])

    assert len({chunk.rsplit(",", 1)[1] for chunk in seen.chunks}) == 10


def test_stages_that_read_a_source_by_one_key_share_a_shuffle():
    topology = load_text(
        f"{STREAMS} insert into X select k, count() as n from A group by k;"
        "insert into Y select k, sum(v) as s from A#window.time(60) group by k;"
        "insert into Z select v, count() as n from A group by v"
    )
    rules = {stage.key: intake.rules for stage in explain(split(topology)).stages for intake in stage.inputs}
    assert rules == {"k": ["share-shuffle"], "v": []}


def test_the_manual_lists_every_rule():
    text = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text()
    assert re.findall(r"^\| `([a-z-]+)` \|", text.split("### Rewrite rules")[1].split("\n#")[0], re.M) == list(RULES)
