"""Random programs against a fresh computation. ORACLE_SEEDS=first:count chooses the seeds."""

import math
import os
import random
from bisect import bisect_left
from collections import Counter
from itertools import accumulate

import pytest

from headrace.formats.events import Event, Shapes
from headrace.load import load_text
from headrace.operators.structures import map as maps
from headrace.operators.structures import sorted as trees
from headrace.runtime.local import Runner
from headrace.runtime.local.timeline import Timeline
from tests.oracle import expired, fresh, programs

SEEDS_A_TEST = 100


def seeds(default):
    first, count = map(int, os.environ.get("ORACLE_SEEDS", default).split(":"))
    blocks = [range(at, min(at + SEEDS_A_TEST, first + count)) for at in range(first, first + count, SEEDS_A_TEST)]
    return pytest.mark.parametrize("block", blocks, ids=lambda block: f"{block.start}:{len(block)}")


@pytest.fixture(autouse=True)
def small_pages(monkeypatch):
    """So that a few rows spill into pages."""
    monkeypatch.setattr(trees, "PAGE_ITEMS", 4)
    monkeypatch.setattr(maps, "INLINE_ITEMS", 2)


def run_engine(sql, events, as_file, restart_at):
    """A file is put in order of time. Otherwise the events run as they come, maybe with a restart after one.

    Each row comes with the clock as it stood after the event that brought it out, or with 0 from a file.
    """
    topology, rows, failures, clock_ms = load_text(sql), [], [], 0
    runner = Runner(
        topology,
        ["Out"],
        lambda stream: lambda chunk: rows.extend([clock_ms, *row[:-1]] for row in chunk),
        lambda event, error: failures.append(event.time_ms),
    )
    shapes = Shapes(topology)
    sent = [shapes[stream].event([list(row.values()) for row in chunk], time, int) for time, stream, chunk in events]
    sent.append(Event(None, max(event[0] for event in events) + programs.LAST_SILENCE_MS))
    if as_file:
        with Timeline(topology) as timeline:
            timeline.add_file(sent)
            runner.run(timeline)
    else:
        for number, event in enumerate(sent):
            clock_ms = max(clock_ms, event.time_ms)
            runner.send(event)
            if number == restart_at:
                runner.restart()
    return rows, failures


def same(got, wanted):
    if isinstance(wanted, list):
        return isinstance(got, list) and len(got) == len(wanted) and all(map(same, got, wanted))
    # A root is rounded twice, so its last bit may differ.
    return type(got) is type(wanted) and (
        got == wanted or (type(got) is float and math.nextafter(got, wanted) == wanted)
    )


def comparable(program, rows):
    """Instances have no order among them, and nor have the rows of a snapshot or those that expire at one instant."""
    if program.gives_expired or program.snapshot_ms:
        return sorted(rows, key=lambda row: [f"{value:.9g}" if type(value) is float else str(value) for value in row])
    return sorted(rows, key=lambda row: str(row[1] or row[3])) if program.is_partitioned else rows


def check(seed):
    draw = random.Random(seed)
    program = programs.program(draw)
    events = programs.events(draw, program)
    arrival = draw.choice(["in order", "in order", "as a file", "late" if program.takes_late_events else "in order"])
    sent = events if arrival == "in order" else programs.in_disorder(draw, events)
    model = expired if program.gives_expired else fresh
    wanted = fresh.Run(program, sent if arrival == "late" else events, model.Join if program.join else model.Single)
    clocks = [*accumulate((time for time, _, _ in sent), max), events[-1][0] + programs.LAST_SILENCE_MS]
    right_rows = [
        [0 if arrival == "as a file" else clocks[bisect_left(clocks, at)], *row] for at, _, row in wanted.given
    ]
    try:
        rows, failures = run_engine(program.sql, sent, arrival == "as a file", draw.randrange(2 * len(events)))
        rows, right_rows = comparable(program, rows), comparable(program, right_rows)
        for number, (got, right) in enumerate(zip(rows, right_rows, strict=False)):
            assert same(got, right), f"row {number}"
        assert len(rows) == len(right_rows)
        assert len(failures) == len(wanted.failures)
        assert Counter(filter(None, wanted.failures)) <= Counter(failures)
    except Exception as error:
        error.add_note("\n".join([f"ORACLE_SEEDS={seed}:1", program.sql, arrival, *map(str, sent)]))
        raise
    return len(rows)


@seeds("0:200")
def test_results_equal_a_fresh_computation(block):
    assert sum(map(check, block)) > 0 or len(block) == 1


@pytest.mark.soak
@seeds("0:10000")
def test_results_equal_a_fresh_computation_for_many_seeds(block):
    assert sum(map(check, block)) > 0 or len(block) == 1
