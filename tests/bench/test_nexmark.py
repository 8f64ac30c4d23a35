"""Each Nexmark topology gives the rows of its plain-Python oracle."""

from collections import Counter

import pytest

from bench.nexmark import FOLDER, QUERIES, generator
from headrace.testing import TopologyTest

BY_NAME = {query.name: query for query in QUERIES}
# 40 seconds across a midnight, with events on the edges of periods.
EVENTS = list(generator.events(2000, gap_ms=20))


def bag(rows):
    return Counter(frozenset(row.items()) for row in rows)


def check(query, events):
    events = query.own(events)
    with TopologyTest.from_file(query.workload.topology) as test:
        for stream, time_ms, _, data in events:
            test.send(stream, data, time=time_ms)
        rows = test.rows(query.sink)
    assert len(rows) >= 3
    assert bag(rows) == bag(query.rows(events))
    return rows


@pytest.mark.parametrize("name", BY_NAME)
def test_query(name):
    check(BY_NAME[name], EVENTS)


def test_q14_tells_the_hours_apart():
    rows = check(BY_NAME["q14"], generator.events(600, gap_ms=150_000))
    assert {row["light"] for row in rows} == {"day", "twilight", "night"}


def test_every_topology_has_an_oracle():
    assert {path.stem for path in FOLDER.glob("*.sql")} == set(BY_NAME)
