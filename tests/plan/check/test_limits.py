"""A program at a limit runs, and one past it is refused before anything is compiled."""

from itertools import pairwise

import pytest

from headrace.errors import ProgramError
from headrace.language import limits
from headrace.load import load_text
from headrace.plan.distribute import split
from headrace.testing import TopologyTest

DEFINITIONS = "define stream S (a int); define stream R (a int);"
LOG = "#log('OFF', '')"


def query(source, value="a"):
    return f"from {source} select {value} as a insert into Out;"


def nested(template, innermost):
    for _ in range(limits.MAX_NESTING - 2):
        innermost = template.format(innermost)
    return innermost


def fields(count):
    return ", ".join(f"f{number} int" for number in range(count))


def chain(length, link="from {source} insert into {target};"):
    names = ["S", *(f"S{number}" for number in range(1, length)), "Out"]
    return [link.format(source=source, target=target) for source, target in pairwise(names)]


HEAVY_LINK = """partition with (a of {source}) begin
    from {source}#window.time(1 sec) as s left outer join R select max(s.a) as a
    output first every 1 sec insert into {target} end;"""
KEY = ", ".join(f"f{number}" for number in range(limits.MAX_KEY_FIELDS + 1))
LONGEST_INPUT = "[a > 0]" * limits.MAX_FILTERS + LOG * limits.MAX_STREAM_FUNCTIONS
AT_A_LIMIT = {
    "sum": (query("S", nested("{} + a", "a")), 99),
    "quotient": (query("S", nested("a / ({})", "a")), 1),
    "calls": (query("S", nested("coalesce({}, 0)", "a")), 1),
    "choices": (query("S", nested("ifThenElse(a > 1, 0, {})", "a")), 1),
    "chain": ("".join(chain(limits.MAX_CHAINED_QUERIES, HEAVY_LINK)), 1),
    "handlers": (query(f"S{LONGEST_INPUT}"), 1),
    "handlers after a window": (query(f"S#window.time(1 sec){LONGEST_INPUT}", "max(a)"), 1),
    "handlers in a join": (query(f"S{LONGEST_INPUT} left outer join R#window.length(1)", "max(S.a)"), 1),
    "handlers in a pattern": (query(f"every s=S{LONGEST_INPUT} or r=R", "s.a"), 1),
    "handlers in a partition": (f"partition with (a of S) begin {query(f'S{LONGEST_INPUT}', 'max(a)')} end", 1),
}
PAST_A_LIMIT = {
    "fields, and the limit": f"define stream Wide ({fields(limits.MAX_FIELDS + 1)})",
    "at most 100 steps": query(" -> ".join(["S"] * (limits.MAX_PATTERN_STEPS + 1)), "1"),
    "filters on this input": query("S" + "[a > 0]" * (limits.MAX_FILTERS + 1)),
    "stream functions on this input": query("S" + LOG * (limits.MAX_STREAM_FUNCTIONS + 1)),
    "queries, and the limit": "from S return;" * (limits.MAX_QUERIES + 1),
    "queries in a row": "".join(chain(limits.MAX_CHAINED_QUERIES + 1)),
    "100 queries in a row": "".join(reversed(chain(limits.MAX_CHAINED_QUERIES + 1))),
    "at most 100 fields": f"create table T with (primary.key='{KEY}') ({fields(200)})",
    "fields to group by": f"define stream W ({fields(200)}); from W group by {KEY} insert into Out",
    "many times over": f"from S select a{' + a' * 50} as x having max(x{' + x' * 50}) > 1 insert into Out",
    "too deeply for Python": f"define function f[python] return int {{ return {'1 + ' * 50_000}1 }}",
}


@pytest.mark.parametrize("name", AT_A_LIMIT)
def test_at_a_limit(name):
    program, value = AT_A_LIMIT[name]
    topology = load_text(DEFINITIONS + program)
    assert split(topology).stages
    test = TopologyTest(topology)
    test.send("S", [1])
    assert test.rows("Out") == [{"a": value}]


@pytest.mark.parametrize("cause", PAST_A_LIMIT)
def test_past_a_limit(cause):
    with pytest.raises(ProgramError, match=cause):
        load_text(DEFINITIONS + PAST_A_LIMIT[cause])
