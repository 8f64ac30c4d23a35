"""Runs the behaviour cases in cases/: each a program, events, and the rows that each event must give.

A step may have `at` (ms; by default that of the step before), `send` (a row, or a list of rows as one chunk), `expect`
(by stream; none means no rows), `rejected` (how many rows fail) and `stored` (how many entries are left).
"""

from collections import defaultdict
from pathlib import Path

import pytest
import yaml

from headrace.formats.events import Event, Shapes
from headrace.formats.times import TimeReader
from headrace.functions.typed import to_object
from headrace.load import load_text
from headrace.runtime.local import Runner

FOLDER = Path(__file__).parent / "cases"
CASES = [
    pytest.param(case, id=f"{path.relative_to(FOLDER).with_suffix('')}: {case['name']}")
    for path in sorted(FOLDER.rglob("*.yaml"))
    for case in yaml.load(path.read_text(encoding="utf-8"), yaml.CSafeLoader)
]


def comparable(value):
    """Tells 1 from 1.0 and from true, and lets reals differ in their last digits."""
    if isinstance(value, dict):
        return {name: comparable(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [comparable(item) for item in value]
    if isinstance(value, float):
        return f"real {value + 0.0:.12g}"
    return f"bool {value}" if isinstance(value, bool) else value


@pytest.mark.parametrize("restarts", [False, True], ids=["straight", "restarted"])
@pytest.mark.parametrize("case", CASES)
def test_case(case, restarts):
    assert case.keys() == {"name", "sql", "steps"}
    topology = load_text(case["sql"])
    shapes, rows, failures = Shapes(topology), defaultdict(list), []

    def collector(stream):
        def collect(chunk):
            rows[stream.name] += ([to_object(row[i], f.type) for i, f in enumerate(stream.fields)] for row in chunk)

        return collect

    sinks = [name for name, stream in topology.streams.items() if stream.sinks]
    expected = [name for step in case["steps"] for name in step.get("expect") or ()]
    runner = Runner(topology, [*sinks, *expected], collector, lambda event, error: failures.append(error.message))
    now = 0
    for number, step in enumerate(case["steps"], start=1):
        assert step.keys() <= {"at", "send", "expect", "rejected", "stored"}
        now = step.get("at", now)
        sent = [
            shapes[stream].event(data, now, read_time=TimeReader(unit="milliseconds"))
            for stream, data in step.get("send", {}).items()
        ]
        for event in sent or [Event(None, now)]:
            runner.send(event)
        wanted = {stream: wanted for stream, wanted in (step.get("expect") or {}).items() if wanted}
        assert len(failures) == step.get("rejected", 0), f"step {number}: {failures}"
        assert comparable(rows) == comparable(wanted), f"step {number}"
        if "stored" in step:
            assert runner.store.entry_count() == step["stored"], f"step {number}: {runner.store.contents()}"
        rows.clear()
        failures.clear()
        if restarts:
            runner.restart()
