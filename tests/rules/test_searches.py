"""A search through an index fails the rows that a scan would, and no others."""

import pytest

from headrace.load import load_text
from tests.rules.driver import assert_rules_change_nothing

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
