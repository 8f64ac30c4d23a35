"""What a change costs does not grow with the state, and the state may be larger than the cache.

Work is counted in the entries that a cold cache fetches and commits, and in the Python calls that are made.
"""

import re
import sys
from datetime import timedelta
from itertools import count
from random import Random

import pytest

from headrace.state.cache import Cache
from headrace.state.memory_hashes import MemoryHashes
from headrace.state.slot import Slot
from tests.views.changes import EPOCH, PROGRAM, History
from tests.views.queries import STREAMS, TABLES
from tests.views.rig import Rig, comparable
from tests.views.test_random import random_view

# Not the rig, nor the cache, which now and then samples the sizes of its entries.
ENGINE = re.compile("<generated>|headrace.(operators|codegen|functions)")
# Every row has the same `k`, so that one group, partition or key holds them all.
QUERIES = [
    "SELECT k, sum(x), min(v), max(t), count(DISTINCT v), median(v), mode(v), arg_max(id, x) FROM B GROUP BY k",
    "SELECT * FROM B ORDER BY v DESC LIMIT 100000",
    "SELECT *, rank() OVER (PARTITION BY k ORDER BY v DESC) AS place FROM B QUALIFY place <= 10",
    "SELECT lag(v) OVER w, avg(x) OVER (w ROWS 3 PRECEDING), sum(v) OVER w FROM B WINDOW w AS (ORDER BY t)",
    "SELECT * FROM B LEFT JOIN S ON S.k = B.k AND S.t BETWEEN B.t AND B.t + INTERVAL 1 SECOND",
    "SELECT * FROM B JOIN (SELECT DISTINCT k FROM S) USING (k)",
    "SELECT * FROM B ASOF JOIN S ON S.k = B.k AND B.t >= S.t",
    "SELECT id FROM B WHERE v > (SELECT avg(v) FROM S)",
    "SELECT id FROM B WHERE v NOT IN (SELECT v FROM S) AND EXISTS (SELECT 1 FROM S WHERE S.k = B.k)",
    "SELECT k, window_end, count(*) FROM SESSION(B, t, INTERVAL 1 HOUR, k) GROUP BY k, window_start, window_end",
]


class ColdRig(Rig):
    """Commits after each batch, and keeps nothing in its cache after that."""

    def __init__(self, program, budget_bytes=2**26):
        self._budget_bytes = budget_bytes
        self.cache, self._checkpoints = Cache(0), count()
        super().__init__(program, self.cache.open(Slot(MemoryHashes(), "app", 0, 1), None))

    def send(self, events):
        super().send(events)
        self.store.apply(b"%d" % next(self._checkpoints), self.store.collect())
        self.store.settle(wait=True)
        self.cache.budget_bytes = 0
        self.cache.trim()
        self.cache.budget_bytes = self._budget_bytes


def rows(rig, numbers):
    times = {number: EPOCH + timedelta(seconds=number) for number in numbers}
    events = [rig.row("B", [number, 1, number, number / 2, time]) for number, time in times.items()]
    return events + [rig.row("S", [1, number, "", time]) for number, time in times.items()]


def cost(query, size):
    """Of five rounds of an insert, an update and a delete."""
    rig = ColdRig(f"{PROGRAM} CREATE VIEW V AS {query}")
    rig.send(rows(rig, range(size)))
    counters, calls = rig.cache.counters, count()
    before = counters.misses + counters.written
    sys.setprofile(lambda frame, *event: ENGINE.search(frame.f_code.co_filename) and next(calls))
    try:
        for number in range(size, size + 5):
            time = EPOCH + timedelta(seconds=number - 2)
            rig.send(rows(rig, [number]))
            rig.send([rig.row("B", [number - 2, 1, number, 0.5, time])])
            rig.send([rig.row("B", [number - 5, 1, 0, 0.0, time], deleted=True)])
    finally:
        sys.setprofile(None)
    return counters.misses + counters.written - before, next(calls)


@pytest.mark.parametrize("query", QUERIES)
def test_ten_times_the_rows_cost_little_more_for_each_change(query):
    (entries, calls), (more_entries, more_calls) = cost(query, 150), cost(query, 1500)
    assert more_entries <= 1.5 * entries
    assert more_calls <= 1.5 * calls


def test_a_batch_asks_for_its_entries_ahead():
    view = "SELECT S.v, count(DISTINCT x), max(x) FROM S JOIN T ON S.v = T.v GROUP BY S.v ORDER BY 2 LIMIT 5"
    rig = ColdRig(f"{PROGRAM} CREATE VIEW V AS {view}")
    for _ in range(2):
        before = rig.cache.counters.blocking_misses
        rig.send([rig.row(name, [1, v, x, None]) for v in range(500) for name, x in (("S", ""), ("T", 0.5))])
    assert rig.cache.counters.misses > 1500
    assert rig.cache.counters.blocking_misses - before < 30


def test_a_cache_that_keeps_nothing_changes_no_row(small_pages):
    program = PROGRAM + "".join(random_view(seed)[0] for seed in range(10))
    warm, cold, random, history = Rig(program), ColdRig(program, 0), Random(0), History(TABLES | STREAMS)
    for _ in range(6):
        events = [history.change(random, warm) for _ in range(6)]
        warm.send(events)
        cold.send(events)
        assert cold.contents == warm.contents
    assert cold.cache.counters.evictions > 200


def test_distinct_integers_are_counted_exactly_and_neighbours_share_an_entry():
    rig = ColdRig("CREATE STREAM S (n bigint); CREATE VIEW V AS SELECT count(DISTINCT n), sum(DISTINCT n % 7) FROM S")
    numbers = [*range(-3200, 3200), -(2**63), 2**63 - 1]
    for _ in range(2):
        rig.send([rig.row("S", [n]) for n in [*numbers, None]])

    assert list(rig.contents["V"]) == [comparable((len(numbers), 0))]
    assert rig.cache.counters.written < 120
