"""The watchdog names what holds a loop, on a clock that the test moves."""

import asyncio
import threading
from contextlib import closing, contextmanager
from dataclasses import replace

import pytest

from headrace.connectors.redis.hashes import RedisHashes
from headrace.errors import Outage
from headrace.functions.batches import ManyRows
from headrace.functions.python import run
from headrace.functions.scripts import _define
from headrace.plan.expressions import Type
from headrace.runtime.stalls.causes import cause_of
from headrace.runtime.status import STALL_AFTER_MS, InputStatus, SlotStatus, Status
from headrace.service.watchdog import Watchdog, seen_from_outside
from stack.server import HOST, free_port

BEHIND = (SlotStatus(0, inputs=(InputStatus("A", 0, "A", 5000, paused=False, holds_time=False),)),)


class HeldLoop:
    def __init__(self):
        self.status, self.notes = Status("app", "w", heartbeat_ms=1000, slot_count=1, slots=BEHIND), []
        self._held, self._freed = threading.Event(), threading.Event()

    def hold(self):
        self._held.set()
        self._freed.wait()

    @contextmanager
    def inside(self, work):
        def loop():
            self.watchdog = Watchdog(lambda: self.status, self.notes.append)
            work(self.hold)

        (thread := threading.Thread(target=loop)).start()
        try:
            assert self._held.wait(60)
            yield
        finally:
            self._freed.set()
            thread.join()

    def stalls_at(self, time_ms):
        self.watchdog.look(time_ms)
        return [(stall.cause, stall.subject) for stall in self.watchdog.status().stalls]


def score(hold):
    hold()


async def fetch(hold):
    await asyncio.to_thread(hold)


@pytest.mark.parametrize(
    ("work", "stall"),
    [
        (lambda hold: run(score, hold), ("function", "score")),
        (lambda hold: run(_define("scripted", "return data[0]()"), hold), ("function", "scripted")),
        (lambda hold: ManyRows(fetch, Type.LONG).call([Type.OBJECT], [(hold,)]), ("function", "fetch")),
        (lambda hold: hold(), ("loop", "")),
    ],
    ids=["function", "script", "async", "other"],
)
def test_a_loop_that_is_held_is_named_and_told_until_it_turns_again(work, stall):
    loop = HeldLoop()
    with loop.inside(work):
        assert (loop.stalls_at(STALL_AFTER_MS), loop.notes) == ([], [])
        assert loop.stalls_at(STALL_AFTER_MS + 1000) == [stall]
        loop.status = replace(loop.status, heartbeat_ms=STALL_AFTER_MS + 1000)
        assert loop.stalls_at(STALL_AFTER_MS + 1500) == []
    assert [len(note.stalls) for note in loop.notes] == [1, 0]


@pytest.mark.parametrize(("rows_a_second", "stalls"), [(2, [("function", "score")]), (5000, [])])
def test_a_function_is_slow_if_it_takes_the_time_and_few_rows_run(rows_a_second, stalls):
    loop = HeldLoop()
    with loop.inside(lambda hold: run(score, hold)):
        for second in range(1, 25):
            loop.status = replace(loop.status, heartbeat_ms=1000 * second, query_rows_in={"q": rows_a_second * second})
            found = loop.stalls_at(1000 * second)
    assert found == stalls


def looks_in_turn(functions):
    """The stalls at each second, of a loop that is found in these functions in turn. None is outside them all."""
    status, found = Status("app", "w", slot_count=1, slots=BEHIND), []
    watchdog = Watchdog(lambda: status, lambda note: None)

    def look():
        watchdog.look(status.heartbeat_ms)
        found.append(watchdog.status().stalls)

    for second in range(60):
        status = replace(status, heartbeat_ms=1000 * (second + 1))
        if name := functions[second % len(functions)]:
            run(_define(name, "return data[0]()"), look)
        else:
            look()
    return found


@pytest.mark.parametrize(
    ("functions", "subject"),
    [("aaabbb", "a"), ("abbbc", "b"), (["a", "b", "b", None], "b")],
    ids=["equal", "one leads", "with other work"],
)
def test_slow_functions_count_together_and_the_largest_stays_named(functions, subject):
    found = looks_in_turn(functions)[STALL_AFTER_MS // 1000 :]
    assert {tuple((stall.cause, stall.subject) for stall in stalls) for stalls in found} == {(("function", subject),)}
    assert all(f"`{name}`" in found[-1][0].message for name in filter(None, functions))


def test_functions_that_leave_the_worker_half_its_time_are_no_stall():
    assert not any(looks_in_turn(["a", None, "b", None]))


def test_a_slow_start_is_told_as_such():
    loop = HeldLoop()
    loop.status = Status("app", "w", heartbeat_ms=1000)
    with loop.inside(lambda hold: hold()):
        loop.watchdog.look(31_000)
    assert [stall.message for stall in loop.watchdog.status().stalls] == ["the worker is still starting after 30 s"]


def test_a_process_that_has_long_said_nothing_is_stalled():
    assert [stall.cause for stall in seen_from_outside(Status("app", "w", heartbeat_ms=1)).stalls] == ["loop"]


def test_an_outage_is_put_down_to_the_connector_that_raised_it():
    with closing(RedisHashes(f"redis://{HOST}:{free_port()}")) as hashes, pytest.raises(Outage) as outage:
        hashes.check()
    assert cause_of(outage.value) == "redis"
