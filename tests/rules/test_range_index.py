"""A range join finds through its index what a scan would, and looks at little else."""

from math import inf, nan
from random import Random

import pytest

from headrace.load import load_text
from headrace.operators.structures import Pages, sorted
from headrace.operators.structures.spans import Spans
from headrace.state.memory import MemoryStore
from tests.rules.driver import assert_rules_change_nothing, fired, plan_of

STREAMS = "create stream A (k string, x int, y double); create stream B (k string, low int, high double);"
SIDES = [
    "A#window.length(30) as a join B#window.length(40) as b",
    "A#window.time(90) as a left outer join B#window.time(200) as b",
    "A as a join B#window.sort(20, low) as b",
    "A as a join W as b",
    "A as a join T as b",
]
CONDITIONS = [
    "b.low >= a.x - 2 and b.low < a.x + 3",
    "b.low <= a.x and a.x < b.high",
    "b.low <= a.y and b.high >= a.x and a.k != b.k",
]
SHARED = {
    "W": "define window W (k string, low int, high double) length(50); insert into W select * from B;",
    "T": "create table T (k string, low int, high double); insert into T select * from B;"
    "from A[x > 40] select x delete T on T.low == x;",
}


@pytest.mark.parametrize("condition", CONDITIONS)
@pytest.mark.parametrize("sides", SIDES)
def test_a_range_join_gives_the_rows_of_a_scan(sides, condition, monkeypatch):
    monkeypatch.setattr(sorted, "PAGE_ITEMS", 4)
    shared = SHARED.get(sides.split()[-3], "")
    topology = load_text(
        f"{STREAMS}{shared} insert into Out select a.x, b.k, b.low, b.high from {sides} on {condition}"
    )
    random, events = Random(2), []
    for time_ms in range(0, 600, 3):
        low = random.choice([None, *range(50)])
        high = random.choice([None, nan, inf, -1.0, *((low or 0) + width for width in (0.0, 0.5, 1.0, 4.0, 30.0))])
        events.append((random.choice("AB"), (random.choice("xyz"), low, high, time_ms), time_ms))

    seen, _ = assert_rules_change_nothing(topology, events, 10_000, off=["use-range-index"])

    assert "use-range-index" in fired(plan_of(topology))
    assert len(seen.chunks) > 20


def test_one_wide_span_does_not_widen_the_search_among_narrow_ones():
    spans, root = Spans(Pages(MemoryStore().space)), Spans.new()
    for number, span in enumerate([(0, 10**9), *((low, low + 9) for low in range(0, 20_000, 10))]):
        spans.add(0, root, span, number, span)

    found = spans.find(0, root, (15_005, 15_005))

    assert {(0, 10**9), (15_000, 15_009)} <= set(found)
    assert len(found) < 8


@pytest.mark.parametrize("span", [(10**18 - 1, 10**18), (10**18 - 1, 1e18), (1e18 - 128, 10**18 + 1), (-inf, inf)])
@pytest.mark.parametrize("point", [10**18, 1e18])
def test_rounding_loses_no_span(span, point):
    spans, root = Spans(Pages(MemoryStore().space)), Spans.new()
    spans.add(0, root, span, 0, "found")
    assert spans.find(0, root, (point, point)) == ["found"]
