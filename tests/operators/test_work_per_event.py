"""What one event reads and writes must not grow with what a window, a rate or a pattern holds.

Work is counted in the bytes of the entries touched, as a worker with a cold cache would fetch and commit them.
"""

import re

import pytest

from headrace.formats.events import Event, Shapes
from headrace.load import load_text
from headrace.operators.patterns.filters import StepFilter
from headrace.runtime.local import Runner
from headrace.state import memory
from headrace.state.packing import pack

STREAMS = "create stream A (k string, v int, t long); create stream B (k string, v int, t long);"
DAY_MS = 86_400_000
# A few pages of a tree. The rows of the smallest run take more than twice as much.
MOST_BYTES = 20_000
# `{n}` is the number of rows sent beforehand, each with a key and a time of its own.
WINDOWS = [
    "length({n})",
    "time(1 day)",
    "timeLength(1 day, {n})",
    "externalTime(t, {n})",
    "delay(1 day)",
    "lengthBatch({n}0)",
    "lengthBatch({n}0, true)",
    "timeBatch(1 day)",
    "timeBatch(1 day, true)",
    "externalTimeBatch(t, 1 day)",
    "cron('0 0 12 * * ?')",
    "session(1 day)",
    "session(1 day, k)",
    "sort({n}, v, 'desc')",
    "expression('count() <= {n} and max(v) >= min(v)')",
    "expressionBatch('distinctCount(k) < {n}0')",
    "frequent({n}0, k)",
    "lossyFrequent(0.1, 0.0000001, k)",
    "unique:ever(k)",
    "unique:first(k)",
    "unique:time(k, 1 day)",
    "unique:length(k, {n})",
    "unique:lengthBatch(k, {n}0)",
    "unique:timeBatch(k, 1 day)",
    "unique:timeLengthBatch(k, 1 day, {n}0)",
    "unique:externalTimeBatch(k, t, 1 day)",
]
QUERIES = [
    *(f"insert all events into Out select k, v from A#window.{window}" for window in WINDOWS),
    "insert into Out select k from A#unique:deduplicate(k, 1 day)",
    "insert into Out select k from A output all every 1 day",
    "insert into Out select k from A group by k output first every 1 day",
    "insert into Out select k from A group by k output last every {n}0 events",
    "insert into Out select k, count() as n from A#window.length({n}) output snapshot every 1 day",
    "insert into Out select a.k from every a=A -> b=B[k == a.k] within 1 day",
    "insert into Out select a.k from every a=A -> not B[k == a.k] for 1 day",
    "insert into Out select a.k from every a=A -> b=B[k == a.k]<2:> -> c=A[k == a.k]",
    "insert into Out select a.k from every a=A -> b=B[k == a.k] and c=A[k == a.k and v < 0]",
]
SOAKED = [query for query in QUERIES if re.search(r"\.(time|timeBatch|session|unique:time|unique:ever)\(", query)]
SIZED = [
    *(pytest.param(query, 4000) for query in QUERIES),
    *(pytest.param(query, 1_000_000, marks=pytest.mark.soak) for query in SOAKED),
]


class Run:
    def __init__(self, program):
        topology = load_text(STREAMS + program)
        self._shapes = Shapes(topology)
        self.rows = []
        self.runner = Runner(
            topology, ["Out"], lambda stream: self.rows.extend, lambda event, error: pytest.fail(str(error))
        )

    def send(self, stream, number, after_ms=0):
        self.runner.send(self._shapes[stream].event([f"key {number}", number, number], number + after_ms))

    def fill(self, count):
        for number in range(count):
            self.send("A", number)
            self.rows.clear()


def bytes_touched(run, events, monkeypatch):
    """The most that any one of the events reads and writes."""
    touched, most = {}, 0

    def noting(view, address):
        touched[id(view), address] = entry = dict.__getitem__(view, address)
        return entry

    for view in memory._Readable, memory._Editable:
        monkeypatch.setattr(view, "__getitem__", noting)
    for event in events:
        touched.clear()
        run.send(*event)
        most = max(most, sum(len(pack(entry)) for entry in {id(entry): entry for entry in touched.values()}.values()))
    return most


@pytest.mark.parametrize(("query", "size"), SIZED)
def test_an_event_touches_a_few_small_entries_however_many_rows_are_held(query, size, monkeypatch):
    run = Run(query.format(n=size))
    run.fill(size)
    stored = [len(pack(entry)) for space in run.runner.store.contents().values() for entry in space.values()]
    assert sum(stored) > 2 * MOST_BYTES
    assert max(stored) < MOST_BYTES
    events = [(stream, size + number) for number in range(70) for stream in "AB"]
    assert 0 < bytes_touched(run, events, monkeypatch) < MOST_BYTES


@pytest.mark.parametrize("window", ["time(1 day)", "timeBatch(1 day)", "session(1 day, k)", "unique:time(k, 1 day)"])
def test_a_window_that_has_spilled_into_pages_gives_every_row_back_and_frees_them(window):
    run = Run(f"insert expired events into Out select v from A#window.{window}")
    run.fill(1000)
    run.runner.restart()
    run.runner.send(Event(None, 3 * DAY_MS))
    assert [row[0] for row in run.rows] == list(range(1000))
    assert run.runner.store.entry_count() == 0


@pytest.mark.parametrize("query", QUERIES)
def test_purge_frees_every_page_of_an_instance(query):
    run = Run(f"""
        @purge(enable='true', interval='1 sec', idle.period='1 sec')
        partition with (t >= 0 as 'all' of A, t >= 0 as 'all' of B) begin {query.format(n=300)} end
    """)
    run.fill(300)
    assert run.runner.store.entry_count() > 4
    run.runner.send(Event(None, 5000))
    run.runner.send(Event(None, 3 * DAY_MS))
    assert run.runner.store.contents() == {}
    assert not run.rows


@pytest.mark.parametrize(("condition", "tested"), [("k == a.k", 1), ("not (k != a.k)", 1000)])
def test_an_equality_spares_the_matches_of_other_keys_from_being_tested(condition, tested, monkeypatch):
    run = Run(f"insert into Out select a.v from every a=A -> b=B[v >= a.v and {condition}]")
    run.fill(1000)
    calls, apply = [], StepFilter.apply
    monkeypatch.setattr(StepFilter, "apply", lambda *given: calls.append(given) or apply(*given))
    run.send("B", 7, after_ms=1000)
    assert [row[0] for row in run.rows] == [7]
    assert len(calls) == tested


def test_matches_past_within_are_deleted_with_their_pages_and_timers():
    run = Run("insert into Out select a.v from every a=A -> b=B[k == a.k] within 1 day")
    run.runner.send(Event(None, 0))
    at_start = run.runner.store.entry_count()
    run.fill(1000)
    assert run.runner.store.entry_count() > 1000
    run.runner.send(Event(None, DAY_MS + 1000))
    assert run.runner.store.entry_count() == at_start
