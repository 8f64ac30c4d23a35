"""All rewrite rules off gives the same rows as all on, over the behaviour cases and the simulation's programs."""

from random import Random

import pytest

from headrace.formats.events import Shapes
from headrace.load import load_text
from headrace.plan.distribute.traits import expressions
from headrace.plan.expressions import Call
from tests.rules.driver import assert_rules_change_nothing
from tests.simulation.feed import random_records
from tests.simulation.programs import Program
from tests.test_cases import CASES

START_MS = 1_700_000_000_000


def chunk_of(rows, time_ms):
    stamped = [(*row, time_ms) for row in rows]
    return stamped if len(stamped) > 1 else stamped[0]


def is_random(topology):
    calls = (part for node in topology.nodes for part in expressions(node) if isinstance(part, Call))
    return any(not (call.repeatable or call.reads_clock) for call in calls)


@pytest.mark.parametrize("case", CASES)
def test_a_behaviour_case(case):
    topology = load_text(case["sql"])
    if is_random(topology):
        pytest.skip("no two runs give the same rows")
    shapes, events, now_ms = Shapes(topology), [], 0
    for step in case["steps"]:
        now_ms = step.get("at", now_ms)
        sent = [shapes[stream].event(data, now_ms, int) for stream, data in step.get("send", {}).items()]
        events += [(event.stream, chunk_of(event.rows, event.time_ms), event.time_ms) for event in sent if event.rows]
    assert_rules_change_nothing(topology, events, now_ms)


def compare_random_program(seed):
    random = Random(seed)
    topology = load_text(Program(random, playback=False).text)
    partitions = {name: 1 for name, stream in topology.streams.items() if stream.sources}
    records = sorted(random_records(random, topology, partitions, START_MS, 0, 0, 0), key=lambda record: record.time_ms)
    events = [(sent.topic, chunk_of(sent.rows, sent.time_ms), sent.time_ms) for sent in records if sent.rows]
    assert_rules_change_nothing(topology, events, records[-1].time_ms + 3000, keyed=True)


@pytest.mark.parametrize("seed", range(40))
def test_a_random_program(seed):
    compare_random_program(seed)


@pytest.mark.soak
@pytest.mark.parametrize("first", range(1000, 6000, 500))
def test_many_random_programs(first):
    for seed in range(first, first + 500):
        compare_random_program(seed)
